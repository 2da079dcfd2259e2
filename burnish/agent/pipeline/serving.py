"""A request through a pipeline. Each step leaves a trace of its own, so a request can go on from the ledger."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from threading import Event

from burnish.agent.gate import new_trace_id, result_of, stop_if_misconfigured, with_outage
from burnish.agent.pipeline.steps import Pipeline
from burnish.errors import RefusedError, describe
from burnish.ledger import Ledger
from burnish.ledger.redaction import redact
from burnish.ledger.requests import PipelineRequest
from burnish.ledger.traces import Review
from burnish.models import Operation
from burnish.records import Case, Held, Shipped, Trace, Verdict, Within, total_by_role
from burnish.skills.versions import VersionedSkill

_CUT_SHORT = "It was interrupted after a tool had been called, and running it again could repeat what that did."

Advance = Callable[[int, list[str]], tuple[Trace, Review | None]]
"""Given a step's position and the outputs before it, its trace and any review of that."""


def request_of(trace_id: str) -> str:
    """A step's trace is named after its request."""
    return trace_id.partition("-")[0]


def latest_try(ledger: Ledger, request: str, at: int) -> tuple[str, Trace | None, Review | None]:
    """The id, trace and review of the step at that position. One that was run again has a new id."""
    for again in count():
        name = f"{request}-{at + 1}" + (f".{again}" if again else "")
        if (review := ledger.traces.review(name)) is None or review.state != "rerun":
            break
    return name, ledger.traces.get(name), review


def ends_request(review: Review | None) -> bool:
    """The steps after a spot check have already built on the draft that it corrects."""
    return bool(review and (review.state == "rejected" or (review.state, review.trace.status) == ("edited", "shipped")))


@dataclass(frozen=True)
class PipelineGate:
    skill: VersionedSkill
    pipeline: Pipeline
    ledger: Ledger

    def serve(self, case: Case, stopping: Event | None = None, *, more_to_come: bool = False) -> Shipped | Held:
        request = PipelineRequest(
            new_trace_id(), self.skill.name, self.skill.live().number, self._shape, case, time.time()
        )
        operations: list[Operation] = []

        def advance(at: int, outputs: list[str]) -> tuple[Trace, None]:
            operations.append(Operation(f"{request.id}-{at + 1}", self.ledger.calls, stopping=stopping))
            return self._run(request, outputs, operations[-1]), None

        with self.ledger.database.lock(request.id):
            self.ledger.requests.add(request)
            result = self._walk(request, advance)
        if more_to_come:
            stop_if_misconfigured(operations[-1], case)
        return with_outage(result, operations[-1], self.ledger)

    def resume(self, request: PipelineRequest) -> Shipped | Held:
        """No step that wrote a draft or called a tool is run twice, so this may be asked again for the same result."""
        if request.steps != self._shape:
            raise RefusedError(f"The steps of '{self.skill.name}' have changed since this request. Run it anew.")

        def advance(at: int, outputs: list[str]) -> tuple[Trace, Review | None]:
            name, trace, review = latest_try(self.ledger, request.id, at)
            if trace and trace.reason == "unmeasured" and not (trace.last_draft or self.ledger.calls.acted(name)):
                self.ledger.traces.decide(name, "rerun", None, "", "")
                name, trace, review = latest_try(self.ledger, request.id, at)
            if trace:
                return trace, review
            cut = Verdict.unmeasured("runner", _CUT_SHORT) if self.ledger.calls.acted(name) else None
            return self._run(request, outputs, Operation(name, self.ledger.calls, resume=True), cut), None

        with self.ledger.database.lock(request.id):
            return self._walk(request, advance)

    @property
    def _shape(self) -> tuple[tuple[str, str], ...]:
        return tuple((step.name, step.gate.skill.name) for step in self.pipeline.steps)

    def _run(
        self, request: PipelineRequest, outputs: list[str], operation: Operation, refusal: Verdict | None = None
    ) -> Trace:
        step = self.pipeline.steps[len(outputs)]
        try:
            case = self.pipeline.next_case(request.case, outputs)
        except Exception as error:
            case, refusal = request.case, Verdict.unmeasured("prepare", redact(f"It raised {describe(error)}"))
        within = Within(request.pipeline, request.version, request.id, step.name)
        return step.gate.record(case, operation, within, refusal)

    def _walk(self, request: PipelineRequest, advance: Advance) -> Shipped | Held:
        outputs: list[str] = []
        traces: list[Trace] = []
        for at, step in enumerate(self.pipeline.steps):
            trace, review = advance(at, outputs)
            traces.append(trace)
            attempts = tuple(tried for done in traces for tried in done.attempts)
            result = replace(result_of(trace), attempts=attempts, usage=total_by_role(done.usage for done in traces))
            if review and ends_request(review):
                raise RefusedError(f"{review.reviewer} {review.state} the step '{step.name}', which ends this request.")
            if isinstance(result, Held) and not (review and review.output):
                self._sum_up(request, traces)
                return replace(result, step=step.name)
            outputs.append(review.output if review and review.output else trace.last_draft)
        self._sum_up(request, traces)
        return Shipped(outputs[-1], result.verdict, result.attempts, request.id, usage=result.usage)

    def _sum_up(self, request: PipelineRequest, traces: list[Trace]) -> None:
        """At its first ending: the first drafts, as a rollout would have them, and the last if it took retries."""
        if self.ledger.traces.get(request.id):
            return
        traces = traces[: next((at + 1 for at, trace in enumerate(traces) if trace.reason), None)]
        judges, cases = [step.gate.judge for step in self.pipeline.steps], [trace.case for trace in traces]
        tries = [[trace.attempts[-1] for trace in traces]]
        if retried := next((at + 1 for at, trace in enumerate(traces) if len(trace.attempts) > 1), None):
            tries.insert(0, [trace.attempts[0] for trace in traces[:retried]])
        attempts = tuple(self.pipeline.joined(judges, cases, own) for own in tries)
        told = traces[-1].status, request.case, attempts, total_by_role(trace.usage for trace in traces)
        within = Within(request.pipeline, request.version, request.id, "")
        whole = Trace(
            request.id, request.pipeline, request.version, *told, request.started_at, traces[-1].reason, within
        )
        self.ledger.traces.add(whole, for_review=False)
