"""The reviews a page at a time, however many there are."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, select, tuple_

from burnish.ledger.database import Database
from burnish.ledger.schema import reviews
from burnish.ledger.traces import Review, Traces

_PENDING = reviews.c.state == "pending"


@dataclass(frozen=True)
class QueuePage:
    reviews: list[Review]
    total: int


class ReviewQueue:
    def __init__(self, database: Database, traces: Traces) -> None:
        self._database, self._traces = database, traces

    def page(self, skill: str | None, offset: int, limit: int, *, decided: bool = False) -> QueuePage:
        """Those that wait, oldest first, or those that were decided, newest first."""
        order = [reviews.c.decided_at.desc()] if decided else reviews.c["queued_at", "trace"]
        query = select(reviews.c.trace).where(*_which(skill, decided)).order_by(*order).offset(offset).limit(limit)
        ids = [row.trace for row in self._database.rows(query)]
        found = {review.trace.id: review for review in self._traces.reviews(among=ids)}
        return QueuePage([found[name] for name in ids], self.count(skill, decided=decided))

    def count(self, skill: str | None = None, *, decided: bool = False) -> int:
        return int(self._database.rows(select(func.count()).where(*_which(skill, decided)))[0][0])

    def beside(self, trace_id: str, skill: str | None) -> tuple[str | None, str | None]:
        """The one that waits before it, and the one after."""
        own = self._database.rows(select(reviews.c.queued_at).filter_by(trace=trace_id))
        if not own:
            return None, None
        place, here = tuple_(*reviews.c["queued_at", "trace"]), (own[0].queued_at, trace_id)
        waiting = select(reviews.c.trace).where(*_which(skill, False)).limit(1)
        queries = (
            waiting.where(place < here).order_by(reviews.c.queued_at.desc(), reviews.c.trace.desc()),
            waiting.where(place > here).order_by(reviews.c.queued_at, reviews.c.trace),
        )
        before, after = (next((str(row.trace) for row in self._database.rows(query)), None) for query in queries)
        return before, after


def _which(skill: str | None, decided: bool) -> list[ColumnElement[bool]]:
    own = [(reviews.c.skill == skill) | (reviews.c.pipeline == skill)] if skill else []
    return [reviews.c.decided_at.is_not(None) if decided else _PENDING, *own]
