"""What a source of edits is given, and what it returns."""

from dataclasses import dataclass, replace
from functools import cached_property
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

    @cached_property
    def failures(self) -> list[Rollout]:
        """With only the faults that this component caused, or may have."""
        others = self.parent.components.keys() - {self.component}
        failures = []
        for rollout in self.rollouts:
            findings = tuple(f for f in rollout.verdict.findings if self.component_of(f.actor) not in others)
            if (verdict := replace(rollout.verdict, findings=findings)).faults:
                failures.append(replace(rollout, verdict=verdict))
        return failures

    def component_of(self, actor: str) -> str | None:
        """The actor's own, or that of the pipeline's skill in which it acted."""
        return next((name for name in (actor, actor.partition("/")[0]) if name in self.parent.components), None)

    def stage_of(self, rollout: Rollout) -> Step | None:
        """This component's last, in a draft of several."""
        stages = reversed(rollout.draft.stages)
        return next((step for step in stages if self.component_of(step.actor) == self.component), None)


class NoEditsError(Exception):
    """The source was paid for and gave nothing usable, which the run's record should show."""

    def __init__(self, message: str, *, broken: bool = False) -> None:
        super().__init__(message)
        self.broken = broken


class Source(Protocol):
    def edits(self, evidence: Evidence, setbacks: list[tuple[Edit, str]]) -> list[Edit]:
        """`setbacks` are earlier edits that were refused or did not help, each with the reason."""
