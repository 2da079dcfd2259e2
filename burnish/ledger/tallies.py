"""Running counts of what the gate did, and the other quick questions about many traces."""

from collections import Counter
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Connection, bindparam, case, cast, delete, func, select, text

from burnish.ledger.database import Database
from burnish.ledger.schema import GATED, reviews, tallies, traces
from burnish.records import Trace, Usage, Verdict

DAY = 86_400
WHOLE = ""
DIMENSION = "/"
"""Before a dimension's name, where it stands in place of a check's."""

# SQLAlchemy compiles its own upsert anew for each request. This form is the same in SQLite and PostgreSQL.
_COUNT = text(
    'INSERT INTO tallies (skill, version, day, step, "check", course, status, traces, tokens, cost) '
    "VALUES (:skill, :version, :day, :step, :check, :course, :status, :traces, :tokens, :cost) "
    'ON CONFLICT (skill, version, day, step, "check", course, status) DO UPDATE SET '
    "traces = tallies.traces + excluded.traces, tokens = tallies.tokens + excluded.tokens, "
    "cost = tallies.cost + excluded.cost"
).bindparams(bindparam("check", type_=tallies.c.check.type))


_KEY = itemgetter(*tallies.primary_key.columns.keys())


class Tally(NamedTuple):
    version: int
    day: int
    step: str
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
    """In one order, or two transactions could each hold a row that the other waits for."""
    connection.execute(_COUNT, sorted((row for trace in stored for row in _rows(trace)), key=_KEY))


def uncount(connection: Connection, gone: Sequence[Trace]) -> None:
    rows = [row for trace in gone for row in _rows(trace)]
    less = [{"traces": -1, "tokens": -row["tokens"], "cost": row["cost"] and -row["cost"]} for row in rows]
    connection.execute(_COUNT, [row | change for row, change in zip(rows, less, strict=True)])
    connection.execute(delete(tallies).where(tallies.c.traces == 0))


def _rows(trace: Trace) -> Iterator[dict[str, Any]]:
    """A step counts under its skill and under its pipeline. A whole request adds only how it went."""
    verdicts = [] if trace.reason == "sources" else [attempt.verdict for attempt in trace.attempts]
    used, owners = sum(trace.usage.values(), Usage()), [(trace.skill, trace.version, "")]
    marks = list(map(_marks, verdicts))
    if (within := trace.within) and within.step:
        owners.append((within.pipeline, within.version, within.step))
    elif within:
        used, marks = Usage(), []
    courses = {name: "".join(mark.get(name, "-") for mark in marks) for mark in marks for name in mark}
    courses[WHOLE] = "".join(verdict.status[0] for verdict in verdicts)
    for skill, version, step in owners:
        shared = {
            "skill": skill,
            "version": version,
            "step": step,
            "day": int(trace.started_at // DAY),
            "status": trace.status,
        }
        for check, course in courses.items():
            tokens, cost = (used.tokens, used.cost) if check == WHOLE else (0, None)
            yield shared | {"check": check, "course": course, "traces": 1, "tokens": tokens, "cost": cost}


def _marks(verdict: Verdict) -> dict[str, str]:
    """A dimension has the worst mark of its checks."""
    marks: dict[str, str] = {}
    for finding in verdict.findings:
        marks[finding.check] = mark = "u" if finding.score is None else "p" if finding.passed else "f"
        name = DIMENSION + finding.dimension
        marks[name] = max(mark, marks.get(name, "p"), key="puf".index)
    return marks


class Tallies:
    def __init__(self, database: Database) -> None:
        self._database = database

    def skills(self) -> list[str]:
        return [row.skill for row in self._database.rows(select(tallies.c.skill).distinct().order_by(tallies.c.skill))]

    def of(self, skill: str, days: int = 0) -> list[Tally]:
        """Only the latest `days` are kept apart. The earlier ones are summed as day 0."""
        own = tallies.c.skill == skill
        latest = select(tallies.c.day).distinct().where(own).order_by(tallies.c.day.desc()).limit(days)
        day = case((tallies.c.day.in_(latest), tallies.c.day), else_=0).label("period")
        keys = tallies.c.version, day, *tallies.c["step", "check", "course", "status"]
        cost = case((func.count(tallies.c.cost) == func.count(), func.sum(tallies.c.cost)))
        query = (
            select(*keys, func.sum(tallies.c.traces), cast(func.sum(tallies.c.tokens), BigInteger), cost)
            .where(own)
            .group_by(*keys)
        )
        return [Tally._make(row) for row in self._database.rows(query)]

    def endings(self, skill: str, version: int | None = None) -> Counter[tuple[str, str]]:
        """The gate's requests by course and status, pruned ones included."""
        own = select(tallies).filter_by(skill=skill, step="", check=WHOLE, **({"version": version} if version else {}))
        found = Counter[tuple[str, str]]()
        for row in self._database.rows(own.where(tallies.c.status != "imported")):
            found[row.course, row.status] += row.traces
        return found

    def first_verdicts(self, skill: str, version: int | None = None) -> Counter[str]:
        """Of the requests for which a draft was written."""
        endings = self.endings(skill, version).items()
        names = {"p": "pass", "f": "fail", "u": "unmeasured"}
        return Counter(
            {name: sum(n for (course, _), n in endings if course[:1] == mark) for mark, name in names.items()}
        )

    def queues(self, skill: str) -> dict[int, Queue]:
        """By version."""
        queues: dict[int, Queue] = {}
        for owner, version in (reviews.c["skill", "version"], reviews.c["pipeline", "pipeline_version"]):
            query = select(version, func.count(), func.min(reviews.c.queued_at))
            rows = self._database.rows(query.where(owner == skill, reviews.c.state == "pending").group_by(version))
            queues |= {row[0]: Queue._make(row[1:]) for row in rows}
        return queues

    def recent(self, skill: str, limit: int) -> list[Recent]:
        """The gate's latest requests, newest first."""
        query = select(*traces.c[Recent._fields]).where(traces.c.skill == skill, GATED)
        return [Recent._make(row) for row in self._database.rows(query.order_by(traces.c.number.desc()).limit(limit))]

    def repeats(self, skill: str, version: int, limit: int) -> Counter[tuple[int, int]]:
        """Among the version's latest requests, how many tasks had so many first drafts pass, of so many."""
        own = select(*traces.c["task", "first_verdict"]).filter_by(skill=skill, version=version)
        latest = own.order_by(traces.c.number.desc()).limit(limit).subquery()
        passes = func.sum(case((latest.c.first_verdict == "pass", 1), else_=0)).label("passes")
        each = select(passes, func.count().label("tries")).where(latest.c.first_verdict.in_(["pass", "fail"]))
        tasks = each.group_by(latest.c.task).subquery()
        rows = self._database.rows(select(tasks, func.count()).group_by(*tasks.c))
        return Counter({(row.passes, row.tries): row[-1] for row in rows})
