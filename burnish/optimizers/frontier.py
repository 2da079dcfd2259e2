"""The candidates that no other beats outright: case by case, and across score, tokens and time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from burnish.records import Candidate

SAME_TIME = 0.2
"""Times that differ by less than this share count as equal, since a server's load moves them as much."""


@dataclass(frozen=True)
class Standing:
    """A candidate on the validation cases."""

    candidate: Candidate
    score: float
    tokens: float
    """The runner's, for a draft."""
    seconds: float
    best_on: int
    """How many cases no other candidate scored higher on."""

    def beats(self, other: Standing) -> bool:
        no_worse = self.score >= other.score and self.tokens <= other.tokens and not other.faster_than(self)
        return no_worse and (self.score > other.score or self.tokens < other.tokens or self.faster_than(other))

    def faster_than(self, other: Standing) -> bool:
        return self.seconds < (1 - SAME_TIME) * other.seconds


def best_by_case(table: Mapping[str, Mapping[str, float]]) -> dict[str, set[str]]:
    """From each candidate's scores by case, the candidates that lead on each case."""
    best: dict[str, float] = {}
    for row in table.values():
        for case, score in row.items():
            best[case] = max(score, best.get(case, score))
    return {case: {name for name, row in table.items() if row.get(case) == score} for case, score in best.items()}


def case_frontier(table: Mapping[str, Mapping[str, float]], means: Mapping[str, float]) -> list[str]:
    """GEPA's frontier: each leads on some case where none of the others does. The highest mean comes first."""
    from gepa.gepa_utils import find_dominator_programs

    numbers = {name: number for number, name in enumerate(table)}
    fronts = {case: {numbers[name] for name in names} for case, names in best_by_case(table).items()}
    kept = set(find_dominator_programs(fronts, [means[name] for name in table]))
    return sorted((name for name in table if numbers[name] in kept), key=lambda name: -means[name])


def trade_offs(standings: Sequence[Standing]) -> list[Standing]:
    """Those that no other matches in score, tokens and time while beating it in one."""
    return [one for one in standings if not any(other.beats(one) for other in standings)]
