"""Runs `dspy.MIPROv2` on a search. The library makes the decisions, and the search makes the calls."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from statistics import fmean
from types import SimpleNamespace
from typing import Any

import dspy
import dspy.propose
import optuna
from dspy.propose import grounded_proposer
from dspy.propose import utils as propose_utils
from dspy.teleprompt import bootstrap
from dspy.teleprompt import utils as teleprompt_utils

from burnish.errors import BudgetError
from burnish.optimizers.baselines.candidates import input_of, no_change, rewritten, steps_of
from burnish.optimizers.baselines.mipro import BOOTSTRAPS_EACH, FULL_EVERY, Plan
from burnish.optimizers.baselines.mipro_program import Program, Renderer, as_example
from burnish.optimizers.baselines.overrides import overriding, without_logs
from burnish.optimizers.baselines.reflector import Reflector
from burnish.optimizers.escape import escaping, landing
from burnish.optimizers.search import Search
from burnish.records import Candidate, Case
from burnish.records.codec import fields_as_text

DEMOS = 4
TRIES = 3
MORE_TRIALS = 4
"""A repeated rollout is free, as under DSPy's cache, so trials go on to this many times the plan while budget lasts."""


class MiproBridge(dspy.MIPROv2):  # type: ignore[misc]
    def __init__(self, search: Search, plan: Plan) -> None:
        self._search, self._plan = search, plan
        self._reflector = Reflector(search, "propose")
        self._renderer = Renderer(search)
        self._own_cases = {input_of(case): case for case in search.train if case.origin == "file"}
        self._baseline = {rollout.case.id: rollout.verdict.score for rollout in search.validation(search.seed)}
        scores = sorted(score for score in self._baseline.values() if score is not None)
        self._good = scores[len(scores) * 3 // 4]
        self._minibatches: dict[str, tuple[Candidate, list[float]]] = {}
        self._seen: dict[str, set[str]] = {}
        self._best = search.seed
        super().__init__(
            metric=lambda example, prediction, trace=None: prediction.good,
            prompt_model=self._reflector.lm,
            task_model=self._reflector.lm,
            max_bootstrapped_demos=DEMOS * plan.demos,
            max_labeled_demos=DEMOS * plan.demos,
            auto=None,
            num_candidates=plan.candidates,
            seed=search.random_seed % 2**32,
            track_stats=False,
        )
        self.num_instruct_candidates = plan.instructions
        # DSPy makes this the default LM during rollouts, where a user's program must find its own, or none.
        self.task_model = dspy.settings.lm

    def run(self) -> Candidate:
        search, plan = self._search, self._plan
        with suppress(BudgetError), landing(), _quietly():
            self.compile(
                self._student(),
                trainset=[as_example(case) for case in search.train],
                valset=list(search.val),
                num_trials=MORE_TRIALS * plan.trials(len(search.seed.components)),
                minibatch=plan.minibatch < plan.validated,
                minibatch_size=plan.minibatch,
                minibatch_full_eval_steps=FULL_EVERY,
            )
        self._finish()
        return self._best

    def _student(self) -> Any:
        search, teach = self._search, self._teach
        spare = max(0, search.budget - self._plan.rollouts)
        sets = self._plan.candidates - (2 if self._plan.demos else 1)  # one has no demos, and one has only labels
        allowance = (BOOTSTRAPS_EACH * self._plan.candidates + spare // 2) // sets

        class Student(Program):
            """DSPy makes a teacher of a copy for each set of demos. One that seldom passes must not spend it all."""

            spent = 0

            def forward(self, input: str) -> Any:
                if self.spent >= allowance:
                    return dspy.Prediction(good=False)
                with escaping():
                    left = search.rollouts_left
                    good = teach(self, input)
                    self.spent += left - search.rollouts_left
                return dspy.Prediction(good=good)

        return Student(self._renderer.steps)

    def _teach(self, teacher: Any, given: str) -> bool:
        """Whether the draft makes a demo: it passes or, as a weak writer's may never, is as good as the seed's best."""
        candidate, trace = self._renderer.candidate(teacher), dspy.settings.trace
        (rollout,) = self._search.evaluate(candidate, [self._own_cases[given]])
        for name, predictor in zip(self._renderer.names, teacher.predictors(), strict=True):
            for step in steps_of(rollout, candidate, name):
                trace.append(
                    (predictor, {"input": fields_as_text(step.inputs)}, {"output": fields_as_text(step.outputs)})
                )
        score = rollout.verdict.score
        return rollout.verdict.passed or bool(score and score >= self._good)

    def _bootstrap_fewshot_examples(self, program: Any, trainset: list[Any], *args: Any, **kwargs: Any) -> Any:
        """What came from production may inform an instruction, and is never quoted as a demo."""
        own = [as_example(case) for case in self._own_cases.values()]
        return super()._bootstrap_fewshot_examples(program, own, *args, **kwargs) if own else None

    def _propose_instructions(self, program: Any, *args: Any, **kwargs: Any) -> Any:
        proposer = partial(_Proposer, self._search, self._reflector)
        # The embedded model is held to a schema under this adapter, and seldom keeps to the default one's form.
        adapter = dspy.JSONAdapter() if self._search.reflector.spec.is_small else dspy.settings.adapter
        with (
            self._reflector.in_use(),
            dspy.context(adapter=adapter),
            overriding(dspy.propose, "GroundedProposer", proposer),
        ):
            return super()._propose_instructions(Program(program.steps), *args, **kwargs)

    def _optimize_prompt_parameters(
        self, program: Any, instructions: Any, demos: Any, evaluate: Any, *args: Any
    ) -> Any:
        return super()._optimize_prompt_parameters(program, instructions, demos, self._evaluate, *args)

    def _perform_full_evaluation(self, *args: Any) -> Any:
        """DSPy raises when every combination tried so far has had one."""
        _, _, tried, evaluated, _, _, _, calls, _, best_score, best_program, *_ = args
        return (
            super()._perform_full_evaluation(*args)
            if set(tried) - set(evaluated)
            else (best_score, best_program, calls)
        )

    def _evaluate(self, program: Any, devset: Sequence[Case], callback_metadata: object) -> Any:
        """In place of `dspy.Evaluate`, which gives a percentage."""
        search = self._search
        with escaping():
            candidate = self._renderer.candidate(program)
            if len(devset) == len(search.val):
                return dspy.Prediction(score=100 * self._validate(candidate))
            if search.rollouts_left < len(devset) + len(search.val):
                raise BudgetError("The rollouts that are left are for the last full evaluation.")
            scores = (
                self._baseline[rollout.case.id] if rollout.verdict.score is None else rollout.verdict.score
                for rollout in search.evaluate(candidate, devset)
            )
            score = fmean([score for score in scores if score is not None] or [search.score(search.seed)])
            self._seen.setdefault(candidate.id, set()).update(case.id for case in devset)
            self._minibatches.setdefault(candidate.id, (candidate, []))[1].append(score)
            search.end_round([self._best], self._best)
            return dspy.Prediction(score=100 * score)

    def _validate(self, candidate: Candidate) -> float:
        """As MIPROv2 chooses: the first with the highest mean in a full evaluation."""
        search = self._search
        if not search.validation(candidate):
            if search.rollouts_left < len(search.val) - len(self._seen.get(candidate.id, ())):
                raise BudgetError("No full evaluation fits in the budget.")
            search.validate(candidate)
        self._best = max(self._best, candidate, key=search.score)
        search.end_round([self._best], self._best)
        return search.score(candidate)

    def _finish(self) -> None:
        """MIPROv2 ends by evaluating its best average in full, and so must a run that the budget cut short."""
        search = self._search
        for candidate, scores in sorted(self._minibatches.values(), key=lambda tried: -fmean(tried[1])):
            if not (search.validation(candidate) or search.refusal(candidate)):
                with suppress(BudgetError):
                    self._validate(candidate)
            if not search.validation(candidate):
                search.reject(candidate, f"it averaged {fmean(scores):.2f} on minibatches, behind others")


class _Proposer(grounded_proposer.GroundedProposer):  # type: ignore[misc]
    """In DSPy, one reply that does not parse, or one request that is too long, ends the whole run."""

    program_aware: bool

    def __init__(self, search: Search, reflector: Reflector, **settings: Any) -> None:
        self._search, self._reflector = search, reflector
        super().__init__(**settings)

    def propose_instruction_for_predictor(self, *, predictor: Any, pred_i: int, demo_set_i: int, **given: Any) -> str:
        search, own = self._search, str(predictor.signature.instructions)
        if demo_set_i == 0:
            return own  # DSPy would pay for a proposal here, and then put this in its place
        propose = super().propose_instruction_for_predictor
        for _ in range(TRIES):
            try:
                text = str(propose(predictor=predictor, pred_i=pred_i, demo_set_i=demo_set_i, **given))
            except Exception as error:
                candidate, fault = no_change(search.seed), self._reflector.fault(error)
                if self._reflector.overflowed:
                    self._show_less()
            else:
                candidate = rewritten(search.seed, list(search.seed.components)[pred_i], text)
                if not (fault := search.refusal(candidate) or ""):
                    return text
            with escaping():
                search.refuse(candidate, fault)
        return own

    def _show_less(self) -> None:
        """The program's code goes first, as it repeats the instructions."""
        if not self.program_aware:
            self.use_dataset_summary = self.use_task_demos = False
        self.program_aware = False


@contextmanager
def _quietly() -> Iterator[None]:
    def nothing(*args: object, **kwargs: object) -> None:
        pass

    with ExitStack() as overrides:
        for module in (bootstrap, teleprompt_utils, grounded_proposer, propose_utils):
            overrides.enter_context(overriding(module, "print", nothing))
        overrides.enter_context(overriding(bootstrap, "tqdm", SimpleNamespace(tqdm=iter)))
        overrides.enter_context(overriding(optuna.logging, "set_verbosity", nothing))
        overrides.enter_context(without_logs("dspy", "optuna"))
        yield
