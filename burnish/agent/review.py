"""A person's decision on a held draft."""

from typing import Literal

from burnish.errors import InputError, RefusedError
from burnish.ledger.redaction import MASK
from burnish.ledger.traces import Review, ReviewState, Traces

Decision = Literal["approve", "edit", "reject"]
_STATES: dict[str, ReviewState] = {"approve": "approved", "edit": "edited", "reject": "rejected"}


def find_review(traces: Traces, trace_id: str) -> Review:
    if found := traces.review(trace_id):
        return found
    raise InputError(f"No held output has the id '{trace_id}'. `burnish review` lists those that wait.")


def decide(traces: Traces, trace_id: str, decision: Decision, output: str | None, reviewer: str, note: str) -> Review:
    if decision not in _STATES or (output is not None) != (decision == "edit"):
        raise InputError("The decision is approve, reject, or edit with the new output.")
    review = find_review(traces, trace_id)
    if decision == "approve":
        output = review.trace.last_draft
        if MASK in output:
            raise InputError(f"A key in the draft of '{trace_id}' was masked as {MASK}. Edit the draft, or reject it.")
    if output is not None and not output.strip():
        raise InputError(f"There is no text to release for '{trace_id}'. Edit it with some, or reject it.")
    if not traces.decide(trace_id, _STATES[decision], output, reviewer, note):
        review = find_review(traces, trace_id)
        raise RefusedError(f"'{trace_id}' was already {review.state} by {review.reviewer}.")
    return find_review(traces, trace_id)
