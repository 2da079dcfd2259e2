"""MLflow's traces: `Trace.to_json`, or the rows of `search_traces` as JSON or CSV."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from burnish.files.streams import Record
from burnish.traces.importers.conversations import Found, Log, score_of
from burnish.traces.importers.messages import first_of, moment, parsed
from burnish.traces.importers.spans import Span, read_spans

_ANSWERS = ("expected_response", "expected_answer", "expected_output", "expected")


def fits(record: Record) -> bool:
    is_whole = isinstance(info := record.get("info"), dict) and bool(info.keys() & {"trace_id", "request_id"})
    return is_whole or ("trace_id" in record and bool(record.keys() & {"trace", "trace_metadata"}))


def read(logs: Sequence[Log]) -> Found:
    return read_spans(logs, "mlflow", _spans)


def _spans(record: Record) -> Iterator[Span]:
    record = whole if isinstance(whole := parsed(record.get("trace")), dict) else record
    info = record.get("info") or record
    trace = str(info.get("trace_id") or info["request_id"])
    notes = (info.get("tags") or {}) | (first_of(info, ("trace_metadata", "request_metadata")) or {})
    about = Span(trace, kind="score", session=notes.get("mlflow.trace.session"), skill=notes.get("skill"))
    for assessment in info.get("assessments") or ():
        name = first_of(assessment, ("assessment_name", "name"))
        if assessment.get("valid") is False:  # someone overrode it
            continue
        if name in _ANSWERS and "expectation" in assessment:
            about.expected = assessment["expectation"].get("value")
        elif score := score_of(name, (assessment.get("feedback") or {}).get("value"), assessment.get("rationale")):
            about.scores.append(score)
    spans = [_span(trace, span) for span in (record.get("data") or record).get("spans") or ()]
    if not spans:
        at = moment(first_of(info, ("request_time", "timestamp_ms")))
        given = record.get("request") or _decoded(notes.get("mlflow.traceInputs"))
        returned = record.get("response") or _decoded(notes.get("mlflow.traceOutputs"))
        spans = [Span(trace, trace, at=at).record(None, given, returned)]
    yield from (*spans, about)


def _span(trace: str, given: Record) -> Span:
    values, status = given.get("attributes") or {}, given.get("status") or {}
    own, parent = (given.get("context") or given)["span_id"], first_of(given, ("parent_span_id", "parent_id"))
    span = Span(trace, str(own), str(parent or ""), moment(first_of(given, ("start_time_unix_nano", "start_time"))))
    kind, inputs, outputs = (_decoded(values.get(f"mlflow.span{part}")) for part in ("Type", "Inputs", "Outputs"))
    span.kind = "model" if kind in ("LLM", "CHAT_MODEL") else "tool" if kind in ("TOOL", "RETRIEVER") else "other"
    failed = "ERROR" in str(status.get("code") or given.get("status_code"))
    error = failed and (status.get("message") or given.get("status_message") or "It failed.")
    return span.record(given.get("name"), inputs, outputs, error)


def _decoded(value: Any) -> Any:
    with suppress(TypeError, ValueError):
        return json.loads(value)
    return value
