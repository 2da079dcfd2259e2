"""Claude Code's transcripts. Each is a tree, in which a rewind starts a new branch."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from pathlib import Path

from burnish.files.streams import Record
from burnish.records import digest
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
)
from burnish.traces.importers.messages import chat_messages, moment

REWIND = 50
"""How many requests back a rewind is followed. Any before those stay, as they were really asked and answered."""
_ASIDES = re.compile(r"(?s)<(system-reminder|ide_opened_file|ide_selection|local-command-caveat)>.*?</\1>")
_COMMAND = re.compile(r"(?s)<command-(name|args)>(.*?)</command-\1>")
_LOCAL = ("<local-command-", "<bash-", "<session-start-hook>", "[Request interrupted by user")
_NOTICES = ("<task-notification>", "<teammate-message", "<tick>", "<goal>")
_BUILT_IN = ("/init", "/review", "/security-review", "/pr-comments", "/statusline", "/insights", "/compact", "/clear")


def fits(record: Record) -> bool:
    is_message = record.get("type") in ("user", "assistant") and isinstance(record.get("message"), dict)
    is_aside = "leafUuid" in record or record.get("type") == "file-history-snapshot"
    return is_message or is_aside or {"parentUuid", "sessionId"} <= record.keys()


def read(logs: Sequence[Log]) -> Found:
    for log in logs:
        side = _Side()
        yield from _conversations(filter(side.keeps, log), log, aside=False)
        if side.seen:
            yield from _conversations((r for r in log if isinstance(r, dict) and r.get("isSidechain")), log, aside=True)


@dataclass
class _Side:
    """Older versions wrote sub-agents' records among the session's own."""

    seen: bool = False

    def keeps(self, record: Record | Skipped) -> bool:
        is_aside = isinstance(record, dict) and bool(record.get("isSidechain"))
        self.seen |= is_aside
        return not is_aside


def _conversations(records: Iterable[Record | Skipped], log: Log, *, aside: bool) -> Found:
    number, session = 0, None

    def place(record: Record | Skipped) -> int:
        """Transcripts may have been joined into one file."""
        nonlocal number, session
        if _is_message(record) and isinstance(record, dict):
            is_root = not record.get("parentUuid") and (aside or record.get("sessionId") != session)
            number, session = number + (is_root or not number), record.get("sessionId")
        return number

    for _, group in groupby(records, place):
        own = chain([first := next(rest := group)], rest)
        if not isinstance(first, dict) or not _is_message(first):
            yield from (record for record in own if isinstance(record, Skipped))
            continue
        scripted = aside or str(first.get("entrypoint")).startswith("sdk") or bool(first.get("teamName"))
        opening = (aside and _parents_opening(log, str(first.get("sessionId")))) or first
        # A resumed or forked session has a new id, and a copy of the old one's records.
        lineage = digest(ascii([_origin(opening), opening["message"].get("content")]).encode())[:16]
        yield Conversation(f"claude-code:{lineage}", _main_line(own), scripted)


def _is_message(record: Record | Skipped) -> bool:
    return (
        isinstance(record, dict)
        and record.get("type") in ("user", "assistant")
        and isinstance(record.get("message"), dict)
    )


def _origin(record: Record) -> str:
    fork = record.get("forkedFrom")
    return str((isinstance(fork, dict) and fork.get("messageUuid")) or record.get("uuid") or record.get("timestamp"))


def _parents_opening(log: Log, session: str) -> Record | None:
    paths = [folder / f"{Path(session).name}.jsonl" for folder in log.path.resolve().parents[:5]]
    for path in (*filter(Path.is_file, paths), log.path):
        for record in replace(log, path=path, alone=False):
            if isinstance(record, dict) and _is_message(record) and not record.get("isSidechain"):
                return record
    return None


@dataclass
class _Stretch:
    """One prompt and all that follows it."""

    ids: set[str]
    events: list[Event] = field(default_factory=list)


def _main_line(records: Iterable[Record | Skipped]) -> Iterator[Event]:
    """In the file's order, which also bridges a compaction and keeps the results of parallel calls."""
    line = deque([_Stretch({"None"})])
    for record in records:
        if isinstance(record, Skipped):
            yield record
            continue
        try:
            events = list(_events(record)) if _is_message(record) else []
        except MISSHAPEN:
            events = [UNFIT]
        if events and isinstance(events[0], Asked):
            parent = str(record.get("parentUuid", ""))
            for _ in range(next((back for back, old in enumerate(reversed(line)) if parent in old.ids), 0)):
                line.pop()
                yield Skipped("the user undid it")
            line.append(_Stretch(set()))
            if len(line) > REWIND:
                yield from _settled(line.popleft())
        line[-1].ids.add(str(record.get("uuid", "-")))
        line[-1].events += events
    for stretch in line:
        yield from _settled(stretch)


def _settled(stretch: _Stretch) -> list[Event]:
    """A command that no model answered, such as /model, is neither a request nor a skill."""
    first, *rest = stretch.events or [Gap()]
    is_local = isinstance(first, Asked) and first.skill is not None and not any(isinstance(e, dict) for e in rest)
    return rest if is_local else stretch.events


def _events(record: Record) -> Iterator[Event]:
    if record.get("isCompactSummary") or record.get("isApiErrorMessage"):
        return
    if record["message"].get("model") == "<synthetic>":
        return
    for message in chat_messages({"role": record["type"]} | record["message"]):
        if message["role"] != "user":
            yield message
        elif not record.get("isMeta") and (text := _ASIDES.sub("", message["content"]).strip()):
            asked = Asked(text, moment(record.get("timestamp")), _origin(record))
            if text.startswith("<command-"):
                parts = dict(_COMMAND.findall(text))
                name = "/" + parts.get("name", "").strip().lstrip("/")
                typed = parts.get("args", "").strip()
                if name in _BUILT_IN:
                    yield replace(asked, text=f"{name} {typed}".strip(), skill="")
                else:
                    yield replace(asked, text=typed or name, skill=name)
            elif text.startswith(_NOTICES):
                yield Gap()
            elif not text.startswith(_LOCAL):
                yield asked
