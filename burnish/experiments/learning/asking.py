"""The reflector as an author, whose replies must have a given form."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from burnish.errors import BurnishError
from burnish.models import Caller, Model
from burnish.records import Turn

TRIES = 3


class UnusableError(BurnishError):
    """The model answered, and nothing came of it."""


@dataclass(frozen=True)
class Author:
    model: Model
    caller: Caller

    @property
    def is_small(self) -> bool:
        return self.model.spec.is_small

    def ask[R: BaseModel](
        self, brief: str, material: str, form: type[R], objection: Callable[[R], str | None] = lambda reply: None
    ) -> R:
        """A reply that does not fit, or that meets an `objection`, is sent back with the reason."""
        system = (Path(__file__).with_name("briefs") / f"{brief}.md").read_text(encoding="utf-8")
        turns, fault = [Turn("user", material)], None
        for _ in range(TRIES):
            said = self.caller.at(brief, fault).ask(self.model, system, turns, form.model_json_schema())
            try:
                if (fault := objection(reply := form.model_validate(said.json()))) is None:
                    return reply
            except ValidationError as error:
                first = error.errors()[0]
                fault = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
            except ValueError as error:
                fault = str(error)
            again = f"That cannot be used: {fault}. Reply again, with the JSON object alone."
            turns[1:] = [Turn("assistant", said.text.strip() or "(no answer)"), Turn("user", again)]
        raise UnusableError(f"The reflector gave no usable {brief} in {TRIES} tries: {fault}.")
