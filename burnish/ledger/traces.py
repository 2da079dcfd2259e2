"""Traces of gated requests, and the queue of those that wait for a person."""

import time
from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, Row, func, insert, select, update

from burnish.ledger.actors import actor_name
from burnish.ledger.database import Database
from burnish.ledger.schema import reviews, traces
from burnish.records import Trace, from_json

ReviewState = Literal["pending", "approved", "edited", "rejected"]
_INSERT = insert(traces)
_ENQUEUE = insert(reviews)


@dataclass(frozen=True)
class Review:
    trace: Trace
    state: ReviewState
    output: str | None
    """What a person released. None until then, and when they rejected the draft."""
    reviewer: str | None
    note: str | None
    decided_at: float | None


class Traces:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, trace: Trace, *, for_review: bool) -> None:
        with self._database.write() as connection:
            connection.execute(_INSERT, {**vars(trace), "first_verdict": trace.attempts[0].verdict.status})
            if for_review:
                connection.execute(_ENQUEUE, {"trace": trace.id, "state": "pending"})

    def get(self, trace_id: str) -> Trace | None:
        return next(map(_trace, self._database.rows(select(traces).where(traces.c.id == trace_id))), None)

    def latest(self, skill: str, limit: int) -> list[Trace]:
        """Newest first."""
        query = select(traces).where(traces.c.skill == skill).order_by(traces.c.number.desc()).limit(limit)
        return [_trace(row) for row in self._database.rows(query)]

    def after(self, skill: str, number: int, limit: int) -> list[tuple[int, Trace]]:
        """In the order stored, each with the number to go on from."""
        query = select(traces).where(traces.c.skill == skill, traces.c.number > number)
        return [(row.number, _trace(row)) for row in self._database.rows(query.order_by(traces.c.number).limit(limit))]

    def reasons(self, skill: str) -> Counter[str | None]:
        """Why requests were held. Those that shipped count under None."""
        return self._count(traces.c.reason, traces.c.skill == skill)

    def first_verdicts(self, skill: str, version: int | None = None) -> Counter[str | None]:
        """Of the requests for which a draft was written."""
        which = [traces.c.skill == skill, traces.c.reason.is_distinct_from("sources")]
        return self._count(traces.c.first_verdict, *which, *([traces.c.version == version] if version else []))

    def _count(self, column: ColumnElement[str], *which: ColumnElement[bool]) -> Counter[str | None]:
        rows = self._database.rows(select(column.label("kind"), func.count().label("n")).where(*which).group_by(column))
        return Counter({row.kind: row.n for row in rows})

    def reviews(
        self, *, skill: str | None = None, trace_id: str | None = None, pending: bool = False, limit: int | None = None
    ) -> list[Review]:
        """Oldest first."""
        query = select(traces, reviews).join(reviews, reviews.c.trace == traces.c.id)
        if skill is not None:
            query = query.where(traces.c.skill == skill)
        if trace_id is not None:
            query = query.where(traces.c.id == trace_id)
        if pending:
            query = query.where(reviews.c.state == "pending")
        return [
            Review(_trace(row), row.state, row.output, row.reviewer, row.note, row.decided_at)
            for row in self._database.rows(query.order_by(traces.c.number).limit(limit))
        ]

    def decide(self, trace_id: str, state: ReviewState, output: str | None, reviewer: str, note: str) -> bool:
        """False when someone else decided first."""
        change = update(reviews).where(reviews.c.trace == trace_id, reviews.c.state == "pending")
        values = {"state": state, "output": output, "reviewer": actor_name(reviewer), "note": note}
        with self._database.write() as connection:
            return connection.execute(change, {**values, "decided_at": time.time()}).rowcount == 1


def _trace(row: Row[Any]) -> Trace:
    return from_json(Trace, row._asdict())
