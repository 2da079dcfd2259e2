"""A judge against people's labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from burnish.stats.intervals import Interval

Array = NDArray[np.float64]
_DRAWS = 4000


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: Interval
    """95%."""


@dataclass(frozen=True)
class Costs:
    """In any one unit."""

    silent_error: float = 10
    retry: float = 0.1
    review: float = 1


class Confusion:
    """The four counts of label against verdict, and draws of what they might have been.

    The draws are a Bayesian bootstrap of whole groups. Half a draft is added to each cell, as Jeffreys' prior does,
    so that a judge with no miss in twenty is not reported as certainly perfect.
    """

    def __init__(
        self, good: Sequence[bool], passed: Sequence[bool], groups: Sequence[str], weights: Sequence[float]
    ) -> None:
        _, group = np.unique(np.asarray(groups), return_inverse=True)
        cells = np.zeros((group.max() + 1, 4))
        np.add.at(cells, (group, 2 * np.asarray(good, int) + np.asarray(passed, int)), weights)
        self._counts = cells.sum(axis=0)
        # Groups with equal counts pool their weights, so time does not grow with the number of labels.
        kinds, times = np.unique(cells, axis=0, return_counts=True)
        random, by_verdict = np.random.default_rng(0), [np.compress(np.equal(passed, side), weights) for side in (0, 1)]
        typical = np.tile([side.mean() if side.size else np.mean(weights) for side in by_verdict], 2)
        self._draws = (
            random.gamma(times, size=(_DRAWS, len(kinds))) @ kinds + random.gamma(0.5, size=(_DRAWS, 4)) * typical
        )

    def agreement(self) -> Estimate | None:
        return self._estimate(
            lambda caught, missed, alarms, passed: (caught + passed) / (caught + missed + alarms + passed)
        )

    def recall(self) -> Estimate | None:
        """The share of bad drafts that the judge fails."""
        return self._estimate(lambda caught, missed, alarms, passed: caught / (caught + missed))

    def false_alarm_rate(self) -> Estimate | None:
        """The share of good drafts that the judge fails."""
        return self._estimate(lambda caught, missed, alarms, passed: alarms / (alarms + passed))

    def kappa(self) -> Estimate | None:
        def cohen(caught: Array, missed: Array, alarms: Array, passed: Array) -> Array:
            by_chance = (caught + missed) * (missed + passed) + (alarms + passed) * (caught + alarms)
            return 2 * (caught * passed - missed * alarms) / by_chance

        return self._estimate(cohen)

    def corrected(self, observed: float, drafts: int | None) -> Estimate | None:
        """The share of good drafts behind an observed pass rate, by Rogan and Gladen's correction."""
        drawn: Array | float = observed
        if drafts:
            drawn = np.random.default_rng(1).beta(observed * drafts + 0.5, (1 - observed) * drafts + 0.5, _DRAWS)

        def true_rate(caught: Array, missed: Array, alarms: Array, passed: Array) -> Array:
            leak, keep = missed / (caught + missed), passed / (alarms + passed)
            rate = drawn if np.ndim(caught) else observed
            return np.where(keep > leak, np.clip((rate - leak) / (keep - leak), 0, 1), np.nan)

        return self._estimate(true_rate)

    def _estimate(self, measure: Callable[[Array, Array, Array, Array], Array]) -> Estimate | None:
        with np.errstate(divide="ignore", invalid="ignore"):
            value, draws = float(measure(*self._counts)), measure(*self._draws.T)
        if np.isnan(value):
            return None
        # A draw with no answer could be anything, so it widens both ends.
        low, high = (np.quantile(np.nan_to_num(draws, nan=end), at) for end, at in ((0, 0.025), (1, 0.975)))
        return Estimate(value, (min(float(low), value), max(float(high), value)))


def length_bias(scores: Sequence[float], lengths: Sequence[int], good: Sequence[bool]) -> Estimate | None:
    """The correlation of score with log length among drafts of the same label. Above 0, the judge favours length."""
    columns, label = np.array([scores, np.log1p(lengths)]), np.asarray(good, bool)
    for side in filter(np.any, (label, ~label)):
        columns[:, side] -= columns[:, side].mean(axis=1, keepdims=True)
    if len(label) < 6 or columns.std(axis=1).min() < 1e-9:
        return None
    value = float(np.clip(np.corrcoef(columns)[0, 1], -0.999999, 0.999999))
    low, high = np.tanh(np.arctanh(value) + np.array([-1.96, 1.96]) / np.sqrt(len(label) - 4))
    return Estimate(value, (float(low), float(high)))


def expected_cost(
    good: NDArray[np.bool], passed: NDArray[np.bool], weights: Array, costs: Costs, retries: int
) -> float:
    """Of one request, if each retry is like a fresh draft, and what fails every time goes to a person."""
    fails = float(np.average(np.logical_not(passed), weights=weights))
    leaks = float(np.average(np.logical_and(passed, np.logical_not(good)), weights=weights))
    drafts = sum(fails**tries for tries in range(retries + 1))
    return drafts * leaks * costs.silent_error + (drafts - 1) * costs.retry + fails ** (retries + 1) * costs.review
