"""The beam search, and how it divides a budget."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from random import Random

from burnish.agent.batch import in_order
from burnish.errors import BudgetError
from burnish.optimizers.baselines.candidates import no_change, rewritten, steps_of
from burnish.optimizers.baselines.protegi.bandit import Bandit
from burnish.optimizers.baselines.protegi.expansion import Expansion
from burnish.optimizers.evaluator import Cell
from burnish.optimizers.problem import Sizes
from burnish.optimizers.search import Search
from burnish.records import Candidate

STEPS = 6
BEAM = 4
MINIBATCH = 64
GRADIENTS = 4
"""For each parent. A rewrite and a paraphrase come of each."""
GROUP = 4
"""How many failures a request shows."""
SMALLEST_STEP = 12
MOST_IDLE_STEPS = 5


@dataclass(frozen=True)
class _Plan:
    """The constants above where the budget covers them, and less of each where it does not."""

    steps: int
    beam: int
    minibatch: int
    gradients: int
    pulls: int
    """The rollouts that a step spends on selection."""

    @classmethod
    def of(cls, budget: int, train: int, validated: int) -> _Plan:
        free = max(0, budget - 2 * validated)  # the seed and the winner are validated
        steps = min(STEPS, max(3, free // 45), free // SMALLEST_STEP)
        share = free // max(steps, 1)
        beam = max(1, min(BEAM, share // 80))
        minibatch = min(train, MINIBATCH, max(GROUP, share // (4 * beam)))
        pulls = share - beam * minibatch
        return cls(steps, beam, minibatch, max(1, min(GRADIENTS, pulls // (16 * beam))), pulls)


class Protegi:
    """Each step criticises every text in the beam on its failures, rewrites it, and keeps the best by a bandit."""

    needs_reflector = True

    def sizes(self, budget: int, train: int, val: int) -> Sizes:
        validated = min(val, max(6, budget // 6))
        plan = _Plan.of(budget, train, validated)
        return Sizes(plan.minibatch, validated, plan.steps)

    def search(self, search: Search) -> Candidate:
        return _Beam(search).run()


class _Beam:
    def __init__(self, search: Search) -> None:
        self._search, self._model = search, search.reflector
        self._plan = _Plan.of(search.budget, len(search.train), len(search.val))
        self._bandit = Bandit(search)
        self._random = Random(search.random_seed)
        self._beam = [search.seed]
        self._met = {search.seed.id: search.seed}

    def run(self) -> Candidate:
        search, idle = self._search, 0
        with suppress(BudgetError):
            while idle < MOST_IDLE_STEPS * len(search.seed.components) and self._affords_a_step():
                children = self._children(self._expansions())
                idle = 0 if children else idle + 1
                if children:
                    self._select(children)
                search.end_round(self._beam, self._beam[0], self._bandit.mean(self._beam[0]))
            for candidate in self._beam:
                unseen = len(search.val) - self._bandit.pulled(candidate)
                if unseen <= search.rollouts_left and not search.refusal(candidate):
                    search.validate(candidate)
        # The bandit's means rest on few cases, so the last word goes to those that were measured on all.
        validated = [candidate for candidate in self._met.values() if search.validation(candidate)]
        best = max(validated, key=search.score)
        search.end_round(self._beam, best)
        return best

    @property
    def _spare(self) -> int:
        return self._search.rollouts_left - len(self._search.val)

    def _affords_a_step(self) -> bool:
        """It must be able to try each child on a couple of cases."""
        return self._spare >= len(self._beam) * (self._plan.minibatch + 4 * self._plan.gradients)

    def _expansions(self) -> list[tuple[Expansion, int]]:
        """Each group of failures, with the number of gradients to ask of it. The components take turns."""
        search, wanted = self._search, self._plan.gradients
        names = list(search.seed.components)
        component = names[(search.round - 1) % len(names)]
        cases = self._random.sample(search.train, self._plan.minibatch)
        parents = [parent for parent in self._beam if not search.refusal(parent)]
        search.fill([Cell(parent, case) for parent in parents for case in cases])
        expansions = []
        for parent in parents:
            rollouts = [r for r in search.evaluate(parent, cases) if r.verdict.score is not None]
            failures = [r for r in rollouts if r.verdict.faults and steps_of(r, parent, component)]
            groups = min(wanted, -(-len(failures) // GROUP))
            for index in range(groups):
                expansion = Expansion(self._model, parent, component, failures[index * GROUP :][:GROUP])
                expansions.append((expansion, len(range(index, wanted, groups))))
        return expansions

    def _children(self, expansions: Sequence[tuple[Expansion, int]]) -> list[Candidate]:
        search = self._search
        caller, stopping = search.caller.at("expand", search.round), search.caller.operation.stopping

        def criticise(index: int) -> list[tuple[Expansion, str]]:
            expansion, count = expansions[index]
            return [(expansion, text) for text in expansion.gradients(caller.at("gradients", index), count)]

        def descend(index: int) -> list[Candidate]:
            expansion, gradient = gradients[index]
            texts = expansion.successors(caller.at("successors", index), gradient)
            return [rewritten(expansion.parent, expansion.component, text, gradient) for text in texts]

        gradients = [g for some in in_order(criticise, range(len(expansions)), search.workers, stopping) for g in some]
        proposed = [c for some in in_order(descend, range(len(gradients)), search.workers, stopping) for c in some]
        for expansion, _ in expansions:
            for fault in sorted(expansion.faults):  # they came in the order of their threads
                search.refuse(no_change(expansion.parent), fault)
        children = []
        for child in proposed:
            if refusal := search.refusal(child):
                search.refuse(child, refusal)
            elif child.id not in self._met:
                self._met[child.id] = child
                children.append(child)
        return children

    def _select(self, children: Sequence[Candidate]) -> None:
        bandit, width = self._bandit, self._plan.beam
        ranked = bandit.ranked([*self._beam, *children], min(self._plan.pulls, self._spare))
        self._beam = ranked[:width]
        for dropped in ranked[width:]:
            if not self._search.validation(dropped):
                told = f"{max(0, bandit.mean(dropped)):.2f} on {bandit.pulled(dropped)} validation cases"
                self._search.reject(dropped, f"{told}, which is outside the beam")
