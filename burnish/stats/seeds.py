"""Estimates from a table of scores with a row for each seed and a column for each case."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from burnish.stats.intervals import Interval, mean_interval

Table = Sequence[Sequence[float | None]]
"""None is a case that was not measured."""
Cells = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    mean: float
    interval: Interval
    """95%, for new seeds on new cases. With one seed, it is for that seed alone."""

    @property
    def reading(self) -> Literal["ahead", "behind", "unclear"]:
        """Of a difference: which side of zero the whole interval is on."""
        return "ahead" if self.interval[0] > 0 else "behind" if self.interval[1] < 0 else "unclear"


def seeded_mean(table: Table, groups: Sequence[int]) -> Estimate | None:
    """The mean of the measured cells, or None without any. Cases of one group count as one observation."""
    return _estimate(np.array(table, dtype=float), groups, (0.0, 1.0))


def seeded_difference(table: Table, reference: Table, groups: Sequence[int]) -> Estimate | None:
    """`table` less `reference`, paired by seed and case. A reference of one row serves every seed."""
    return _estimate(np.array(table, dtype=float) - np.array(reference, dtype=float), groups, (-1.0, 1.0))


def _estimate(cells: Cells, groups: Sequence[int], bounds: Interval) -> Estimate | None:
    """The margins for cases and for seeds are added in quadrature, each with its own degrees of freedom.

    A few seeds often agree by luck. So the noise that both margins hold is taken out at the cases' multiplier:
    taken out at the seeds', it would leave a 95% interval that covers about 92% with three seeds, and 88% with two.
    """
    measured = ~np.isnan(cells)
    if not measured.any():
        return None
    labels = np.broadcast_to(np.asarray(groups), cells.shape)
    mean = float(cells[measured].mean())
    low, high = mean_interval(cells[measured].tolist(), labels[measured].tolist(), bounds)
    rows, columns = measured.any(axis=1), measured.any(axis=0)
    margin = _seed_margin(cells[rows][:, columns], np.asarray(groups)[columns])
    low, high = np.clip([mean - np.hypot(mean - low, margin), mean + np.hypot(high - mean, margin)], *bounds)
    return Estimate(mean, (float(low), float(high)))


def _seed_margin(cells: Cells, groups: NDArray[np.int_]) -> float:
    from scipy.special import stdtrit

    if (seeds := len(cells)) < 2:
        return 0.0
    _, index = np.unique(groups, return_inverse=True)
    totals = np.array([np.bincount(index, row) for row in np.nan_to_num(cells - np.nanmean(cells, axis=0))])
    sizes = np.array([np.bincount(index, row) for row in ~np.isnan(cells)])
    by_seed, count = totals.sum(axis=1), totals.shape[1]
    # Seeds would differ by the noise of single scores alone, and the margin for cases holds that already.
    noise = np.sum((totals - sizes * (by_seed / sizes.sum(axis=1))[:, None]) ** 2) * count / max(count - 1, 1)
    excess = stdtrit(seeds - 1, 0.975) ** 2 * np.sum(by_seed**2) - stdtrit(count + 1, 0.975) ** 2 * noise
    return float(np.sqrt(max(excess, 0) * seeds / (seeds - 1)) / sizes.sum())
