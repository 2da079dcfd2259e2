"""Signs that a gate needs a look. `status` is asked often, so each test's error rate is far below 5%."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from burnish.ledger.tallies import Recent
from burnish.stats.intervals import rise_p_value

RECENT = 1000
WINDOWS = (20, 100, 500)
UNMEASURED_WINDOW = 100
ALPHA = 0.001
LEAST_RISE = 0.02

Kind = Literal["stopped_rejecting", "rejections_rose", "unmeasured", "worse_version"]
Counts = tuple[int, int]
"""First drafts that failed, of those measured."""


@dataclass(frozen=True)
class Alarm:
    kind: Kind
    skill: str
    message: str


def alarms_for(skill: str, recent: Sequence[Recent], totals: Mapping[int, Counts], before: int | None) -> list[Alarm]:
    """`totals` are by version, and `before` is the version that served before the latest."""
    signs = _signs(recent, totals, before) if recent else ()
    return unmeasured(skill, recent[:UNMEASURED_WINDOW]) + [Alarm(kind, skill, message) for kind, message in signs]


def unmeasured(skill: str, last: Sequence[Recent]) -> list[Alarm]:
    count = sum(request.reason == "unmeasured" for request in last)
    return [Alarm("unmeasured", skill, f"{count} of the last {len(last)} requests could not be judged.")] * bool(count)


def _signs(recent: Sequence[Recent], totals: Mapping[int, Counts], before: int | None) -> Iterator[tuple[Kind, str]]:
    version = recent[0].version
    failed = [r.first_verdict == "fail" for r in recent if r.version == version and r.first_verdict in ("pass", "fail")]
    rejected, measured = total = totals.get(version, (0, 0))
    streak = sum(1 for _ in takewhile(lambda fail: not fail, failed))
    # A streak is chosen for ending at a rejection, and so needs a stricter test.
    if streak == RECENT or _rose((0, streak), (rejected, measured - streak), ALPHA / 10):
        earlier = f", and {rejected / (measured - streak):.0%} before them" if rejected else ""
        yield "stopped_rejecting", f"The gate has rejected none of its last {streak:,} first drafts{earlier}."
    for window in (failed[:size] for size in WINDOWS):
        late, early = (sum(window), len(window)), (rejected - sum(window), measured - len(window))
        if _rose(early, late, ALPHA):
            yield (
                "rejections_rose",
                f"It rejected {_rate(late)} of the last {late[1]} first drafts, and {_rate(early)} before.",
            )
            break
    if before is not None and _rose(totals[before], total, 10 * ALPHA):
        rates = f"{_rate(total)} of its first drafts rejected, against {_rate(totals[before])}"
        yield "worse_version", f"Version {version} has {rates} for version {before}."


def _rose(before: Counts, after: Counts, alpha: float) -> bool:
    if not (0 <= before[0] <= before[1] > 0 and 0 <= after[0] <= after[1] > 0):  # traces may come in while it counts
        return False
    return after[0] / after[1] - before[0] / before[1] >= LEAST_RISE and rise_p_value(before, after) < alpha


def _rate(counts: Counts) -> str:
    return f"{counts[0] / counts[1]:.0%}"
