"""A request through a pipeline. Each step leaves a trace of its own, so a held request can go on from the ledger."""

import re
import time
from dataclasses import dataclass, replace
from threading import Event

from filelock import FileLock

from burnish.agent.gate import new_trace_id, result_of, stop_if_misconfigured
from burnish.agent.pipeline.steps import Pipeline
from burnish.errors import InputError, RefusedError, describe
from burnish.ledger import Ledger
from burnish.ledger.redaction import redact
from burnish.models import Operation
from burnish.records import Attempt, Case, Held, Shipped, Trace, total_by_role
from burnish.skills.versions import VersionedSkill


def request_of(trace_id: str) -> str | None:
    """The id of the pipeline's request, given that of one of its steps."""
    return found[1] if (found := re.fullmatch(r"([0-9a-f]{16})-\d+", trace_id)) else None


@dataclass(frozen=True)
class PipelineGate:
    skill: VersionedSkill
    pipeline: Pipeline
    ledger: Ledger

    def serve(self, case: Case, stopping: Event | None = None, *, more_to_come: bool = False) -> Shipped | Held:
        try:
            self.pipeline.next_case(case, [])
        except Exception as error:
            raise InputError(redact(f"The case '{case.id}' cannot be prepared. It raised {describe(error)}")) from None
        name, live, started = new_trace_id(), self.skill.live(), time.time()
        operations: list[Operation] = []
        result, traces = self._walk(name, case, [], operations, stopping)
        usage, reason = total_by_role(trace.usage for trace in traces), traces[-1].reason
        whole = Trace(
            name, self.skill.name, live.number, result.status, case, self._summary(traces), usage, started, reason
        )
        self.ledger.traces.add(whole, for_review=False)
        if more_to_come:
            stop_if_misconfigured(operations[-1], case)
        return result

    def resume(self, request: Trace) -> Shipped | Held:
        """No step is run twice, so this may be asked again for the same result."""
        locks = self.ledger.database.path.parent / "locks"
        with FileLock(locks / f"{request.id}.lock"):
            done: list[Trace] = []
            while stored := self.ledger.traces.get(f"{request.id}-{len(done) + 1}"):
                done.append(stored)
            if [trace.skill for trace in done] != [step.gate.skill.name for step in self.pipeline.steps[: len(done)]]:
                raise RefusedError(f"The steps of '{self.skill.name}' have changed since this request. Run it anew.")
            return self._walk(request.id, request.case, done, [], None)[0]

    def _walk(
        self, name: str, case: Case, traces: list[Trace], operations: list[Operation], stopping: Event | None
    ) -> tuple[Shipped | Held, list[Trace]]:
        outputs: list[str] = []
        for at, step in enumerate(self.pipeline.steps):
            if at == len(traces):
                operations.append(Operation(f"{name}-{at + 1}", self.ledger.calls, stopping=stopping))
                traces.append(step.gate.record(self.pipeline.next_case(case, outputs), operations[-1]))
            attempts = tuple(tried for trace in traces[: at + 1] for tried in trace.attempts)
            result = replace(result_of(traces[at]), attempts=attempts)
            if isinstance(result, Shipped):
                outputs.append(result.output)
                continue
            (review,) = self.ledger.traces.reviews(trace_id=result.trace_id)
            if review.state == "rejected":
                raise RefusedError(f"{review.reviewer} rejected the step '{step.name}', which ends this request.")
            if review.output is None:
                return replace(result, step=step.name), traces
            outputs.append(review.output)
        return Shipped(outputs[-1], result.verdict, attempts, name), traces

    def _summary(self, traces: list[Trace]) -> tuple[Attempt, ...]:
        """The first drafts, as a rollout would have them, and then how the request ended if it took retries."""
        judges, cases = [step.gate.judge for step in self.pipeline.steps], [trace.case for trace in traces]
        retried = next((at for at, trace in enumerate(traces) if len(trace.attempts) > 1), None)
        ended = self.pipeline.joined(judges, cases, [trace.attempts[-1] for trace in traces])
        if retried is None:
            return (ended,)
        return self.pipeline.joined(judges, cases, [trace.attempts[0] for trace in traces[: retried + 1]]), ended
