"""Is the candidate better than the live skill on the same cases?"""

from collections.abc import Sequence
from math import ceil, log2, sqrt
from statistics import NormalDist

import numpy as np

from burnish.stats.intervals import group_totals

ALPHA = 0.05
MAX_LOOKS = 10
POWER = 0.8
_FLIPS = 40_000
_EXACT_UP_TO = 15


def look_alpha(look: int) -> float:
    """The share of the error rate that this look may spend: half on the first, the rest split evenly."""
    return ALPHA / 2 if look == 1 else ALPHA / 2 / (MAX_LOOKS - 1)


def p_value(differences: Sequence[float], groups: Sequence[str]) -> float:
    """A one-sided sign-flip test: how often the gain would be this large if each group's sign were a coin toss.

    It assumes nothing about the shape of the scores, so it holds for pass/fail and for few cases.
    """
    sums, _ = group_totals(differences, groups)
    sums = sums[np.abs(sums) > 1e-12]
    # Flipping a subset lowers the total by twice its sum, so the total holds up when that sum is not positive.
    if len(sums) <= _EXACT_UP_TO:
        subsets = (np.arange(2 ** len(sums))[:, None] >> np.arange(len(sums))) & 1
        return float(np.mean(subsets @ sums <= 1e-12))
    # Eight groups at a time: a random byte picks one of their 256 subset sums.
    octets = np.pad(sums, (0, -len(sums) % 8)).reshape(-1, 8) @ ((np.arange(256) >> np.arange(8)[:, None]) & 1)
    random = np.random.default_rng(0)
    flipped = sum(octet[random.integers(256, size=_FLIPS, dtype=np.uint8)] for octet in octets)
    return (1 + int(np.sum(flipped <= 1e-12))) / (1 + _FLIPS)


def fewest_groups(alpha: float) -> int:
    """With fewer groups than this, even a win in every one is not significant."""
    return ceil(log2(1 / alpha))


def detectable_gain(groups: int, alpha: float, spread: float = 0.5) -> float:
    """The gain that a test finds four times in five, when the differences have this standard deviation."""
    return (NormalDist().inv_cdf(1 - alpha) + NormalDist().inv_cdf(POWER)) * spread / sqrt(groups)


def cases_needed(differences: Sequence[float], groups: Sequence[str], alpha: float) -> int:
    """How many cases in all would confirm the observed, positive, gain four times in five."""
    sums, sizes = group_totals(differences, groups)
    by_spread = (detectable_gain(1, alpha, float(sums.std())) / sums.mean()) ** 2
    by_ties = fewest_groups(alpha) / np.mean(np.abs(sums) > 1e-12)
    return ceil(float(max(by_spread, by_ties) * sizes.mean()))
