"""Many trials at once, on every core, with a journal so that a stopped benchmark goes on."""

import json
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple

import numpy as np

from benchmarks.harness import read_lines
from benchmarks.simulation.trial import Point, trial
from burnish.optimizers.baselines.gepa_stock import StockGepa
from burnish.optimizers.baselines.gepa_tuned import TunedGepa

LARGEST = 2400


class Runs:
    def __init__(self, journal):
        self._journal = journal
        self._done = {tuple(key): curve for key, curve in read_lines(journal)} if journal and journal.exists() else {}
        self._pool = ProcessPoolExecutor(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None)

    def close(self):
        self._pool.shutdown(cancel_futures=True)

    def points(self, optimizer, kind, seeds, budgets):
        """A seed's row has a point for each budget.

        dspy.GEPA does not plan by its budget, so one run shows what it returns at each. Any other is run for each.
        """
        anytime = isinstance(optimizer, StockGepa | TunedGepa)
        name = f"{type(optimizer).__name__}{vars(optimizer)}"
        keys = [[(name, kind.name, seed, LARGEST if anytime else budget) for budget in budgets] for seed in seeds]
        wanted = [key for key in dict.fromkeys(key for row in keys for key in row) if key not in self._done]
        futures = [self._pool.submit(trial, optimizer, kind, *key[2:]) for key in wanted]
        for key, future in zip(wanted, futures, strict=True):
            self._done[key] = [astuple(point) for point in future.result()[0 if anytime else -1 :]]
            if self._journal:
                with self._journal.open("a", encoding="utf-8") as file:
                    print(json.dumps([key, self._done[key]]), file=file)
        return [
            [_last_within(self._done[key], budget) for key, budget in zip(row, budgets, strict=True)] for row in keys
        ]

    def scores(self, optimizer, kind, seeds, budgets):
        return np.array([[point.score for point in row] for row in self.points(optimizer, kind, seeds, budgets)])


def _last_within(curve, budget):
    return [Point(*point) for point in curve if point[0] <= budget][-1]
