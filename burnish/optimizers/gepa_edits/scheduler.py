"""The rounds of `gepa-edits`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from burnish.agent.batch import in_order
from burnish.language.similarity import similarities
from burnish.optimizers.gepa_edits.credit import K, Credit, Vector
from burnish.optimizers.gepa_edits.stock import Stock, Variant
from burnish.optimizers.problem import Sizes
from burnish.optimizers.proposals.evidence import Evidence, NoEditsError
from burnish.optimizers.search import Search
from burnish.records import Candidate, Edit, EditSource, Rollout

FINALISTS = int(K("FIN", 2))
PRICE = K("PRICE", 0.004)
STRAY_REACH = K("STRAY", 0.08)
UNAIMED_REACH = K("UNAIMED", 0.15)
VARIANTS = int(K("VARIANTS", 6))


@dataclass(frozen=True)
class GepaEdits:
    def sizes(self, budget: int, train: int, val: int) -> Sizes:
        validated = min(val, max(4, int(budget // K("VDIV", 25))))
        minibatch = min(train, max(3, round(K("MB", 0.8) * math.sqrt(budget))))
        return Sizes(minibatch, validated, max(0, budget - (1 + FINALISTS) * validated - minibatch) // (2 * minibatch))

    def search(self, search: Search) -> Candidate:
        return _Run(search).explore()


class _Run:
    def __init__(self, search: Search) -> None:
        self.search = search
        self.random = np.random.default_rng(abs(search.random_seed))
        urgent = {trace.case.key for trace in search.traces} | {case.key for case in search.pinned}
        shuffled = [search.train[n] for n in self.random.permutation(len(search.train))]
        self.train = sorted(shuffled, key=lambda case: case.key not in urgent)[: min(300, max(24, int(search.budget / K("WORK", 7))))]
        self.cases = [*self.train, *search.val]
        self.stock, self.credit = Stock(search), Credit(len(self.train))
        self.leader = self.stock.seed
        self.history: list[list[tuple[Variant, Rollout]]] = [[] for _ in self.train]
        self.last_run = np.zeros(len(self.train))
        self.reach: list[Vector] = []
        self.dropped: set[int] = set()
        self.prices = np.zeros(0)
        self.batch = {}
        self.rest = {}
        self.leaders: list[Variant] = []

    @property
    def left(self) -> int:
        return self.search.rollouts_left - FINALISTS * len(self.search.val)

    def explore(self) -> Candidate:
        search, size = self.search, self.search.minibatch
        self.try_out(self.leader, [], min(self.left, int(size * K("FIRST", 1))))
        while self.left > 0:
            before = self.left
            if self.left < K("END", 0.1) * search.budget:
                self.settle(min(self.left, size))
            else:
                due = self.due()
                parent, evidence = self.leader, self.evidence()
                asks = [partial(self.ask, source, each) for each in evidence for source in due]
                settling = min(self.left - size, int(size * K("SETTLE", 0.6) * (1 + K("LATE", 0) * (0.5 - self.left / search.budget))))
                jobs = [*asks, partial(self.settle, settling)]
                *answers, _ = in_order(lambda job: job(), jobs, search.workers, search.caller.operation.stopping)
                new = self.admit([edit for edits in answers for edit in edits], parent, evidence)
                if new or K("ALWAYS", 0) or not self.reach: self.try_out(self.stock.variant([*self.hopeful(new), *self.ranked(self.credit.gains)], self.leader), new, min(size, self.left))
            search.end_round([self.leader.candidate], self.leader.candidate, self.credit.score(self.leader.edits))
            if self.left == before:
                break
        return self.play_off()

    def due(self):
        due = []
        for source in self.search.proposer.sources:
            until, pause = self.rest.get(source, (0, 0))
            if (batch := self.batch.pop(source, None)) is not None:
                won = np.maximum(self.credit.gains - self.prices, 0)[batch].sum()
                pause = 0 if won > K("WON", 0.005) else max(1, min(2 * pause, K("PAUSE", 4)))
                until = self.search.round + pause
                self.rest[source] = until, pause
            if until <= self.search.round:
                due.append(source)
        return due

    def ask(self, source: EditSource, evidence: Evidence) -> list[Edit]:
        try:
            return self.search.proposer.edits(source, evidence)
        except NoEditsError:
            return []

    def evidence(self) -> list[Evidence]:
        rollouts = []
        for case in np.argsort(-self.last_run, kind="stable"):
            for variant, rollout in reversed(self.history[case]):
                if not any(self.reach[n][case] > 0.5 for n in self.leader.edits - variant.edits):
                    rollouts.append(rollout)
                    break
        rollouts = rollouts[: int(K("RECENT", 2.5) * self.search.minibatch)]
        parent = self.leader.candidate
        return [replace(self.search.evidence(parent, rollouts, name), may_rewrite=True, trial_cases=frozenset()) for name in parent.components]

    def admit(self, edits: Sequence[Edit], parent: Variant, evidence: Sequence[Evidence]) -> list[int]:
        new = []
        shown = {rollout.case.id: rollout for each in evidence for rollout in each.failures}
        past = [(case, r.verdict.feedback) for case, runs in enumerate(self.history) for _, r in runs[-int(K("PAST", 8)):] if r.verdict.faults]
        names = {name: number for number, name in enumerate(shown)}
        alike = similarities([*(r.verdict.feedback for r in shown.values()), *(text for _, text in past)])[: len(shown), len(shown) :]
        seen = self.last_run > 0
        for edit in edits:
            if fault := self.stock.add(edit, parent):
                self.search.proposer.remember(edit, f"refused: {fault}")
                continue
            reach = np.zeros(len(self.train))
            if named := [names[name] for name in edit.cases if name in names]:
                np.maximum.at(reach, [case for case, _ in past], alike[named].max(axis=0) ** 2)
                reach = STRAY_REACH + (1 - STRAY_REACH) * reach
            else:
                reach += UNAIMED_REACH
            mean = float(reach[seen].mean())
            self.reach.append(np.where(seen, reach, mean))
            new.append(len(self.reach) - 1)
        self.credit.add_edits([(self.stock.edits[n].source, self.search.round, len(self.stock.edits[n].cases)) for n in new], np.array([self.reach[n] for n in new]).reshape(-1, len(self.train)))
        self.prices = np.array([PRICE * math.sqrt(max(50, len(e.text) + len(e.old) * (1 if e.action == "example" else -1) if e.action != "rewrite" else 0) / 100) ** K("POW", 1) for e in self.stock.edits])
        for source in {edit.source for edit in edits}:
            self.batch[source] = [n for n in new if self.stock.edits[n].source == source]
        return new

    def hopeful(self, new: Sequence[int]) -> list[int]:
        return [n for n in new if self.credit.gains[n] + K("HOPE", 0.5) * self.credit.doubts[n] > self.prices[n]]

    def ranked(self, gains: Vector) -> list[int]:
        return [int(n) for n in np.argsort(-gains, kind="stable") if gains[n] > self.prices[n] and n not in self.dropped]

    def try_out(self, variant: Variant, new: Sequence[int], count: int) -> None:
        staleness = np.argsort(np.argsort(self.last_run, kind="stable"), kind="stable") / len(self.train)
        aimed = sum((self.reach[n][: len(self.train)] for n in new if n in variant.edits), np.zeros(len(self.train)))
        order = np.argsort(staleness - K("AIM", 0.8) * np.minimum(aimed, 1), kind="stable")
        self.run([(variant, int(case)) for case in order if self.fair(variant, case)][:count])

    def fair(self, variant: Variant, case: int) -> bool:
        """A candidate proves nothing on a case whose answer it shows."""
        return self.train[case].prompt[0].content.strip() not in variant.shows

    def settle(self, count: int) -> None:
        credit = self.credit
        if not self.reach or count <= 0:
            return
        margins = (credit.gains - self.prices) / credit.doubts
        stakes = np.exp(-(margins**2) / 2) / credit.doubts
        stakes[list(self.dropped)] = 0
        variants = []
        for _ in range(VARIANTS // 2):
            luck = self.random.standard_normal(len(margins)) * credit.doubts * K("TEMP", 1.6)
            variants += [self.stock.variant(self.ranked(credit.gains + sign * luck), self.leader) for sign in (1, -1)]
        cells = [(variant, case) for variant in variants for case in range(len(self.train)) if self.fair(variant, case)]
        self.run([cells[n] for n in credit.most_telling([(v.edits, case) for v, case in cells], stakes, count)])

    def run(self, cells: Sequence[tuple[Variant, int]]) -> None:
        rollouts = self.search.sample([(variant.candidate, self.cases[case]) for variant, case in cells])
        measured = [(cell, r) for cell, r in zip(cells, rollouts, strict=True) if r.verdict.score is not None]
        self.credit.observe([(v.edits, case) for (v, case), _ in measured], [r.verdict.score for _, r in measured])
        tick = self.last_run.max() + 1
        for (variant, case), rollout in measured:
            self.history[case].append((variant, rollout))
        self.last_run[[case for _, case in cells]] = tick
        credit = self.credit
        for n in np.flatnonzero(credit.gains + K("DROP", 1) * credit.doubts < self.prices):
            if n not in self.dropped:
                self.dropped.add(int(n))
                self.search.proposer.remember(self.stock.edits[n], "it did not help")
        self.leader = self.stock.variant(self.ranked(credit.gains - K("KAPPA", 0) * credit.doubts), self.leader)

    def play_off(self) -> Candidate:
        search, credit = self.search, self.credit
        search.validate(self.leader.candidate)
        return self.leader.candidate if search.score(self.leader.candidate) > search.score(search.seed) else search.seed
