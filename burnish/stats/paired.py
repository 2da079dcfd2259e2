"""Is the candidate better than the live skill on the same cases?"""

from collections.abc import Sequence
from math import ceil, log, log1p, log2, sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from burnish.stats.intervals import group_totals

ALPHA = 0.05
MAX_LOOKS = 10
POWER = 0.8
_TIE = 1e-12


def look_alpha(look: int) -> float:
    """The share of the error rate that this look may spend: half on the first, the rest split evenly."""
    return ALPHA / 2 if look == 1 else ALPHA / 2 / (MAX_LOOKS - 1)


def p_value(before: Sequence[float], after: Sequence[float], groups: Sequence[str]) -> float:
    """Gaffke's one-sided test that the mean rose, on the change in each group.

    The changes get random exponential weights, beside one imaginary group that loses all that any could. This is
    the chance that the losses then outweigh the gains. On pass/fail scores it is the exact sign test. Unlike a
    t-test or a sign-flip test, it is not fooled by a candidate that gains a little often and collapses rarely.
    """
    changes, worst_loss = _changes(before, after, groups)
    gains, losses = changes[changes > _TIE], np.append(-changes[changes < -_TIE], worst_loss)
    if not len(gains):
        return 1.0
    # The two sums race, a term at a time. `chance[i]` is for i gains left, and the losses left on this diagonal.
    chance = np.zeros(len(gains) + 1)
    chance[0] = 1
    for left in range(2, len(gains) + len(losses) + 1):
        i = np.arange(max(1, left - len(losses)), min(len(gains), left - 1) + 1)
        gain, loss = gains[i - 1], losses[left - i - 1]
        chance[i] = (loss * chance[i - 1] + gain * chance[i]) / (gain + loss)
    return float(chance[-1])


def fewest_groups(alpha: float) -> int:
    """With fewer groups than this, even a win in every one is not significant."""
    return ceil(log2(1 / alpha))


def detectable_gain(groups: int, alpha: float, spread: float = 0.5) -> float:
    """The gain that a test finds four times in five, when the differences have this standard deviation."""
    return (NormalDist().inv_cdf(1 - alpha) + NormalDist().inv_cdf(POWER)) * spread / sqrt(groups)


def cases_needed(before: Sequence[float], after: Sequence[float], groups: Sequence[str], alpha: float) -> int:
    """About how many cases in all would confirm the observed, positive, gain four times in five."""
    changes, worst_loss = _changes(before, after, groups)
    gain, moved = float(changes.mean()), float(np.mean(np.abs(changes) > _TIE))
    by_spread = (detectable_gain(1, alpha, float(changes.std())) / gain) ** 2
    by_worst_loss = log(1 / alpha) / log1p(gain / moved / worst_loss) / moved
    return ceil(max(by_spread + worst_loss / gain, by_worst_loss + by_spread / 2) * len(before) / len(changes))


def _changes(
    before: Sequence[float], after: Sequence[float], groups: Sequence[str]
) -> tuple[NDArray[np.float64], float]:
    """Each group's change, and the most that one could lose: the live skill's best total, or the largest change."""
    old, new = group_totals(before, groups)[0], group_totals(after, groups)[0]
    return new - old, float(max(old.max(), np.abs(new - old).max()))
