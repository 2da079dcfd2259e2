"""The journal of paid calls."""

import time
from dataclasses import dataclass
from typing import Any

from sqlalchemy import delete, func, insert, select, update

from burnish.ledger.database import Database
from burnish.ledger.schema import calls
from burnish.records import Usage, from_json, total_by_role

NO_MODEL = "runner"
"""The role of an entry that holds a whole run of an agent."""
ACTED = "acted"
"""The place of an entry that says a tool was called."""

_INSERT = insert(calls).returning(calls.c.number)


@dataclass(frozen=True)
class Call:
    place: str
    role: str
    model: str
    usage: Usage
    reply: dict[str, Any] | None = None
    """None for a call that may have been billed but whose reply never came; `usage` is then its worst case."""


class Calls:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, operation: str, call: Call) -> int:
        with self._database.write() as connection:
            return int(
                connection.execute(_INSERT, {**vars(call), "operation": operation, "at": time.time()}).scalar_one()
            )

    def settle(self, number: int, call: Call) -> None:
        with self._database.write() as connection:
            connection.execute(update(calls).where(calls.c.number == number).values(usage=call.usage, reply=call.reply))

    def withdraw(self, number: int) -> None:
        with self._database.write() as connection:
            connection.execute(delete(calls).where(calls.c.number == number))

    def of(self, operation: str) -> list[Call]:
        rows = self._database.rows(select(calls).where(calls.c.operation == operation).order_by(calls.c.number))
        return [Call(row.place, row.role, row.model, from_json(Usage, row.usage), row.reply) for row in rows]

    def last_at(self, operation: str) -> float | None:
        found: float | None = self._database.rows(select(func.max(calls.c.at)).filter_by(operation=operation))[0][0]
        return found

    def acted(self, operation: str) -> bool:
        return bool(self._database.rows(select(calls.c.number).filter_by(operation=operation, place=ACTED)))

    def usage(self, operation: str) -> dict[str, Usage]:
        """By role. A lost call counts at its worst case."""
        rows = self._database.rows(select(calls.c.role, calls.c.usage).where(calls.c.operation == operation))
        return total_by_role({row.role: from_json(Usage, row.usage)} for row in rows if row.role != NO_MODEL)
