"""The sealed test's decision. A pure function of the rollouts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

from burnish.records import Rollout
from burnish.stats import MAX_LOOKS, Interval, cases_needed, look_alpha, mean_interval, p_value

Outcome = Literal["improved", "inconclusive", "no_gain"]
MOST_UNMEASURED = 0.1


@dataclass(frozen=True)
class SealedTest:
    """Totals only: no sealed case, draft or single score leaves this module."""

    n: int = 0
    """Cases measured for both skills, out of `total`. It is 0 when no look was spent."""
    total: int = 0
    live: float | None = None
    candidate: float | None = None
    gain: float | None = None
    interval: Interval | None = None
    """95%, of the gain."""
    live_pass_rate: float | None = None
    candidate_pass_rate: float | None = None
    p_value: float | None = None
    alpha: float | None = None
    look: int | None = None
    more_cases: int | None = None


@dataclass(frozen=True)
class Proof:
    outcome: Outcome
    reason: str
    test: SealedTest = SealedTest()


def check_pinned(rollouts: Sequence[Rollout]) -> Proof | None:
    """None when they all pass."""
    if failed := [rollout.case.id for rollout in rollouts if rollout.verdict.status == "fail"]:
        return Proof("no_gain", f"The candidate fails pinned cases: {', '.join(failed)}.")
    if unknown := next((rollout for rollout in rollouts if not rollout.verdict.passed), None):
        return Proof("inconclusive", f"The pinned case {unknown.case.id} was not measured. {unknown.verdict.error}")
    return None


def prove(live: Sequence[Rollout], candidate: Sequence[Rollout], look: int) -> Proof:
    scored = [(old, new, old.verdict.score, new.verdict.score) for old, new in zip(live, candidate, strict=True)]
    pairs = [
        (old, new, before, after) for old, new, before, after in scored if before is not None and after is not None
    ]
    alpha = look_alpha(look)
    test = SealedTest(len(pairs), len(live), alpha=alpha, look=look)
    too_few = f"Only {len(pairs)} of {len(live)} sealed cases were measured for both skills."
    if not pairs:
        return Proof("inconclusive", too_few, test)
    gains, groups = [after - before for *_, before, after in pairs], [_group(old) for old, *_ in pairs]
    gain, p = fmean(gains), p_value(gains, groups)
    passes = fmean(old.verdict.passed for old, *_ in pairs), fmean(new.verdict.passed for _, new, *_ in pairs)
    test = replace(
        test,
        live=fmean(before for *_, before, _ in pairs),
        candidate=fmean(after for *_, after in pairs),
        gain=gain,
        interval=mean_interval(gains, groups, (-1, 1)),
        live_pass_rate=passes[0],
        candidate_pass_rate=passes[1],
        p_value=p,
    )
    if len(pairs) < (1 - MOST_UNMEASURED) * len(live):
        return Proof("inconclusive", too_few, test)
    if gain <= 1e-12:
        return Proof("no_gain", "The candidate scored no higher than the live skill on the sealed cases.", test)
    if passes[1] < passes[0]:
        return Proof("no_gain", "The mean score rose, but fewer sealed cases pass.", test)
    if p > alpha:
        last = look == MAX_LOOKS  # these cases retire, and the next test is a first look at new ones
        needed = cases_needed(gains, groups, look_alpha(1 if last else look + 1))
        more = needed if last else max(needed - len(pairs), 1)
        reason = f"The gain could be chance. About {more:,} more sealed cases would settle it."
        return Proof("inconclusive", reason, replace(test, more_cases=more))
    # A candidate must not win by making hard cases unmeasurable, so the gain has to survive their worst reading.
    lost = [(-before, _group(old)) for old, _, before, after in scored if before is not None and after is None]
    if lost and p_value([*gains, *(loss for loss, _ in lost)], [*groups, *(group for _, group in lost)]) > alpha:
        return Proof("inconclusive", f"The gain depends on {len(lost)} cases where the candidate was unmeasured.", test)
    return Proof("improved", "The candidate is better on the sealed cases.", test)


def _group(rollout: Rollout) -> str:
    return rollout.case.group or rollout.case.key
