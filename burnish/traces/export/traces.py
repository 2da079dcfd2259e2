"""Gated requests as MLflow traces: a span for each attempt, and an assessment for each finding."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from itertools import product
from typing import Any

import mlflow
from mlflow.entities import AssessmentError, AssessmentSource

from burnish.ledger import Ledger
from burnish.ledger.exports import PRUNED, TRACES
from burnish.records import Step, Trace, digest, to_json
from burnish.traces.export.destination import Destination
from burnish.traces.tracker import LOCAL_STORE, TrackingSettings, local_uri

_PAGE = 500


def export_traces(place: Destination, settings: TrackingSettings, most: int | None) -> int:
    mark = {"number": 0, "minute": 0, "count": 0} | place.mark(TRACES)
    exported = 0
    while page := place.ledger.traces.after(place.skill, mark["number"], _PAGE):
        for number, trace in page:
            if exported == most:
                return exported
            minute = max(mark["minute"], int(trace.started_at // 60))
            mark = {"number": number, "minute": minute, "count": mark["count"] + 1 if minute == mark["minute"] else 1}
            failed = not trace.attempts[0].verdict.passed
            sampled = int(digest(trace.id), 16) % 10_000 < settings.sample * 10_000
            if failed or sampled or mark["count"] <= settings.traces_per_minute:
                if not exported:  # an export that crashed may have written some of it
                    _drop(place, f"tags.`burnish.trace` = '{trace.id}'")
                _export(place, trace)
                exported += 1
                place.set_mark(TRACES, **mark)
        place.set_mark(TRACES, **mark)
    return exported


def drop_pruned(ledger: Ledger, uri: str, places: Sequence[Destination]) -> None:
    marks = ledger.exports.mark(PRUNED)
    behind = [place for place in places if place.mark(PRUNED).get("before", {}) != marks]
    own = f"tags.`burnish.workspace` = '{ledger.database.id}'"  # others may export to the same experiment
    for place, (owner, before) in product(behind, marks.items()):
        owned = f" AND tags.`burnish.owner` = '{digest(owner)}'" if owner else ""
        _drop(place, f"{own}{owned} AND timestamp_ms < {int(before * 1000)}")
    if behind and uri == local_uri(ledger.database.folder):
        with closing(sqlite3.connect(ledger.database.folder / LOCAL_STORE, timeout=60)) as store:
            store.execute("VACUUM")  # the deleted text would stay in the file's free pages
    for place in behind:
        place.set_mark(PRUNED, before=marks)


def _drop(place: Destination, which: str) -> None:
    while found := place.client.search_traces(locations=[place.experiment], filter_string=which, include_spans=False):
        place.client.delete_traces(place.experiment, trace_ids=[trace.info.trace_id for trace in found])


def _export(place: Destination, trace: Trace) -> None:
    client, at = place.client, int(trace.started_at * 1e9)
    tags = {"burnish.trace": trace.id, "burnish.version": str(trace.version), "burnish.status": trace.status}
    tags["burnish.workspace"] = place.ledger.database.id
    tags["burnish.owner"] = digest(trace.within.pipeline if trace.within else trace.skill)
    asked = to_json({**trace.case.fields, "input": trace.case.input, "sources": trace.case.sources})
    root = client.start_trace(trace.skill, "CHAIN", asked, {"usage": to_json(trace.usage)}, tags, place.experiment, at)
    spans = []
    for number, attempt in enumerate(trace.attempts, 1):
        spans.append(client.start_span(f"attempt {number}", root.trace_id, root.span_id, "LLM", start_time_ns=at))
        _export_steps(place, spans[-1], attempt.draft.steps, at)
        at += int(attempt.seconds * 1e9)
        outputs = {"draft": attempt.draft.output, "verdict": attempt.verdict.status, "score": attempt.verdict.score}
        status = "ERROR" if attempt.verdict.score is None else "OK"
        client.end_span(root.trace_id, spans[-1].span_id, outputs, status=status, end_time_ns=at)
    shipped = trace.attempts[-1].draft.output if trace.status == "shipped" else None
    client.end_trace(root.trace_id, {"status": trace.status, "output": shipped}, end_time_ns=at)
    source = AssessmentSource("CODE", "burnish")
    # MLflow only logs a trace that it failed to store. This call raises for one, so the mark never passes it.
    mlflow.log_feedback(trace_id=root.trace_id, name="shipped", value=trace.status == "shipped", source=source)
    for span, attempt in zip(spans, trace.attempts, strict=True):
        for finding in attempt.verdict.findings:
            mlflow.log_feedback(
                trace_id=root.trace_id,
                span_id=span.span_id,
                name=finding.check.replace(".", "/"),  # MLflow refuses a dot
                value=finding.score,
                error=AssessmentError("UNMEASURED", finding.feedback) if finding.score is None else None,
                rationale=f"{finding.feedback} {finding.fix}".strip() or None,
                source=AssessmentSource("LLM_JUDGE", "burnish") if finding.votes else source,
            )


def _export_steps(place: Destination, parent: Any, steps: Sequence[Step], at: int) -> None:
    """Only a tool's time is recorded, so the spans show the order of the steps and not their true starts."""
    for step in steps:
        name, kind = step.name or step.actor or step.kind, "TOOL" if step.kind == "tool" else "AGENT"
        span = place.client.start_span(name, parent.trace_id, parent.span_id, kind, step.inputs, start_time_ns=at)
        at += int(step.seconds * 1e9) + 1
        status = "ERROR" if step.error else "OK"
        place.client.end_span(parent.trace_id, span.span_id, step.outputs or step.text, status=status, end_time_ns=at)
