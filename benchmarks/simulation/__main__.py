"""The optimizers in simulated worlds.

race: gepa-edits against GEPA. field: every optimizer at one budget. ablate: what each mechanism is worth.
tune: the settings of gepa-tuned. clock: wall time, over HTTP.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # each core runs a trial of its own

import argparse
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.harness import row, table
from benchmarks.simulation.ablations import BUDGET, ablate
from benchmarks.simulation.clock import clock
from benchmarks.simulation.race import SHOWN, race
from benchmarks.simulation.runs import Runs
from benchmarks.simulation.worlds import KINDS
from burnish.optimizers import OPTIMIZERS, load_optimizer
from burnish.optimizers.baselines.gepa_tuned import TunedGepa

TUNING_SEEDS = 1000
"""Settings were chosen on seeds from this one up, and are measured on those from 0."""
SETTINGS = [
    *((12, 20, 1), (12, 40, 1), (24, 20, 1), (24, 40, 1), (24, 100, 1), (40, 40, 1), (60, 40, 1)),
    *((60, 20, 1), (60, 70, 1), (24, 40, 2), (60, 40, 2), (24, 40, 1, False)),
]


def tune(runs, seeds):
    table("Minibatch", "Validation cases", "Parallel proposals", "Reuses rollouts", "Mean over budgets", "At 2,400")
    for optimizer in (TunedGepa(*settings) for settings in SETTINGS):
        kinds, tuning = (kind for kind in KINDS.values() if not kind.held_out), [TUNING_SEEDS + seed for seed in seeds]
        scores = 100 * np.array([runs.scores(optimizer, kind, tuning, SHOWN) for kind in kinds])
        row(*vars(optimizer).values(), f"{scores.mean():.1f}", f"{scores[..., -1].mean():.1f}")


def field(runs, seeds):
    table("World", *(f"`{name}`" for name in OPTIMIZERS))
    for kind in KINDS.values():
        scores = (runs.scores(load_optimizer(name, Path()), kind, seeds, [BUDGET]) for name in OPTIMIZERS)
        row(kind.name + "*" * kind.held_out, *(f"{100 * each.mean():.0f}" for each in scores))


PARTS = {"race": (race, 30), "field": (field, 5), "ablate": (ablate, 10), "tune": (tune, 5), "clock": (clock, 3)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--journal", type=Path, help="keeps finished trials. Delete it when the code changes")
    given = parser.parse_args()
    part, usual = PARTS[given.part]
    with closing(Runs(given.journal)) as runs:
        part(runs, range(given.seeds or usual))
