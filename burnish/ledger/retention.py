"""Deletes old traces, and all that repeats their text."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, delete, exists, func, insert, select

from burnish.ledger import Ledger
from burnish.ledger.schema import calls, deliveries, feedback, pruned, requests, reviews, runs, traces

BATCH = 2000
REQUEST_CHARS = 16
"""A pipeline's traces all start with their request's id, which is this long."""
PRUNED = "pruned"


@dataclass(frozen=True)
class Pruned:
    traces: int
    kept: int
    """As old, but waiting for a review or a webhook, or serving as labels."""
    done: bool


def prune(ledger: Ledger, before: float, skill: str | None, *, reviewed: bool, dry_run: bool) -> Pruned:
    """In small transactions, so that a gateway goes on serving. The counts behind `status` stay."""
    database = ledger.database
    needed = (reviews.c.state == "pending") | reviews.c.trace.in_(select(deliveries.c.trace))
    kept = select(func.substr(reviews.c.trace, 1, REQUEST_CHARS)).where(*[needed] * reviewed)
    keep = {row[0] for row in database.rows(kept)}
    # SQLite would give the newest trace's number to the next, and the export to MLflow would pass that one by.
    old = (
        traces.c.started_at < before,
        traces.c.number < database.last_trace(),
        *([traces.c.skill == skill] if skill else []),
    )
    query = select(*traces.c["number", "id", "status"]).where(*old).order_by(traces.c.number).limit(BATCH)
    gone = spared = last = 0
    while rows := database.rows(query.where(traces.c.number > last)):
        doomed, last = [row for row in rows if row.id[:REQUEST_CHARS] not in keep], rows[-1].number
        gone, spared = gone + len(doomed), spared + len(rows) - len(doomed)
        if doomed and not dry_run:
            ids, imported = [row.id for row in doomed], [{"id": row.id} for row in doomed if row.status == "imported"]
            with database.exclusive() as connection:
                for column in (traces.c.id, reviews.c.trace, feedback.c.trace, requests.c.id, calls.c.operation):
                    connection.execute(delete(column.table).where(column.in_(ids)))
                if imported:
                    connection.execute(insert(pruned), imported)
    if not dry_run:
        if not skill:
            _prune_calls(ledger, before)
        marks = ledger.exports.mark(PRUNED)
        ledger.exports.set_mark(PRUNED, marks | {skill or "": max(before, marks.get(skill or "", 0))})
        database.reclaim()
    return Pruned(gone, spared, not dry_run)


def _prune_calls(ledger: Ledger, before: float) -> None:
    """The journals of `eval`, `score` and the like. A run's are its record, and an unfinished request needs its own."""
    owners: list[ColumnElement[bool]] = [table.c.id == calls.c.operation for table in (runs, traces)]
    owners.append(requests.c.id == func.substr(calls.c.operation, 1, REQUEST_CHARS))
    loose = select(calls.c.number).where(calls.c.at < before, *(~exists().where(owner) for owner in owners))
    last = 0
    while rows := ledger.database.rows(loose.where(calls.c.number > last).order_by(calls.c.number).limit(BATCH)):
        with ledger.database.write() as connection:
            connection.execute(delete(calls).where(calls.c.number.in_([row.number for row in rows])))
        last = rows[-1].number
