"""What turns a skill and a case into a draft, and one judged attempt at a case."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

from burnish.errors import ModelError, RunnerError
from burnish.judges import Judge
from burnish.judges.judge import Purpose
from burnish.language.words import is_korean
from burnish.ledger.calls import Call
from burnish.ledger.redaction import MASK
from burnish.models import Caller, Model, Reply
from burnish.records import Attempt, Case, Components, Draft, Usage, Verdict

CUT_OFF = "It was cut off before its end."
FILTERED = "The provider's content filter stopped it."

Costs = list[tuple[Model, Usage]]


class Runner(Protocol):
    def draft(self, components: Components, case: Case, caller: Caller, failed: Attempt | None) -> Draft:
        """`failed` is the attempt to improve on, when this is a retry. Make every model call through `caller`."""


class SelfJudging(ABC):
    """A runner that must judge as it goes, because a step that fails stops the rest."""

    @abstractmethod
    def attempt(self, judge: Any, components: Components, case: Case, caller: Caller, purpose: Purpose) -> Attempt: ...


def attempt(
    runner: Runner | SelfJudging,
    judge: Judge,
    components: Components,
    case: Case,
    caller: Caller,
    *,
    failed: Attempt | None = None,
    purpose: Purpose = "measure",
) -> Attempt:
    """The gate and the evaluator both come through here, so what is scored is what is served."""
    if isinstance(runner, SelfJudging):
        return runner.attempt(judge, components, case, caller, purpose)
    started, calls = time.perf_counter(), list[Call]()
    try:
        draft = _metered(runner.draft(components, case, caller.at("draft", tab=calls), failed), calls)
    except ModelError as error:
        draft = _metered(Draft("", error.steps), calls)
        verdict = Verdict.unmeasured("runner" if isinstance(error, RunnerError) else "writer", str(error))
    else:
        if MASK in draft.output and MASK not in "".join([*components.values(), *(t.content for t in case.prompt)]):
            draft = replace(draft, fault="It contains a key from the environment, which was masked.")
        verdict = judge.judge(case, draft, caller.at("check"), purpose)
    return Attempt(draft, verdict, time.perf_counter() - started)


def _metered(draft: Draft, calls: Sequence[Call]) -> Draft:
    if not (own := [call.usage for call in calls if call.role == "writer"]):
        return draft
    usage = sum(own[1:], own[0])
    return replace(draft, usage=usage, seconds=usage.seconds if draft.seconds is None else draft.seconds)


def fault_of(reply: Reply) -> str | None:
    return FILTERED if reply.filtered else CUT_OFF if reply.cut_off else None


def retry_request(failed: Attempt) -> str:
    """In the draft's language, or the model may answer in English."""
    faults = failed.verdict.feedback
    if is_korean(failed.draft.output):
        return f"이 초안은 다음 검사를 통과하지 못했습니다.\n{faults}\n\n다시 쓰세요. 새로 쓴 글만 답하세요."
    return f"That draft failed these checks:\n{faults}\n\nWrite it again. Reply with the new version alone."


def with_retry_note(components: Components, failed: Attempt | None) -> Components:
    """For a runner that starts afresh, and so has no conversation to add to."""
    if failed is None:
        return components
    output, faults = failed.draft.output, failed.verdict.feedback
    note = f"An earlier attempt ended with:\n{output}\n\nIt failed these checks:\n{faults}\n\nAvoid those faults."
    if is_korean(output):
        note = f"이전 시도의 결과:\n{output}\n\n통과하지 못한 검사:\n{faults}\n\n같은 잘못을 반복하지 마세요."
    return {name: f"{text}\n\n{note}" for name, text in components.items()}
