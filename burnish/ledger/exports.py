"""How far each view of the ledger has caught up."""

from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, update

from burnish.ledger.database import Database
from burnish.ledger.schema import exports, traces

EXPORTING = "mlflow"
"""The lock of whoever reads a mark and then moves it."""
TRACES = "traces"
"""Ends the key of a mark whose `number` is that of the last trace exported."""
PRUNED = "pruned"
"""The mark that says up to when each skill's traces were deleted. Under "" it is every skill's."""


class Exports:
    def __init__(self, database: Database) -> None:
        self._database = database

    def mark(self, key: str) -> dict[str, Any]:
        return next((row.mark for row in self._database.rows(select(exports).where(exports.c.key == key))), {})

    def set_mark(self, key: str, mark: dict[str, Any]) -> None:
        with self._database.exclusive() as connection:
            connection.execute(delete(exports).where(exports.c.key == key))
            connection.execute(insert(exports), {"key": key, "mark": mark})


def rewind(connection: Connection) -> None:
    """SQLite gives out the numbers of the newest traces again once they are deleted, and no export may skip those."""
    last = connection.scalar(select(func.max(traces.c.number))) or 0
    for row in connection.execute(select(exports).where(exports.c.key.endswith(f"/{TRACES}"))).all():
        if row.mark["number"] > last:
            connection.execute(update(exports).filter_by(key=row.key).values(mark=row.mark | {"number": last}))
