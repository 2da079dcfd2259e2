"""The webhook's outbox."""

import time

from sqlalchemy import delete, func, insert, select, update

from burnish.ledger.database import Database
from burnish.ledger.requests import ID_CHARS
from burnish.ledger.schema import deliveries, reviews, traces


class Deliveries:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, trace: str) -> None:
        with self._database.write() as connection:
            connection.execute(insert(deliveries), {"trace": trace, "tries": 0, "due_at": 0})

    def claim(self, seconds: float) -> tuple[str, int] | None:
        """One that waits for no review, with its tries so far. No other gateway gets it for so many `seconds`."""
        due = select(deliveries).join(reviews, reviews.c.trace == deliveries.c.trace)
        due = due.where(reviews.c.state != "pending", deliveries.c.due_at <= time.time())
        step = reviews.alias()
        held_again = select(func.substr(step.c.trace, 1, ID_CHARS)).join(traces, traces.c.id == step.c.trace)
        held_again = held_again.where(
            step.c.pipeline.is_not(None), step.c.state == "pending", traces.c.status == "held"
        )
        due = due.where(func.substr(deliveries.c.trace, 1, ID_CHARS).not_in(held_again))
        for row in self._database.rows(due.order_by(deliveries.c.due_at).limit(8)):
            unclaimed = update(deliveries).filter_by(trace=row.trace, due_at=row.due_at)
            with self._database.write() as connection:
                if connection.execute(unclaimed.values(due_at=time.time() + seconds)).rowcount:
                    return row.trace, row.tries
        return None

    def put_off(self, trace: str, tries: int, seconds: float) -> None:
        with self._database.write() as connection:
            connection.execute(
                update(deliveries).filter_by(trace=trace).values(tries=tries, due_at=time.time() + seconds)
            )

    def remove(self, trace: str) -> None:
        with self._database.write() as connection:
            connection.execute(delete(deliveries).filter_by(trace=trace))
