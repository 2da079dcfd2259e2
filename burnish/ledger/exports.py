"""How far each view of the ledger has caught up."""

from typing import Any

from sqlalchemy import delete, insert, select

from burnish.ledger.database import Database
from burnish.ledger.schema import exports


class Exports:
    def __init__(self, database: Database) -> None:
        self._database = database

    def mark(self, key: str) -> dict[str, Any]:
        return next((row.mark for row in self._database.rows(select(exports).where(exports.c.key == key))), {})

    def set_mark(self, key: str, mark: dict[str, Any]) -> None:
        with self._database.exclusive() as connection:
            connection.execute(delete(exports).where(exports.c.key == key))
            connection.execute(insert(exports), {"key": key, "mark": mark})
