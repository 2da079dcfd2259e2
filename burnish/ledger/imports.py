"""Imported traces, which unlike the gate's can change: a conversation goes on, or a judge reads it later."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, func, insert, select, update

from burnish.ledger.database import Database
from burnish.ledger.schema import pruned, traces
from burnish.ledger.tallies import count, uncount
from burnish.ledger.traces import row_of, trace_of
from burnish.records import Trace

NO_SKILL = "(no skill)"
"""Holds the requests that were answered without one."""

_IMPORTED = traces.c.status == "imported"
_INSERT = insert(traces)
_UPDATE = update(traces).where(traces.c.id == bindparam("known"))


class Stored(NamedTuple):
    skill: str
    digest: str | None


class Imports:
    def __init__(self, database: Database) -> None:
        self._database = database

    def stored(self, ids: Collection[str]) -> dict[str, Stored]:
        rows = self._database.rows(select(*traces.c["id", "skill", "digest"]).where(traces.c.id.in_(ids)))
        return {row.id: Stored(row.skill, row.digest) for row in rows}

    def claim(self, ids: Collection[str], skill: str) -> None:
        """Give the skill those of them that have none."""
        with self._database.exclusive() as connection:
            rows = connection.execute(select(traces).where(traces.c.id.in_(ids), traces.c.skill == NO_SKILL))
            for old in [trace_of(row) for row in rows]:
                _swap(connection, old, replace(old, skill=skill))

    def pruned(self, ids: Collection[str]) -> set[str]:
        return {row.id for row in self._database.rows(select(pruned).where(pruned.c.id.in_(ids)))}

    def merge(self, batch: Sequence[Trace], digests: Mapping[str, str]) -> tuple[int, int]:
        """How many were added, and how many replaced a trace of the same id and another digest."""
        given = {trace.id: trace for trace in batch}
        with self._database.exclusive() as connection:
            known = {row.id: row for row in connection.execute(select(traces).where(traces.c.id.in_(given)))}
            if new := [trace for trace in given.values() if trace.id not in known]:
                connection.execute(_INSERT, [row_of(trace) | {"digest": digests[trace.id]} for trace in new])
                count(connection, new)
            changed = [trace_of(row) for row in known.values() if row.digest not in (None, digests[row.id])]
            for old in changed:
                # `learn` may have given it to another skill.
                _swap(connection, old, replace(given[old.id], skill=old.skill), digest=digests[old.id], judged_by=None)
        return len(new), len(changed)

    def unjudged(self, skill: str, checks: str, limit: int | None = None) -> list[str]:
        """The ids of those that the checks with this digest have not judged, newest first."""
        query = select(traces.c.id).where(
            traces.c.skill == skill, _IMPORTED, traces.c.judged_by.is_distinct_from(checks)
        )
        return [row.id for row in self._database.rows(query.order_by(traces.c.number.desc()).limit(limit))]

    def count(self, skill: str) -> int:
        return int(self._database.rows(select(func.count()).where(traces.c.skill == skill, _IMPORTED))[0][0])

    def rewrite(self, pairs: Sequence[tuple[Trace, Trace]], **columns: str) -> None:
        """Each old trace by its new one, unless an import has changed it since it was read."""
        with self._database.exclusive() as connection:
            rows = connection.execute(select(traces).where(traces.c.id.in_([old.id for old, _ in pairs])))
            stored = {row.id: trace_of(row) for row in rows}
            for old, new in pairs:
                if stored.get(old.id) == old:
                    _swap(connection, old, new, **columns)


def _swap(connection: Connection, old: Trace, new: Trace, **columns: Any) -> None:
    row = {name: value for name, value in row_of(new).items() if name != "id"}
    connection.execute(_UPDATE, {**row, **columns, "known": old.id})
    count(connection, [new])
    uncount(connection, [old])
