"""The rounds of `gepa-edits`: what to ask for, what to run, and what to keep."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
from scipy.special import ndtr

from burnish.agent.batch import in_order
from burnish.errors import BudgetError, RefusedError
from burnish.optimizers.evaluator import paired_gains
from burnish.optimizers.frontier import case_frontier
from burnish.optimizers.gepa_edits.credit import Credit, Vector
from burnish.optimizers.gepa_edits.pace import LONGEST_REST, Pace
from burnish.optimizers.gepa_edits.stock import Stock, Variant
from burnish.optimizers.gepa_edits.table import Cell, ScoreTable
from burnish.optimizers.problem import Sizes
from burnish.optimizers.proposals.evidence import Evidence, NoEditsError
from burnish.optimizers.search import Search
from burnish.records import Candidate, Edit, EditSource, Rollout

WEIGHING = 0.5
"""The rollouts that weigh earlier edits in a round, as a share of those that try its new ones."""
CLOSING = 0.25
"""The last share of the budget takes no new edit, which it could not test."""
VARIANTS, DARING = 6, 1.6
"""How many choices of edits a weighing runs, and how many standard deviations they stray from the leader."""
HOPE, DESPAIR = 0.5, 0.7
"""In standard deviations: a new edit is tried if it is this near to paying, and dropped once it is this far."""
DISTRUST = 1.0
"""In standard deviations: by how much a reflector's edit must pay if it names no failure, like all of a small one's."""
AIM = 0.8
"""How far new edits pull a trial towards their own cases, and away from those that have waited longest."""
RECENT = 2.5
"""How many trials' worth of cases a diagnosis looks back over."""
SETTLED = 0.001
"""Weighing stops when perfect knowledge of every edit could add no more than this to the score."""
THRIFT = 4
"""A cheaper finalist keeps the edits that would pay this many times their price."""
CHEAPER_FROM = 250
"""Under this budget there is no such finalist."""
PINNED_SHARE = 0.1
"""Each pinned case counts for this much of the train cases, since a candidate that fails it is worthless."""

Answer = list[Edit] | NoEditsError | None


class GepaEdits:
    """Keeps the edits that earn their place, where GEPA keeps whole candidates. Choose it when rollouts are dear.

    A round tries all its new edits at once, on the cases they are for, while the failures of that trial feed the next
    reflection. Only the finalists are validated.
    """

    def sizes(self, budget: int, train: int, val: int) -> Sizes:
        size = max(3, round(1.2 * math.sqrt(budget)))
        trial, validated = min(train, size), min(val, size)
        free = int((1 - CLOSING) * budget) - (1 + _finalists(budget)) * validated - trial
        return Sizes(trial, validated, max(0, math.ceil(free / ((1 + WEIGHING) * trial))))

    def search(self, search: Search) -> Candidate:
        return Rounds(search).run()


def _finalists(budget: int) -> int:
    return 1 if budget < CHEAPER_FROM else 2


class Rounds:
    def __init__(self, search: Search) -> None:
        self.search, self.stock, self.table = search, Stock(search), ScoreTable(search)
        self.credit = Credit(np.where(self.table.pinned, max(1, PINNED_SHARE * len(self.table.cases)), 1))
        self.pace = Pace(search.proposer.sources)
        self.leader = self.stock.seed
        self.leaders = {search.seed.id: self.leader}
        self.dropped: set[int] = set()
        self.crowded_out: list[int] = []
        """New edits that did not fit beside the others in their trial, and go first in the next."""
        self.random = np.random.default_rng(abs(search.random_seed))

    @property
    def left(self) -> int:
        return self.search.rollouts_left - _finalists(self.search.budget) * len(self.search.val)

    @property
    def profits(self) -> Vector:
        return self.credit.gains - self.stock.prices

    def run(self) -> Candidate:
        search, idle = self.search, 0
        try:
            self.try_out([])
            while self.left > 0 and idle <= LONGEST_REST:
                search.keep_back(len(search.val))
                before = self.left
                if self.left > CLOSING * search.budget or search.round == 1:
                    self.advance()
                else:
                    self.weigh(search.minibatch)
                    self.drop_the_hopeless()
                idle = idle + 1 if self.left == before else 0
                self.end_round()
        except BudgetError:  # a cap cut a trial short, so validation alone must judge its edits
            self.leader = self.stock.variant(self.paying(self.profits), self.leader)
        search.keep_back(0)
        return self.play_off()

    def advance(self) -> None:
        """The sources think while earlier edits are weighed. Neither sees the other's result, so timing cannot tell."""
        search, parent = self.search, self.parent()
        evidence = [each for each in (self.evidence(parent, name) for name in search.seed.components) if each.failures]
        asked = [(source, each) for source in self.pace.due(search.round, self.profits) for each in evidence]
        weighing = partial(self.weigh, int(WEIGHING * search.minibatch))
        answers = self.together([*(partial(self.ask, *pair) for pair in asked), weighing])[:-1]
        self.drop_the_hopeless()
        first = len(self.stock.edits)
        given: dict[EditSource, list[int]] = {}
        for (source, _), answer in zip(asked, answers, strict=True):
            if isinstance(answer, NoEditsError):
                search.refuse(Candidate(parent.candidate.components, parent.candidate.id), str(answer), source)
            if answer:
                edits = [] if isinstance(answer, NoEditsError) else answer
                given.setdefault(source, []).extend(n for e in edits if (n := self.stock.add(e, parent)) is not None)
        self.pace.note(given)
        if new := self.stock.edits[first:]:
            failures = [failure for each in evidence for failure in each.failures]
            self.credit.add_edits([(edit.source, search.round) for edit in new], self.reach(new, failures))
        if new or self.crowded_out or not self.table.last_run.all():
            self.try_out([*self.crowded_out, *range(first, len(self.stock.edits))])

    def together(self, jobs: Sequence[Callable[[], Answer]]) -> list[Answer]:
        return list(in_order(lambda job: job(), jobs, self.search.workers, self.search.caller.operation.stopping))

    def parent(self) -> Variant:
        """The leader joins the best edits of all candidates, so it serves better than a draw from the frontier."""
        return self.leader

    def evidence(self, parent: Variant, component: str) -> Evidence:
        latest = self.table.latest(parent.edits, self.credit.reach, self.credit.gains)
        found = self.search.evidence(parent.candidate, latest[: int(RECENT * self.search.minibatch)], component)
        return replace(found, trial_cases=frozenset(), may_rewrite=True)

    def ask(self, source: EditSource, evidence: Evidence) -> Answer:
        try:
            return self.search.proposer.edits(source, evidence)
        except NoEditsError as error:
            return error
        except BudgetError as error:  # a reflection may not fit under a cap where rollouts do
            return NoEditsError(str(error))

    def reach(self, edits: Sequence[Edit], failures: Sequence[Rollout]) -> Vector:
        return self.table.reach(edits, failures)

    def try_out(self, new: Sequence[int]) -> None:
        """The leader with all the new edits. Each case speaks for the edits aimed at it, and shows what fails next."""
        hopeful = [number for number in new if self.profits[number] + HOPE * self.credit.doubts[number] > 0]
        variant = self.stock.variant([*hopeful, *self.paying(self.profits)], self.leader)
        left_out = [number for number in hopeful if number not in variant.edits]
        self.crowded_out = left_out if len(left_out) < len(hopeful) else []
        waited = np.argsort(np.argsort(self.table.last_run, kind="stable")) / len(self.table.cases)
        urge = AIM * self.credit.reach[hopeful].sum(axis=0).clip(max=1) - waited
        count = max(0, min(self.search.minibatch, self.left))
        self.observe(sorted(self.table.open_cells([variant], count), key=lambda cell: -urge[cell[1]])[:count])
        self.drop_the_hopeless()

    def weigh(self, count: int) -> None:
        """Runs the leader with doubtful edits left out or put back, on the cases that best tell whether they pay."""
        doubts, count = self.credit.doubts, min(count, self.left)
        margins = np.abs(self.profits) / doubts
        margins[list(self.dropped)] = 100
        density = np.exp(-(margins**2) / 2) / math.sqrt(2 * math.pi)
        if count <= 0:
            return
        if np.sum(doubts * (density - margins * ndtr(-margins))) < SETTLED:
            # Effects need not add up, so each of the leader's edits is left out once even then.
            others = ([n for n in self.leader.applied if n != number] for number in self.leader.applied)
            unrun = (v for edits in others if not self.table.row(v := self.stock.variant(edits, self.leader)))
            drawn = list(islice(unrun, 1))
        else:
            lucks = self.random.standard_normal((VARIANTS // 2, len(doubts))) * doubts * DARING
            drawn = [self.stock.variant(self.paying(self.profits + luck), self.leader) for luck in (*lucks, *-lucks)]
        cells = self.table.open_cells(list({variant.candidate.id: variant for variant in drawn}.values()), count)
        self.observe(self.most_telling(cells, density / doubts, count))

    def most_telling(self, cells: Sequence[Cell], stakes: Vector, count: int) -> list[Cell]:
        return [cells[n] for n in self.credit.most_telling([(v.edits, case) for v, case in cells], stakes, count)]

    def observe(self, cells: Sequence[Cell]) -> None:
        if measured := self.table.run(cells):
            self.credit.observe([(v.edits, case) for (v, case), _ in measured], [score for _, score in measured])
            self.leader = self.stock.variant(self.paying(self.profits), self.leader)

    def paying(self, profits: Vector) -> list[int]:
        """The most profitable first."""
        blind = np.array([edit.source == "reflector" and not edit.cases for edit in self.stock.edits])
        profits = profits - DISTRUST * self.credit.doubts * blind
        return [int(n) for n in np.argsort(-profits, kind="stable") if profits[n] > 0 and n not in self.dropped]

    def drop_the_hopeless(self) -> None:
        for number in sorted(
            {*map(int, np.flatnonzero(self.profits + DESPAIR * self.credit.doubts < 0))} - self.dropped
        ):
            self.dropped.add(number)
            self.stock.reject(number, self.credit.gains[number])

    def end_round(self) -> None:
        leader = self.leader.candidate
        if leader.id not in self.leaders:
            self.leaders[leader.id] = self.leader
            told = f"about {self.credit.score(self.leader.edits):.2f} on train cases, with {len(leader.edits)} edits"
            self.search.accept(leader, told)
        scores = {name: self.credit.score(variant.edits) for name, variant in self.leaders.items()}
        names = case_frontier({name: self.table.row(variant) for name, variant in self.leaders.items()}, scores)
        frontier = [self.leaders[name].candidate for name in dict.fromkeys([leader.id, *names])]
        self.search.end_round(frontier, leader, scores[leader.id])

    def play_off(self) -> Candidate:
        """The leader must beat the live skill on cases that proposed nothing.

        A cheaper one is measured beside it, and takes its place if it does as well on every case.
        """
        search, gains = self.search, self.credit.gains
        cheaper = self.stock.variant(self.paying(gains - THRIFT * self.stock.prices), self.leader)
        finalists = [self.stock.credited(v, gains) for v in (self.leader, cheaper)[: _finalists(search.budget)]]
        for finalist in finalists:
            with suppress(BudgetError, RefusedError):  # new drafts can show that some wording is private
                search.validate(finalist)
        better = [c for c in finalists if search.validation(c) and search.score(c) > search.score(search.seed)]
        chosen = better[0] if better else search.seed
        if len(better) == 2 and min(paired_gains(*map(search.validation, better)), default=-1) >= 0:
            chosen = better[1]
        search.end_round([standing.candidate for standing in search.frontier()], chosen)
        return chosen
