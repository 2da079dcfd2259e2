"""The chat messages in what went into a function and came out of it, as tracing tools record that."""

from typing import Any

from burnish.files.streams import Record
from burnish.records.codec import as_text
from burnish.traces.importers.messages import chat_messages, first_of, parsed, role_of, text_of

_INPUTS = ("messages", "input", "contents", "question", "query", "prompt", "message", "request", "user_input", "text")
_OUTPUTS = ("choices", "message", "output", "response", "answer", "result", "completion", "content", "text")


def messages_in(value: Any) -> list[Record]:
    found = parsed(value)
    if listed := _chat(found):
        return listed
    if isinstance(found, dict):
        inner = first_of(found, _INPUTS) or found.get("args") or found.get("kwargs")
        if inner or len(found) == 1:
            return messages_in(inner or next(iter(found.values())))
    if isinstance(found, list) and len(found) == 1:
        return messages_in(found[0])
    return [] if found is None or found in ("", [], {}) else [{"role": "user", "content": _text(value)}]


def answer_in(value: Any) -> list[Record]:
    found = parsed(value)
    if isinstance(found, dict) and (listed := _chat(found.get("messages"))):
        found = listed
    if listed := _chat(found):  # a graph returns its whole state, the request included
        asked = [place for place, message in enumerate(listed) if message["role"] == "user"]
        return listed[asked[-1] + 1 if asked else 0 :]
    if isinstance(found, dict) and found.get("choices"):
        return answer_in(found["choices"][0])
    # A reply that is itself a JSON object keeps its other fields.
    if isinstance(found, dict) and (inner := first_of(found, _OUTPUTS)) and (len(found) == 1 or _chat(inner)):
        return answer_in(inner)
    return [] if found is None or found in ("", [], {}) else [{"role": "assistant", "content": _text(value)}]


def _text(value: Any) -> str:
    is_blocks = isinstance(value, list) and all(isinstance(part, dict) and "text" in part for part in value)
    return text_of(value) if is_blocks else as_text(value)


def _chat(value: Any) -> list[Record]:
    items = value if isinstance(value, list) else [value]
    if not any(
        isinstance(item, dict) and role_of(item) and item.keys() & {"content", "parts", "tool_calls"} for item in items
    ):
        return []
    known = (item for item in items if isinstance(item, dict) and (role_of(item) or "call_id" in item))
    return [message for item in known for message in chat_messages(item)]
