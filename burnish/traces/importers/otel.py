"""OpenTelemetry's GenAI spans: OTLP as JSON, or what the Python SDK's console exporter prints."""

import base64
import re
from collections.abc import Iterator, Sequence
from typing import Any

from burnish.files.streams import Record
from burnish.traces.importers.conversations import Found, Log, score_of
from burnish.traces.importers.messages import first_of, moment
from burnish.traces.importers.spans import Span, read_spans

_NUMBERED = re.compile(r"gen_ai\.(prompt|completion)\.(\d+)\.(role|content)")
_MODEL = ("chat", "text_completion", "generate_content")
_OLD_EVENTS = ("gen_ai.user.message", "gen_ai.assistant.message")
_EVALUATION = "gen_ai.evaluation."


def fits(record: Record) -> bool:
    is_printed = isinstance(context := record.get("context"), dict) and "span_id" in context
    return (
        is_printed or {"traceId", "spanId"} <= record.keys() or bool(record.keys() & {"resourceLogs", "resourceSpans"})
    )


def read(logs: Sequence[Log]) -> Found:
    return read_spans(logs, "otel", _spans)


def _spans(record: Record) -> Iterator[Span]:
    if record.keys() & {"resourceLogs", "resourceSpans"}:
        for resource in record.get("resourceLogs", ()):
            for entry in (entry for scope in resource.get("scopeLogs", ()) for entry in scope.get("logRecords", ())):
                yield from _evaluation(_attributes(entry), _hex(entry.get("traceId")), _hex(entry.get("spanId")))
        return
    context, values = record.get("context") or record, _attributes(record)
    trace, own = _hex(context.get("trace_id") or context["traceId"]), _hex(first_of(context, ("span_id", "spanId")))
    old: dict[str, dict[int, Record]] = {"prompt": {}, "completion": {}}
    for event in record.get("events") or ():
        told = _attributes(event)
        yield from _evaluation(told, trace, own)
        if event.get("name") in _OLD_EVENTS:
            old["prompt"][len(old["prompt"])] = {"role": event["name"].split(".")[1], "content": told.get("content")}
        elif event.get("name") == "gen_ai.choice":
            old["completion"][0] = {"role": "assistant", "content": first_of(told, ("content", "message"))}
        else:
            values = told | values
    for name, value in values.items():
        if numbered := _NUMBERED.fullmatch(name):
            role = "user" if numbered[1] == "prompt" else "assistant"
            old[numbered[1]].setdefault(int(numbered[2]), {"role": role})[numbered[3]] = value
    span = Span(trace, own, _hex(first_of(record, ("parentSpanId", "parent_id"))))
    span.at = moment(first_of(record, ("startTimeUnixNano", "start_time")))
    span.session = first_of(values, ("gen_ai.conversation.id", "session.id"))
    span.skill = first_of(values, ("gen_ai.skill.name", "skill"))
    operation = values.get("gen_ai.operation.name")
    if operation == "execute_tool":
        span.kind, status = "tool", record.get("status") or {}
        failed = (
            first_of(status, ("code", "status_code")) in (2, "STATUS_CODE_ERROR", "ERROR") or "error.type" in values
        )
        error = failed and (first_of(status, ("message", "description")) or values.get("error.type") or "It failed.")
        name = values.get("gen_ai.tool.name") or str(record.get("name")).removeprefix("execute_tool ")
        yield span.record(name, values.get("gen_ai.tool.call.arguments"), values.get("gen_ai.tool.call.result"), error)
        return
    span.kind = "model" if operation in _MODEL or (old["prompt"] and not operation) else "other"
    given, returned = ([message for _, message in sorted(numbered.items())] for numbered in old.values())
    given = first_of(values, ("gen_ai.input.messages", "gen_ai.prompt")) or given
    returned = first_of(values, ("gen_ai.output.messages", "gen_ai.completion")) or returned
    yield span if operation == "embeddings" else span.record(None, given, returned)


def _evaluation(told: Record, trace: str, about: str) -> Iterator[Span]:
    parts = (told.get(_EVALUATION + part) for part in ("name", "score.value", "explanation", "score.label"))
    if f"{_EVALUATION}name" in told and (score := score_of(*parts)):
        yield Span(trace, parent=about, kind="score", scores=[score])


def _hex(given: Any) -> str:
    """OTLP asks for hex, but protobuf's own JSON has base64."""
    text = str(given or "")
    return base64.b64decode(text).hex() if text.endswith("=") else text.removeprefix("0x").lower()


def _attributes(record: Record) -> Record:
    given = record.get("attributes") or {}
    return given if isinstance(given, dict) else {pair["key"]: _value(pair.get("value")) for pair in given}


def _value(typed: Record | None) -> Any:
    kind, value = next(iter((typed or {}).items()), ("", None))
    if kind == "arrayValue":
        return [_value(item) for item in (value or {}).get("values", ())]
    return _attributes({"attributes": (value or {}).get("values")}) if kind == "kvlistValue" else value
