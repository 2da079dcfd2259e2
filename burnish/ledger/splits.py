"""Which split each input and group is in, and how often the sealed one has been looked at."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from sqlalchemy import Connection, delete, func, insert, select, update

from burnish.errors import RefusedError
from burnish.ledger.database import Database
from burnish.ledger.schema import looks, seals, splits
from burnish.records import Split
from burnish.stats import MAX_LOOKS

StoredSplit = Split | Literal["retired"]
"""`retired` was sealed once, and now counts as train."""
SplitTable = Mapping[str, StoredSplit]


class Splits:
    def __init__(self, database: Database) -> None:
        self._database = database

    def extend(self, skill: str, assign: Callable[[SplitTable], SplitTable], *, store: bool) -> tuple[SplitTable, int]:
        """Add what `assign` returns, given the stored table. Returns the whole table and its sealed generation."""
        with self._database.exclusive() as connection:
            rows = connection.execute(select(splits).where(splits.c.skill == skill))
            stored = {row.key: row.split for row in rows}
            added = assign(stored)
            if added and store:
                connection.execute(insert(splits), [{"skill": skill, "key": k, "split": s} for k, s in added.items()])
            return {**stored, **added}, _generation(connection, skill)

    def elsewhere(self, skills: Sequence[str]) -> set[tuple[str, bool]]:
        """Each key that these have placed, and whether as sealed."""
        rows = self._database.rows(select(splits).where(splits.c.skill.in_(skills))) if skills else ()
        return {(row.key, row.split == "test") for row in rows}

    def looks_spent(self, skill: str, generation: int) -> int:
        query = select(func.count()).where(looks.c.skill == skill, looks.c.generation == generation)
        return int(self._database.rows(query)[0][0])

    def spend_look(self, skill: str, generation: int, run: str, counts: Callable[[int], bool]) -> int:
        """The number of this run's look, from 1, which is spent if it `counts`. A resumed run keeps its number."""
        with self._database.exclusive() as connection:
            if number := connection.scalar(select(looks.c.number).where(looks.c.run == run)):
                return int(number)
            if _generation(connection, skill) != generation:
                raise RefusedError("This run's sealed cases have been retired, so they prove nothing. Start a new run.")
            same_seal = select(func.count()).where(looks.c.skill == skill, looks.c.generation == generation)
            number = int(connection.scalar(same_seal) or 0) + 1
            if not counts(number):
                return number
            connection.execute(insert(looks), {"run": run, "skill": skill, "generation": generation, "number": number})
            if number == MAX_LOOKS:
                _retire(connection, skill)
            return number

    def forget(self, skill: str) -> None:
        """Retired cases were shown, so they stay retired."""
        with self._database.exclusive() as connection:
            connection.execute(delete(splits).where(splits.c.skill == skill, splits.c.split != "retired"))

    def retire(self, skill: str) -> None:
        with self._database.exclusive() as connection:
            _retire(connection, skill)


def _generation(connection: Connection, skill: str) -> int:
    return int(connection.scalar(select(seals.c.generation).where(seals.c.skill == skill)) or 0)


def _retire(connection: Connection, skill: str) -> None:
    generation = _generation(connection, skill) + 1
    connection.execute(update(splits).where(splits.c.skill == skill, splits.c.split == "test").values(split="retired"))
    connection.execute(delete(seals).where(seals.c.skill == skill))
    connection.execute(insert(seals), {"skill": skill, "generation": generation})
