"""What a caller may have of a request, once the gate and any reviewer have spoken. Reading it runs nothing."""

from dataclasses import dataclass
from typing import Literal

from burnish.agent.pipeline.serving import ends_request, latest_try, request_of
from burnish.errors import NotFoundError, RefusedError
from burnish.ledger import Ledger
from burnish.ledger.feedback import Opinion
from burnish.ledger.requests import PipelineRequest
from burnish.ledger.traces import Review
from burnish.records import Trace

Standing = Literal["shipped", "pending", "approved", "edited", "rejected", "unanswered"]


@dataclass(frozen=True)
class Result:
    trace_id: str
    skill: str
    status: Standing
    output: str | None
    """None unless it shipped or a person released it."""


def result_for(ledger: Ledger, trace_id: str) -> Result:
    """For any step of a pipeline, the whole request's."""
    if (trace := ledger.traces.get(trace_id)) is None or trace.status == "imported":
        raise NotFoundError(f"No request has the id '{trace_id}'.")
    if (request := ledger.requests.get(request_of(trace_id))) is None:
        return Result(trace_id, trace.skill, *_standing(trace, ledger.traces.review(trace_id)))
    statuses: list[Standing] = []
    for at in range(len(request.steps)):
        _, step, review = latest_try(ledger, request.id, at)
        status, output = _standing(step, review)
        if output is None or ends_request(review):
            return Result(trace_id, request.pipeline, "rejected" if ends_request(review) else status, None)
        statuses.append(status)
    return Result(trace_id, request.pipeline, max(statuses, key=("shipped", "approved", "edited").index), output)


def is_stalled(ledger: Ledger, request: PipelineRequest) -> bool:
    """Whether its next step could run, and has not."""
    for at in range(len(request.steps)):
        _, step, review = latest_try(ledger, request.id, at)
        if step is None or ends_request(review) or _standing(step, review)[1] is None:
            return step is None
    return False


def stalled(ledger: Ledger) -> list[PipelineRequest]:
    """Those that a reviewer let go on, and that have not gone on."""
    return [request for request in ledger.requests.released() if is_stalled(ledger, request)]


def take_feedback(ledger: Ledger, trace_id: str, good: bool, comment: str) -> Opinion:
    result, whole = result_for(ledger, trace_id), ledger.traces.get(request_of(trace_id))
    if result.output is None and not (whole and whole.status == "shipped"):  # a spot check may reject it later
        raise RefusedError(f"'{trace_id}' has released no output to give feedback on.")
    return ledger.feedback.put(request_of(trace_id), result.skill, good, comment.strip())


def _standing(trace: Trace | None, review: Review | None) -> tuple[Standing, str | None]:
    if review and review.state in ("approved", "edited", "rejected"):
        return review.state, review.output
    if trace and trace.status == "shipped":
        return "shipped", trace.last_draft
    return "unanswered" if trace and not review else "pending", None
