"""Conversations from spans, which OpenTelemetry, Langfuse and MLflow all record, in any order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from burnish.files.spool import spooling
from burnish.files.streams import Record
from burnish.records import Turn, digest
from burnish.traces.importers.conversations import (
    Asked,
    Conversation,
    Event,
    Found,
    Gap,
    Log,
    Score,
    Skipped,
    each_record,
)
from burnish.traces.importers.messages import call, result
from burnish.traces.importers.payloads import answer_in, messages_in

KEPT_TURNS = 20
NO_CONTENT = Skipped("a trace records no user's message (is content capture on?)")


@dataclass
class Span:
    trace: str
    id: str = ""
    parent: str = ""
    at: float | None = None
    kind: Literal["model", "tool", "other", "score"] = "other"
    """A `score` is about the span that is its parent, or else about the whole trace."""
    session: str | None = None
    skill: str | None = None
    asked: list[Record] = field(default_factory=list)
    answer: list[Record] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)
    expected: Any = None

    def record(self, name: Any, given: Any, returned: Any, error: Any = None) -> Span:
        if self.kind != "tool":
            self.asked, self.answer = messages_in(given), answer_in(returned)
            return self
        asked = {"role": "assistant", "content": "", "tool_calls": [call(self.id, name, given)]}
        self.answer = [asked, result(self.id, (error and returned) or error or returned, bool(error) or None)]
        return self


def read_spans(logs: Sequence[Log], tool: str, spans_in: Callable[[Record], Iterable[Span]]) -> Found:
    with spooling() as by_trace, spooling() as by_session:

        def keep(record: Record) -> None:
            for span in spans_in(record):
                by_trace.add(span.trace, span.at or 0, span)

        yield from each_record(logs, keep)
        for _, rows in by_trace.groups():
            spans = list(rows)
            session = next((span.session for span in spans if span.session), None)
            if not (requests := _requests(spans)):
                is_score = all(span.kind == "score" for span in spans)
                yield Skipped("a score's trace is not in the export") if is_score else NO_CONTENT
            for request in requests:
                request["alone"] = not (session or request["earlier"]) and request is requests[0]
                by_session.add(f"{tool}:{session or requests[0]['opening']}", request["at"] or 0, request)
        for lineage, rows in by_session.groups():
            yield Conversation(lineage, (event for request in rows for event in _events(request)))


def _requests(spans: list[Span]) -> list[Record]:
    """The outermost spans that hold a user's message. An agent's calls of its model repeat one, and count once."""
    by_id = {span.id: span for span in spans if span.kind != "score"}
    groups: list[list[Span]] = []
    depths = {name: len(_above(span, by_id)) for name, span in by_id.items()}
    for span in sorted(by_id.values(), key=lambda span: (span.at or 0, depths[span.id])):
        is_outermost = _said(span) and not any(up.kind == "tool" or _said(up) for up in _above(span, by_id))
        if is_outermost and (not groups or _said(span) != _said(groups[-1][0])):
            groups.append([span])
        elif groups:
            groups[-1].append(span)
    requests = [_request(group, by_id) for group in groups]
    owners = {span.id: request for group, request in zip(groups, requests, strict=True) for span in group}
    for span in spans if requests else ():
        request = owners.get(span.parent if span.kind == "score" else span.id, requests[-1])
        request["scores"] += [score for score in span.scores if score not in request["scores"]]
        request["skill"] = request.get("skill") or span.skill
        request["expected"] = request.get("expected") if span.expected is None else span.expected
    return requests


def _above(span: Span, by_id: dict[str, Span]) -> list[Span]:
    found: dict[str, Span] = {}
    while span.parent in by_id and span.parent not in found:
        span = by_id[span.parent]
        found[span.id] = span
    return list(found.values())


def _said(span: Span) -> list[str]:
    return [message["content"] for message in span.asked if message["role"] == "user"]


def _request(group: list[Span], by_id: dict[str, Span]) -> Record:
    first, text = group[0], _said(group[0])[-1]
    own = [span for span in group if not any(up.kind == "tool" for up in _above(span, by_id))]
    fullest = max((span for span in own if _said(span)[-1:] == [text]), key=lambda span: len(span.asked))
    cut = max(place for place, message in enumerate(fullest.asked) if message["role"] == "user")
    models = [span.answer for span in own if span.kind == "model" and span.answer]
    ending = first.answer if first.kind != "model" and first.answer else models[-1] if models else []
    if tools := [message for span in own if span.kind == "tool" for message in span.answer]:
        answer = tools + [{"role": "assistant", "content": m["content"]} for m in ending[-1:] if m["role"] != "tool"]
    else:
        answer = ending if any(message["role"] == "tool" for message in ending) else fullest.asked[cut + 1 :] + ending
    earlier, opening = _turns(fullest.asked[:cut]), _turns([*fullest.asked[: cut + 1], *answer])[:2]
    known = {"text": text, "at": first.at, "key": first.trace, "opening": digest(ascii(opening).encode())[:16]}
    return known | {"earlier": earlier[-KEPT_TURNS:], "answer": answer, "scores": []}


def _turns(messages: list[Record]) -> list[tuple[str, str]]:
    """What the user said, and the agent's last word on each."""
    turns: list[tuple[str, str]] = []
    for message in messages:
        if message["role"] != "tool" and message["content"].strip() and (turns or message["role"] == "user"):
            if message["role"] == "assistant" and turns[-1][0] == "assistant":
                turns.pop()
            turns.append((message["role"], message["content"]))
    return turns


def _events(request: Record) -> Iterator[Event]:
    if request["alone"]:
        yield Gap(forgets=True)
    earlier, scores = tuple(Turn(*turn) for turn in request["earlier"]), tuple(request["scores"])
    yield Asked(request["text"], request["at"], request["key"], earlier, scores, request["expected"], request["skill"])
    yield from request["answer"]
