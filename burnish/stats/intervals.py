"""Estimates from scores that come in groups."""

from collections.abc import Sequence
from math import comb, exp, lgamma

import numpy as np
from numpy.typing import NDArray

Interval = tuple[float, float]


def group_totals(values: Sequence[float], groups: Sequence[str]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The sum of each group's values, and how many it has."""
    _, index = np.unique(np.asarray(groups), return_inverse=True)
    return np.bincount(index, weights=values).astype(float), np.bincount(index).astype(float)


def mean_interval(values: Sequence[float], groups: Sequence[str], bounds: Interval = (0.0, 1.0)) -> Interval:
    """A 95% interval for the mean, in which a group counts as one observation.

    One imaginary group is added at each bound, as Bonett and Price do for paired rates. Without them, twenty
    passes in a row would give an interval of no width.
    """
    from scipy.special import stdtrit

    sums, sizes = group_totals(values, groups)
    observed = sums.sum() / sizes.sum()
    sums = np.append(sums, np.multiply(bounds, sizes.mean()))
    sizes = np.append(sizes, [sizes.mean()] * 2)
    count, centre = len(sums), sums.sum() / sizes.sum()
    error = np.sqrt(count / (count - 1) * np.sum((sums - centre * sizes) ** 2)) / sizes.sum()
    margin = stdtrit(count - 1, 0.975) * error
    low, high = np.clip([min(centre - margin, observed), max(centre + margin, observed)], *bounds)
    return float(low), float(high)


def all_pass(passes: int, tries: int, k: int) -> float:
    """The chance that k of a case's tries, drawn at random, all pass. This estimates its pass^k without bias."""
    return comb(passes, k) / comb(tries, k)


def any_passes(passes: int, tries: int, k: int) -> float:
    """Likewise for pass@k."""
    return 1 - all_pass(tries - passes, tries, k)


def rise_p_value(before: tuple[int, int], after: tuple[int, int]) -> float:
    """Fisher's one-sided test that a rate rose. Each side is its events and its trials."""

    def log_ways(events: int, trials: int) -> float:
        return lgamma(trials + 1) - lgamma(events + 1) - lgamma(trials - events + 1)

    events, total = before[0] + after[0], 0.0
    if after[0] * before[1] <= before[0] * after[1]:
        return 1.0
    for late in range(after[0], min(events, after[1]) + 1):
        ways = log_ways(late, after[1]) + log_ways(events - late, before[1])
        total += (term := exp(ways - log_ways(events, before[1] + after[1])))
        if term <= total * 1e-12:
            break
    return min(total, 1.0)
