"""Plain chats, in JSON or a table. A row is a conversation, a message, or a request with its reply."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product
from typing import Any

from burnish.files.spool import Spool, spooling
from burnish.files.streams import Record
from burnish.traces.importers.conversations import Asked, Conversation, Event, Found, Log, each_record
from burnish.traces.importers.messages import bare, events_of, first_of, moment, parsed, role_of
from burnish.traces.importers.payloads import answer_in, messages_in

_MESSAGES = ("messages", "conversation", "conversations", "chat", "dialog", "dialogue", "turns", "transcript")
_ROLES = ("role", "speaker", "sender", "author", "from", "역할", "화자")
_CONTENTS = ("content", "text", "message", "body", "utterance", "value", "parts", "내용", "메시지")
_MACHINES = ("assistant", "bot", "chatbot", "ai", "agent", "model", "llm")
_INPUTS = (
    *("input", "prompt", "question", "query", "request", "instruction", "inputs"),
    *map("".join, product(("user", "customer", "human"), ("input", "message", "prompt", "query", "question", "text"))),
    *("inputtext", "human", "message", "user", "질문", "입력"),
)
_OUTPUTS = (
    *("output", "response", "answer", "completion", "reply"),
    *map("".join, product(_MACHINES, ("message", "response", "reply", "answer", "output", "text"))),
    *("actualoutput", "outputs", "outputtext", "assistant", "bot", "ai", "답변", "출력"),
)
_IDS = (
    *("conversationid", "sessionid", "threadid", "chatid", "dialogid", "dialogueid", "convid", "conversation"),
    *("session", "thread", "chat", "ticketid", "대화id"),
)
_TIMES = ("timestamp", "createdat", "created", "time", "datetime", "sentat", "startedat", "date", "ts", "시간")
_PLACES = ("turn", "turnindex", "turnid", "messageindex", "position", "sequence", "seq")


def fits(record: Record) -> bool:
    names = {bare(name) for name in record}
    pairs = (_ROLES, _CONTENTS), (_INPUTS, _OUTPUTS)
    is_whole = any(bare(name) in _MESSAGES and isinstance(value, list | str) for name, value in record.items())
    return is_whole or any(names.intersection(one) and names.intersection(other) for one, other in pairs)


def read(logs: Sequence[Log]) -> Found:
    with spooling() as spool:
        for number, log in enumerate(logs):
            yield from each_record([log], _Rows(spool, log, number).take)
        for key, rows in spool.groups():
            yield Conversation(key if key.startswith("chat:") else None, (e for row in rows for e in _events(row)))


class _Rows:
    def __init__(self, spool: Spool, log: Log, number: int) -> None:
        self._spool, self._unnamed = spool, f"file {number}"
        self._at = self._place = 0.0
        ids = [str(_named(record).get("id")) for record in islice(log, 50) if isinstance(record, dict)]
        self._ids = (*_IDS, "id") if len(set(ids)) < len(ids) else _IDS  # an id that repeats is not a message's

    def take(self, record: Record) -> Conversation | None:
        """A conversation if the row is all of one. Other rows wait for the rest of theirs."""
        row = _named(record)
        at, skill = moment(first_of(row, _TIMES)), first_of(row, ("skill", "skillname"))
        reply = answer_in(_column(row, _OUTPUTS))
        whole = next((found for name in _MESSAGES if isinstance(found := _listed(row.get(name)), list)), None)
        if whole is not None:
            events = _events({"messages": whole + reply, "at": at, "skill": skill})
            return Conversation(_lineage(row, (*_IDS, "id")), events)
        message = {"role": _column(row, _ROLES), "content": _column(row, _CONTENTS)}
        is_message = bool(row.keys() & _ROLES and row.keys() & _CONTENTS and (role_of(message) or not reply))
        if is_message:
            message |= {name: row.get(bare(name)) for name in ("tool_calls", "tool_call_id", "tool_name", "is_error")}
            messages = [message | {"name": row.get("name")}]
        elif not row.keys() & _INPUTS:
            raise KeyError("input")
        elif row.get("instruction") and isinstance(row.get("input") or "", str):
            messages = [
                {"role": "user", "content": f"{row['instruction']}\n\n{row.get('input') or ''}".strip()},
                *reply,
            ]
        else:
            messages = (messages_in(_column(row, _INPUTS)) or [{"role": "user"}]) + reply
        part, lineage = (
            {"messages": messages, "at": at, "skill": skill, "pair": not is_message},
            _lineage(row, self._ids),
        )
        if not (lineage or is_message):
            return Conversation(None, _events(part))
        if lineage:  # a row with no time or no place follows the one before it
            self._at = at or self._at
            with suppress(TypeError, ValueError):
                self._place = float(first_of(row, _PLACES))
            self._spool.add(lineage, self._at, part, self._place)
        else:
            self._spool.add(self._unnamed, 0, part)
        return None


def _named(record: Record) -> Record:
    return {bare(name): value for name, value in record.items()}


def _column(row: Record, names: Sequence[str]) -> Any:
    """Even if it is empty: `user` is a request only in a file that has no `question`."""
    return next((row[name] for name in names if name in row), None)


def _lineage(row: Record, names: Sequence[str]) -> str | None:
    found = first_of({name: row[name] for name in names if isinstance(row.get(name), str | int | float)}, names)
    return None if found is None or len(str(found)) > 200 or str(found)[0] == "[" else f"chat:{found}"


def _listed(value: Any) -> Any:
    """pandas writes a list into a cell as Python, not as JSON."""
    value = parsed(value)
    return ast.literal_eval(value) if isinstance(value, str) and value.startswith("[{'") else value


def _events(part: Record) -> Iterator[Event]:
    for event in events_of(part["messages"], part["at"]):
        if isinstance(event, Asked):
            event = replace(event, skill=part["skill"], key=str(part["at"]) if part.get("pair") else "")
        yield event
