"""Versions that serve a share of the requests beside the live one, and how each side has done."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import bindparam, delete, insert, select, update

from burnish.ledger.database import Database
from burnish.ledger.schema import canaries
from burnish.ledger.versions import LockedVersions

Count = Literal["drawn", "passed", "missed", "unmeasured"]

_LATEST = (
    select(canaries)
    .where(canaries.c.skill == bindparam("name"))
    .order_by((canaries.c.state == "running").desc(), canaries.c.version.desc())
    .limit(1)
)


@dataclass(frozen=True)
class Canary:
    """A request is drawn for one side, and then counted by how its first draft went."""

    skill: str
    version: int
    base: int
    share: float
    state: Literal["running", "promoted", "withdrawn", "superseded"] = "running"
    drawn: int = 0
    passed: int = 0
    missed: int = 0
    unmeasured: int = 0
    live_drawn: int = 0
    live_passed: int = 0
    live_missed: int = 0
    live_unmeasured: int = 0

    @property
    def measured(self) -> int:
        return self.passed + self.missed

    @property
    def at_best(self) -> tuple[int, int, int, int]:
        """Each side's passes and the rest, if all that is in flight ends in the canary's favour.

        Counting only what has ended would turn a side's speed into evidence. An outage meets both sides alike, unless
        the canary is its cause.
        """
        lost = self.missed + self.unmeasured
        return self.drawn - lost, lost, self.live_passed, self.live_drawn - self.live_passed

    @property
    def standing(self) -> str:
        own, live = self.measured + self.unmeasured, self.live_passed + self.live_missed + self.live_unmeasured
        return (
            f"{self.passed:,} of its {own:,} first drafts passed, "
            f"and {self.live_passed:,} of version {self.base}'s {live:,}"
        )


class Canaries:
    def __init__(self, database: Database) -> None:
        self._database = database

    def latest(self, skill: str) -> Canary | None:
        return next((Canary(**row._asdict()) for row in self._database.rows(_LATEST, {"name": skill})), None)


def start(locked: LockedVersions, canary: Canary) -> None:
    locked.connection.execute(delete(canaries).filter_by(skill=canary.skill, version=canary.version))
    locked.connection.execute(insert(canaries), vars(canary))


def count(locked: LockedVersions, version: int, what: Count, *, own: bool) -> Canary | None:
    """None if it has ended since the request began."""
    name = what if own else f"live_{what}"
    change = update(canaries).filter_by(skill=locked.skill, version=version, state="running")
    row = locked.connection.execute(change.values({name: canaries.c[name] + 1}).returning(canaries)).first()
    return row and Canary(**row._asdict())


def withdraw(locked: LockedVersions, version: int, actor: str, reason: str) -> None:
    change = update(canaries).filter_by(skill=locked.skill, version=version, state="running")
    if locked.connection.execute(change.values(state="withdrawn")).rowcount:
        locked.record("withdraw", version, actor, reason)
