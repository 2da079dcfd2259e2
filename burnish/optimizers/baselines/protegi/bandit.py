"""Shares rollouts among candidates by their upper confidence bounds."""

from collections.abc import Sequence
from math import inf, log, sqrt
from statistics import fmean

from burnish.optimizers.evaluator import Cell
from burnish.optimizers.search import Search
from burnish.records import Candidate

EXPLORATION = 1.0
MOST_AT_A_PULL = 32


class Bandit:
    """Every candidate meets the validation cases in the same order, and keeps its scores from step to step."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._scores = {search.seed.id: [rollout.verdict.score for rollout in search.validation(search.seed)]}

    def ranked(self, arms: Sequence[Candidate], rollouts: int) -> list[Candidate]:
        """Spends up to `rollouts`, and then puts the best mean first."""
        cases = self._search.val
        each = max(2, min(MOST_AT_A_PULL, rollouts // (3 * len(arms))))
        while True:
            seen = sum(map(self.pulled, arms))
            unsettled = [arm for arm in arms if self.pulled(arm) < len(cases) and not self._search.refusal(arm)]
            chosen = sorted(unsettled, key=lambda arm: -self._bound(arm, seen))[: (len(arms) + 1) // 2]
            cells = [Cell(arm, case) for arm in chosen for case in cases[self.pulled(arm) :][:each]][: max(0, rollouts)]
            if not cells:
                return sorted(arms, key=self.mean, reverse=True)
            for cell, rollout in zip(cells, self._search.fill(cells), strict=True):
                self._scores.setdefault(cell.candidate.id, []).append(rollout.verdict.score)
            rollouts -= len(cells)

    def pulled(self, arm: Candidate) -> int:
        return len(self._scores.get(arm.id, ()))

    def mean(self, arm: Candidate) -> float:
        """Of what was measured. With nothing, an arm comes last."""
        return fmean([score for score in self._scores.get(arm.id, ()) if score is not None] or [-1])

    def _bound(self, arm: Candidate, seen: int) -> float:
        measured = sum(score is not None for score in self._scores.get(arm.id, ()))
        return self.mean(arm) + EXPLORATION * sqrt(log(seen) / measured) if measured else inf
