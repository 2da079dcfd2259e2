"""What came of a comparison. Only `SealedScores` holds single test scores, and no front end shows it."""

from dataclasses import dataclass
from statistics import fmean

from burnish.ledger.runs import RunStatus
from burnish.records import Split, Usage
from burnish.stats import Estimate, Interval


@dataclass(frozen=True)
class Point:
    """The end of a round."""

    rollouts: int
    tokens: int
    estimate: float
    """The search's own score for its leader, which flatters it."""


@dataclass(frozen=True)
class Searched:
    """What one search returned and spent. The sealed test is no part of its rollouts, usage or seconds."""

    optimizer: str
    seed: int
    run: str
    candidate: str
    text: str
    length: int
    """In characters."""
    demos: int
    """The worked examples in the text."""
    validation: float | None
    rollouts: int
    usage: dict[str, Usage]
    seconds: float
    resumed: bool
    """If so, `seconds` adds up the stretches of work, without the pause or the replay."""
    refused: int
    """Proposals that were dropped before any rollout."""
    trouble: str
    curve: tuple[Point, ...]

    @property
    def spent(self) -> Usage:
        return sum(self.usage.values(), Usage())


@dataclass(frozen=True)
class ArmRun(Searched):
    """One optimizer with one seed."""

    test: float | None
    pass_rate: float | None
    measured: int
    total: int


@dataclass(frozen=True)
class Standing:
    """On the sealed cases, over those that were measured."""

    test: float | None
    interval: Interval | None
    pass_rate: float | None
    measured: int
    total: int
    length: float
    demos: float


@dataclass(frozen=True)
class Live(Standing):
    version: int
    candidate: str
    text: str


@dataclass(frozen=True)
class Arm(Standing):
    """One optimizer. `measured` and `total` are sums over its seeds, and the other numbers are means."""

    difference: Estimate | None
    """From the reference, paired by seed and case. None for the reference itself."""
    gain: Estimate | None
    """Over the live skill, paired by case."""
    rollouts: float
    tokens: float
    tokens_by_role: dict[str, float]
    cost: float | None
    seconds: float
    runs: tuple[ArmRun, ...]


@dataclass(frozen=True)
class Comparison:
    run: str
    skill: str
    status: RunStatus
    budget: int
    seeds: tuple[int, ...]
    """Those that every arm has finished. No other seed is in any figure."""
    seeds_left: tuple[int, ...]
    reference: str
    cases: dict[str, int]
    models: dict[str, str]
    live: Live
    arms: dict[str, Arm]
    usage: dict[str, Usage]
    """All that was paid for, the sealed tests included."""
    warnings: tuple[str, ...]
    report_path: str | None = None

    @property
    def roles(self) -> list[str]:
        """Those that any search called."""
        return list(dict.fromkeys(role for arm in self.arms.values() for role in arm.tokens_by_role))


@dataclass(frozen=True)
class Marks:
    """One text on the sealed cases, in the comparison's anonymous order."""

    scores: tuple[float | None, ...]
    passed: int

    @property
    def measured(self) -> int:
        return sum(score is not None for score in self.scores)

    @property
    def mean(self) -> float | None:
        return fmean(score for score in self.scores if score is not None) if self.measured else None

    @property
    def pass_rate(self) -> float | None:
        return self.passed / self.measured if self.measured else None


@dataclass(frozen=True)
class SealedScores:
    """For statistics of your own. The order is the same wherever the cases are, and is not that of their file."""

    groups: tuple[int, ...]
    seeds: tuple[int, ...]
    live: tuple[float | None, ...]
    arms: dict[str, tuple[tuple[float | None, ...], ...]]
    """For each optimizer, a row for each of `seeds`. None is a case that was not measured."""


@dataclass(frozen=True)
class ScoreCell:
    """One rollout of a search. `tokens` and `seconds` are the runner's, without the judge's."""

    candidate: str
    case: str
    split: Split
    repeat: int
    score: float | None
    tokens: int
    seconds: float
