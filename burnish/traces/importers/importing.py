"""One import: choose the requests, store those that are new, and count the rest."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, repeat
from os import PathLike, fspath
from pathlib import Path

from burnish.errors import InputError
from burnish.files.layout import DataFile
from burnish.files.spool import spooling
from burnish.ledger import Ledger
from burnish.ledger.imports import NO_SKILL
from burnish.records import Trace
from burnish.traces.importers.conversations import Log, Skipped
from burnish.traces.importers.formats import FORMATS, sort_by_format
from burnish.traces.importers.requests import Request, requests_of
from burnish.traces.importers.sources import NothingToImport, files_of

BATCH = 500
BATCH_CHARS = 8_000_000
REPEATED = "it was imported before"
SCRIPTED = "a script or another agent asked it, not a person (--scripted includes these)"
_LISTED = 10


@dataclass(frozen=True)
class Imported:
    skill: str | None
    imported: int
    updated: int
    """Requests whose conversation has gone on since they were stored."""
    skipped: int
    reasons: dict[str, int]
    skills: dict[str, int]
    """This, `failures` and `masked` count what was imported or updated."""
    failures: int
    """Those with a correction, a tool's error or a failing score."""
    masked: dict[str, int]
    formats: list[str]


def import_traces(
    ledger: Ledger, source: str | PathLike[str], skill: str | None, format: str | None, *, scripted: bool = False
) -> Imported:
    """Nothing is added twice, so a stopped import can be run again."""
    if skill is not None and not (skill := skill.strip()):
        raise InputError("Name the skill that the traces belong to, or leave --skill out.")
    place, files = files_of(fspath(source))
    logs, unread = sort_by_format(files, format, DataFile(source).layout, alone=files == [place])
    store, used = _Store(ledger, Counter(unread)), set[str]()
    try:
        for found, selects in _foreseen(_requests(logs)) if skill else zip(_requests(logs), repeat(False)):
            if isinstance(found, Skipped):
                store.reasons[found.reason] += 1
                continue
            used.update(found.skills)
            if found.scripted and not scripted:
                store.reasons[SCRIPTED] += 1
            elif selects and skill not in found.skills:
                store.reasons["it used another skill" if found.skills else "it used no skill"] += 1
            elif not found.is_answered:
                store.reasons["it has no reply"] += 1
            else:
                store.add(found, skill or next(iter(found.skills), NO_SKILL))
    except InputError as error:
        store.flush()
        if store.imported:
            error.add_note(f"The {store.imported:,} traces before that were imported, and will not be added twice.")
        raise
    store.flush()
    if not (store.imported or store.updated or store.reasons[REPEATED]):
        raise NothingToImport(_why_nothing(files, store.reasons, skill, used))
    reasons, masked = dict((+store.reasons).most_common()), dict(store.masked)
    counts = store.imported, store.updated, store.reasons.total()
    return Imported(skill, *counts, reasons, dict(store.skills.most_common()), store.failures, masked, list(logs))


def _requests(logs: dict[str, list[Log]]) -> Iterator[Request | Skipped]:
    for format, own in logs.items():
        for found in FORMATS[format].read(own):
            yield from [found] if isinstance(found, Skipped) else requests_of(found)


def _foreseen(requests: Iterator[Request | Skipped]) -> Iterator[tuple[Request | Skipped, bool]]:
    """Each with whether any of them used a skill. They wait on disk until that is known."""
    with spooling() as spool:
        waiting: list[Request | Skipped] = []
        chars, any_skill = 0, False
        for found in requests:
            waiting.append(found)
            if isinstance(found, Request) and (any_skill := bool(found.skills)):
                break
            chars += found.size if isinstance(found, Request) else 0
            if len(waiting) >= BATCH or chars >= BATCH_CHARS:
                spool.add("", 0, waiting)
                waiting, chars = [], 0
        spooled = (found for _, batches in spool.groups() for batch in batches for found in batch)
        yield from zip(chain(spooled, waiting, requests), repeat(any_skill))


class _Store:
    def __init__(self, ledger: Ledger, reasons: Counter[str]) -> None:
        self.imported = self.updated = self.failures = 0
        self.reasons, self.skills, self.masked = reasons, Counter[str](), Counter[str]()
        self._imports = ledger.imports
        self._batch: dict[str, tuple[Request, str]] = {}
        self._chars = 0

    def add(self, request: Request, skill: str) -> None:
        if twin := self._batch.get(trace_id := request.trace_id(skill)):
            self.reasons[REPEATED] += 1
            if not request.supersedes(twin[0].revision):
                return
        self._batch[trace_id] = request, skill
        self._chars += request.size
        if len(self._batch) >= BATCH or self._chars >= BATCH_CHARS:
            self.flush()

    def flush(self) -> None:
        """A request that used no skill is stored once, under the first skill that it is imported for."""
        batch, self._batch, self._chars = self._batch, {}, 0
        plain = {own: request.trace_id(NO_SKILL) for own, (request, _) in batch.items() if not request.skills}
        ids = {*batch, *plain.values()}
        stored, traces, revisions = self._imports.stored(ids), [], {}
        pruned, claimed, claimed_anew = self._imports.pruned(ids - stored.keys()), defaultdict(list), 0
        for own, (request, skill) in batch.items():
            trace_id = own if own in stored or own in pruned else plain.get(own, own)
            if trace_id in stored and stored[trace_id].skill not in (skill, NO_SKILL):
                trace_id = own
            known = stored.get(trace_id)
            is_newer = request.supersedes(known.digest) if known else trace_id not in pruned
            if is_claimed := known and known.skill == NO_SKILL != skill:
                claimed[skill].append(trace_id)
                claimed_anew += is_newer
            if is_newer or is_claimed:
                trace = self._counted(request, skill)
            if is_newer:
                traces.append(replace(trace, id=trace_id))
                revisions[trace_id] = request.revision
        for skill, taken in claimed.items():
            self._imports.claim(taken, skill)
        added, replaced = self._imports.merge(traces, revisions) if traces else (0, 0)
        added, replaced = added + sum(map(len, claimed.values())), replaced - claimed_anew
        self.imported += added
        self.updated += replaced
        self.reasons[REPEATED] += len(batch) - added - replaced

    def _counted(self, request: Request, skill: str) -> Trace:
        trace, masked = request.trace(skill)
        self.masked.update(masked)
        self.skills[skill] += 1
        self.failures += any(f.score is not None and not f.passed for f in trace.attempts[0].verdict.findings)
        return trace


def _why_nothing(files: list[Path], reasons: Counter[str], skill: str | None, used: set[str]) -> str:
    more = f" and {len(files) - _LISTED:,} more files" if len(files) > _LISTED else ""
    tried = ", ".join(map(str, files[:_LISTED])) + more
    if skill and used and skill not in used:
        return f"No request in {tried} used the skill '{skill}'. These were used: {', '.join(sorted(used))}."
    why = "".join(f"\n  {count:,} skipped because {reason}" for reason, count in (+reasons).most_common())
    return f"There is no request to import in {tried}.{why}"
