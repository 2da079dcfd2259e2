"""Evolve any DSPy program, with no workspace."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any

import dspy

from burnish.agent.metering import only_metered_calls
from burnish.agent.program import ProgramRunner, Writers, instructions_of, with_instructions
from burnish.errors import InputError
from burnish.experiments.proof import Proof, SealedTest
from burnish.experiments.report import Validation
from burnish.experiments.stages import check_terms, choose, sealed_test
from burnish.judges import Judge
from burnish.judges.interop import EVERY_FIELD, Metric, case_from, split_example
from burnish.models import Budget, Model, Operation
from burnish.optimizers import DEFAULT_OPTIMIZER, Problem, load_optimizer
from burnish.optimizers.evaluator import Evaluator
from burnish.optimizers.proposals.proposer import known_sources
from burnish.records import EDIT_SOURCES, Candidate, Case, Edit, EditSource, Event, Usage
from burnish.skills.guards import Guards


@dataclass(frozen=True)
class Compilation:
    outcome: str
    """`improved`, `inconclusive` or `no_gain` with a test set; `untested` for a gain on validation without one."""
    reason: str
    edits: tuple[Edit, ...]
    rollouts: int
    validation: Validation
    test: SealedTest
    usage: dict[str, Usage]


@dataclass
class Evolve:
    """A DSPy optimizer that edits the instructions of each predictor.

    >>> evolve = Evolve(metric=judge.metric, budget=300)  # doctest: +SKIP
    >>> better = evolve.compile(program, trainset=train, valset=val)  # doctest: +SKIP

    `metric` is `judge.metric`, or any DSPy metric; one that returns `dspy.Prediction(score=, feedback=)` gives
    the reflector more to go on. `evolve.report` describes the last compilation.
    """

    metric: Callable[..., Any]
    budget: int = 300
    reflection_lm: Any = None
    """A `dspy.LM`, or a model's name. It defaults to the program's own."""
    seed: int = 0
    optimizer: str = DEFAULT_OPTIMIZER
    sources: Sequence[EditSource] = EDIT_SOURCES
    guards: Guards | None = None
    max_tokens: int | None = None
    max_cost: float | None = None
    num_threads: int = 16
    on_event: Callable[[Event], None] = lambda event: None
    report: Compilation | None = None

    def compile(
        self,
        student: Any,
        *,
        trainset: Sequence[Any],
        valset: Sequence[Any] | None = None,
        testset: Sequence[Any] | None = None,
    ) -> Any:
        """Returns a copy of `student`. With a `testset`, the copy is changed only if the sealed test proves a gain."""
        budget = Budget(self.max_tokens, self.max_cost)
        with only_metered_calls() if budget.capped else nullcontext():
            return self._compile(student, trainset, valset, testset, budget)

    def _compile(
        self,
        student: Any,
        trainset: Sequence[Any],
        valset: Sequence[Any] | None,
        testset: Sequence[Any] | None,
        budget: Budget,
    ) -> Any:
        seed, writers, guards = Candidate(instructions_of(student)), Writers(), self.guards or Guards()
        if not seed.components:
            raise InputError("The program has no predictors to evolve.")
        guards.check_seed(seed.components)
        owner = getattr(self.metric, "__self__", None)
        output = owner.output if isinstance(owner, Judge) else EVERY_FIELD
        examples: dict[str, Any] = {}
        answer = output if output and output != EVERY_FIELD else _answer_field(student)
        train, val, test = (_cases(given or (), answer, examples) for given in (trainset, valset, testset))
        if valset is None:
            train, val = _hold_out(train, self.seed)
        _check_apart(train, val, test)
        optimizer = load_optimizer(self.optimizer, Path())
        check_terms(optimizer, self.budget, self.sources, len(train), len(val))
        judge = owner if isinstance(owner, Judge) else Judge([Metric(function=self.metric, examples=examples)])
        if obstacle := next(filter(None, map(judge.obstacle, [*train, *val, *test])), None):
            raise InputError(f"An example cannot be scored: {obstacle}")

        models = writers.used_by(student)
        reflector = None
        if "reflector" in self.sources:
            reflector = Model.of("reflector", self.reflection_lm or dspy.settings.lm or models[0].lm)
        if test and budget.capped:
            raise InputError("A program's sealed test has no known worst case to reserve. Drop the cap or the testset.")
        operation = Operation(budget=budget, halts=True)
        operation.require_prices([*models, *judge.panel, *filter(None, [reflector])])
        runner = ProgramRunner(student, lambda copy, case: copy(**examples[case.id].inputs()), output, writers)
        evaluator = Evaluator(runner, judge, operation.at("search"), self.num_threads, self.budget, purpose="search")
        problem = Problem(seed, train, val, (), (), guards, reflector, known_sources(self.sources), self.seed)
        choice = choose(optimizer, problem, evaluator, self.on_event)

        proof: Proof | None = None
        if test or not choice.gained:
            prover = Evaluator(runner, judge, operation.at("test"), self.num_threads, 2 * len(test))
            proof = sealed_test(prover, seed, choice, test, (), lambda: 1)
        self.report = Compilation(
            proof.outcome if proof else "untested",
            proof.reason
            if proof
            else "The candidate is better on the cases that chose it. Pass a testset to prove it.",
            choice.candidate.edits,
            evaluator.rollouts,
            choice.validation,
            proof.test if proof else SealedTest(),
            operation.usage,
        )
        kept = choice.candidate if proof is None or proof.outcome == "improved" else seed
        return with_instructions(student, kept.components)


def _answer_field(program: Any) -> str:
    """The label that stands for `expected`: the program's last text output, or else its last."""
    outputs = (getattr(program, "signature", None) or program.predictors()[-1].signature).output_fields
    return str(
        [*outputs, *(name for name, field in outputs.items() if field.annotation is str and name != "reasoning")][-1]
    )


def _cases(given: Sequence[Any], answer: str, examples: dict[str, Any]) -> tuple[Case, ...]:
    cases = {}
    for example in given:
        case = case_from(*split_example(example), answer)
        examples[case.id], cases[case.id] = example, replace(case, group=case.group or case.key)
    return tuple(cases.values())


def _hold_out(cases: tuple[Case, ...], seed: int) -> tuple[tuple[Case, ...], tuple[Case, ...]]:
    groups = sorted({case.group or "" for case in cases})
    held = set(Random(seed).sample(groups, len(groups) * 2 // 5))
    return tuple(c for c in cases if c.group not in held), tuple(c for c in cases if c.group in held)


def _check_apart(train: Sequence[Case], val: Sequence[Case], test: Sequence[Case]) -> None:
    if not (train and val):
        raise InputError("Evolve needs some train and some validation examples.")
    seen = {mark for case in (*train, *val) for mark in (case.key, case.group)}
    if shared := sum(case.key in seen or case.group in seen for case in test):
        raise InputError(f"{shared} test examples share an input or a group with train or validation ones.")
