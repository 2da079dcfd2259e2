"""Runs a comparison, or goes on with one that stopped."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from burnish.errors import BurnishError, InputError, StoppedError
from burnish.experiments.comparison.meters import PooledCap, SharedCap, Stopwatch
from burnish.experiments.comparison.plan import ComparisonPlan, ComparisonRequest, check_arms, checked_cases
from burnish.experiments.comparison.results import ArmRun, Marks, Point, ScoreCell, Searched
from burnish.experiments.comparison.summary import Record, anonymous, demos_in
from burnish.experiments.dataset import Dataset, build_dataset
from burnish.experiments.evolution import problem_of
from burnish.experiments.fingerprint import Fingerprint
from burnish.experiments.report import Options, Plan
from burnish.experiments.runs import (
    Listener,
    alone,
    models_of,
    new_run_id,
    recording,
    require_unchanged,
    sealed_evaluator,
    search_evaluator,
)
from burnish.experiments.spreading import Spread
from burnish.experiments.stages import choose
from burnish.experiments.subject import Subject, by_role
from burnish.models import Operation
from burnish.optimizers import load_optimizer
from burnish.optimizers.evaluator import Evaluator
from burnish.records import (
    Candidate,
    CandidateJudged,
    Event,
    Progress,
    RoundEnded,
    RunEnded,
    RunStarted,
    Usage,
    from_json,
)


def start(subject: Subject, request: ComparisonRequest, listener: Listener, spread: Spread | None = None) -> str:
    """Returns the comparison's id."""
    terms = request.terms(subject.sources)
    with alone(subject):
        checked_cases(subject, terms)
        live, cases = subject.skill.live(), subject.file_cases()
        models = {role: model.spec.model for role, model in by_role(models_of(subject, terms.sources)).items()}
        plan = ComparisonPlan(terms, live.number, Fingerprint.of(subject, live, cases), models)
        contest = _Contest(subject, new_run_id(), plan, build_dataset(subject, cases, live.number), listener)
        contest.probe()
        subject.ledger.runs.add(contest.name, subject.name, plan, contest.data, None, "comparison")
        return contest.finish(spread)


def resume(subject: Subject, request: ComparisonRequest, listener: Listener, spread: Spread | None = None) -> str:
    """Go on with the skill's latest comparison. Of its terms, only the caps may change."""
    given, runs = request.given(), subject.ledger.runs
    with alone(subject):
        stored = next(iter(runs.of(subject.name, "comparison")), None)
        if stored is None or stored.status == "finished":
            shown = " --show has the one that finished." if stored else ""
            raise InputError(f"'{subject.name}' has no unfinished comparison.{shown} Leave out --resume to start one.")
        plan, data = from_json(ComparisonPlan, stored.plan), from_json(Dataset, runs.cases(stored.id))
        require_unchanged(subject, stored.id, plan.fingerprint, plan.options, given)
        plan = replace(plan, options=replace(plan.options, **given))
        check_arms(subject, plan.options, data)
        contest = _Contest(subject, stored.id, plan, data, listener)
        contest.probe()
        runs.update(stored.id, status="running", plan=plan)
        return contest.finish(spread)


class _Contest:
    """Each search has a journal of its own, so no arm rides on another's replies. The sealed tests share one."""

    def __init__(
        self, subject: Subject, name: str, plan: ComparisonPlan, data: Dataset, listener: Listener, part: str = ""
    ) -> None:
        """With the run of a `part`, this is a worker that makes that one alone."""
        self.name, self.data = name, data
        self._subject, self._plan, self._listener = subject, plan, listener
        self._runs = subject.ledger.runs
        self._file = subject.skill.parse(subject.skill.version(plan.version).content)
        self._live = Candidate(self._file.components)
        cap = subject.budget(plan.options.max_tokens, plan.options.max_cost)
        caps, budgets = (cap.max_tokens, cap.max_cost), subject.ledger.budgets
        self._part, self._cap = part, PooledCap(budgets, name, *caps) if part else SharedCap(*caps)
        self._shared = self._operation(name)
        self._begun = {run.id: run for run in self._runs.within(name) if part in ("", run.id)}
        # An operation charges the cap for its own journal, and only a search that was cut short needs one again.
        self._cut_short = {run.id: self._operation(run.id) for run in self._begun.values() if not run.choice}
        for run in self._begun.keys() - self._cut_short.keys():
            self._cap.charge(sum(subject.ledger.calls.usage(run).values(), Usage()))

    def probe(self) -> None:
        self._listener(Progress("loading"))
        self._shared.probe(models_of(self._subject, self._plan.options.sources))

    def finish(self, spread: Spread | None) -> str:
        schedule, doing = self._plan.options.runs(), "the test of the live skill"
        runs = [(f"{self.name}-{number}", number, options) for number, options in enumerate(schedule, 1)]
        runs = [entry for entry in runs if entry[0] not in self._begun or self._begun[entry[0]].status != "finished"]
        try:
            self._test(self._live)
            if spread:
                self._subject.ledger.budgets.open(self.name, self._cap.spent)
                parts = [(self.name, run, options) for run, _, options in runs]
            results = spread.each(_run_part, parts) if spread else (self.run(run, options) for run, _, options in runs)
            for _, number, options in runs:
                doing = f"{options.optimizer}, seed {options.seed}"
                self._listener(RunStarted(options.optimizer, options.seed, number, len(schedule)))
                result = next(results)
                self._listener(RunEnded(options.optimizer, options.seed, result.test, result.measured, result.total))
            summary = Record(self._subject.ledger, self._subject.skill, self.name).summary()
            self._runs.update(self.name, status="finished", report=replace(summary, status="finished"))
        except BaseException as error:
            with suppress(StoppedError):  # the ledger may be the very thing that failed
                for stored in self._runs.within(self.name):
                    if stored.status == "running":
                        self._runs.update(stored.id, status="stopped")
                self._runs.update(self.name, status="stopped")
            go_on = f"burnish compare {self._subject.name} --resume"
            error.add_note(f"The comparison stopped in {doing}. Nothing is lost. Go on with: {go_on}")
            raise
        return self.name

    def run(self, run: str, options: Options) -> ArmRun:
        if stored := self._begun.get(run):
            self._runs.update(run, status="running")
        else:
            plan = Plan(options, self._plan.version, self._plan.fingerprint)
            self._runs.add(run, self._subject.name, plan, (), None, "arm", self.name)
        searched = from_json(Searched, stored.choice) if stored and stored.choice else self._search(run, options)
        marks = self._test(Candidate(self._subject.skill.parse(self._file.head + searched.text.encode()).components))
        result = ArmRun(
            **vars(searched),
            test=marks.mean,
            pass_rate=marks.pass_rate,
            measured=marks.measured,
            total=len(marks.scores),
        )
        self._runs.update(run, status="finished", report=result)
        return result

    def _search(self, run: str, options: Options) -> Searched:
        subject, resumed = self._subject, run in self._cut_short
        operation = self._cut_short.pop(run, None) or self._operation(run)
        optimizer = load_optimizer(options.optimizer, subject.root)  # a new one, which remembers no other seed
        record, paid_before = recording(subject, run, self._listener), self._cap.spent.calls
        events: list[Event] = []
        watch = Stopwatch(self._runs.attachment(run, "seconds") or 0, partial(self._runs.attach, run, "seconds"))

        def check_running() -> None:
            """An optimizer may swallow the error that stopped its calls, and must not pass for finished."""
            self._cap.check()
            operation.check_running()

        def listen(event: Event) -> None:
            if not isinstance(event, Progress):
                check_running()
                events.append(event)
            record(event)
            if resumed and self._cap.spent.calls == paid_before:
                watch.discount()

        evaluator = search_evaluator(subject, operation, options.budget, listen)
        with watch.saving():
            choice = choose(optimizer, problem_of(subject, self.data, self._live, options), evaluator, listen)
            check_running()
            seconds = round(watch.seconds, 3)
        searched = Searched(
            optimizer=options.optimizer,
            seed=options.seed,
            run=run,
            candidate=choice.candidate.id,
            text=self._file.with_components(choice.candidate.components).removeprefix(self._file.head).decode(),
            length=choice.candidate.size,
            demos=demos_in(choice.candidate),
            validation=choice.validation.candidate,
            rollouts=choice.rollouts,
            usage=dict(operation.usage),
            seconds=seconds,
            resumed=resumed,
            refused=sum(isinstance(event, CandidateJudged) and event.fate == "refused" for event in events),
            trouble=choice.trouble,
            curve=tuple(_point(event) for event in events if isinstance(event, RoundEnded)),
        )
        self._runs.attach(run, "scores", _score_table(evaluator))
        self._runs.update(run, choice=searched)
        return searched

    def _test(self, candidate: Candidate) -> Marks:
        """A text is tested once, whichever arms and seeds return it."""
        with self._subject.ledger.database.lock(f"{self.name}/{candidate.id}"):
            # Another worker may have begun this test since, and died.
            return self._marks(candidate, self._operation(self.name) if self._part else self._shared)

    def _marks(self, candidate: Candidate, operation: Operation) -> Marks:
        if known := self._runs.attachment(self.name, f"marks/{candidate.id}"):
            return from_json(Marks, known)
        evaluator = sealed_evaluator(self._subject, operation, len(self.data.test), self._listener)
        verdicts = [rollout.verdict for rollout in evaluator.evaluate(candidate, anonymous(self.data.test))]
        marks = Marks(tuple(verdict.score for verdict in verdicts), sum(verdict.passed for verdict in verdicts))
        if candidate.id == self._live.id and not marks.measured:
            # Only the checks are named, since what they said may quote a sealed case.
            broken = sorted({f.check for verdict in verdicts for f in verdict.findings if f.score is None})
            raise BurnishError(f"No sealed case could be measured ({', '.join(broken)} failed), so no search began.")
        self._runs.attach(self.name, f"marks/{candidate.id}", marks)
        return marks

    def _operation(self, name: str) -> Operation:
        return Operation(name, self._subject.ledger.calls, self._cap, halts=True, resume=True)


def _run_part(subject: Subject, comparison: str, run: str, options: Options) -> ArmRun:
    with subject.ledger.database.lock(run):  # a worker that was given up for dead may still be at it
        stored = subject.ledger.runs.get(comparison)
        assert stored is not None
        plan, data = from_json(ComparisonPlan, stored.plan), from_json(Dataset, subject.ledger.runs.cases(comparison))
        return _Contest(subject, comparison, plan, data, lambda event: None, run).run(run, options)


def _point(event: RoundEnded) -> Point:
    return Point(event.rollouts, sum(usage.tokens for usage in event.usage.values()), event.best)


def _score_table(evaluator: Evaluator) -> list[ScoreCell]:
    return [
        ScoreCell(name, r.case.id, r.case.split or "train", repeat, r.verdict.score, r.usage.tokens, r.usage.seconds)
        for name, repeat, r in evaluator.table()
    ]
