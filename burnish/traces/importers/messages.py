"""Chat messages and times, in the many forms that logs give them."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from burnish.files.streams import Record
from burnish.records.codec import as_text
from burnish.traces.importers.conversations import MISSHAPEN, UNFIT, Asked, Event, Gap, Skipped

ROLES = {
    **dict.fromkeys(("user", "human", "customer", "client", "visitor", "사용자", "고객"), "user"),
    **dict.fromkeys(("assistant", "ai", "gpt", "bot", "chatbot", "agent", "model", "챗봇", "상담원"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "toolresult"), "tool"),
    **dict.fromkeys(("system", "developer", "sessionmeta", "reasoning"), "system"),
}
_MEDIA = ("image", "audio", "file", "document", "blob", "uri", "video")
_YEAR_3000 = 32_503_680_000
_PACKED = re.compile(r"(20\d{6})(\d{6})?")
_DISPLAYED = re.compile(
    r"(?P<day>\d{4}[-/.] ?\d\d?[-/.] ?\d\d?\.?|[A-Za-z]{3,9} \d\d?,? \d{4}|\d\d?[ -][A-Za-z]{3,9}[ -]\d{4})"
    r"(?:,?[ T](?:(?P<before>오전|오후) )?(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?"
    r"(?:\s?(?P<after>[AaPp][Mm]))? ?(?P<zone>Z|[+-]\d\d:?\d\d)?)?"
)


@lru_cache(maxsize=4096)
def bare(name: str) -> str:
    """`Session ID`, `session_id` and `sessionId` are one name."""
    return "".join(filter(str.isalnum, normalize("NFKC", name))).casefold()


def first_of(record: Record, names: Iterable[str]) -> Any:
    return next((value for name in names if (value := record.get(name)) is not None and value != ""), None)


def parsed(value: Any) -> Any:
    """Logs often hold JSON as text."""
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        with suppress(ValueError, RecursionError):
            return json.loads(value, strict=False)
    return value


def moment(value: Any) -> float | None:
    """From a date, which is UTC unless it says, or a count of seconds or their thousandths down to nanoseconds."""
    try:
        seconds = float(value)
    except TypeError, OverflowError:
        return None
    except ValueError:
        return _written(value.strip().removesuffix(" UTC"))
    if 30_000 < seconds < 80_000:  # a spreadsheet's days since 1900
        return round((seconds - 25_569) * 86_400, 3)
    if packed := _PACKED.fullmatch(str(value)):
        return _written("T".join(filter(None, packed.groups())))
    if seconds < 80_000:  # a duration, or a place in a list
        return None
    return next((seconds / unit for unit in (1, 1e3, 1e6, 1e9) if seconds / unit < _YEAR_3000), None)


def _written(text: str) -> float | None:
    for read in (datetime.fromisoformat, _as_displayed, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            when = read(text)
            seconds = when.replace(tzinfo=when.tzinfo or UTC).timestamp()
            return seconds if 0 < seconds < _YEAR_3000 else None  # Go and .NET write the year 1 for no date
    return None


def _as_displayed(text: str) -> datetime:
    """As a spreadsheet saves it: the year first or the month by name, since 01/02 may be either way round."""
    if not (found := _DISPLAYED.fullmatch(text)):
        raise ValueError(text)
    hour = int(found["hour"] or 0)
    if half := (found["before"] or found["after"] or "").lower():
        hour = hour % 12 + 12 * (half in ("pm", "오후"))
    parts = [part[:3] if part.isalpha() else part for part in re.findall(r"[A-Za-z]+|\d+", found["day"])]
    form = "%b %d %Y" if parts[0].isalpha() else "%d %b %Y" if parts[1].isalpha() else "%Y %m %d"
    clock = f"{hour}:{found['minute'] or 0}:{found['second'] or 0}{found['zone'] or 'Z'}"
    return datetime.strptime(f"{' '.join(parts)} {clock}", f"{form} %H:%M:%S%z")


def text_of(content: Any) -> str:
    """A picture or a sound is named in its place, and reasoning is left out."""
    if isinstance(content, list) and all(isinstance(part, str | dict) for part in content):
        return "\n".join(text for part in content if (text := part if isinstance(part, str) else _part_text(part)))
    return as_text(content)


def _part_text(part: Record) -> str:
    kind = str(part.get("type", "text"))
    if kind.endswith("text"):
        return as_text(part.get("text", part.get("content")))
    return next((f"[{medium}]" for medium in _MEDIA if medium in kind), "")


def role_of(message: Record) -> str | None:
    role = first_of(message, ("role", "from", "speaker", "sender", "author", "type"))
    return ROLES.get(bare(str(role.get("role") if isinstance(role, dict) else role)))


def call(call_id: Any, name: Any, arguments: Any) -> Record:
    return {"id": str(call_id or ""), "function": {"name": str(name or "tool"), "arguments": arguments}}


def result(call_id: Any, content: Any, failed: bool | None = None, name: Any = None) -> Record:
    is_blocks = isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content)
    text = (is_blocks and text_of(content)) or as_text(content)
    return {"role": "tool", "tool_call_id": str(call_id or ""), "content": text, "is_error": failed, "name": name}


def chat_messages(message: Record) -> list[Record]:
    """One of OpenAI's, Anthropic's, LangChain's or OpenTelemetry's, as OpenAI's with text for content."""
    match message.get("type"):
        case "function_call":
            asked = call(message.get("call_id"), message["name"], message.get("arguments"))
            return [{"role": "assistant", "content": "", "tool_calls": [asked]}]
        case "function_call_output":
            return [result(message.get("call_id"), message.get("output"))]
    role, content = role_of(message), first_of(message, ("content", "parts", "value", "text", "message"))
    if role is None:
        raise KeyError("role")
    results, calls = [], [_call(asked) for asked in parsed(message.get("tool_calls")) or ()]
    calls += [_call(legacy) for legacy in [message.get("function_call")] if legacy]
    for part in content if isinstance(content, list) else ():
        kind = str(part.get("type")) if isinstance(part, dict) else ""
        if kind.endswith(("tool_use", "tool_call")):
            calls.append(_call(part))
        elif kind.endswith(("tool_result", "tool_call_response")):
            told = first_of(part, ("content", "response", "result"))
            results.append(result(first_of(part, ("tool_use_id", "id")), told, part.get("is_error")))
    if role == "tool":
        failed = message.get("is_error") in (True, "true", "True", "TRUE") or message.get("status") == "error"
        name = first_of(message, ("name", "tool_name"))
        return results or [result(message.get("tool_call_id"), content, failed or None, name)]
    said = {"role": role, "content": text_of(content), "tool_calls": calls}
    if role == "system" or not (said["content"] or calls):
        return results
    return [*results, said] if role == "user" else [said, *results]


def _call(asked: Record) -> Record:
    function = asked.get("function") or asked
    return call(asked.get("id"), function["name"], first_of(function, ("arguments", "input", "args")))


def events_of(messages: Iterable[Any], at: float | None = None) -> Iterator[Event]:
    """`at` is the time of those that have none."""
    for message in messages:
        try:
            at = moment(first_of(message, ("timestamp", "created_at", "time"))) or at
            found = chat_messages(message)
        except MISSHAPEN:
            is_alien = isinstance(message, dict) and not role_of(message)
            yield Skipped("a message's role is not user, assistant, tool or system") if is_alien else UNFIT
            yield Gap()  # it may have been a request, whose answer must not go to the one before
            continue
        if not found and role_of(message) == "user":
            yield Skipped("the request is empty")
            yield Gap()
        for one in found:
            yield Asked(one["content"], at) if one["role"] == "user" else one
