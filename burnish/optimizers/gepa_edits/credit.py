"""What each edit is worth, from every rollout so far: a Bayesian linear regression over the score table.

    score = the case's ease + the sum over the candidate's edits of (general effect + reach * aimed effect) + noise

An edit's reach on a case says how often that case has failed like the failures that the edit names. The case's own
term pairs each rollout with all others on that case, so that a case picked for failing does not flatter the next edit.
Edits from one source, made at about the same time, are expected to do alike. That tests as a bundle what is too small
to see alone. An edit that seems to be worth more than was thought likely is doubted by as much, so that a bundle's
large gain is traced to its cause, and is not shared out evenly.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from burnish.records import EditSource

Vector = NDArray[np.float64]


class Prior(NamedTuple):
    """In points of score."""

    mean: float
    shared: float
    """The standard deviation of the part that like things have in common."""
    own: float


CASE = Prior(0.5, 0.5, 0.2)
GENERAL = Prior(-0.008, 0.02, 0.013)
AIMED = Prior(0.23, 0.09, 0.22)
UNAIMED_MEAN = 0.11
"""In place of `AIMED.mean`, for an edit that reaches every case alike."""
KINSHIP = 0.92
"""The correlation of the shared parts of two edits made a round apart."""
SURPRISE = 1.0
"""How much of a gain's excess over its prior, in variance, is added to that edit's own."""
NOISE, NOISE_WEIGHT = 0.25, 10
"""The noise of one score before any is seen, and how many rollouts that guess counts for."""


class Credit:
    """Cases and edits are known by their numbers. The unknowns are each case's ease, then two for each edit."""

    def __init__(self, weights: Vector) -> None:
        """`weights` say how much each case counts in the mean score."""
        cases, self._weights = len(weights), weights / weights.sum()
        self.reach = np.zeros((0, cases))
        self.gains: Vector = np.zeros(0)
        """What each edit adds to the mean score."""
        self.doubts: Vector = np.zeros(0)
        """The standard deviation of each gain."""
        self.noise = NOISE**2
        self._cases = cases
        self._origins: list[tuple[EditSource, int]] = []
        self._squares: Vector = np.zeros((cases, cases))
        self._moments: Vector = np.zeros(cases)
        self._scores: list[float] = []
        self.add_edits([], np.zeros((0, cases)))

    def add_edits(self, origins: Sequence[tuple[EditSource, int]], reach: Vector) -> None:
        """For each, its source and round, and its reach on each case."""
        self._origins += origins
        self.reach = np.vstack([self.reach, reach])
        self._squares, self._moments = (np.pad(sums, (0, 2 * len(origins))) for sums in (self._squares, self._moments))
        sources, rounds = (np.array([origin[part] for origin in self._origins]) for part in (0, 1))
        kinship = (sources[:, None] == sources) * KINSHIP ** np.abs(rounds[:, None] - rounds)
        cases, size = self._cases, len(self._moments)
        self._prior_mean, self._prior = np.zeros(size), np.zeros((size, size))
        for part, prior, alike in (
            (slice(0, cases), CASE, np.ones((cases, cases))),
            (slice(cases, size, 2), GENERAL, kinship),
            (slice(cases + 1, size, 2), AIMED, kinship),
        ):
            self._prior_mean[part] = prior.mean
            self._prior[part, part] = prior.shared**2 * alike + prior.own**2 * np.eye(len(alike))
        self._prior_mean[cases + 1 :: 2][np.ptp(self.reach, axis=1) == 0] = UNAIMED_MEAN
        self.gains = np.pad(self.gains, (0, len(origins)))
        self._fit()

    def observe(self, cells: Sequence[tuple[Collection[int], int]], scores: Sequence[float]) -> None:
        """Each cell is a candidate's edits, and a case."""
        rows = self._rows(cells)
        self._squares += rows.T @ rows
        self._moments += rows.T @ np.asarray(scores)
        self._scores += scores
        self._fit()
        self._fit()  # with the surprises that the first one found

    def score(self, edits: Collection[int]) -> float:
        return float(np.clip(self._mean[: self._cases] @ self._weights + self.gains[list(edits)].sum(), 0, 1))

    def most_telling(self, cells: Sequence[tuple[Collection[int], int]], stakes: Vector, count: int) -> list[int]:
        """The numbers of the cells whose scores would most narrow the gains, each weighted by its stake."""
        rows = self._rows(cells)
        pulls = rows @ self._covariance
        shifts = self._as_gains(pulls) * np.sqrt(stakes)
        variances = np.sum(pulls * rows, axis=1) + self.noise
        chosen: list[int] = []
        told = np.zeros((len(rows), 0))
        for _ in range(min(count, len(rows))):
            value = np.einsum("ij,ij->i", shifts, shifts) / variances
            value[chosen] = -1
            chosen.append(best := int(value.argmax()))
            # As if that cell had been run: what it would tell, the others no longer can.
            spread = np.sqrt(variances[best])
            shared = (pulls @ rows[best] - told @ told[best]) / spread
            shifts -= np.outer(shared, shifts[best] / spread)
            variances, told = variances - shared**2, np.column_stack([told, shared])
        return sorted(chosen)

    def _fit(self) -> None:
        widened = np.zeros(len(self._moments))
        widened[self._cases :: 2] = SURPRISE * (self.gains**2 - self._variances(self._prior)).clip(0)
        precision = np.linalg.inv(self._prior + np.diag(widened))
        self._covariance = np.asarray(np.linalg.inv(self._squares / self.noise + precision), float)
        self._mean = mean = self._covariance @ (self._moments / self.noise + precision @ self._prior_mean)
        self.gains, self.doubts = self._as_gains(mean), np.sqrt(self._variances(self._covariance))
        missed = np.dot(self._scores, self._scores) - 2 * mean @ self._moments + mean @ self._squares @ mean
        fitted = np.sum(self._covariance * self._squares) / self.noise
        self.noise = (missed + NOISE_WEIGHT * NOISE**2) / (max(len(self._scores) - fitted, 0) + NOISE_WEIGHT)

    def _variances(self, covariance: Vector) -> Vector:
        """Of the gains."""
        return self._as_gains(self._as_gains(covariance).T).diagonal()

    def _as_gains(self, unknowns: Vector) -> Vector:
        general, aimed = unknowns[..., self._cases :: 2], unknowns[..., self._cases + 1 :: 2]
        return np.asarray(general + aimed * (self.reach @ self._weights))

    def _rows(self, cells: Sequence[tuple[Collection[int], int]]) -> Vector:
        rows, cases = np.zeros((len(cells), len(self._moments))), [case for _, case in cells]
        present = rows[:, self._cases :: 2]
        for row, (edits, _) in zip(present, cells, strict=True):
            row[list(edits)] = 1
        rows[:, self._cases + 1 :: 2] = present * self.reach[:, cases].T
        rows[range(len(cells)), cases] = 1
        return rows
