"""What every check is."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, ClassVar

from pydantic import Field

from burnish.files.settings import Settings
from burnish.language.words import is_korean
from burnish.records import Case, Draft, Finding, Source, Step
from burnish.records.cases import ANSWERS
from burnish.records.codec import as_text
from burnish.records.steps import turn_spans


@dataclass(frozen=True)
class Judging:
    """One draft before one check."""

    case: Case
    draft: Draft
    today: date
    room: int
    """How many characters of the sources, or of the steps, fit in one call to the judge's model."""

    @property
    def output(self) -> str:
        return self.draft.output

    @cached_property
    def calls(self) -> dict[int, Step]:
        return self.draft.calls

    @cached_property
    def is_conversation(self) -> bool:
        return len(turn_spans(self.draft.steps)) > 1

    @property
    def recorded_results(self) -> list[Any]:
        recorded = self.case.get("tool_results", [])
        return recorded if isinstance(recorded, list) else [recorded]

    @cached_property
    def sources(self) -> tuple[Source, ...]:
        """What the draft may rest on: the case's sources, and what its tools returned."""
        results = [*self.draft.tool_results, *self.recorded_results]
        return (*self.case.sources, *(Source(as_text(result)) for result in results))

    @cached_property
    def korean(self) -> bool:
        return is_korean(self.output if any(map(str.isalpha, self.output)) else self.case.text)

    def say(self, english: str, korean: str) -> str:
        """Feedback comes in the draft's language."""
        return korean if self.korean else english


class Check(Settings):
    """One test of a draft. A subclass declares its settings as fields, and implements `run`."""

    fix_may_quote_case: ClassVar[bool] = False
    reads_steps: ClassVar[bool] = False
    """It has something to say of a run that gave no output."""
    needs_calls: ClassVar[bool] = False
    """It would pass any draft that comes with no record of its steps."""
    inheritable: ClassVar[bool] = False
    """Its faults pass from one step of a pipeline to the next, as a dropped fact does."""

    kind: str
    name: str | None = None
    weight: float = Field(1, ge=0)
    blocking: bool = False
    """A failed blocking check fails the draft, whatever the score."""
    min_score: float = Field(1, ge=0, le=1)
    """Below this the check has failed."""
    optional: bool = False
    """Skip the check on a case that lacks a field it needs."""
    fix: str | None = None
    """Replaces the check's own wording of its fix."""
    dimension: str = "task"
    each_turn: bool = False
    """In a conversation, judge every reply and not only the last."""

    @abstractmethod
    def run(self, judging: Judging) -> Finding | Sequence[Finding]:
        """Several findings share the check's weight. An exception leaves the draft unmeasured."""

    def screen(self, judging: Judging) -> Sequence[Finding]:
        """Faults of the case itself, which would block any draft. The gate asks before it pays for one."""
        return ()

    @property
    def label(self) -> str:
        return self.name or self.kind

    @property
    def required_fields(self) -> tuple[str, ...]:
        return ()

    @property
    def finding_names(self) -> tuple[str, ...]:
        """Of a check that gives several."""
        return ()

    @property
    def can_block(self) -> bool:
        return self.blocking

    def missing_field(self, case: Case, draft: Draft | None = None) -> str | None:
        return next((name for name in self.required_fields if name not in case), None)

    @property
    def offline(self) -> bool:
        """Production has no `expected`, so the gate cannot run a check that needs it."""
        return any(name.casefold() in ANSWERS for name in self.required_fields)

    @property
    def unmetered(self) -> bool:
        """It calls a model by itself, where no cap can count it."""
        return False

    def applies_to(self, turn: Case) -> bool:
        """Whether this turn counts in the mean over a conversation."""
        return True

    def parts(self) -> Sequence[Check]:
        """The checks that this entry of a configuration stands for."""
        return [self]

    def describe(self) -> dict[str, Any]:
        """All that decides its findings, for the fingerprint of evidence."""
        return {"kind": self.kind} | self.model_dump(exclude_defaults=True)


class StepCheck(Check):
    """A check of how a draft was made."""

    reads_steps: ClassVar[bool] = True
    needs_calls: ClassVar[bool] = True

    def missing_field(self, case: Case, draft: Draft | None = None) -> str | None:
        """A text alone does not show that nothing was called. A runner's draft or a program's prediction does."""
        if self.needs_calls and draft and not (draft.steps or draft.usage or draft.prediction is not None):
            return "trajectory"
        return super().missing_field(case, draft)
