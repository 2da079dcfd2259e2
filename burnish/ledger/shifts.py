"""What `watch` has spent, by day."""

from dataclasses import dataclass, field
from datetime import date, datetime, time

from sqlalchemy import delete, func, insert, select

from burnish.ledger.database import Database
from burnish.ledger.schema import calls, shifts
from burnish.records import Usage, from_json


@dataclass(frozen=True)
class Spent:
    rollouts: int = 0
    judged: int = 0
    usage: Usage = field(default_factory=Usage)


class Shifts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def book(self, operation: str, skill: str, day: date, *, rollouts: int = 0, judged: int = 0) -> None:
        """Before the work, at its most, so that a crash counts it. Then again, at what it took."""
        key = {"operation": operation, "day": day.isoformat()}
        with self._database.write() as connection:
            connection.execute(delete(shifts).filter_by(**key))
            connection.execute(insert(shifts), {**key, "skill": skill, "rollouts": rollouts, "judged": judged})

    def days(self, operation: str) -> dict[date, int]:
        """The rollouts booked for it. Empty if `watch` did not start it."""
        rows = self._database.rows(select(shifts).filter_by(operation=operation))
        return {date.fromisoformat(row.day): row.rollouts for row in rows}

    def spent(self, day: date) -> Spent:
        sums = (func.coalesce(func.sum(column), 0) for column in shifts.c["rollouts", "judged"])
        booked = self._database.rows(select(*sums).where(shifts.c.day == day.isoformat()))[0]
        midnight = datetime.combine(day, time()).timestamp()
        paid = select(calls.c.usage).where(calls.c.operation.in_(select(shifts.c.operation)), calls.c.at >= midnight)
        return Spent(
            booked[0], booked[-1], sum((from_json(Usage, row.usage) for row in self._database.rows(paid)), Usage())
        )
