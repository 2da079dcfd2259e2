"""What an application's users said of the outputs that they got."""

import time
from dataclasses import dataclass

from sqlalchemy import delete, func, insert, select

from burnish.ledger.database import Database
from burnish.ledger.schema import feedback


@dataclass(frozen=True)
class Opinion:
    trace: str
    skill: str
    good: bool
    comment: str
    at: float


class Feedback:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, trace: str, skill: str, good: bool, comment: str) -> Opinion:
        """In place of any earlier word on that trace, so that a request which is sent twice counts once."""
        opinion = Opinion(trace, skill, good, comment, time.time())
        with self._database.exclusive() as connection:
            connection.execute(delete(feedback).filter_by(trace=trace))
            connection.execute(insert(feedback), vars(opinion))
        return opinion

    def on(self, trace: str) -> Opinion | None:
        return next(
            (Opinion(**row._asdict()) for row in self._database.rows(select(feedback).filter_by(trace=trace))), None
        )

    def complaints(self, skill: str, limit: int) -> list[Opinion]:
        """Newest first."""
        query = select(feedback).filter_by(skill=skill, good=False).order_by(feedback.c.at.desc()).limit(limit)
        return [Opinion(**row._asdict()) for row in self._database.rows(query)]

    def counts(self, skill: str) -> tuple[int, int]:
        """Good, and bad."""
        query = select(feedback.c.good, func.count().label("n")).filter_by(skill=skill).group_by(feedback.c.good)
        found = {row.good: row.n for row in self._database.rows(query)}
        return found.get(True, 0), found.get(False, 0)
