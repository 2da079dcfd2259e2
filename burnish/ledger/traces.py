"""Traces of gated requests, and the queue of those that wait for a person."""

import time
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Row, delete, func, insert, select, update

from burnish.ledger.actors import actor_name
from burnish.ledger.database import Database
from burnish.ledger.schema import GATED, reviews, traces
from burnish.ledger.tallies import count
from burnish.records import Trace, digest, from_json

ReviewState = Literal["pending", "approved", "edited", "rejected", "rerun"]
"""`rerun` closes a pipeline's step that wrote no draft, and was run again."""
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
            connection.execute(_INSERT, row_of(trace))
            count(connection, [trace])
            if for_review:
                queued = {"skill": trace.skill, "version": trace.version, "queued_at": time.time()}
                if within := trace.within:
                    queued |= {"pipeline": within.pipeline, "pipeline_version": within.version}
                connection.execute(_ENQUEUE, {"trace": trace.id, "state": "pending", **queued})

    def get(self, trace_id: str) -> Trace | None:
        return next(map(trace_of, self._database.rows(select(traces).where(traces.c.id == trace_id))), None)

    def latest(self, skill: str, limit: int) -> list[Trace]:
        """Newest first."""
        query = select(traces).where(traces.c.skill == skill).order_by(traces.c.number.desc()).limit(limit)
        return [trace_of(row) for row in self._database.rows(query)]

    def after(self, skill: str, number: int, limit: int) -> list[tuple[int, Trace]]:
        """The gate's, in the order stored, each with the number to go on from."""
        query = select(traces).where(
            traces.c.skill == skill, traces.c.number.between(number + 1, self._database.last_trace()), GATED
        )
        return [
            (row.number, trace_of(row)) for row in self._database.rows(query.order_by(traces.c.number).limit(limit))
        ]

    def reasons(self, skill: str) -> Counter[str | None]:
        """Why requests were held. Those that shipped count under None."""
        query = select(traces.c.reason, func.count().label("n")).where(GATED, traces.c.skill == skill)
        return Counter({row.reason: row.n for row in self._database.rows(query.group_by(traces.c.reason))})

    def reviews(
        self, *, skill: str | None = None, among: Collection[str] | None = None, pending: bool | None = None
    ) -> list[Review]:
        """Oldest first."""
        query = select(traces, *reviews.c["state", "output", "reviewer", "note", "decided_at"]).join(
            reviews, reviews.c.trace == traces.c.id
        )
        if skill is not None:
            query = query.where((reviews.c.skill == skill) | (reviews.c.pipeline == skill))
        if among is not None:
            query = query.where(reviews.c.trace.in_(among))
        if pending is not None:
            query = query.where(reviews.c.state == "pending" if pending else reviews.c.state != "pending")
        return [
            Review(trace_of(row), row.state, row.output, row.reviewer, row.note, row.decided_at)
            for row in self._database.rows(query.order_by(traces.c.number))
        ]

    def review(self, trace_id: str) -> Review | None:
        return next(iter(self.reviews(among=[trace_id])), None)

    def decide(self, trace_id: str, state: ReviewState, output: str | None, reviewer: str, note: str) -> bool:
        """False when someone else decided first."""
        change = update(reviews).where(reviews.c.trace == trace_id, reviews.c.state == "pending")
        values = {"state": state, "output": output, "reviewer": actor_name(reviewer), "note": note}
        with self._database.write() as connection:
            return connection.execute(change, {**values, "decided_at": time.time()}).rowcount == 1

    def dequeue(self, trace_id: str) -> None:
        with self._database.write() as connection:
            connection.execute(delete(reviews).filter_by(trace=trace_id, state="pending"))


def row_of(trace: Trace) -> dict[str, Any]:
    return vars(trace) | {"first_verdict": _first_verdict(trace), "task": _task(trace)}


def _first_verdict(trace: Trace) -> str:
    return "none" if trace.reason == "sources" else trace.attempts[0].verdict.status


def _task(trace: Trace) -> str:
    """A benchmark's trials of one task are worded differently, and have the task's name as their id and group."""
    case = trace.case
    return digest(case.group) if trace.status == "imported" and case.group == case.id else case.content_digest


def trace_of(row: Row[Any]) -> Trace:
    return from_json(Trace, row._asdict())
