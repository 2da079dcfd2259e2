"""`gepa-edits` against GEPA, stock and tuned, in every world."""

from itertools import combinations
from math import inf
from statistics import median

import numpy as np

from benchmarks.harness import conclude, row, table
from benchmarks.simulation.runs import LARGEST
from benchmarks.simulation.worlds import KINDS
from burnish.optimizers.baselines.gepa_stock import StockGepa
from burnish.optimizers.baselines.gepa_tuned import TunedGepa
from burnish.optimizers.gepa_edits import GepaEdits

BUDGETS = (150, 300, 600, 900, 1200, LARGEST)
SHOWN = (300, 600, 1200, LARGEST)


def reaching(points, target):
    """The run at the smallest budget from which on every run is at the target, so that one lucky run cannot count."""
    return next((point for at, point in enumerate(points) if all(p.score >= target for p in points[at:])), None)


def shortfall(scores, others):
    """How many standard errors the mean of `scores` is below that of `others`, seed for seed."""
    gaps = others - scores
    return gaps.mean() / max(gaps.std(ddof=1) / np.sqrt(len(gaps)), 1e-9)


def race(runs, seeds):
    shares, behind, fallen = {}, {}, {}
    table("World", "`gepa-stock`", "`gepa-tuned`", "`gepa-edits`", "Largest standard error")
    for kind in KINDS.values():
        arms = [runs.points(arm, kind, seeds, BUDGETS) for arm in (StockGepa(), TunedGepa(), GepaEdits())]
        stock, tuned, ours = scores = np.array([[[point.score for point in run] for run in arm] for arm in arms])
        shown = scores[:, :, [BUDGETS.index(budget) for budget in SHOWN]]
        means = (" / ".join(f"{100 * mean:.0f}" for mean in arm.mean(axis=0)) for arm in shown)
        row(kind.name + "*" * kind.held_out, *means, f"{100 * shown.std(axis=1, ddof=1).max() / len(seeds) ** 0.5:.1f}")
        for at, budget in enumerate(SHOWN):
            behind[kind.name, budget] = shortfall(shown[2, :, at], shown[1, :, at])
        for smaller, larger in combinations(range(len(BUDGETS)), 2):
            fallen[kind.name, BUDGETS[smaller], BUDGETS[larger]] = shortfall(ours[:, larger], ours[:, smaller])
        if kind.rules:
            tuned_tokens = np.mean([run[-1].tokens for run in arms[1]])
            to_stock, to_tuned = ([reaching(run, rival[:, -1].mean()) for run in arms[2]] for rival in (stock, tuned))
            shares[kind.name + "*" * kind.held_out] = (
                median(point.rollouts / LARGEST if point else inf for point in to_stock),
                median(point.rollouts / LARGEST if point else inf for point in to_tuned),
                median(point.tokens / tuned_tokens if point else inf for point in to_tuned),
            )
    medians = [median(column) for column in zip(*shares.values(), strict=True)]
    table(
        "Share needed to reach the score at 2,400", "`gepa-stock`'s rollouts", "`gepa-tuned`'s rollouts", "Its tokens"
    )
    for name, figures in (shares | {"Median": medians}).items():
        row(name, *("never" if share == inf else f"{share:.2f}" for share in figures))
    worst, steepest = max(behind, key=behind.get), max(fallen, key=fallen.get)
    conclude(
        {
            "a quarter of gepa-stock's rollouts": medians[0] <= 0.25,
            "half of gepa-tuned's rollouts": medians[1] <= 0.5,
            "half of gepa-tuned's tokens": medians[2] <= 0.5,
            f"never two standard errors below gepa-tuned ({behind[worst]:.1f} in {worst})": behind[worst] <= 2,
            f"nor below itself at a smaller budget ({fallen[steepest]:.1f} in {steepest})": fallen[steepest] <= 2,
        }
    )
