"""One recorded, resumable run on a workspace's skill."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from burnish.errors import BurnishError, InputError, RefusedError, StoppedError
from burnish.experiments.dataset import Dataset, build_dataset
from burnish.experiments.evidence import comparisons_aside, find_run
from burnish.experiments.fingerprint import Fingerprint
from burnish.experiments.forecast import Forecast, forecast, sealed_rollouts, sealed_worst_case, size_of, warnings_for
from burnish.experiments.memory import setbacks
from burnish.experiments.proof import can_prove
from burnish.experiments.report import Choice, Finalist, Options, Plan, Report, Request, Rollouts
from burnish.experiments.runs import (
    Listener,
    alone,
    models_of,
    new_run_id,
    recording,
    require_cases,
    require_unchanged,
    sealed_evaluator,
    search_evaluator,
)
from burnish.experiments.samples import SAMPLES, samples_of
from burnish.experiments.stages import check_terms, choose, sealed_test
from burnish.experiments.story import SEARCHED_IN, report_page
from burnish.experiments.subject import Subject, by_role
from burnish.files.atomic import write_atomically
from burnish.models import Operation
from burnish.optimizers import Problem, load_optimizer
from burnish.optimizers.frontier import Standing
from burnish.records import (
    Candidate,
    Case,
    Event,
    Notice,
    Progress,
    RoundEnded,
    Usage,
    digest,
    from_json,
)

SAMPLING_SECONDS = 2
"""How often a search shows its table to the console."""


def dry_run(subject: Subject, request: Request) -> Forecast:
    """Calls no model, and fixes no case's split."""
    live, options = subject.skill.live(), request.options(subject.sources)
    load_optimizer(options.optimizer, subject.root)
    subject.guards.check_seed(subject.seed(live).components)
    data = build_dataset(subject, subject.file_cases(), live.number, store=False)
    return forecast(subject, data, subject.seed(live), options)


def start(subject: Subject, request: Request, listener: Listener, name: str | None = None) -> Report:
    options = request.options(subject.sources)
    with alone(subject):
        return _begin(subject, options, listener, None, name)


def retest(
    subject: Subject, request: Request, listener: Listener, name: str | None = None, candidate: str | None = None
) -> Report:
    """Put the latest run's candidate, or another on its frontier, to a new sealed test on the cases as they are now."""
    if given := [option for option in request.given() if option not in ("max_tokens", "max_cost")]:
        raise InputError(f"A test of a candidate runs no search, so it takes no --{given[0]}.")
    with alone(subject):
        stored = find_run(subject.ledger, None, subject.name)
        plan, choice = from_json(Plan, stored.plan), from_json(Choice, stored.choice)
        if candidate is not None and not (choice := choice.instead(candidate)).gained:
            raise InputError(f"The candidate {candidate} did not beat the live skill on the validation cases.")
        if not choice.gained:
            raise InputError(f"Run {stored.id} found no candidate to test.")
        if plan.fingerprint.live != digest(subject.skill.live().content):
            raise RefusedError(f"The live skill has changed since run {stored.id}. Start a new run.")
        options = replace(plan.options, max_tokens=request.max_tokens, max_cost=request.max_cost)
        return _begin(subject, options, listener, replace(choice, rollouts=0, failed=()), name, stored.id)


def _begin(
    subject: Subject, options: Options, listener: Listener, choice: Choice | None, name: str | None, earlier: str = ""
) -> Report:
    live, cases = subject.skill.live(), subject.file_cases()
    subject.guards.check_seed(subject.seed(live).components)
    _check_cases(subject, build_dataset(subject, cases, live.number, store=False), options)
    name = name or new_run_id()
    plan = Plan(options, live.number, Fingerprint.of(subject, live, cases))
    known = setbacks(subject.ledger, subject.name, plan.fingerprint, unattended=bool(subject.ledger.shifts.days(name)))
    remembered = () if options.forget or choice else known
    run = _Run(subject, name, plan, replace(build_dataset(subject, cases, live.number), setbacks=remembered), listener)
    run.prepare(searching=choice is None, proving=choice.candidate if choice else None)
    subject.ledger.runs.add(name, subject.name, plan, run.data, choice)
    if earlier:
        subject.ledger.runs.attach(name, SEARCHED_IN, subject.ledger.runs.attachment(earlier, SEARCHED_IN) or earlier)
    return run.finish(choice)


def resume(subject: Subject, request: Request, listener: Listener) -> Report:
    """Go on with the skill's latest run. Of its options, only the caps may change."""
    given = request.given()
    with alone(subject):
        stored = next(iter(subject.ledger.runs.of(subject.name)), None)
        if stored is None or stored.status == "finished":
            aside = comparisons_aside(subject.ledger, subject.name, "A comparison takes `burnish compare --resume`.")
            aside += f" Run {stored.id} has finished: see `burnish diff {subject.name}`." if stored else ""
            raise InputError(f"'{subject.name}' has no unfinished run.{aside} Leave out --resume to start one.")
        plan = from_json(Plan, stored.plan)
        options = replace(plan.options, **given)
        require_unchanged(subject, stored.id, plan.fingerprint, plan.options, given)
        plan = replace(plan, options=options)
        run = _Run(subject, stored.id, plan, from_json(Dataset, subject.ledger.runs.cases(stored.id)), listener)
        choice = from_json(Choice, stored.choice) if stored.choice else None
        run.prepare(searching=choice is None)
        subject.ledger.runs.update(stored.id, status="running", plan=plan)
        return run.finish(choice)


def retire(subject: Subject) -> tuple[Case, ...]:
    with alone(subject):
        sealed = build_dataset(subject, subject.file_cases(), subject.skill.live().number).test
        subject.ledger.splits.retire(subject.name)
        return sealed


def resplit(subject: Subject) -> None:
    if subject.ledger.runs.all(subject.name):
        raise RefusedError(f"A search has seen the cases of '{subject.name}', so they cannot move between splits.")
    subject.ledger.splits.forget(subject.name)


def candidate_path(subject: Subject, run: str) -> Path:
    return subject.state_folder / "candidates" / run / subject.skill.candidate_name


def problem_of(subject: Subject, data: Dataset, seed: Candidate, options: Options) -> Problem:
    pinned = tuple(case for case in data.pinned if case.split != "test")
    reflector = subject.reflector if "reflector" in options.sources else None
    edits = subject.guards, reflector, options.sources, options.seed, data.setbacks
    return Problem(seed, data.train, data.val, data.failures, pinned, *edits)


def _check_cases(subject: Subject, data: Dataset, options: Options) -> None:
    require_cases(subject, data)
    check_terms(
        load_optimizer(options.optimizer, subject.root), options.budget, options.sources, len(data.train), len(data.val)
    )


class _Run:
    def __init__(self, subject: Subject, name: str, plan: Plan, data: Dataset, listener: Listener) -> None:
        self.subject, self.name, self.options, self.data = subject, name, plan.options, data
        self._version = subject.skill.version(plan.version)
        self._live = subject.candidate(self._version)
        self._listener = listener
        self._optimizer = load_optimizer(plan.options.optimizer, subject.root)
        self._models = models_of(subject, plan.options.sources)
        budget = subject.budget(plan.options.max_tokens, plan.options.max_cost)
        self._operation = Operation(name, subject.ledger.calls, budget, halts=True, resume=True)
        self._record = recording(subject, name, listener)
        self._reserved_for = 0
        self._started = time.monotonic()

    def prepare(self, *, searching: bool, proving: Candidate | None = None) -> None:
        """All that can be refused is, before a rollout is paid for."""
        self._operation.require_prices(self._models)
        try:
            if searching or proving:
                self._reserve(proving or self._live)
        except StoppedError as error:
            raise InputError(str(error)) from None
        self._listener(Progress("loading"))
        self._operation.probe(self._models)
        for warning in warnings_for(self.subject, self.data, self.options) if searching else ():
            self._listener(Notice(warning))
        if searching and (count := len({edit.wording for edit in self.data.setbacks})):
            self._listener(Notice(f"{count} edits that failed in earlier runs are avoided. --forget tries them again."))

    def finish(self, choice: Choice | None) -> Report:
        runs, page = self.subject.ledger.runs, self.subject.state_folder / "reports" / f"{self.name}.html"
        try:
            if choice is None:
                choice = self._search()
                runs.update(self.name, choice=choice)
            report = replace(self._prove(choice), report_path=str(page))
            runs.update(self.name, status="finished", report=report)
        except (BurnishError, KeyboardInterrupt) as error:
            with suppress(StoppedError):  # the ledger may be the very thing that failed
                runs.update(self.name, status="stopped")
            if isinstance(error, StoppedError | KeyboardInterrupt):
                error.add_note(f"Nothing is lost. Go on with: burnish evolve {self.subject.name} --resume")
            raise
        html = report_page(self.subject.ledger, self.subject.skill, find_run(self.subject.ledger, self.name))
        try:
            write_atomically(page, html.encode(errors="replace"))
        except OSError as error:  # the run is over, and cannot be resumed for its result
            self._listener(Notice(f"{page} cannot be written: {error.strerror}. The console shows this run."))
            return replace(report, report_path=None)
        return report

    def _search(self) -> Choice:
        subject, data, options = self.subject, self.data, self.options
        evaluator = search_evaluator(subject, self._operation, options.budget, self._listener)
        problem = problem_of(subject, data, subject.seed(self._version), options)
        sampled_at = 0.0

        def sample(drafts_of: set[str]) -> None:
            subject.ledger.runs.attach(self.name, SAMPLES, samples_of(evaluator, data, self._live.id, drafts_of))

        def record(event: Event) -> None:
            nonlocal sampled_at
            self._record(event)
            if isinstance(event, RoundEnded) and time.monotonic() > sampled_at + SAMPLING_SECONDS:
                sample(set())
                sampled_at = time.monotonic()

        choice = choose(self._optimizer, problem, evaluator, record, self._reserve, self._live)
        sample({self._live.id, *(standing.candidate.id for standing in choice.frontier)})
        return choice

    def _prove(self, choice: Choice) -> Report:
        subject, data = self.subject, self.data
        path = self._save(choice.candidate, candidate_path(subject, self.name))
        frontier = tuple(self._finalist(standing, choice) for standing in choice.frontier)
        self._operation.budget.set_aside(Usage())
        evaluator = sealed_evaluator(subject, self._operation, sealed_rollouts(subject, data), self._listener)
        proof = sealed_test(
            evaluator,
            self._live,
            choice,
            data.test,
            data.pinned,
            lambda: subject.ledger.splits.spend_look(
                subject.name, data.generation, self.name, partial(can_prove, data.test)
            ),
            subject.harm,
            subject.regressions((*data.train, *data.val)),
        )
        return Report(
            self.name,
            subject.name,
            proof.outcome,
            proof.reason,
            self.options.optimizer,
            path,
            choice.candidate.edits,
            Rollouts(choice.rollouts, evaluator.rollouts),
            choice.validation,
            proof.test,
            subject.ledger.calls.usage(self.name),
            {role: model.spec.model for role, model in by_role(self._models).items()},
            round(time.monotonic() - self._started, 1),
            frontier,
        )

    def _finalist(self, standing: Standing, choice: Choice) -> Finalist:
        name, path = standing.candidate.id, candidate_path(self.subject, self.name)
        tested = name == choice.candidate.id
        return Finalist(
            name,
            "live" if name == self._live.id else "tested" if tested else "other",
            standing.score,
            standing.tokens,
            standing.seconds,
            standing.best_on,
            self._save(standing.candidate, path if tested else path.parent / name / path.name),
        )

    def _save(self, candidate: Candidate, path: Path) -> str | None:
        if candidate.id == self._live.id:
            return None
        content = self.subject.skill.parse(self._version.content).with_components(candidate.components)
        try:
            write_atomically(path, content)
        except OSError as error:
            raise StoppedError(f"{path} cannot be written: {error.strerror}.") from None
        return str(path)

    def _reserve(self, candidate: Candidate) -> None:
        """Keep enough aside to prove the longest candidate so far."""
        if self._operation.budget.capped and (size := size_of(candidate)) > self._reserved_for:
            self._operation.budget.set_aside(sealed_worst_case(self.subject, self.data, size_of(self._live), size))
            self._reserved_for = size
