"""Evolutions and comparisons, and what their searches emitted."""

import time
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, Text, delete, insert, select, type_coerce, update

from burnish.ledger.database import Database
from burnish.ledger.schema import attachments, events, runs
from burnish.records import CandidateJudged, RoundEnded, from_json

RunStatus = Literal["running", "stopped", "finished"]
RunKind = Literal["evolution", "comparison", "arm"]
"""An `arm` run is one optimizer with one seed, within a comparison."""
StoredEvent = CandidateJudged | RoundEnded
_IMPROVED = '"outcome":"improved"'
_KINDS: dict[str, type[StoredEvent]] = {"CandidateJudged": CandidateJudged, "RoundEnded": RoundEnded}


@dataclass(frozen=True)
class StoredRun:
    id: str
    skill: str
    kind: RunKind
    parent: str | None
    status: RunStatus
    """A run whose process was killed stays `running`."""
    plan: dict[str, Any]
    choice: dict[str, Any] | None
    report: dict[str, Any] | None
    started_at: float


class Runs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(
        self,
        run: str,
        skill: str,
        plan: object,
        cases: object,
        choice: object,
        kind: RunKind = "evolution",
        parent: str | None = None,
    ) -> None:
        values = {
            "id": run,
            "skill": skill,
            "kind": kind,
            "parent": parent,
            "plan": plan,
            "cases": cases,
            "choice": choice,
        }
        with self._database.write() as connection:
            connection.execute(insert(runs), {**values, "status": "running", "started_at": time.time()})

    def update(self, run: str, **values: object) -> None:
        with self._database.write() as connection:
            connection.execute(update(runs).where(runs.c.id == run), values)

    def get(self, run: str) -> StoredRun | None:
        return next(iter(self._select(runs.c.id == run)), None)

    def of(self, skill: str, kind: RunKind = "evolution") -> list[StoredRun]:
        """Newest first."""
        return self._select((runs.c.skill == skill) & (runs.c.kind == kind))

    def all(self, skill: str) -> list[StoredRun]:
        """Of every kind, newest first."""
        return self._select(runs.c.skill == skill)

    def latest(self, offset: int, limit: int) -> list[StoredRun]:
        """Every skill's evolutions and comparisons, newest first."""
        page = select(runs.c.id).where(runs.c.kind != "arm").order_by(runs.c.started_at.desc())
        return self._select(runs.c.id.in_(page.offset(offset).limit(limit)))

    def proven(self) -> list[StoredRun]:
        """Every skill's that ended `improved`, newest first."""
        return self._select((runs.c.kind == "evolution") & type_coerce(runs.c.report, Text).contains(_IMPROVED))

    def within(self, comparison: str) -> list[StoredRun]:
        """Oldest first."""
        return self._select(runs.c.parent == comparison)[::-1]

    def attach(self, run: str, name: str, content: object) -> None:
        """Keep something with a run, in place of what had that name. Attachments are never exported to MLflow."""
        with self._database.write() as connection:
            connection.execute(delete(attachments).where(attachments.c.run == run, attachments.c.name == name))
            connection.execute(insert(attachments), {"run": run, "name": name, "content": content})

    def attachment(self, run: str, name: str) -> Any:
        query = select(attachments.c.content).where(attachments.c.run == run, attachments.c.name == name)
        return next((row.content for row in self._database.rows(query)), None)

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
