"""Estimates from scores that come in groups."""

from collections.abc import Sequence
from math import comb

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


def pass_hat_k(outcomes: Sequence[Sequence[bool]], most: int) -> list[float | None]:
    """For k = 1 to `most`, the chance that k tries at a case all pass; None where no case was measured k times."""
    chances = [[comb(sum(o), k) / comb(len(o), k) for o in outcomes if len(o) >= k] for k in range(1, most + 1)]
    return [float(np.mean(each)) if each else None for each in chances]
