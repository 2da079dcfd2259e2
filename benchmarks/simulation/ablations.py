"""`gepa-edits` with one mechanism taken out, or one that it does without put in."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from unittest.mock import patch

import numpy as np

from benchmarks.harness import row, table
from benchmarks.simulation.worlds import KINDS
from burnish.optimizers.frontier import best_by_case
from burnish.optimizers.gepa_edits import GepaEdits, credit, pace, scheduler, stock
from burnish.optimizers.gepa_edits import table as score_table
from burnish.optimizers.gepa_edits.scheduler import Rounds
from burnish.optimizers.gepa_search import Gepa
from burnish.optimizers.proposals import reflection

BUDGET = 600
_evidence, _most_telling, _reject = Rounds.evidence, reflection.most_telling, stock.Stock.reject


def _unaimed(self, edits, failures):
    return np.full((len(edits), len(self.table.cases)), score_table.UNAIMED_REACH)


def _any_cells(self, cells, stakes, count):
    return [cells[number] for number in self.random.permutation(len(cells))[:count]]


def _telling(self, number, gain):
    _reject(self, number, gain)
    if (edit := self.edits[number]).source == "reflector":
        self._search.proposer.remember(edit, "it did not help")


def _from_the_frontier(self):
    rows = {name: self.table.row(variant) for name, variant in self.leaders.items()}
    winners = sorted(name for names in best_by_case(rows).values() for name in names)
    return self.leaders[self.random.choice(winners)] if winners else self.leader


CHANGES = {
    "Three failures in a reflection, not 40": [(reflection, "most_telling", lambda f, n: _most_telling(f, min(n, 3)))],
    "The newest failures, not the largest groups": [(reflection, "most_telling", lambda failures, n: failures[:n])],
    "Room for 12 failures": [(reflection, "most_telling", lambda f, n: _most_telling(f, min(n, 12)))],
    "Room for 12, and the newest": [(reflection, "most_telling", lambda failures, n: failures[: min(n, 12)])],
    "No rewrite": [(Rounds, "evidence", lambda *given: replace(_evidence(*given), may_rewrite=False))],
    "Edits not aimed at cases": [(Rounds, "reach", _unaimed)],
    "Aimed at any case that ever showed the fault": [(score_table, "USUAL_SHARE", 0)],
    "No weighing of earlier edits": [(Rounds, "weigh", lambda self, count: None), (scheduler, "CLOSING", 0)],
    "Weighing on random cases": [(Rounds, "most_telling", _any_cells)],
    "No credit shared in a bundle": [
        (credit, name, prior._replace(shared=0, own=float(np.hypot(prior.shared, prior.own))))
        for name, prior in (("GENERAL", credit.GENERAL), ("AIMED", credit.AIMED))
    ],
    "No doubt about a surprising gain": [(credit, "SURPRISE", 0)],
    "No price on length": [(stock, "PRICE", 0)],
    "No rest for a source that wins nothing": [(pace, "WORTHWHILE", -1)],
    "New edits to the end": [(scheduler, "CLOSING", 0)],
    "The reflector told of dropped edits": [(stock.Stock, "reject", _telling)],
    "Parents drawn from the per-case frontier": [(Rounds, "parent", _from_the_frontier)],
}
NO_OVERLAP = "No overlap"
_ALL = CHANGES | {NO_OVERLAP: [(Rounds, "together", lambda self, jobs: [job() for job in jobs])]}


@dataclass
class Ablated(GepaEdits):
    change: str = NO_OVERLAP

    def search(self, search):
        with ExitStack() as changed:
            for owner, name, value in _ALL[self.change]:
                changed.enter_context(patch.object(owner, name, value))
            return super().search(search)


def ablate(runs, seeds):
    kinds = [kind for kind in KINDS.values() if not kind.held_out]

    def measured(optimizer):
        points = [runs.points(optimizer, kind, seeds, [BUDGET]) for kind in kinds]
        return np.array([[(point.score, point.tokens) for (point,) in world] for world in points]).transpose(2, 0, 1)

    scores, tokens = measured(GepaEdits())
    print(f"gepa-edits scores {100 * scores.mean():.1f} with {tokens.mean():,.0f} tokens at {BUDGET} rollouts.")
    table("Change", "Points (standard error)", "In the world that it hurts most", "Tokens")
    changed = {name: Ablated(name) for name in CHANGES} | {"Whole candidates, each validated (`gepa`)": Gepa()}
    for name, optimizer in changed.items():
        other_scores, other_tokens = measured(optimizer)
        gaps = 100 * (other_scores - scores)
        error = np.sqrt(gaps.var(axis=1, ddof=1).mean() / gaps.size)
        worst = gaps.mean(axis=1).argmin()
        more = other_tokens.sum() / tokens.sum() - 1
        row(
            name, f"{gaps.mean():+.1f} ({error:.1f})", f"{gaps[worst].mean():+.1f}, {kinds[worst].name}", f"{more:+.0%}"
        )
