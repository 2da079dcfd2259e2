"""Evolution runs, and what their searches emitted."""

import time
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, delete, insert, select, update

from burnish.ledger.database import Database
from burnish.ledger.schema import events, runs
from burnish.records import CandidateJudged, RoundEnded, from_json

RunStatus = Literal["running", "stopped", "finished"]
StoredEvent = CandidateJudged | RoundEnded
_KINDS: dict[str, type[StoredEvent]] = {"CandidateJudged": CandidateJudged, "RoundEnded": RoundEnded}


@dataclass(frozen=True)
class StoredRun:
    id: str
    skill: str
    status: RunStatus
    """A run whose process was killed stays `running`."""
    plan: dict[str, Any]
    choice: dict[str, Any] | None
    report: dict[str, Any] | None
    started_at: float


class Runs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, run: str, skill: str, plan: object, cases: object, choice: object) -> None:
        values = {"id": run, "skill": skill, "plan": plan, "cases": cases, "choice": choice}
        with self._database.write() as connection:
            connection.execute(insert(runs), {**values, "status": "running", "started_at": time.time()})

    def update(self, run: str, **values: object) -> None:
        with self._database.write() as connection:
            connection.execute(update(runs).where(runs.c.id == run), values)

    def get(self, run: str) -> StoredRun | None:
        return next(iter(self._select(runs.c.id == run)), None)

    def of(self, skill: str) -> list[StoredRun]:
        """Newest first."""
        return self._select(runs.c.skill == skill)

    def cases(self, run: str) -> Any:
        return self._database.rows(select(runs.c.cases).where(runs.c.id == run))[0][0]

    def put_event(self, run: str, number: int, event: StoredEvent) -> None:
        """A resumed run emits its events again, and each replaces the one of the same number."""
        with self._database.write() as connection:
            connection.execute(delete(events).where(events.c.run == run, events.c.number == number))
            values = {"run": run, "number": number, "kind": type(event).__name__, "event": event}
            connection.execute(insert(events), values)

    def events(self, run: str) -> list[StoredEvent]:
        rows = self._database.rows(select(events).where(events.c.run == run).order_by(events.c.number))
        return [from_json(_KINDS[row.kind], row.event) for row in rows]

    def _select(self, which: ColumnElement[bool]) -> list[StoredRun]:
        query = select(*(column for column in runs.c if column.name != "cases")).where(which)
        return [StoredRun(**row._asdict()) for row in self._database.rows(query.order_by(runs.c.started_at.desc()))]
