"""Totals that several machines add to, each within a cap."""

from sqlalchemy import delete, insert, select, update

from burnish.ledger.database import Database
from burnish.ledger.schema import budgets
from burnish.records import Usage


class Budgets:
    def __init__(self, database: Database) -> None:
        self._database = database

    def open(self, name: str, spent: Usage) -> None:
        with self._database.exclusive() as connection:
            connection.execute(delete(budgets).filter_by(name=name))
            connection.execute(
                insert(budgets).values(name=name, tokens=spent.tokens, cost=spent.cost or 0, in_flight=0)
            )

    def take(self, name: str, worst: Usage, max_tokens: int | None, max_cost: float | None) -> bool:
        """In one statement, so that no two machines can both take the last of it."""
        tokens, cost = budgets.c.tokens + worst.tokens, budgets.c.cost + (worst.cost or 0)
        within = [total <= cap for total, cap in ((tokens, max_tokens), (cost, max_cost)) if cap is not None]
        change = update(budgets).filter_by(name=name).where(*within)
        with self._database.write() as connection:
            return bool(
                connection.execute(change.values(tokens=tokens, cost=cost, in_flight=budgets.c.in_flight + 1)).rowcount
            )

    def settle(self, name: str, worst: Usage, used: Usage) -> None:
        change = (
            update(budgets)
            .filter_by(name=name)
            .values(
                tokens=budgets.c.tokens + (used.tokens - worst.tokens),
                cost=budgets.c.cost + ((used.cost or 0) - (worst.cost or 0)),
                in_flight=budgets.c.in_flight - 1,
            )
        )
        with self._database.write() as connection:
            connection.execute(change)

    def state(self, name: str) -> tuple[Usage, int]:
        """What is spent or reserved, and how many calls are in flight."""
        row = self._database.rows(select(budgets).filter_by(name=name))[0]
        return Usage(0, row.tokens, 0, row.cost), row.in_flight
