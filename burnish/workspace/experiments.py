"""Measuring, evolving, comparing and calibrating."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from burnish.experiments import evolution
from burnish.experiments.calibration import Calibration, calibrate
from burnish.experiments.comparison import running as comparing
from burnish.experiments.comparison.forecast import ComparisonForecast, forecast_comparison
from burnish.experiments.comparison.outputs import Outputs
from burnish.experiments.comparison.plan import ComparisonRequest
from burnish.experiments.comparison.results import Comparison, SealedScores
from burnish.experiments.comparison.summary import Record, find_comparison
from burnish.experiments.forecast import Forecast
from burnish.experiments.labels import Label, Rows, review_labels
from burnish.experiments.measurement import Measurement, measure
from burnish.experiments.report import Report, Request
from burnish.experiments.rubric_search import RubricReport, evolve_rubric
from burnish.records import Case, EditSource, Split
from burnish.stats.agreement import Costs
from burnish.workspace.base import Base, Listener, Location, ignore


class Experiments(Base):
    def eval(
        self,
        skill: str,
        *,
        repeats: int = 1,
        splits: Sequence[Split] = ("train", "val"),
        max_tokens: int | None = None,
        max_cost: float | None = None,
        ray: str | None = None,
        on_event: Listener = ignore,
    ) -> Measurement:
        subject = self._wiring.subject(skill)
        with self._cluster(ray, subject) as spread:
            return measure(subject, splits, repeats, subject.budget(max_tokens, max_cost), on_event, spread)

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
        forget: bool = False,
        on_event: Listener = ignore,
    ) -> Report:
        """Search, and then prove the best candidate on the sealed cases. Nothing goes live until `promote`.

        `candidate` names one on the latest run's frontier, to test with no search. With `forget`, edits that failed in
        earlier runs may be tried again.
        """
        given = Request(budget, seed, optimizer, sources, max_tokens, max_cost, forget or None)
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
        ray: str | None = None,
        on_event: Listener = ignore,
    ) -> Comparison:
        """Give each optimizer `budget` rollouts for each seed, and test what it returns. The first is the reference."""
        given = ComparisonRequest(budget, optimizers, seeds, sources, max_tokens, max_cost)
        subject, outputs = self._wiring.subject(skill), self._outputs(report, csv, scores_csv)
        begin = comparing.resume if resume else comparing.start
        with self._tracked(on_event) as listen, self._cluster(ray, subject) as spread:
            return outputs.write(self._comparison(skill, begin(subject, given, listen, spread)), subject.state_folder)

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
        return outputs.write(self._comparison(skill, run), self._ledger.database.folder)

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
        on_event: Listener = ignore,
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
        on_event: Listener = ignore,
        **options: Any,
    ) -> RubricReport:
        """Reword a rubric to agree with the labels. `options` are `seed`, `optimizer`, `max_tokens` and `max_cost`."""
        chosen = Request(budget, **options).options(("reflector",))
        return evolve_rubric(self._wiring.subject(skill), labels, check, chosen, on_event, resume=resume)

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

    def _comparison(self, skill: str, run: str | None) -> Record:
        return find_comparison(self._ledger, self._wiring.skill(skill), run)
