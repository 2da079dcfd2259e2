"""What the console shows. None of it calls a model."""

from dataclasses import dataclass

from burnish.agent.results import is_stalled, stalled
from burnish.errors import BurnishError, NotFoundError
from burnish.experiments.calibration import Calibrated, calibration_key, last_calibration
from burnish.experiments.comparison.results import Comparison
from burnish.experiments.comparison.summary import find_comparison
from burnish.experiments.evidence import evidence_of
from burnish.experiments.memory import withdrawals
from burnish.experiments.overview import Overview, awaiting_promotion, overview_of
from burnish.experiments.promotion import objection_to
from burnish.experiments.report import Report
from burnish.experiments.runs import as_it_stands
from burnish.experiments.story import Story, report_page, story_of
from burnish.experiments.summaries import Summary, summary_of
from burnish.ledger.canaries import Canary
from burnish.ledger.feedback import Opinion
from burnish.ledger.queue import QueuePage
from burnish.ledger.requests import PipelineRequest
from burnish.ledger.runs import StoredRun
from burnish.ledger.traces import Review
from burnish.ledger.versions import Change, Version
from burnish.records import Trace
from burnish.skills.derived import DerivedSkill
from burnish.workspace.base import Base


@dataclass(frozen=True)
class Item:
    trace: Trace
    review: Review | None
    opinion: Opinion | None
    stalled: bool
    before: str | None
    after: str | None
    """Its neighbours in the queue."""


@dataclass(frozen=True)
class Proposal:
    live: Version
    history: list[Change]
    canary: Canary | None
    takes_canary: bool
    story: Story | None
    objection: str | None
    withdrawn: Change | None
    trouble: str


class Viewing(Base):
    def overview(self) -> Overview:
        def live(name: str) -> tuple[Version | None, str]:
            try:
                return self._last_live(name)
            except BurnishError as error:
                return self._ledger.versions.live(name), str(error)

        return overview_of(self._ledger, self.names(), live)

    def waiting(self) -> tuple[int, list[Report]]:
        """How many reviews wait, and the proven candidates that do."""
        return self._ledger.queue.count(), awaiting_promotion(self._ledger)

    def queue(self, skill: str | None = None, offset: int = 0, limit: int = 50, *, decided: bool = False) -> QueuePage:
        return self._ledger.queue.page(skill, offset, limit, decided=decided)

    def item(self, trace_id: str, skill: str | None = None) -> Item:
        ledger = self._ledger
        if (trace := ledger.traces.get(trace_id)) is None:
            raise NotFoundError(f"No trace has the id '{trace_id}'.")
        request = trace.within and ledger.requests.get(trace.within.request)
        waits = is_stalled(ledger, request) if request else False
        heard = ledger.feedback.on(trace_id)
        return Item(trace, ledger.traces.review(trace_id), heard, waits, *ledger.queue.beside(trace_id, skill))

    def stalled(self) -> list[PipelineRequest]:
        return stalled(self._ledger)

    def runs(self, offset: int = 0, limit: int = 50) -> list[Summary]:
        """Evolutions and comparisons, newest first."""
        return [summary_of(as_it_stands(self._ledger, run)) for run in self._ledger.runs.latest(offset, limit)]

    def story(self, run: str) -> Story | Comparison:
        stored = self._stored(run)
        skill = self._wiring.skill(stored.skill)
        if stored.kind == "evolution":
            return story_of(self._ledger, skill, stored)
        return find_comparison(self._ledger, skill, stored.parent or run).summary()

    def report(self, run: str) -> str:
        """An evolution as one HTML file, with nothing from production in it."""
        if (stored := self._stored(run)).kind != "evolution":
            raise NotFoundError(f"Run {run} is no evolution.")
        return report_page(self._ledger, self._wiring.skill(stored.skill), stored)

    def proposal(self, name: str, run: str | None = None) -> Proposal:
        """With that run's candidate or, by default, the canary's, one that waits, or the latest."""
        ledger, skill = self._ledger, self._wiring.skill(name)
        (live, trouble), canary = self._last_live(name), ledger.canaries.latest(name)
        finished = {stored.id: stored for stored in ledger.runs.of(name) if stored.report}
        if run and run not in finished:
            raise NotFoundError(f"'{name}' has no finished run '{run}'.")
        waiting = (report.run for report in awaiting_promotion(ledger) if report.skill == name)
        choices = run, live.canary and skill.version(live.canary).run, *waiting, *finished
        stored, objection = (
            next((finished[one] for one in choices if isinstance(one, str) and one in finished), None),
            None,
        )
        try:
            if stored and stored.id != live.run:
                objection = objection_to(self._wiring.subject(name), evidence_of(skill, stored), live)
        except BurnishError as error:  # a rollback must work while eval.yaml is broken
            objection = str(error)
        return Proposal(
            live,
            ledger.versions.history(name),
            canary if canary and canary.base == live.number else None,
            skill.takes_requests and not isinstance(skill, DerivedSkill),
            story_of(ledger, skill, stored, over=None if stored.id == live.run else live)
            if stored and not trouble
            else None,
            objection,
            withdrawals(ledger, name).get(stored.id) if stored else None,
            trouble,
        )

    def versions(self) -> dict[str, Version | None]:
        """The live one of each name, as the ledger last saw it."""
        return {name: self._ledger.versions.live(name) for name in self.names()}

    def calibrated_skills(self) -> list[str]:
        return [name for name in self.names() if self._ledger.exports.mark(calibration_key(name))]

    def calibrated(self, skill: str) -> Calibrated | None:
        """The result of the last `calibrate`."""
        return last_calibration(self._wiring.subject(skill))

    def _stored(self, run: str) -> StoredRun:
        if (stored := self._ledger.runs.get(run)) is None:
            raise NotFoundError(f"There is no run '{run}'.")
        return as_it_stands(self._ledger, stored)
