"""What a source of edits is given, and what it returns."""

from dataclasses import dataclass
from typing import Protocol

from burnish.models import Caller
from burnish.records import Candidate, Edit, Rollout, Step


@dataclass(frozen=True)
class Evidence:
    parent: Candidate
    component: str
    rollouts: tuple[Rollout, ...]
    """The parent's measured drafts on train cases: production traces first, then the most recent."""
    trial_cases: frozenset[str]
    """The ids of the cases that the proposal will be tried on."""
    max_chars: int
    caller: Caller
    older: tuple[Rollout, ...] = ()
    """Production failures of the seed, when the parent is one of its descendants."""
    may_rewrite: bool = False

    @property
    def text(self) -> str:
        return self.parent.components[self.component]

    @property
    def failures(self) -> list[Rollout]:
        return [rollout for rollout in self.rollouts if rollout.verdict.faults]

    def step_of(self, rollout: Rollout) -> Step | None:
        """This component's last step in a draft of several."""
        return next((step for step in reversed(rollout.draft.steps) if step.component == self.component), None)


class NoEditsError(Exception):
    """The source was paid for and gave nothing usable, which the run's record should show."""

    def __init__(self, message: str, *, broken: bool = False) -> None:
        super().__init__(message)
        self.broken = broken


class Source(Protocol):
    def edits(self, evidence: Evidence, setbacks: list[tuple[Edit, str]]) -> list[Edit]:
        """`setbacks` are earlier edits that were refused or did not help, each with the reason."""
