"""Langfuse's traces, observations and scores, from its API, its UI or its exports to blob storage."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from burnish.files.streams import Record
from burnish.traces.importers.conversations import Found, Log, score_of
from burnish.traces.importers.messages import bare, first_of, moment, parsed
from burnish.traces.importers.spans import Span, read_spans

_OF_A_TRACE = {"observations", "htmlpath", "projectid", "bookmarked", "release"}


def fits(record: Record) -> bool:
    names = {bare(name) for name in record}
    is_trace = {"id", "timestamp"} <= names and bool(names & _OF_A_TRACE)
    is_score = {"name", "value"} <= names and bool(names & {"traceid", "subject", "datatype"})
    return is_trace or is_score or {"traceid", "starttime", "type"} <= names or {"trace", "observations"} <= names


def read(logs: Sequence[Log]) -> Found:
    return read_spans(logs, "langfuse", _spans)


def _spans(record: Record) -> Iterator[Span]:
    row = {bare(name): value for name, value in record.items()}
    if isinstance(row.get("trace"), dict):
        yield from _spans(row["trace"])
    for inner in (*_listed(row.get("observations")), *_listed(row.get("scores"))):
        if isinstance(inner, dict):  # a list of traces gives only their ids
            yield from _spans({"traceid": row.get("id")} | inner)
    if "id" not in row and "trace" in row:
        return
    if "value" in row:
        yield from _score(row)
        return
    if "starttime" in row:
        trace, kind = str(row["traceid"]), str(row.get("type")).upper()
        span = Span(trace, str(row["id"]), str(row.get("parentobservationid") or f"trace {trace}"))
        span.kind = "model" if kind == "GENERATION" else "tool" if kind in ("TOOL", "RETRIEVER") else "other"
        if kind in ("EMBEDDING", "EVALUATOR", "GUARDRAIL", "EVENT"):
            row |= {"input": None, "output": None}
        span.at = moment(row["starttime"])
    else:
        span = Span(str(row["id"]), f"trace {row['id']}", at=moment(row["timestamp"]))
    metadata = parsed(row.get("metadata"))
    span.session, span.skill = row.get("sessionid"), metadata.get("skill") if isinstance(metadata, dict) else None
    error = row.get("level") == "ERROR" and (row.get("statusmessage") or "It failed.")
    yield span.record(row.get("name"), _decoded(row.get("input")), _decoded(row.get("output")), error)


def _score(row: Record) -> Iterator[Span]:
    subject = row.get("subject") or {}
    own = {subject.get("kind"): subject.get("id")}
    trace = own.get("trace") or first_of(subject, ("traceId", "trace_id")) or row.get("traceid")
    # A category's number is only its place in a list.
    is_category = row.get("datatype") in ("CATEGORICAL", "TEXT", "CORRECTION")
    value = first_of(row, ("stringvalue", "value")) if is_category else row["value"]
    score = score_of(row["name"], None if is_category else value, row.get("comment"), value if is_category else None)
    if trace and score:
        about = own.get("observation") or row.get("observationid") or ""
        yield Span(str(trace), parent=str(about), kind="score", scores=[score])


def _listed(value: Any) -> list[Any]:
    return found if isinstance(found := parsed(value), list) else []


def _decoded(value: Any) -> Any:
    """A raw export keeps a text's JSON quotes."""
    if isinstance(value, str) and value.startswith('"'):
        with suppress(ValueError):
            return json.loads(value)
    return value
