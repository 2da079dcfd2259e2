"""Deletes old traces, with their reviews, feedback and journals. A run keeps its own copy of the cases it used."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Row, delete, exists, func, insert, select, union

from burnish.ledger import Ledger
from burnish.ledger.exports import EXPORTING, PRUNED, rewind
from burnish.ledger.requests import ID_CHARS
from burnish.ledger.schema import calls, deliveries, feedback, pruned, requests, reviews, runs, traces

BATCH = 2000


@dataclass(frozen=True)
class Pruned:
    traces: int
    kept: int
    """As old, but waiting for a review or a webhook, serving as labels, or part of a pipeline's request that stays."""
    done: bool


def prune(ledger: Ledger, before: float, skill: str | None, *, reviewed: bool, dry_run: bool) -> Pruned:
    """In small transactions, so that a gateway goes on serving. The counts behind `status` stay.

    A pipeline's request goes whole or not at all, since resuming it would run a missing step and its tools again.
    """
    database, gone, spared, last = ledger.database, 0, 0, 0
    query = select(*traces.c["number", "id", "status", "skill", "within"]).where(traces.c.started_at < before)
    if skill:
        own = select(traces.c.id).filter_by(skill=skill).correlate(None)
        query = query.where((traces.c.skill == skill) | _request_of(traces.c.id).in_(own))
    with nullcontext() if dry_run else database.lock(EXPORTING):
        keep = _needed(ledger, before, reviewed=reviewed)
        while rows := database.rows(query.where(traces.c.number > last).order_by(traces.c.number).limit(BATCH)):
            doomed = [row for row in rows if row.id[:ID_CHARS] not in keep and skill in (None, "", _owner(row))]
            gone, spared, last = gone + len(doomed), spared + len(rows) - len(doomed), rows[-1].number
            if doomed and not dry_run:
                _delete(ledger, doomed)
        if not dry_run:
            if not skill:
                _prune_calls(ledger, before)
            marks = ledger.exports.mark(PRUNED)
            ledger.exports.set_mark(PRUNED, marks | {skill or "": max(before, marks.get(skill or "", 0))})
            database.reclaim()
    return Pruned(gone, spared, not dry_run)


def _request_of(name: ColumnElement[str]) -> ColumnElement[str]:
    return func.substr(name, 1, ID_CHARS)


def _owner(row: Row[Any]) -> str:
    return str(row.within["pipeline"] if row.within else row.skill)


def _needed(ledger: Ledger, before: float, *, reviewed: bool) -> set[str]:
    """The requests that stay however old they are."""
    waiting = (reviews.c.state == "pending") | reviews.c.trace.in_(select(deliveries.c.trace))
    in_review = select(_request_of(reviews.c.trace)).where(*[waiting] * reviewed)
    unfinished = select(requests.c.id).where(~exists().where(traces.c.id == requests.c.id))
    step = traces.alias()
    resumed = select(traces.c.id).join(step, traces.c.id == _request_of(step.c.id))
    resumed = resumed.where(traces.c.started_at < before, step.c.started_at >= before)
    return {row[0] for row in ledger.database.rows(union(in_review, unfinished, resumed))}


def _delete(ledger: Ledger, rows: Sequence[Row[Any]]) -> None:
    ids = [row.id for row in rows]
    with ledger.database.exclusive() as connection:
        for column in (traces.c.id, reviews.c.trace, feedback.c.trace, requests.c.id, calls.c.operation, pruned.c.id):
            connection.execute(delete(column.table).where(column.in_(ids)))
        if imported := [{"id": row.id} for row in rows if row.status == "imported"]:
            connection.execute(insert(pruned), imported)
        rewind(connection)


def _prune_calls(ledger: Ledger, before: float) -> None:
    """The journals of `eval`, `score` and the like. A run's are its record, and an unfinished request needs its own."""
    owners: list[ColumnElement[bool]] = [table.c.id == calls.c.operation for table in (runs, traces)]
    owners.append(requests.c.id == _request_of(calls.c.operation))
    loose = select(calls.c.number).where(calls.c.at < before, *(~exists().where(owner) for owner in owners))
    last = 0
    while rows := ledger.database.rows(loose.where(calls.c.number > last).order_by(calls.c.number).limit(BATCH)):
        with ledger.database.write() as connection:
            connection.execute(delete(calls).where(calls.c.number.in_([row.number for row in rows])))
        last = rows[-1].number
