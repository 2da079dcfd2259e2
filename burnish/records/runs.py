"""Candidates, and the events that a search emits about them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

from burnish.records.cases import Case
from burnish.records.codec import digest
from burnish.records.drafts import Draft, Usage, Verdict

Components = Mapping[str, str]
EditSource = Literal["checks", "reflector", "examples"]
EDIT_SOURCES: tuple[EditSource, ...] = get_args(EditSource)


@dataclass(frozen=True)
class Edit:
    """`add` a rule, `replace` or `delete` the text `old`, show `text` as the `example` output for input `old`, or
    `rewrite` the whole component as `text`.
    """

    action: Literal["add", "replace", "delete", "example", "rewrite"]
    component: str
    source: EditSource
    text: str = ""
    old: str = ""
    reason: str = ""
    cases: tuple[str, ...] = ()
    """The ids of the train cases whose failures it is for."""
    gain: float | None = None
    """What it adds to the score on train cases, where the optimizer estimates that."""

    @property
    def wording(self) -> tuple[str, ...]:
        """The same for edits that do the same."""
        return self.action, self.component, self.old, self.text


@dataclass(frozen=True)
class Candidate:
    components: dict[str, str]
    parent: str | None = None
    edits: tuple[Edit, ...] = ()
    """Every edit since the seed, in order."""

    @cached_property
    def id(self) -> str:
        return digest(self.components)[:12]

    @property
    def size(self) -> int:
        return sum(map(len, self.components.values()))


@dataclass(frozen=True)
class Rollout:
    case: Case
    draft: Draft
    verdict: Verdict

    @property
    def usage(self) -> Usage:
        """The runner's alone, which is what serving the candidate costs."""
        return self.draft.usage or Usage()


@dataclass(frozen=True)
class Progress:
    phase: Literal["loading", "search", "test", "eval", "calibrate", "judge", "learn", "tracking"]
    done: int = 0
    total: int = 0


@dataclass(frozen=True)
class Notice:
    text: str


@dataclass(frozen=True)
class CandidateJudged:
    round: int
    candidate: Candidate
    fate: Literal["seed", "tried", "accepted", "rejected", "refused"]
    """`refused` by a guard before any rollout, `tried` only to weigh its edits, `rejected`, or `accepted`."""
    source: EditSource | None = None
    reason: str = ""
    score: float | None = None
    """The mean on the validation cases, if it was run on them."""


@dataclass(frozen=True)
class RoundEnded:
    round: int
    leader: str
    """The id of the candidate that the optimizer would return now."""
    best: float
    """The optimizer's own estimate of its score, which flatters it."""
    frontier: tuple[str, ...]
    rollouts: int
    usage: dict[str, Usage]


@dataclass(frozen=True)
class RunStarted:
    """A comparison turns to one optimizer and seed. The events until `RunEnded` are that run's."""

    optimizer: str
    seed: int
    number: int
    total: int


@dataclass(frozen=True)
class RunEnded:
    optimizer: str
    seed: int
    test: float | None
    measured: int
    total: int


Event = Progress | Notice | CandidateJudged | RoundEnded | RunStarted | RunEnded
