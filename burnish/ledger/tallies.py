"""Running counts of what the gate did, and the other quick questions about many traces."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, case, func, select, text

from burnish.ledger.database import Database
from burnish.ledger.schema import reviews, tallies, traces
from burnish.records import Trace, Usage

DAY = 86_400
WHOLE = ""

# SQLAlchemy compiles its own upsert anew for each request. This form is the same in SQLite and PostgreSQL.
_COUNT = text(
    'INSERT INTO tallies (skill, version, day, "check", course, status, traces, tokens, cost) '
    "VALUES (:skill, :version, :day, :check, :course, :status, 1, :tokens, :cost) "
    'ON CONFLICT (skill, version, day, "check", course, status) DO UPDATE SET traces = tallies.traces + 1, '
    "tokens = tallies.tokens + excluded.tokens, cost = tallies.cost + excluded.cost"
).bindparams(bindparam("check", type_=tallies.c.check.type))


class Tally(NamedTuple):
    version: int
    day: int
    check: str
    course: str
    status: str
    traces: int
    tokens: int
    cost: float | None


class Queue(NamedTuple):
    waiting: int
    oldest: float


class Recent(NamedTuple):
    version: int
    first_verdict: str
    reason: str | None


def count(connection: Connection, stored: Sequence[Trace]) -> None:
    connection.execute(_COUNT, [row for trace in stored for row in _rows(trace)])


def _rows(trace: Trace) -> Iterator[dict[str, Any]]:
    shared = {
        "skill": trace.skill,
        "version": trace.version,
        "day": int(trace.started_at // DAY),
        "status": trace.status,
    }
    verdicts = [] if trace.reason == "sources" else [attempt.verdict for attempt in trace.attempts]
    used = sum(trace.usage.values(), Usage())
    yield shared | {
        "check": WHOLE,
        "course": "".join(v.status[0] for v in verdicts),
        "tokens": used.tokens,
        "cost": used.cost,
    }
    marks = [{f.check: "u" if f.score is None else "p" if f.passed else "f" for f in v.findings} for v in verdicts]
    for name in dict.fromkeys(name for mark in marks for name in mark):
        yield shared | {
            "check": name,
            "course": "".join(mark.get(name, "-") for mark in marks),
            "tokens": 0,
            "cost": None,
        }


class Tallies:
    def __init__(self, database: Database) -> None:
        self._database = database

    def skills(self) -> list[str]:
        return [row.skill for row in self._database.rows(select(tallies.c.skill).distinct().order_by(tallies.c.skill))]

    def of(self, skill: str) -> list[Tally]:
        query = select(*tallies.c[Tally._fields]).where(tallies.c.skill == skill)
        return [Tally._make(row) for row in self._database.rows(query)]

    def queues(self, skill: str) -> dict[int, Queue]:
        """By version."""
        query = select(reviews.c.version, func.count(), func.min(reviews.c.queued_at))
        query = query.where(reviews.c.skill == skill, reviews.c.state == "pending").group_by(reviews.c.version)
        return {row[0]: Queue._make(row[1:]) for row in self._database.rows(query)}

    def recent(self, skill: str, limit: int) -> list[Recent]:
        """The gate's latest requests, newest first."""
        query = select(*traces.c[Recent._fields]).where(traces.c.skill == skill, traces.c.status != "imported")
        return [Recent._make(row) for row in self._database.rows(query.order_by(traces.c.number.desc()).limit(limit))]

    def repeats(self, skill: str, version: int) -> Counter[tuple[int, int]]:
        """For the tasks that were asked more than once, how many had so many first drafts pass, of so many."""
        passes = func.sum(case((traces.c.first_verdict == "pass", 1), else_=0)).label("passes")
        own = traces.c.skill == skill, traces.c.version == version, traces.c.first_verdict.in_(["pass", "fail"])
        each = select(passes, func.count().label("tries")).where(*own).group_by(traces.c.task).having(func.count() > 1)
        tasks = each.subquery()
        rows = self._database.rows(select(tasks, func.count()).group_by(*tasks.c))
        return Counter({(row.passes, row.tries): row[-1] for row in rows})
