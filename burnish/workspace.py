"""Every operation on a workspace. The command line calls these, and adds only printing."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import date
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from burnish.agent.batch import in_order, stoppable
from burnish.agent.gate import Serving
from burnish.agent.pipeline.serving import PipelineGate, request_of
from burnish.agent.review import Decision, decide, find_review
from burnish.errors import InputError
from burnish.experiments import evolution, promotion
from burnish.experiments.calibration import Calibration, calibrate
from burnish.experiments.changes import Difference, difference
from burnish.experiments.comparison import running as comparing
from burnish.experiments.comparison.forecast import ComparisonForecast, forecast_comparison
from burnish.experiments.comparison.outputs import Outputs
from burnish.experiments.comparison.plan import ComparisonRequest
from burnish.experiments.comparison.results import Comparison, SealedScores
from burnish.experiments.comparison.summary import Record, find_comparison
from burnish.experiments.evidence import evidence_of, find_run, write_bundle
from burnish.experiments.forecast import Forecast
from burnish.experiments.labels import Label, Rows, review_labels
from burnish.experiments.measurement import Measurement, measure, score_outputs
from burnish.experiments.planning import Outlook, plan
from burnish.experiments.rates import measured_steps
from burnish.experiments.report import Report, Request
from burnish.experiments.rubric_search import RubricReport, evolve_rubric
from burnish.files.cases import CaseLike, as_case, as_cases, output_rows
from burnish.judges import Judge
from burnish.ledger.requests import PipelineRequest
from burnish.ledger.traces import Review
from burnish.ledger.versions import Change, Version
from burnish.records import Case, EditSource, Event, Held, Progress, Shipped, Split, Trace, Verdict
from burnish.stats.agreement import Costs
from burnish.traces import Tracker
from burnish.traces.health import Health, Status, health_of, status_of
from burnish.traces.importers import Imported, import_traces
from burnish.wiring import Wiring

Location = str | PathLike[str]
Listener = Callable[[Event], None]


def _ignore(event: Event) -> None:
    pass


class Workspace:
    """A folder with a `burnish.yaml`. One instance serves any number of threads.

    >>> workspace = Workspace(".")  # doctest: +SKIP
    >>> result = workspace.run("venue-blurb", "name[The Mill], food[Italian]")  # doctest: +SKIP
    """

    def __init__(self, root: Location = ".", *, clock: Callable[[], date] = date.today) -> None:
        self.root = Path(root).expanduser().absolute()
        self._wiring = Wiring(self.root, clock)
        settings = self._wiring.settings()
        self._ledger = self._wiring.ledger
        self._threads = ThreadPoolExecutor(4 * settings.concurrency, "burnish")
        self.tracker = Tracker(self._ledger, settings.tracking)

    def skills(self) -> list[str]:
        return sorted(self._wiring.skill_paths())

    def pipelines(self) -> list[str]:
        """Each works wherever a skill's name does."""
        return self._wiring.pipelines()

    def define_pipeline(
        self, name: str, steps: Sequence[str | Mapping[str, Any]], *, prepare: Callable[..., Any] | None = None
    ) -> None:
        """As `pipelines/NAME.yaml` would, for this instance."""
        self._wiring.define_pipeline(name, steps, prepare)

    def judge(self, skill: str) -> Judge:
        return self._wiring.subject(skill).judge

    def run(self, skill: str, case: CaseLike, fields: Mapping[str, Any] | None = None) -> Shipped | Held:
        """Generate through the gate. `case` is a text, a conversation, or a row such as those in a cases file."""
        return self._serve(skill, as_case(case, "The input", fields), None)

    async def arun(self, skill: str, case: CaseLike, fields: Mapping[str, Any] | None = None) -> Shipped | Held:
        parsed = as_case(case, "The input", fields)
        return await stoppable(lambda stopping: self._serve(skill, parsed, stopping), self._threads)

    def run_each(self, skill: str, cases: Location | Iterable[CaseLike]) -> Iterator[Shipped | Held]:
        """Results in order, each as soon as it is ready. Every case is read before the first is sent."""
        return self._serve_all(skill, as_cases(cases), threading.Event())

    def run_batch(self, skill: str, cases: Location | Iterable[CaseLike]) -> list[Shipped | Held]:
        return list(self.run_each(skill, cases))

    async def arun_batch(self, skill: str, cases: Location | Iterable[CaseLike]) -> list[Shipped | Held]:
        return await stoppable(lambda stopping: list(self._serve_all(skill, as_cases(cases), stopping)), self._threads)

    def trace(self, trace_id: str) -> Trace:
        if (found := self._ledger.traces.get(trace_id)) is None:
            raise InputError(f"No trace has the id '{trace_id}'.")
        return found

    def traces(self, skill: str, limit: int = 20) -> list[Trace]:
        """Newest first."""
        return self._ledger.traces.latest(self._traced(skill), limit)

    def reviews(self, skill: str | None = None, *, pending: bool = True) -> list[Review]:
        """Held outputs and sampled shipped ones, oldest first."""
        return self._ledger.traces.reviews(skill=None if skill is None else self._traced(skill), pending=pending)

    def review(self, trace_id: str) -> Review:
        return find_review(self._ledger.traces, trace_id)

    def decide(
        self, trace_id: str, decision: Decision, output: str | None = None, *, note: str = "", by: str = ""
    ) -> Review:
        return decide(self._ledger.traces, trace_id, decision, output, by, note)

    def unfinished(self) -> list[PipelineRequest]:
        """The pipelines' requests that were interrupted, or are running now."""
        return self._ledger.requests.unfinished()

    def resume(self, trace_id: str) -> Shipped | Held:
        """Go on with a pipeline's request after a review, an outage or a crash."""
        if (request := self._ledger.requests.get(request_of(trace_id))) is None:
            self.trace(trace_id)
            raise InputError(f"'{trace_id}' is not a pipeline's request. `burnish review show` has what was decided.")
        if not isinstance(gate := self._gate(request.pipeline), PipelineGate):
            raise InputError(f"'{request.pipeline}' is no longer a pipeline.")
        return gate.resume(request)

    def status(self, skill: str | None = None, *, days: int = 14) -> Health | Status:
        """The gate's health, for one skill or for all."""
        if skill is None:
            return status_of(self._ledger, days)
        return health_of(self._ledger, self._traced(skill), days)

    def plan(self, skill: str, **given: Any) -> Outlook:
        """`burnish.plan` with a skill's or a pipeline's measured rates, in place of those not `given`."""
        return plan(**given, measured=measured_steps(self._wiring.subject(skill)))

    def import_traces(self, path: Location, skill: str, format: str | None = None) -> Imported:
        """The skill need not exist yet."""
        return import_traces(self._ledger, Path(path), skill, format)

    def score(self, skill: str, rows: Rows) -> Iterator[Verdict]:
        """Judge rows that already have an `output`, in order."""
        return score_outputs(self._wiring.subject(skill), [row[1:] for row in output_rows(rows)])

    def eval(
        self,
        skill: str,
        *,
        repeats: int = 1,
        splits: Sequence[Split] = ("train", "val"),
        max_tokens: int | None = None,
        max_cost: float | None = None,
        on_event: Listener = _ignore,
    ) -> Measurement:
        subject = self._wiring.subject(skill)
        return measure(subject, splits, repeats, subject.budget(max_tokens, max_cost), on_event)

    def evolve(
        self,
        skill: str,
        budget: int | None = None,
        *,
        seed: int | None = None,
        optimizer: str | None = None,
        sources: Sequence[EditSource] | None = None,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        resume: bool = False,
        retest: bool = False,
        candidate: str | None = None,
        on_event: Listener = _ignore,
    ) -> Report:
        """Search, and then prove the best candidate on the sealed cases. Nothing goes live until `promote`.

        `candidate` names one on the latest run's frontier, to test with no search.
        """
        given = Request(budget, seed, optimizer, sources, max_tokens, max_cost)
        again = partial(evolution.retest, candidate=candidate)
        begin = evolution.resume if resume else again if retest or candidate is not None else evolution.start
        with self._tracked(on_event) as listen:
            return begin(self._wiring.subject(skill), given, listen)

    def dry_run(self, skill: str, budget: int | None = None, **options: Any) -> Forecast:
        """What `evolve` would spend with the same options. No model is called."""
        return evolution.dry_run(self._wiring.subject(skill), Request(budget, **options))

    def compare(
        self,
        skill: str,
        budget: int | None = None,
        *,
        optimizers: Sequence[str] | None = None,
        seeds: int | Sequence[int] | None = None,
        sources: Sequence[EditSource] | None = None,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        resume: bool = False,
        report: Location | None = None,
        csv: Location | None = None,
        scores_csv: Location | None = None,
        on_event: Listener = _ignore,
    ) -> Comparison:
        """Give each optimizer `budget` rollouts for each seed, and test what it returns. The first is the reference."""
        given = ComparisonRequest(budget, optimizers, seeds, sources, max_tokens, max_cost)
        subject, outputs = self._wiring.subject(skill), self._outputs(report, csv, scores_csv)
        begin = comparing.resume if resume else comparing.start
        with self._tracked(on_event) as listen:
            return outputs.write(self._comparison(skill, begin(subject, given, listen)), subject.state_folder)

    def dry_compare(self, skill: str, budget: int | None = None, **options: Any) -> ComparisonForecast:
        """What `compare` would spend with the same options. No model is called."""
        return forecast_comparison(self._wiring.subject(skill), ComparisonRequest(budget, **options))

    def comparison(
        self,
        skill: str,
        run: str | None = None,
        *,
        report: Location | None = None,
        csv: Location | None = None,
        scores_csv: Location | None = None,
    ) -> Comparison:
        """Read a comparison, by default the latest, and write its files again. It need not have finished."""
        outputs = self._outputs(report, csv, scores_csv)
        return outputs.write(self._comparison(skill, run), self._ledger.database.path.parent)

    def sealed_scores(self, skill: str, run: str | None = None) -> SealedScores:
        """A comparison's test scores as anonymous tables of seeds by cases, for `burnish.stats`."""
        return self._comparison(skill, run).sealed_scores()

    def labels(self, skill: str) -> list[Label]:
        """One for each review that was decided."""
        return review_labels(self._ledger, self._wiring.skill(skill).name)

    def calibrate(
        self,
        skill: str,
        labels: Rows | None = None,
        *,
        costs: Costs | None = None,
        repeats: int = 2,
        pass_rate: float | None = None,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        resume: bool = False,
        on_event: Listener = _ignore,
    ) -> Calibration:
        """The judge against `labels`, or by default against the reviews."""
        subject = self._wiring.subject(skill)
        budget = subject.budget(max_tokens, max_cost, runs=False)
        return calibrate(subject, labels, costs or Costs(), repeats, pass_rate, budget, on_event, resume=resume)

    def evolve_rubric(
        self,
        skill: str,
        budget: int | None = None,
        labels: Rows | None = None,
        *,
        check: str | None = None,
        resume: bool = False,
        on_event: Listener = _ignore,
        **options: Any,
    ) -> RubricReport:
        """Reword a rubric to agree with the labels. `options` are `seed`, `optimizer`, `max_tokens` and `max_cost`."""
        chosen = Request(budget, **options).options(("reflector",))
        return evolve_rubric(self._wiring.subject(skill), labels, check, chosen, on_event, resume=resume)

    def promote(
        self,
        skill: str,
        run: str | None = None,
        *,
        bundle: Location | None = None,
        hand_edit: bool = False,
        force: bool = False,
        reason: str = "",
        by: str = "",
    ) -> Version:
        """By default, the candidate of the skill's latest finished run."""
        order = promotion.Order(run, None if bundle is None else Path(bundle), hand_edit, force, reason, by)
        version = promotion.promote(self._wiring.subject(skill), order)
        self.tracker.follow()
        return version

    def rollback(self, skill: str, to: int | None = None, *, reason: str = "", by: str = "") -> Version:
        version = self._wiring.skill(skill).roll_back(to, actor=by, reason=reason)
        self.tracker.follow()
        return version

    def live(self, skill: str) -> Version:
        return self._wiring.skill(skill).live()

    def history(self, skill: str) -> list[Change]:
        self.live(skill)
        return self._ledger.versions.history(skill)

    def diff(self, skill: str, run: str | None = None, *, old: int | None = None, new: int | None = None) -> Difference:
        return difference(self._wiring.skill(skill), self._ledger, run, old, new)

    def export(self, run: str, path: Location) -> None:
        """Write a run's candidate and evidence as one file, for `promote(bundle=...)` in another workspace."""
        self._wiring.refuse_to_overwrite(Path(path))
        write_bundle(evidence_of(self._ledger, find_run(self._ledger, run)), Path(path))

    def retire(self, skill: str) -> tuple[Case, ...]:
        """Unseal the test cases for good, and return them. They count as train from now on."""
        return evolution.retire(self._wiring.subject(skill))

    def resplit(self, skill: str) -> None:
        """Forget which split each case is in. This is refused once a search has seen them."""
        evolution.resplit(self._wiring.subject(skill))

    def _outputs(self, *places: Location | None) -> Outputs:
        outputs = Outputs.checked(*places)
        self._wiring.refuse_to_overwrite(*vars(outputs).values())
        return outputs

    @contextmanager
    def _tracked(self, on_event: Listener) -> Iterator[Listener]:
        def listen(event: Event) -> None:
            self.tracker.soon()
            on_event(event)

        yield listen
        if self.tracker.enabled:
            on_event(Progress("tracking"))
        self.tracker.follow()

    def _comparison(self, skill: str, run: str | None) -> Record:
        return find_comparison(self._ledger, self._wiring.skill(skill).name, run)

    def _traced(self, skill: str) -> str:
        return skill if skill in self._ledger.tallies.skills() else self._wiring.skill(skill).name

    def _gate(self, skill: str) -> Serving:
        self.tracker.soon()
        return self._wiring.subject(skill).gate()

    def _serve(self, skill: str, case: Case, stopping: threading.Event | None) -> Shipped | Held:
        return self._gate(skill).serve(case, stopping)

    def _serve_all(self, skill: str, cases: list[Case], stopping: threading.Event) -> Iterator[Shipped | Held]:
        gate, workers = self._gate(skill), self._wiring.subject(skill).workers
        return in_order(
            lambda case: gate.serve(case, stopping, more_to_come=len(cases) > workers), cases, workers, stopping
        )
