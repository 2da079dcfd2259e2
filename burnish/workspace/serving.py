"""Requests through the gate, their traces and reviews, and the gate's health."""

import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from burnish.agent.batch import in_order, stoppable
from burnish.agent.gate import Serving
from burnish.agent.pipeline.serving import PipelineGate, request_of
from burnish.agent.results import Result, result_for, stalled, take_feedback
from burnish.agent.review import Decision, decide, find_review
from burnish.agent.webhook import WebhookSettings, deliver_due
from burnish.errors import InputError, NotFoundError
from burnish.experiments.labels import Rows
from burnish.experiments.measurement import score_outputs
from burnish.experiments.planning import Outlook, plan
from burnish.experiments.rates import measured_steps
from burnish.files.cases import CaseLike, as_case, as_cases, output_rows
from burnish.ledger.feedback import Opinion
from burnish.ledger.requests import PipelineRequest
from burnish.ledger.retention import Pruned, prune
from burnish.ledger.traces import Review
from burnish.records import Case, Held, Shipped, Trace, Verdict
from burnish.traces.health import Health, Status, health_of, status_of
from burnish.workspace.base import Base, Location


class Requests(Base):
    def run(self, skill: str, case: CaseLike, fields: Mapping[str, Any] | None = None) -> Shipped | Held:
        """Generate through the gate. `case` is a text, a conversation, or a row such as those in a cases file."""
        return self._serve(skill, as_case(case, "The input", fields), None)

    async def arun(self, skill: str, case: CaseLike, fields: Mapping[str, Any] | None = None) -> Shipped | Held:
        return await stoppable(lambda stop: self._serve(skill, as_case(case, "The input", fields), stop), self._threads)

    def run_each(self, skill: str, cases: Location | Iterable[CaseLike]) -> Iterator[Shipped | Held]:
        """Results in order, each as soon as it is ready. Every case is read before the first is sent."""
        return self._serve_all(skill, as_cases(cases), threading.Event())

    def run_batch(self, skill: str, cases: Location | Iterable[CaseLike]) -> list[Shipped | Held]:
        return list(self.run_each(skill, cases))

    async def arun_batch(self, skill: str, cases: Location | Iterable[CaseLike]) -> list[Shipped | Held]:
        return await stoppable(lambda stopping: list(self._serve_all(skill, as_cases(cases), stopping)), self._threads)

    def trace(self, trace_id: str) -> Trace:
        if (found := self._ledger.traces.get(trace_id)) is None:
            raise NotFoundError(f"No trace has the id '{trace_id}'.")
        return found

    def traces(self, skill: str, limit: int = 20) -> list[Trace]:
        """Newest first."""
        return self._ledger.traces.latest(self._traced(skill), limit)

    def reviews(self, skill: str | None = None, *, pending: bool = True) -> list[Review]:
        """Held outputs and sampled shipped ones, oldest first."""
        return self._ledger.traces.reviews(
            skill=None if skill is None else self._traced(skill), pending=pending or None
        )

    def review(self, trace_id: str) -> Review:
        return find_review(self._ledger.traces, trace_id)

    def decide(
        self, trace_id: str, decision: Decision, output: str | None = None, *, note: str = "", by: str = ""
    ) -> Review:
        return decide(self._ledger.traces, trace_id, decision, output, by, note)

    def result(self, trace_id: str) -> Result:
        """How a request ended, with its output if that shipped or a person released it."""
        return result_for(self._ledger, trace_id)

    def feedback(self, trace_id: str, good: bool, comment: str = "") -> Opinion:
        """A user's word on an output. A complaint is evidence for the next search."""
        return take_feedback(self._ledger, trace_id, good, comment)

    def notify_later(self, trace_id: str) -> None:
        """Have `deliver` send this held request's result, once it has one."""
        self._ledger.deliveries.add(trace_id)

    def hand_back(self, trace_id: str) -> None:
        """Take a request that met an `outage` out of the queue, since its caller will ask again."""
        self._ledger.traces.dequeue(trace_id)

    def deliver(self, webhook: WebhookSettings) -> int:
        return deliver_due(self._ledger, webhook)

    def served(self) -> list[str]:
        """The skills, prompts and pipelines that have checks."""
        targets = self.settings().targets
        names = [*self.skills(), *(name for name, target in targets.items() if target.kind == "prompt")]
        return sorted(
            {*self.pipelines(), *(name for name in names if (self.root / "evals" / name / "eval.yaml").exists())}
        )

    def check_health(self) -> None:
        self.settings()
        self._ledger.database.id  # noqa: B018

    def warm_up(self, skill: str) -> None:
        """Load and reach its models now, so that its first request does not wait for that."""
        self._wiring.subject(skill).gate()

    def is_own_text(self, skill: str, text: str) -> bool:
        """Whether that is all that some version of the skill says."""
        target, wanted = self._wiring.subject(skill).skill, text.strip().encode(errors="replace")
        ending = (
            v.content for v in (target.live(), *target.versions.all(skill)) if v.content.rstrip().endswith(wanted)
        )
        return any(content.removeprefix(target.parse(content).head).strip() == wanted for content in ending)

    def unfinished(self) -> list[PipelineRequest]:
        """The pipelines' requests that were interrupted, were not resumed after a review, or are running now."""
        return [*self._ledger.requests.unfinished(), *stalled(self._ledger)]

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

    def score(self, skill: str, rows: Rows, *, ray: str | None = None) -> Iterator[Verdict]:
        """Judge rows that already have an `output`, in order. Every row is read before the first is judged."""
        subject, outputs = self._wiring.subject(skill), [row[1:] for row in output_rows(rows)]

        def verdicts() -> Iterator[Verdict]:
            with self._cluster(ray, subject) as spread:
                yield from score_outputs(subject, outputs, spread)

        return verdicts()

    def prune(self, days: float, skill: str | None = None, *, reviewed: bool = False, dry_run: bool = False) -> Pruned:
        """Delete the traces that are older than `days`. Those with a decided review go only if `reviewed`."""
        if not days >= 1:
            raise InputError("Keep at least one day of traces, since today's count towards `watch`'s budget.")
        before = time.time() - days * 86_400
        pruned = prune(self._ledger, before, skill and self._traced(skill), reviewed=reviewed, dry_run=dry_run)
        if pruned.done:
            self.tracker.after_change()
        return pruned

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
