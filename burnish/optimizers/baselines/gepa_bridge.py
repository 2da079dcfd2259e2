"""Runs `dspy.GEPA` on a search. The library makes the decisions, and the search makes the calls."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import count, islice
from random import Random
from types import SimpleNamespace
from typing import Any

import dspy
import gepa
from dspy.teleprompt.gepa import InstructionProposer
from gepa.core.adapter import EvaluationBatch
from gepa.gepa_utils import find_dominator_programs
from gepa.proposer import merge
from gepa.proposer.reflective_mutation.reflection_lm import ReflectionProposal
from gepa.strategies.proposal_sampling import IndependentSampling

from burnish.agent.batch import in_order
from burnish.errors import BudgetError
from burnish.optimizers.baselines.candidates import no_change, rewritten, steps_of
from burnish.optimizers.baselines.overrides import original, overriding, without_logs
from burnish.optimizers.baselines.reflector import Reflector
from burnish.optimizers.escape import escaping, landing
from burnish.optimizers.evaluator import Cell, paired_gains
from burnish.optimizers.gepa_scores import Batch, Scores
from burnish.optimizers.search import Search
from burnish.records import Candidate, Case

TRIES = 2
"""gepa asks once more when a reflection fails."""
REFUSED_SCORE = -1.0
MOST_IDLE_ROUNDS = 30
"""Reused rollouts are free, so the budget alone would not end a search that has nothing new to try."""

Texts = dict[str, str]
Job = tuple[Texts, dict[str, list[dict[str, Any]]], list[str]]


class GepaBridge:
    """The engine's adapter, reflection, sampling and selection strategies, stopper and callback.

    DSPy's own adapter would run a program once for each case. This one hands the search a whole batch.
    """

    propose_new_texts = None
    """Without it the engine turns to `reflect_many`, where a round's reflections can run at once."""

    def __init__(self, search: Search, *, minibatch: int, parallel: int = 1, reuse: bool = False) -> None:
        self._search, self._minibatch = search, minibatch
        self._parallel, self._reuse = parallel, reuse
        self._proposer = InstructionProposer()
        self._random = Random(search.random_seed)
        self._candidates = {_key(search.seed.components): search.seed}
        self._scores = Scores()
        self._minibatches = count()
        self._state: Any = None
        self._merged = search.seed
        self._left, self._idle = search.rollouts_left, 0

    def run(self) -> Candidate:
        search = self._search
        optimizer = dspy.GEPA(
            metric=lambda gold, pred, trace, pred_name, pred_trace: None,
            max_metric_calls=sys.maxsize,  # it would be passed by up to a round, so `_should_stop` keeps the budget
            reflection_minibatch_size=self._minibatch,
            reflection_lm=Reflector(search).lm,
            seed=search.random_seed,
            gepa_kwargs={
                "stop_callbacks": [self._should_stop],
                "sampling_strategy": self,
                "selection_strategy": self,
                "reflection_strategy": self,
                "callbacks": [self],
            },
        )
        student = dspy.Predict("input -> output")  # only DSPy's adapter would run it
        with suppress(BudgetError), landing(), without_logs("dspy"), overriding(gepa, "optimize", self._optimize):
            optimizer.compile(student, trainset=list(search.train), valset=list(search.val))
        return self._best()[0]

    def _optimize(self, **settings: Any) -> Any:
        """`compile` takes none of these. Its own seed is a signature's instructions, which DSPy has tidied."""
        own = {"adapter": self, "seed_candidate": dict(self._search.seed.components), "display_progress_bar": False}
        with overriding(merge, "find_common_ancestor_pair", _common_ancestor_pair):
            return original(gepa, "optimize")(**settings | own)

    def sample_tasks(self, state: Any, candidate_selector: Any, batch_sampler: Any, trainset: Any) -> list[Any]:
        """gepa moves on by one minibatch a round however many it drew, so each draw is shown a round of its own."""

        def next_minibatch_ids(loader: Any, state: Any) -> Any:
            position = state if self._parallel == 1 else SimpleNamespace(i=next(self._minibatches))
            return batch_sampler.next_minibatch_ids(loader, position)

        sampler: Any = SimpleNamespace(next_minibatch_ids=next_minibatch_ids)
        sampling = IndependentSampling(min(self._parallel, self._affordable_proposals()))
        return sampling.sample_tasks(state, candidate_selector, sampler, trainset)

    def evaluate(self, batch: list[Case], candidate: Texts, capture_traces: bool = False) -> Batch:
        return self.batch_evaluate([(candidate, batch)])[0]

    def batch_evaluate(self, items: Sequence[tuple[Texts, list[Case]]]) -> list[Batch]:
        search = self._search
        batches = [(self._known(texts), cases) for texts, cases in items]
        refusals = [search.refusal(candidate) for candidate, _ in batches]
        pairs = [(c, case) for (c, cases), no in zip(batches, refusals, strict=True) if not no for case in cases]
        reuse = self._reuse or self._state is None  # the search has validated the seed already
        rollouts = iter(search.fill([Cell(*pair) for pair in pairs]) if reuse else search.sample(pairs))
        results: list[Batch] = []
        for (candidate, cases), refusal in zip(batches, refusals, strict=True):
            if refusal:
                search.refuse(candidate, refusal)
                nothing: Any = [None] * len(cases)
                results.append(EvaluationBatch(nothing, [REFUSED_SCORE] * len(cases)))
            else:
                results.append(self._scores.batch(candidate, list(islice(rollouts, len(cases)))))
        return results

    def make_reflective_dataset(
        self, candidate: Texts, eval_batch: Batch, components_to_update: list[str]
    ) -> dict[str, list[dict[str, Any]]]:
        """In the form that DSPy's adapter gives its proposer."""
        dataset: dict[str, list[dict[str, Any]]] = {}
        for name in components_to_update:
            for rollout in eval_batch.outputs:
                verdict = rollout.verdict
                if verdict.score is not None and (steps := steps_of(rollout, self._known(candidate), name)):
                    step = self._random.choice(steps)
                    feedback = verdict.feedback or "It passes every check."
                    shown = {"Inputs": step.inputs, "Generated Outputs": step.outputs, "Feedback": feedback}
                    dataset.setdefault(name, []).append(shown)
        return dataset

    def reflect(self, *job: Any) -> tuple[ReflectionProposal, GepaBridge]:
        return self.reflect_many([job])[0]

    def reflect_many(self, jobs: Sequence[Job]) -> list[tuple[ReflectionProposal, GepaBridge]]:
        search = self._search
        with escaping():
            replies = list(in_order(self._ask, enumerate(jobs), search.workers, search.caller.operation.stopping))
            children = [self._child(self._known(job[0]), reply) for job, reply in zip(jobs, replies, strict=True)]
        return [(ReflectionProposal(texts), self) for texts in children]

    def _ask(self, numbered: tuple[int, Job]) -> Texts | str:
        """The new texts, or why there are none."""
        number, (texts, dataset, components) = numbered
        reflector, tries = Reflector(self._search, "reflect", self._search.round, number), TRIES
        while True:
            try:
                with reflector.in_use():
                    return dict(self._proposer(texts, dataset, components))
            except Exception as error:
                if reflector.overflowed and any(len(shown) > 1 for shown in dataset.values()):
                    dataset = {name: shown[: (len(shown) + 1) // 2] for name, shown in dataset.items()}
                elif not (tries := tries - 1):
                    return reflector.fault(error)

    def _child(self, parent: Candidate, reply: Texts | str) -> Texts:
        """With no texts, the engine drops the proposal before any rollout."""
        if isinstance(reply, str):
            self._search.refuse(no_change(parent), reply)
            return {}
        child = parent
        for component, text in reply.items():  # one, as the components take turns
            child = rewritten(child, component, text)
        if refusal := self._search.refusal(child):
            self._search.refuse(child, refusal)
            return {}
        self._candidates.setdefault(_key(child.components), child)
        return {component: child.components[component] for component in reply}

    def select(self, proposals: list[Any], state: Any, criterion: Any) -> list[Any]:
        """gepa's rule, every improvement, on the cases measured both times. The largest go first if not all fit."""
        search = self._search
        tried = [proposal for proposal in proposals if proposal.eval_after.trajectories]
        gains = [paired_gains(proposal.eval_before.outputs, proposal.eval_after.outputs) for proposal in tried]
        improved = [index for index, gain in enumerate(gains) if sum(gain) > 1e-9]
        kept = sorted(improved, key=lambda index: -sum(gains[index]))[: search.rollouts_left // len(search.val)]
        for index, (proposal, gain) in enumerate(zip(tried, gains, strict=True)):
            if index not in kept and not search.validation(child := self._known(proposal.candidate)):
                change = f"{sum(gain) / max(len(gain), 1):+.2f} against its parent on {len(gain)} train cases"
                search.reject(child, f"{change}, with no budget left to validate it" if index in improved else change)
        return [tried[index] for index in sorted(kept)]

    def on_merge_rejected(self, event: dict[str, Any]) -> None:
        self._search.reject(self._merged, "it did worse than a parent on the cases where they differ")

    def on_merge_attempted(self, event: dict[str, Any]) -> None:
        self._merged = self._known(event["merged_candidate"])

    def _should_stop(self, state: Any) -> bool:
        """Asked before each round, which starts only if a child of it could still be validated."""
        search, self._state = self._search, state
        leader, score = self._best()
        if state.i >= 0:
            frontier = find_dominator_programs(state.get_pareto_front_mapping(), state.program_full_scores_val_set)
            search.end_round([self._known(state.program_candidates[i]) for i in sorted(frontier)], leader, score)
            self._idle = self._idle + 1 if search.rollouts_left == self._left else 0
            self._left = search.rollouts_left
        unbeatable = score >= 1 and not search.pinned
        return unbeatable or self._idle >= MOST_IDLE_ROUNDS or self._affordable_proposals() < 1

    def _affordable_proposals(self) -> int:
        return (self._search.rollouts_left - len(self._search.val)) // (2 * self._minibatch)

    def _best(self) -> tuple[Candidate, float]:
        """As gepa chooses: the first with the highest validation mean."""
        if self._state is None:
            return self._search.seed, 0.0
        scores = self._state.program_full_scores_val_set
        return self._known(self._state.program_candidates[scores.index(max(scores))]), max(scores)

    def _known(self, texts: Texts) -> Candidate:
        """What no reflection made is a merge, which takes each component from one of its parents."""
        if (key := _key(texts)) not in self._candidates:
            known = self._candidates.values()
            donors = {name: next(c for c in known if c.components[name] == text) for name, text in texts.items()}
            edits = tuple(edit for name, donor in donors.items() for edit in donor.edits if edit.component == name)
            parent = max(donors.values(), key=lambda donor: len(donor.edits))
            self._candidates[key] = Candidate(dict(texts), parent.id, edits)
        return self._candidates[key]


def _common_ancestor_pair(*args: Any, agg_scores: Sequence[float], **kwargs: Any) -> Any:
    """gepa draws an ancestor with its score for a weight, and raises if all scored 0, as a seed may."""
    weights = [max(score, 1e-12) for score in agg_scores]
    return original(merge, "find_common_ancestor_pair")(*args, agg_scores=weights, **kwargs)


def _key(texts: Texts) -> frozenset[tuple[str, str]]:
    return frozenset(texts.items())
