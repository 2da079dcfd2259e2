"""The arithmetic of a chain of steps, each verified and retried."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from burnish.stats.agreement import Costs, Estimate

_GRID = 200
_RATES = 15
_TINY = 1e-9


class Odds(NamedTuple):
    success: float
    """The chance that a draft is right."""
    recall: float
    """The share of wrong drafts that the verifier blocks. With no verifier it is 0."""
    false_alarm: float


@dataclass(frozen=True)
class Stage:
    attempts: tuple[Odds, ...]
    """The last holds for any later ones."""
    retries: int
    other_holds: float = 0
    """The share of what would pass that goes to a person all the same."""

    def changed(self, change: Callable[[Odds], Odds]) -> Stage:
        return replace(self, attempts=tuple(map(change, self.attempts)))


@dataclass(frozen=True)
class Outcomes:
    correct: float
    silent_error: float
    escalated: float
    generations: float

    def cost(self, costs: Costs) -> float:
        return self.silent_error * costs.silent_error + self.escalated * costs.review + self.generations * costs.retry


@dataclass(frozen=True)
class Investment:
    change: str
    outcomes: Outcomes
    saves: float
    """On the expected cost of one request."""
    best_step: int
    """Where it would save most if made at one step alone, from 1."""


def outcomes(stages: Sequence[Stage]) -> Outcomes:
    """An error that slips through one step spoils the result, and no later verifier catches it."""
    correct, reached, generations = 1.0, 1.0, 0.0
    for stage in stages:
        right, passed, blocked = 0.0, 0.0, 1.0
        for attempt in range(stage.retries + 1):
            success, recall, false_alarm = stage.attempts[min(attempt, len(stage.attempts) - 1)]
            good, bad = success * (1 - false_alarm), (1 - success) * (1 - recall)
            generations += reached * blocked
            right, passed = right + blocked * good, passed + blocked * (good + bad)
            blocked *= 1 - good - bad
        correct, reached = correct * right * (1 - stage.other_holds), reached * passed * (1 - stage.other_holds)
    return Outcomes(correct, max(0.0, reached - correct), max(0.0, 1 - reached), generations)


_CHANGES: dict[str, Callable[[Stage], Stage]] = {
    "halve the writer's errors": lambda s: s.changed(lambda odds: odds._replace(success=(1 + odds.success) / 2)),
    "halve the verifier's misses": lambda s: s.changed(lambda odds: odds._replace(recall=(1 + odds.recall) / 2)),
    "halve the false alarms": lambda s: s.changed(lambda odds: odds._replace(false_alarm=odds.false_alarm / 2)),
    "allow one more retry": lambda s: replace(s, retries=s.retries + 1),
}


def investments(stages: Sequence[Stage], costs: Costs) -> list[Investment]:
    """Each change made at every step, the one that saves most first."""
    now, found = outcomes(stages).cost(costs), []
    for name, change in _CHANGES.items():
        alone = [
            outcomes([*stages[:at], change(stage), *stages[at + 1 :]]).cost(costs) for at, stage in enumerate(stages)
        ]
        after = outcomes([change(stage) for stage in stages])
        best = min(range(len(stages)), key=lambda at: round(alone[at], 12))
        found.append(Investment(name, after, now - after.cost(costs), best + 1))
    return sorted(found, key=lambda investment: -investment.saves)


def odds_behind(pass_rate: float, recall: float, false_alarm: float) -> Odds:
    """By Rogan and Gladen's correction. A rate beyond the verifier's, as when it blocks the same wrong draft at
    every retry, is put down to the verifier.
    """
    recall, false_alarm = max(recall, 1 - pass_rate), min(false_alarm, 1 - pass_rate)
    return Odds((recall - (1 - pass_rate)) / (recall - false_alarm), recall, false_alarm)


class Reviewed(NamedTuple):
    among: tuple[int, int]
    """How many of all the drafts at the same attempt were blocked, and how many there were."""
    passed: bool
    good: bool


def verifier_rates(reviews: Counter[Reviewed]) -> tuple[Estimate, Estimate]:
    """Its recall and its false-alarm rate, as posterior medians on a grid with a flat prior.

    People see blocked drafts only at the last attempt and passed ones at any, and attempts differ in how many are
    right. So each review is weighed against the pass rate of its own attempt.
    """
    grid = (np.arange(_GRID) + 0.5) / _GRID
    recall, alarm = np.meshgrid(grid, grid, indexing="ij")
    fit = np.where(recall > alarm, 0.0, -np.inf)
    offsets = np.array([NormalDist().inv_cdf((at + 0.5) / _RATES) for at in range(_RATES)])[:, None, None]
    for among in {review.among for review in reviews}:
        rate = 1 - (among[0] + 0.5) / (among[1] + 1)
        rates = rate + offsets * sqrt(rate * (1 - rate) / among[1])  # the pass rate is itself uncertain
        success = np.clip((rates - (1 - recall)) / np.maximum(recall - alarm, _TINY), _TINY, 1 - _TINY)
        own = np.zeros_like(success)
        for passed, right, wrong in ((True, 1 - alarm, 1 - recall), (False, alarm, recall)):
            share = success * right / (success * right + (1 - success) * wrong)
            own += reviews[Reviewed(among, passed, True)] * np.log(share)
            own += reviews[Reviewed(among, passed, False)] * np.log1p(-share)
        fit += np.logaddexp.reduce(own)
    weights = np.exp(fit - fit.max())

    def estimate(axis: int) -> Estimate:
        low, middle, high = grid[np.searchsorted(np.cumsum(weights.sum(axis)) / weights.sum(), [0.025, 0.5, 0.975])]
        return Estimate(float(middle), (float(low), float(high)))

    return estimate(1), estimate(0)
