"""Each version's bytes, the live pointer, and the record of its moves."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, bindparam, case, func, insert, select, update

from burnish.errors import InputError
from burnish.ledger.actors import actor_name
from burnish.ledger.database import Database
from burnish.ledger.redaction import redact
from burnish.ledger.schema import canaries, changes, live, versions

Action = Literal["adopt", "edit", "keep", "promote", "force", "rollback", "canary", "withdraw", "branch"]
_STAGING = ("canary", "branch")
_ASIDE = ("keep", "withdraw", *_STAGING)
_ALL = select(versions).where(versions.c.skill == bindparam("name")).order_by(versions.c.number)
_ONE = _ALL.where(versions.c.number == bindparam("wanted"))
_LIVE = (
    select(versions, live.c.stale_file, canaries.c.version.label("canary"))
    .join(live, (live.c.skill == versions.c.skill) & (live.c.version == versions.c.number))
    .outerjoin(canaries, (canaries.c.skill == versions.c.skill) & (canaries.c.state == "running"))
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
    canary: int | None = None
    """On the live version, the number of the one that serves a share of its requests."""


@dataclass(frozen=True)
class Change:
    action: Action
    """`adopt` a skill's first file, or a hand `edit`; `keep` an edit that was never live; move the pointer;
    start a `canary`, or `withdraw` it; or put a candidate on a git `branch`.
    """
    version: int
    proven: bool
    run: str | None
    actor: str
    reason: str
    evidence: dict[str, Any] | None
    at: float

    @property
    def moved(self) -> bool:
        """Whether it made its version the live one."""
        return self.action not in _ASIDE

    @property
    def grounds(self) -> str:
        test = self.evidence["test"] if self.evidence else {}
        gain = f"{test['live']:.2f} -> {test['candidate']:.2f} on {test['n']} sealed cases" if test.get("n") else ""
        gain += f", {test['generated']} of them model-generated" if test.get("generated") else ""
        run = f"run {self.run}" if self.evidence else ""
        return "; ".join(filter(None, ["proven" if self.proven else "unproven", gain, run, self.reason]))


class Versions:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.is_shared = database.is_shared

    def live(self, skill: str) -> Version | None:
        return next((Version(**row._asdict()) for row in self._database.rows(_LIVE, {"name": skill})), None)

    def all(self, skill: str) -> list[Version]:
        return [Version(**row._asdict()) for row in self._database.rows(_ALL, {"name": skill})]

    def get(self, skill: str, number: int) -> Version:
        return Version(**self._database.rows(_ONE, {"name": skill, "wanted": number})[0]._asdict())

    def skills(self) -> list[str]:
        return [row.skill for row in self._database.rows(select(live.c.skill).order_by(live.c.skill))]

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
        self.connection = connection
        self.skill = skill

    def of(self, skill: str) -> LockedVersions:
        """Another skill's, in the same transaction."""
        return LockedVersions(self.connection, skill)

    def live(self) -> Version | None:
        row = self.connection.execute(_LIVE, {"name": self.skill}).first()
        return None if row is None else Version(**row._asdict())

    def all(self) -> list[Version]:
        return [Version(**row._asdict()) for row in self.connection.execute(_ALL, {"name": self.skill})]

    def moves(self) -> list[tuple[Action, Version]]:
        """Each version that has been live, with what made it so. The live one comes first."""
        query = select(changes).where(changes.c.skill == self.skill, changes.c.action.not_in(_ASIDE))
        versions = {version.number: version for version in self.all()}
        rows = self.connection.execute(query.order_by(changes.c.number.desc()))
        return [(row.action, versions[row.version]) for row in rows]

    def staged(self, content: bytes, over: bytes) -> tuple[Version, Any] | None:
        """The version that was put on a branch or in a canary to replace the bytes `over`, with its evidence."""
        staging = select(changes).where(changes.c.skill == self.skill, changes.c.action.in_(_STAGING))
        versions = {version.number: version for version in self.all()}
        for row in self.connection.execute(staging.order_by(changes.c.number.desc())).all():
            version = versions[row.version]
            if version.content == content and version.previous and versions[version.previous].content == over:
                return version, row.evidence
        return None

    def add(self, content: bytes, previous: int | None, *, proven: bool = False, run: str | None = None) -> int:
        if redact(text := content.decode(errors="replace")) != text:  # the bytes must stay exact, so refuse them
            raise InputError(f"The text of '{self.skill}' contains a key from the environment. Take it out.")
        last = self.connection.scalar(select(func.max(versions.c.number)).where(versions.c.skill == self.skill))
        number = int(last or 0) + 1
        values = {"number": number, "content": content, "previous": previous, "proven": proven, "run": run}
        self.connection.execute(insert(versions), {"skill": self.skill, **values})
        return number

    def point_at(self, version: int, stale_file: str | None = None) -> None:
        """A canary ends with the version that it was tried against."""
        running = canaries.c.skill == self.skill, canaries.c.state == "running", canaries.c.base != version
        ending = case((canaries.c.version == version, "promoted"), else_="superseded")
        self.connection.execute(update(canaries).where(*running).values(state=ending))
        values = {"version": version, "stale_file": stale_file}
        if not self.connection.execute(update(live).where(live.c.skill == self.skill), values).rowcount:
            self.connection.execute(insert(live), {"skill": self.skill, **values})

    def record(self, action: Action, version: int, actor: str, reason: str = "", evidence: object = None) -> None:
        values = {"action": action, "version": version, "actor": actor_name(actor), "reason": reason}
        self.connection.execute(
            insert(changes), {"skill": self.skill, "at": time.time(), "evidence": evidence, **values}
        )
