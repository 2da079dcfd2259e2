"""Ship a passing draft, retry a failing one, or hold it."""

import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from threading import Event

from burnish.agent.runner import Runner, attempt
from burnish.errors import InputError
from burnish.judges import Judge
from burnish.ledger import Ledger
from burnish.models import Operation
from burnish.records import Attempt, Case, Held, Shipped, Trace
from burnish.skills.document import BODY
from burnish.skills.versions import VersionedSkill


def run_gate(try_once: Callable[[int, Attempt | None], Attempt], retries: int) -> Shipped | Held:
    """An unmeasured draft is held at once: there is no fix to retry with, and it may be a good one."""
    attempts = [try_once(0, None)]
    while attempts[-1].verdict.status == "fail" and len(attempts) <= retries:
        attempts.append(try_once(len(attempts), attempts[-1]))
    last = attempts[-1]
    if last.verdict.passed:
        return Shipped(last.draft.output, last.verdict, tuple(attempts))
    return Held("failed" if last.verdict.status == "fail" else "unmeasured", last.verdict, tuple(attempts))


@dataclass(frozen=True)
class SkillGate:
    """The gate in front of a workspace's live skill."""

    skill: VersionedSkill
    runner: Runner
    judge: Judge
    retries: int
    ledger: Ledger

    def serve(self, case: Case, stopping: Event | None = None, *, more_to_come: bool = False) -> Shipped | Held:
        """With `more_to_come`, a wrong key or model name ends the batch, which would only fill the queue."""
        live, started = self.skill.live(), time.time()
        components = {BODY: self.skill.parse(live.content).body}
        operation = Operation(uuid.uuid4().hex[:16], self.ledger.calls, stopping=stopping)

        def try_once(number: int, failed: Attempt | None) -> Attempt:
            return attempt(self.runner, self.judge, components, case, operation.at(number), failed=failed, online=True)

        result = run_gate(try_once, self.retries)
        self.ledger.traces.add(
            Trace(
                operation.name,
                self.skill.name,
                live.number,
                result.status,
                case,
                result.attempts,
                operation.usage,
                started,
            )
        )
        if more_to_come and operation.misconfiguration:
            raise InputError(f"{operation.misconfiguration} The batch was stopped at the case '{case.id}'.")
        return replace(result, trace_id=operation.name)
