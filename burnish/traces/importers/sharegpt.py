"""ShareGPT, with the tags in which Hermes keeps reasoning and tools."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime

from burnish.files.streams import Record
from burnish.records import digest
from burnish.traces.importers.conversations import Asked, Conversation, Event, Found, Log, each_record
from burnish.traces.importers.hermes import user_event
from burnish.traces.importers.messages import call, moment, parsed, result, role_of, text_of

_THOUGHT = re.compile(r"(?s)<think>.*?(?:</think>|$)")
_CALL = re.compile(r"(?s)<tool_call>\s*(\{.*?\})\s*</tool_call>")
_RESPONSE = re.compile(r"(?s)<tool_response>\s*(.*?)\s*</tool_response>(?=\s*(?:<tool_response>|$))")


def fits(record: Record) -> bool:
    turns = record.get("conversations")
    return isinstance(turns, list) and any(isinstance(turn, dict) and "from" in turn for turn in turns)


def read(logs: Sequence[Log]) -> Found:
    return each_record(logs, _conversation)


def _conversation(row: Record) -> Conversation:
    at, lineage = moment(row.get("timestamp")), row.get("id")
    if "completed" in row and at and isinstance(row["timestamp"], str):
        at = datetime.fromisoformat(row["timestamp"]).timestamp()  # Hermes writes the local time
    events = [event for turn in row["conversations"] for event in _events(turn, at)]
    if "completed" in row and lineage is None:
        # Hermes saves the whole session after each turn, with the latest request in place of the first.
        asked = [(place, event.text) for place, event in enumerate(events) if isinstance(event, Asked)]
        second = asked[1][0] if asked[1:] else len(events)
        lineage = digest(ascii([event for event in events[:second] if isinstance(event, dict)]).encode())[:16]
        if asked[1:] and asked[0][1] == asked[-1][1]:
            events = events[second:]
    return Conversation(None if lineage is None else f"sharegpt:{lineage}", events, scripted="prompt_index" in row)


def _events(turn: Record, at: float | None) -> Iterator[Event]:
    text = text_of(turn["value"])
    match "call" if turn["from"] == "function_call" else role_of(turn):
        case "user":
            yield from filter(None, [user_event(text, at)])
        case "assistant":
            text = _THOUGHT.sub("", text)
            yield _said(_CALL.sub("", text).strip(), _CALL.findall(text))
        case "call":
            yield _said("", [text])
        case "tool":
            for told in map(parsed, _RESPONSE.findall(text) or [text]):
                is_tagged = isinstance(told, dict) and "content" in told
                yield result("", told["content"], name=told.get("name")) if is_tagged else result("", told)
        case None:
            raise KeyError("from")


def _said(text: str, calls: list[str]) -> Record:
    readable = [asked for asked in map(parsed, calls) if isinstance(asked, dict)]
    tools = [call("", asked.get("name"), asked.get("arguments")) for asked in readable]
    return {"role": "assistant", "content": text, "tool_calls": tools}
