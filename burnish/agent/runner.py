"""What turns a skill and a case into a draft, and one judged attempt at a case."""

import time
from dataclasses import replace
from typing import Protocol

from burnish.errors import ModelError
from burnish.judges import Judge
from burnish.judges.judge import Purpose
from burnish.language.words import is_korean
from burnish.ledger.redaction import MASK
from burnish.models import Caller
from burnish.records import Attempt, Case, Components, Draft, Usage, Verdict


class Runner(Protocol):
    def draft(self, components: Components, case: Case, caller: Caller, failed: Attempt | None) -> Draft:
        """`failed` is the attempt to improve on, when this is a retry. Make every model call through `caller`."""


def attempt(
    runner: Runner,
    judge: Judge,
    components: Components,
    case: Case,
    caller: Caller,
    *,
    failed: Attempt | None = None,
    purpose: Purpose = "measure",
    tab: list[Usage] | None = None,
) -> Attempt:
    """The gate and the evaluator both come through here, so what is scored is what is served.

    `tab` collects the usage of the runner's calls.
    """
    started = time.perf_counter()
    try:
        draft = runner.draft(components, case, caller.at("draft", tab=tab), failed)
    except ModelError as error:
        draft, verdict = Draft(""), Verdict.unmeasured("writer", str(error))
    else:
        if MASK in draft.output and MASK not in "".join([*components.values(), *(t.content for t in case.prompt)]):
            draft = replace(draft, fault="It contains a key from the environment, which was masked.")
        verdict = judge.judge(case, draft, caller.at("check"), purpose)
    return Attempt(draft, verdict, time.perf_counter() - started)


def retry_request(failed: Attempt) -> str:
    """In the draft's language, or the model may answer in English."""
    faults = failed.verdict.feedback
    if is_korean(failed.draft.output):
        return f"이 초안은 다음 검사를 통과하지 못했습니다.\n{faults}\n\n다시 쓰세요. 새로 쓴 글만 답하세요."
    return f"That draft failed these checks:\n{faults}\n\nWrite it again. Reply with the new version alone."
