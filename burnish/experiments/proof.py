"""The sealed test's decision. A pure function of the rollouts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

from burnish.records import Case, Rollout
from burnish.stats import MAX_LOOKS, Interval, cases_needed, fewest_groups, look_alpha, mean_interval, p_value

Outcome = Literal["improved", "inconclusive", "no_gain"]
MOST_UNMEASURED = 0.1


@dataclass(frozen=True)
class SealedTest:
    """Totals only: no sealed case, draft or single score leaves this module."""

    n: int = 0
    """Cases measured for both skills, out of `total`. It is 0 when the test was not run."""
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
    generated: int = 0
    """How many of the `total` a model made up."""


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
    both = list(zip(live, candidate, strict=True))
    pairs = [(old, new) for old, new in both if old.verdict.score is not None and new.verdict.score is not None]
    alpha = look_alpha(look)
    test = SealedTest(len(pairs), len(live), alpha=alpha, look=look, generated=sum(r.case.is_generated for r in live))
    broken = sorted({f.check for rollout in (*live, *candidate) for f in rollout.verdict.findings if f.score is None})
    too_few = (
        f"Only {len(pairs)} of {len(live)} sealed cases were measured for both skills ({', '.join(broken)} failed)."
    )
    if not pairs:
        return Proof("inconclusive", too_few, test)
    before, after, groups = _columns(pairs)
    gains = [new - old for old, new in zip(before, after, strict=True)]
    gain, p = fmean(gains), p_value(before, after, groups)
    passes = fmean(old.verdict.passed for old, _ in pairs), fmean(new.verdict.passed for _, new in pairs)
    test = replace(
        test,
        live=fmean(before),
        candidate=fmean(after),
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
        spent = can_prove([rollout.case for rollout in live], look)
        last = spent and look == MAX_LOOKS  # these cases retire, and the next test is a first look at new ones
        needed = cases_needed(before, after, groups, look_alpha(1 if last else look + spent))
        more = needed if last else max(needed - len(pairs), 1)
        reason = f"The gain could be chance. About {more:,} more sealed cases would settle it."
        return Proof("inconclusive", reason, replace(test, more_cases=more))
    # A candidate must not win by making hard cases unmeasurable, so the gain has to survive their worst reading.
    worst = [(old, new) for old, new in both if old.verdict.score is not None]
    if (lost := len(worst) - len(pairs)) and p_value(*_columns(worst)) > alpha:
        return Proof("inconclusive", f"The gain depends on {lost} cases where the candidate was unmeasured.", test)
    return Proof("improved", "The candidate is better on the sealed cases.", test)


def caveat(generated: int, total: int) -> str:
    """Goes with every figure that rests on made-up cases."""
    share = f"{generated} of the {total} cases"
    return f"{share} are model-generated, and may differ from real requests." if generated else ""


def can_prove(cases: Sequence[Case], look: int) -> bool:
    """A test that no result could pass risks no error, so it spends no look."""
    return len(set(map(_group, cases))) >= fewest_groups(look_alpha(look))


def _columns(pairs: Sequence[tuple[Rollout, Rollout]]) -> tuple[list[float], list[float], list[str]]:
    before, after = ([rollout.verdict.score or 0.0 for rollout in side] for side in zip(*pairs, strict=True))
    return before, after, [_group(old.case) for old, _ in pairs]


def _group(case: Case) -> str:
    return case.group or case.key
