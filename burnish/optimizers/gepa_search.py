"""GEPA's engine and Pareto frontier (Agrawal et al., 2025), with Burnish's evaluator and proposer."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import Any

from gepa.api import optimize
from gepa.gepa_utils import find_dominator_programs

from burnish.optimizers.escape import escaping, landing
from burnish.optimizers.evaluator import paired_gains
from burnish.optimizers.gepa_scores import Batch, Scores
from burnish.optimizers.search import Search
from burnish.records import Candidate, Case, Rollout

MOST_IDLE_ROUNDS = 5


class Gepa:
    """Each round draws a parent from the per-case frontier, edits it, tries the child on a few train cases, and
    validates it if it did better there.
    """

    def search(self, search: Search) -> Candidate:
        bridge: Any = _Bridge(search)
        with landing():
            optimize(
                dict(search.seed.components),
                trainset=list(search.train),
                valset=list(search.val),
                adapter=bridge,
                batch_sampler=bridge,
                acceptance_criterion=bridge,
                stop_callbacks=[bridge.should_stop],
                logger=bridge,
                track_best_outputs=False,
                seed=search.random_seed,
            )
        return search.leader()


class _Bridge:
    """The engine's adapter, batch sampler, acceptance criterion, stopper and logger."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._candidates = {search.seed.id: search.seed}
        self._scores = Scores()
        self._random = Random(search.random_seed)
        self._left = search.rollouts_left
        self._idle = 0
        failed = {trace.case.key for trace in search.traces} | {case.key for case in search.pinned}
        self._queue = sorted(self._shuffled(), key=lambda index: search.train[index].key not in failed)

    def next_minibatch_ids(self, loader: object, state: object) -> list[int]:
        """Train cases in shuffled passes. The first pass starts with the pinned ones and production's failures."""
        size = self._search.minibatch
        if len(self._queue) < size:
            queued = set(self._queue)
            self._queue += [index for index in self._shuffled() if index not in queued]
        batch, self._queue = self._queue[:size], self._queue[size:]
        return batch

    def evaluate(self, batch: list[Case], candidate: dict[str, str], capture_traces: bool = False) -> Batch:
        known = self._known(candidate)
        return self._scores.batch(known, self._search.evaluate(known, batch))

    def make_reflective_dataset(
        self, candidate: dict[str, str], eval_batch: Batch, components_to_update: list[str]
    ) -> dict[str, list[dict[str, Rollout]]]:
        return {name: [{"rollout": rollout} for rollout in eval_batch.outputs] for name in components_to_update}

    def propose_new_texts(
        self,
        candidate: dict[str, str],
        reflective_dataset: Mapping[str, Sequence[Any]],
        components_to_update: list[str],
    ) -> dict[str, str]:
        (component,) = components_to_update
        rollouts = [item["rollout"] for item in reflective_dataset[component]]
        with escaping():
            child = self._search.propose(self._known(candidate), rollouts, component)
        if child is None:
            return {}
        self._candidates.setdefault(child.id, child)
        return {component: child.components[component]}

    def should_accept(self, proposal: Any, state: object) -> bool:
        gains = paired_gains(proposal.eval_before.outputs, proposal.eval_after.outputs)
        if sum(gains) > 1e-9:
            return True
        change = f"{sum(gains) / max(len(gains), 1):+.2f}"
        self._search.reject(self._known(proposal.candidate), f"{change} against its parent on {len(gains)} train cases")
        return False

    def should_stop(self, state: Any) -> bool:
        """Asked before each round, which starts only if its worst case fits in the budget."""
        search = self._search
        if state.i >= 0:
            frontier = find_dominator_programs(state.get_pareto_front_mapping(), state.per_program_tracked_scores)
            search.end_round([self._known(state.program_candidates[index]) for index in sorted(frontier)])
            self._idle = self._idle + 1 if search.rollouts_left == self._left else 0
            self._left = search.rollouts_left
        stalled = self._idle >= MOST_IDLE_ROUNDS * len(search.seed.components)
        unbeatable = search.score(search.leader()) >= 1 and not search.pinned
        return stalled or unbeatable or search.rollouts_left < 2 * search.minibatch + len(search.val)

    def log(self, message: str) -> None:
        """The search's events say all that the engine would print."""

    def _known(self, components: dict[str, str]) -> Candidate:
        return self._candidates[Candidate(components).id]

    def _shuffled(self) -> list[int]:
        return self._random.sample(range(len(self._search.train)), len(self._search.train))
