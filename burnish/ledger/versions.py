"""Each version's bytes, the live pointer, and the record of its moves."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, bindparam, func, insert, select, update

from burnish.errors import InputError
from burnish.ledger.actors import actor_name
from burnish.ledger.database import Database
from burnish.ledger.redaction import redact
from burnish.ledger.schema import changes, live, versions

Action = Literal["adopt", "edit", "keep", "promote", "force", "rollback"]
_ALL = select(versions).where(versions.c.skill == bindparam("name")).order_by(versions.c.number)
_LIVE = (
    select(versions, live.c.stale_file)
    .join(live, (live.c.skill == versions.c.skill) & (live.c.version == versions.c.number))
    .where(live.c.skill == bindparam("name"))
)


@dataclass(frozen=True)
class Version:
    skill: str
    number: int
    content: bytes
    previous: int | None
    """The version that was live before this one, which a rollback returns to."""
    proven: bool
    run: str | None
    stale_file: str | None = None
    """On the live version, the digest of an older file that has yet to be overwritten with it."""


@dataclass(frozen=True)
class Change:
    action: Action
    """`adopt` a skill's first file, or a hand `edit`; `keep` an edit that was never live; or move the pointer."""
    version: int
    proven: bool
    run: str | None
    actor: str
    reason: str
    evidence: dict[str, Any] | None
    at: float


class Versions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def live(self, skill: str) -> Version | None:
        return next((Version(**row._asdict()) for row in self._database.rows(_LIVE, {"name": skill})), None)

    def all(self, skill: str) -> list[Version]:
        return [Version(**row._asdict()) for row in self._database.rows(_ALL, {"name": skill})]

    def skills(self) -> list[str]:
        return [row.skill for row in self._database.rows(select(live.c.skill))]

    def history(self, skill: str) -> list[Change]:
        columns = changes.c["action", "version", "actor", "reason", "evidence", "at"]
        query = (
            select(*columns, versions.c.proven, versions.c.run)
            .join(versions, (versions.c.skill == changes.c.skill) & (versions.c.number == changes.c.version))
            .where(changes.c.skill == skill)
            .order_by(changes.c.number)
        )
        return [Change(**row._asdict()) for row in self._database.rows(query)]

    @contextmanager
    def locked(self, skill: str) -> Iterator[LockedVersions]:
        with self._database.exclusive() as connection:
            yield LockedVersions(connection, skill)


class LockedVersions:
    """One skill's versions inside a transaction, where comparing the live one and swapping it is a single step."""

    def __init__(self, connection: Connection, skill: str) -> None:
        self._connection = connection
        self._skill = skill

    def of(self, skill: str) -> LockedVersions:
        """Another skill's, in the same transaction."""
        return LockedVersions(self._connection, skill)

    def live(self) -> Version | None:
        row = self._connection.execute(_LIVE, {"name": self._skill}).first()
        return None if row is None else Version(**row._asdict())

    def all(self) -> list[Version]:
        return [Version(**row._asdict()) for row in self._connection.execute(_ALL, {"name": self._skill})]

    def add(self, content: bytes, previous: int | None, *, proven: bool = False, run: str | None = None) -> int:
        if redact(text := content.decode(errors="replace")) != text:  # the bytes must stay exact, so refuse them
            raise InputError(f"The SKILL.md of '{self._skill}' contains a key from the environment. Take it out.")
        last = self._connection.scalar(select(func.max(versions.c.number)).where(versions.c.skill == self._skill))
        number = int(last or 0) + 1
        values = {"number": number, "content": content, "previous": previous, "proven": proven, "run": run}
        self._connection.execute(insert(versions), {"skill": self._skill, **values})
        return number

    def point_at(self, version: int, stale_file: str | None = None) -> None:
        values = {"version": version, "stale_file": stale_file}
        if not self._connection.execute(update(live).where(live.c.skill == self._skill), values).rowcount:
            self._connection.execute(insert(live), {"skill": self._skill, **values})

    def record(self, action: Action, version: int, actor: str, reason: str = "", evidence: object = None) -> None:
        values = {"action": action, "version": version, "actor": actor_name(actor), "reason": reason}
        self._connection.execute(
            insert(changes), {"skill": self._skill, "at": time.time(), "evidence": evidence, **values}
        )
