"""Ship a passing draft, retry a failing one, or hold it."""

import time
import uuid
from dataclasses import dataclass, replace
from threading import Event
from typing import Protocol

from burnish.agent.canary import CHANCE, Drawn
from burnish.agent.runner import Runner, SelfJudging, attempt
from burnish.errors import InputError
from burnish.judges import Judge
from burnish.ledger import Ledger
from burnish.ledger.requests import ID_CHARS
from burnish.models import Operation
from burnish.records import Attempt, Case, Components, Draft, Held, Shipped, Trace, Verdict, Within
from burnish.skills.versions import VersionedSkill


def run_gate(
    runner: Runner | SelfJudging, judge: Judge, components: Components, case: Case, operation: Operation, retries: int
) -> Shipped | Held:
    """An unmeasured draft is held at once: there is no fix to retry with, and it may be a good one."""
    if blocked := judge.screen(case):
        return _undrafted(blocked)
    attempts: list[Attempt] = []
    while not attempts or (attempts[-1].verdict.status == "fail" and len(attempts) <= retries):
        failed, caller = attempts[-1] if attempts else None, operation.at(len(attempts))
        attempts.append(attempt(runner, judge, components, case, caller, failed=failed, purpose="gate"))
    last = attempts[-1]
    if not last.verdict.passed:
        return Held("failed" if last.verdict.status == "fail" else "unmeasured", last.verdict, tuple(attempts))
    if doubt := judge.review.doubt(last.verdict, judge.threshold):
        return Held(doubt, last.verdict, tuple(attempts))
    return Shipped(last.draft.output, last.verdict, tuple(attempts))


def _undrafted(verdict: Verdict) -> Held:
    return Held("sources" if verdict.status == "fail" else "unmeasured", verdict, (Attempt(Draft(""), verdict),))


class Serving(Protocol):
    def serve(self, case: Case, stopping: Event | None = None, *, more_to_come: bool = False) -> Shipped | Held:
        """With `more_to_come`, a wrong key or model name ends the batch, which would only fill the queue."""


@dataclass(frozen=True)
class SkillGate:
    """The gate in front of a workspace's live skill."""

    skill: VersionedSkill
    runner: Runner | SelfJudging
    judge: Judge
    retries: int
    ledger: Ledger

    def serve(self, case: Case, stopping: Event | None = None, *, more_to_come: bool = False) -> Shipped | Held:
        operation = Operation(new_trace_id(), self.ledger.calls, stopping=stopping)
        result = result_of(self.record(case, operation))
        if more_to_come:
            stop_if_misconfigured(operation, case)
        return with_outage(result, operation, self.ledger)

    def record(
        self, case: Case, operation: Operation, within: Within | None = None, refusal: Verdict | None = None
    ) -> Trace:
        """`refusal` is for a request that must not be drafted."""
        drawn, started = Drawn.beside(self.skill.live(), self.ledger), time.time()
        components = self.skill.parse(drawn.version.content).components
        result: Shipped | Held
        if refusal:
            result = _undrafted(refusal)
        else:
            result = run_gate(self.runner, self.judge, components, case, operation, self.retries)
        told = self.skill.name, drawn.version.number, result.status, case, result.attempts, operation.usage, started
        trace = Trace(operation.name, *told, result.reason if isinstance(result, Held) else None, within)
        for_review = isinstance(result, Held) or CHANCE.random() < self.judge.review.sample
        self.ledger.traces.add(trace, for_review=for_review)
        drawn.report(trace, self.ledger)
        return trace


def new_trace_id() -> str:
    return uuid.uuid4().hex[:ID_CHARS]


def result_of(trace: Trace) -> Shipped | Held:
    last = trace.attempts[-1]
    if trace.reason:
        return Held(trace.reason, last.verdict, trace.attempts, trace.id, usage=trace.usage)
    return Shipped(last.draft.output, last.verdict, trace.attempts, trace.id, usage=trace.usage)


def stop_if_misconfigured(operation: Operation, case: Case) -> None:
    if operation.misconfiguration:
        raise InputError(f"{operation.misconfiguration} The batch was stopped at the case '{case.id}'.")


def with_outage(result: Shipped | Held, operation: Operation, ledger: Ledger) -> Shipped | Held:
    if isinstance(result, Held) and operation.outage and not any(tried.draft.output for tried in result.attempts):
        return replace(result, outage=not ledger.calls.acted(operation.name))
    return result
