"""Every rollout of a search on its train cases, read as evidence."""

from collections.abc import Collection, Sequence
from random import Random
from statistics import fmean

import numpy as np

from burnish.language.similarity import similarities
from burnish.optimizers.gepa_edits.credit import Vector
from burnish.optimizers.gepa_edits.stock import Variant
from burnish.optimizers.search import Search
from burnish.records import Edit, Rollout

FEWEST_CASES, MOST_CASES, VISITS = 24, 200, 7
"""A search keeps to as many cases as its budget can visit this often, since only a case seen again is paired."""
STRAY_REACH = 0.01
"""An edit may also mend cases whose failure was worded differently, or not seen."""
UNAIMED_REACH = 0.15
RECALLED = 8
"""How many of a case's latest rollouts are compared with an edit's failures."""
USUAL_SHARE = 0.5
"""An edit is aimed in full at a case if at least this share of those rollouts show its fault."""
LARGE_GAIN = 0.08
"""A draft written without an edit that wins this much says little about what the skill still lacks."""
STEADY_AFTER = 8

Cell = tuple[Variant, int]


class ScoreTable:
    """Cases are known by their numbers. The pinned ones and production's failures come first."""

    def __init__(self, search: Search) -> None:
        failed, pinned = ({case.key for case in cases} for cases in ([t.case for t in search.traces], search.pinned))
        cases = Random(search.random_seed).sample(search.train, len(search.train))
        cases.sort(key=lambda case: (case.key not in pinned, case.key not in failed))
        self.cases = cases[: len(pinned) + min(MOST_CASES, max(FEWEST_CASES, search.budget // VISITS))]
        self.pinned = np.array([case.key in pinned for case in self.cases])
        self.last_run = np.zeros(len(self.cases))
        """The number of the latest wave that ran each case, from 1."""
        self._search = search
        self._inputs = [case.prompt[0].content.strip() for case in self.cases]
        self._history: list[list[tuple[Variant, Rollout]]] = [[] for _ in self.cases]
        self._scores: dict[str, dict[int, list[float | None]]] = {}
        self._repeats_differed: list[bool] = []

    def run(self, cells: Sequence[Cell]) -> list[tuple[Cell, float]]:
        """Returns what was measured."""
        for name, variant in {variant.candidate.id: variant for variant, _ in cells}.items():
            if name not in self._scores and name != self._search.seed.id:
                self._search.announce(variant.candidate)
        rollouts = self._search.sample([(variant.candidate, self.cases[case]) for variant, case in cells])
        self.last_run[[case for _, case in cells]] = self.last_run.max() + 1
        measured = []
        for (variant, case), rollout in zip(cells, rollouts, strict=True):
            score = rollout.verdict.score
            earlier = self._scores.setdefault(variant.candidate.id, {}).setdefault(case, [])
            self._repeats_differed += [earlier[-1] != score] if earlier else []
            earlier.append(score)
            if score is not None:
                self._history[case].append((variant, rollout))
                measured.append(((variant, case), score))
        return measured

    def open_cells(self, variants: Sequence[Variant], wanted: int) -> list[Cell]:
        """Those worth a rollout. Repeats are a last resort, and none at all once they only ever agree.

        A candidate proves nothing on a case whose answer it shows.
        """
        fair = [(v, case) for v in variants for case, given in enumerate(self._inputs) if given not in v.shows]
        unrun = [(v, case) for v, case in fair if case not in self._scores.get(v.candidate.id, ())]
        steady = len(self._repeats_differed) >= STEADY_AFTER and not any(self._repeats_differed)
        return unrun if steady or len(unrun) >= wanted else fair

    def row(self, variant: Variant) -> dict[str, float]:
        """The mean on each case, by its id."""
        scores = self._scores.get(variant.candidate.id, {}).items()
        measured = {case: [score for score in each if score is not None] for case, each in scores}
        return {self.cases[case].id: fmean(each) for case, each in measured.items() if each}

    def latest(self, edits: Collection[int], reach: Vector, gains: Vector) -> list[Rollout]:
        """For each case, newest first, the last rollout that had all those of `edits` which matter to it."""
        found = []
        for case in np.argsort(-self.last_run, kind="stable"):
            needed = {number for number in edits if reach[number, case] > 0.5 or gains[number] > LARGE_GAIN}
            found += [rollout for variant, rollout in self._history[case] if needed <= variant.edits][-1:]
        return found

    def reach(self, edits: Sequence[Edit], failures: Sequence[Rollout]) -> Vector:
        """For each edit and case, how often the case's feedback has been like that of the edit's own failures.

        A fault that shows once in many drafts is more likely chance than a gap in the skill.
        """
        past = [(case, r) for case, runs in enumerate(self._history) for _, r in runs[-RECALLED:] if r.verdict.faults]
        named = [failure for failure in failures if any(failure.case.id in edit.cases for edit in edits)]
        alike = similarities([r.verdict.feedback for r in (*named, *(r for _, r in past))])[: len(named), len(named) :]
        reach, seen = np.zeros((len(edits), len(self.cases))), self.last_run > 0
        drafts = np.array([min(len(runs), RECALLED) for runs in self._history])
        for row, edit in zip(reach, edits, strict=True):
            if own := [number for number, failure in enumerate(named) if failure.case.id in edit.cases]:
                np.add.at(row, [case for case, _ in past], alike[own].max(axis=0) ** 2)
                row[:] = (row / np.maximum(1, USUAL_SHARE * drafts)).clip(max=1)
                row[:] = STRAY_REACH + (1 - STRAY_REACH) * np.where(seen, row, row[seen].mean())
            else:
                row[:] = UNAIMED_REACH
        return reach
