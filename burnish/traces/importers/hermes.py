"""Hermes's sessions: its `state.db`, or what `sessions export` writes."""

import json
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from burnish.errors import InputError
from burnish.files.spool import scratch_database
from burnish.files.streams import Record
from burnish.records.codec import as_text
from burnish.traces.importers.conversations import (
    MISSHAPEN,
    UNFIT,
    Asked,
    Conversation,
    Event,
    Found,
    Gap,
    Log,
    Skipped,
    Used,
    each_record,
)
from burnish.traces.importers.hermes_compaction import Generation, without_copies
from burnish.traces.importers.hermes_store import is_database, opened, select
from burnish.traces.importers.messages import chat_messages, moment, parsed, text_of

_SCRIPTED = ("subagent", "cron", "tool", "batch", "curator", "kanban", "webhook")
_PRELOADED = re.compile(r'(?s)launched this CLI session with the "(.+?)" skill(?:.*?\n\[Skill directory: ([^\n]+)\])?')
_NOTES = re.compile(r"(?s)(?:\[(?:System note:|Note: model was just switched).*?\](?:\s*\n|\s*$))+")
_NUDGES = (
    "[System: ",
    "[Your active task list was preserved",
    "Continue from the compressed conversation context",
    "You just executed tool calls but returned",
    "You've reached the maximum number of tool-calling iterations",
)
"""Hermes says these in the user's name, to keep the agent at the same request."""
_NOTICES = re.compile(
    r"\[IMPORTANT: (?:Background process|MCP servers)|\[ASYNC DELEGATION|Review the conversation above and"
)
_MESSAGES = "SELECT * FROM messages WHERE rowid IN (SELECT rowid FROM messages WHERE session_id = ?) ORDER BY rowid"
"""The subquery keeps SQLite from sorting whole messages."""
_Rows = Callable[[str], Iterable[Record]]


def fits(record: Record) -> bool:
    keys = record.keys()
    return "messages" in keys and ({"id", "source", "started_at"} <= keys or {"session_id", "session_start"} <= keys)


def read(logs: Sequence[Log]) -> Found:
    exports = [log for log in logs if not is_database(log.path)]
    for log in (log for log in logs if log not in exports):
        try:
            with opened(log.path) as store, scratch_database() as scratch:
                sessions = _Sessions(scratch)
                for session in select(store, log.path, "SELECT * FROM sessions WHERE id != ''"):
                    sessions.add(session)
                yield from sessions.conversations(partial(select, store, log.path, _MESSAGES))
        except InputError as error:
            yield log.damaged(error)
    with scratch_database() as scratch:
        sessions = _Sessions(scratch)
        yield from each_record(exports, sessions.add)
        yield from sessions.conversations(sessions.exported_rows)


class _Sessions:
    """Their family tree, which is known only when all have been read."""

    def __init__(self, scratch: sqlite3.Connection) -> None:
        self._scratch = scratch
        scratch.executescript(
            "CREATE TABLE tree (id PRIMARY KEY, parent, started, compacted, follows, scripted, skill, size, messages);"
            "CREATE INDEX children ON tree (parent, started)"
        )

    def add(self, session: Record) -> None:
        name, source = str(session.get("id") or session["session_id"]), session.get("source", session.get("platform"))
        settings = as_text(session.get("model_config"))
        is_delegate = source == "subagent" or '"_delegate_from"' in settings
        preloaded = _PRELOADED.search(as_text(session.get("system_prompt")))
        started = moment(session.get("started_at", session.get("session_start")))
        messages = [{"timestamp": started} | message for message in session.get("messages", ())]
        row = (
            *(name, str(session.get("parent_session_id") or ""), started, session.get("end_reason") == "compression"),
            *(not is_delegate and '"_branched_from"' not in settings, is_delegate or source in _SCRIPTED),
            *(preloaded and (preloaded[2] or preloaded[1]), len(messages), json.dumps(messages)),
        )
        if not self._scratch.execute("SELECT 1 FROM tree WHERE id = ? AND size > ?", (name, len(messages))).fetchone():
            self._scratch.execute("REPLACE INTO tree VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    def exported_rows(self, session: str) -> Iterable[Record]:
        (text,) = self._scratch.execute("SELECT messages FROM tree WHERE id = ?", (session,)).fetchone()
        return list(json.loads(text))

    def conversations(self, rows: _Rows) -> Iterator[Conversation]:
        """A session and those that continue it after a compaction are one conversation."""
        firsts = self._scratch.execute(
            "SELECT id, scripted, skill FROM tree AS own WHERE NOT (follows AND EXISTS "
            "(SELECT 1 FROM tree WHERE id = own.parent AND compacted)) ORDER BY started, id"
        )
        for first, scripted, skill in firsts:
            events = _events(((name, row) for name in self._chain(first) for row in rows(name)), skill)
            yield Conversation(f"hermes:{self._root(first)}", events, bool(scripted))

    def _chain(self, first: str) -> Iterator[str]:
        waiting = [first]
        while waiting:
            yield (name := waiting.pop())
            query = (
                "SELECT child.id FROM tree AS own JOIN tree AS child ON child.parent = own.id "
                "WHERE own.id = ? AND own.compacted AND child.follows ORDER BY child.started DESC"
            )
            waiting += [child for (child,) in self._scratch.execute(query, (name,))]

    def _root(self, name: str) -> str:
        seen = set()
        while name not in seen:
            seen.add(name)
            row = self._scratch.execute("SELECT parent FROM tree WHERE id = ?", (name,)).fetchone()
            name = (row and row[0]) or name
        return name


def _events(rows: Iterable[tuple[str, Record]], skill: str | None) -> Iterator[Event]:
    skipped: list[Skipped] = []
    if skill:
        yield Used(skill)
    for message in without_copies(_messages(rows, skipped)):
        yield from skipped
        skipped.clear()
        if isinstance(message, Gap) or message["role"] != "user":
            yield message
        elif event := user_event(message["content"], message["at"]):
            yield event
    yield from skipped


def user_event(text: str, at: float | None) -> Asked | Gap | None:
    if notes := _NOTES.match(text):
        text = text[notes.end() :]
    if not text.strip() or text.startswith(_NUDGES):
        return None
    return Gap() if _NOTICES.match(text) else Asked(text, at)


def _messages(rows: Iterable[tuple[str, Record]], skipped: list[Skipped]) -> Iterator[Record]:
    for session, row in rows:
        if row.get("active") == 0 and not row.get("compacted"):
            skipped += [Skipped("the user undid it")] * (row.get("role") == "user")
        elif not row.get("observed"):  # said in a group chat, but not to the agent
            try:
                messages = chat_messages(row | {"content": _content(row)})
            except MISSHAPEN:
                skipped.append(UNFIT)
                continue
            place = {"at": moment(row.get("timestamp")), "generation": Generation(session, bool(row.get("compacted")))}
            yield from (message | place for message in messages)


def _content(row: Record) -> object:
    content = row.get("content")
    if isinstance(content, str) and content.startswith("\0json:"):
        content = json.loads(content.removeprefix("\0json:"))
    if isinstance(content, dict) and content.get("_multimodal"):
        content = content.get("content")
    if content or row["role"] != "assistant":
        return content
    said = "\n".join(text_of(item.get("content")) for item in parsed(row.get("codex_message_items")) or ())
    return said or (None if row.get("tool_calls") else row.get("reasoning_content") or row.get("reasoning"))
