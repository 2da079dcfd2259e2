"""From a text and its failures to new texts: criticise it, rewrite it against each criticism, and paraphrase."""

from collections.abc import Sequence
from pathlib import Path

from burnish.errors import ModelError
from burnish.models import Caller, Model
from burnish.optimizers.baselines.candidates import steps_of
from burnish.records import Candidate, Rollout, Turn
from burnish.records.codec import fields_as_text

PROMPTS = {
    key: Path(__file__).with_name(f"{key}.md").read_text(encoding="utf-8")
    for key in ("gradients", "rewrites", "paraphrases")
}
TRIES = 2


class Expansion:
    """The requests about one group of a parent's failures. `faults` tells why any of them gave nothing."""

    def __init__(self, model: Model, parent: Candidate, component: str, failures: Sequence[Rollout]) -> None:
        self.parent, self.component = parent, component
        self.faults: list[str] = []
        self._model = model
        self._failures = [self._show(rollout) for rollout in failures]

    def gradients(self, caller: Caller, count: int) -> list[str]:
        return self._ask(caller, "gradients", count, self.parent.components[self.component], self._failures)

    def successors(self, caller: Caller, gradient: str) -> list[str]:
        """A rewrite, and then its paraphrase."""
        text, criticism = self.parent.components[self.component], f"<gradient>\n{gradient}\n</gradient>"
        rewrites = self._ask(caller, "rewrites", 1, text, self._failures, criticism)
        return [*rewrites, *(other for new in rewrites for other in self._ask(caller, "paraphrases", 1, new))]

    def _ask(self, caller: Caller, key: str, count: int, text: str, shown: Sequence[str] = (), *more: str) -> list[str]:
        listed = {"type": "array", "items": {"type": "string", "minLength": 15}, "minItems": 1, "maxItems": count}
        schema = {"type": "object", "properties": {key: listed}, "required": [key]}
        task = f'Reply with a JSON object whose key "{key}" holds a list of {count}.'
        for _ in range(TRIES):
            request = "\n\n".join([f"<instructions>\n{text.strip()}\n</instructions>", *shown, *more, task])
            try:
                (reply,) = caller.sample(self._model, PROMPTS[key], [Turn("user", request)], schema, most=1)
                return _texts(reply.json().get(key))[:count]
            except ValueError as error:
                fault = f"the reflector's reply is unusable: {error}"
            except ModelError as error:
                if error.lasting:
                    raise
                fault, shown = str(error), shown[:1]  # most likely the request was too long
        self.faults.append(fault)
        return []

    def _show(self, rollout: Rollout) -> str:
        step = steps_of(rollout, self.parent, self.component)[-1]
        given, wrote, feedback = fields_as_text(step.inputs), fields_as_text(step.outputs), rollout.verdict.feedback
        return f"<failure>\nInput: {given}\nDraft: {wrote}\nFeedback: {feedback}\n</failure>"


def _texts(value: object) -> list[str]:
    items = value if isinstance(value, list) else [value]
    if not (texts := [item for item in items if isinstance(item, str) and item.strip()]):
        raise ValueError("it is not in the form asked for")
    return texts
