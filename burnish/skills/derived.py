"""A target with no file of its own, whose text lies in those of skills."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar

from burnish.errors import RefusedError, StoppedError
from burnish.ledger.versions import Action, LockedVersions, Version, Versions
from burnish.skills.versions import VersionedSkill, required


class DerivedSkill(VersionedSkill, ABC):
    """Moving it moves its skills in the same transaction. A change made to one of them is a hand edit of this."""

    noun: ClassVar[str]
    changes_bodies: ClassVar[bool]
    """If so, a skill's new version is unproven, since the evidence says nothing of its other uses."""

    def __init__(self, name: str, path: Path, versions: Versions, members: Sequence[VersionedSkill]) -> None:
        super().__init__(name, path, versions)
        self.members = list({member.name: member for member in members}.values())

    @abstractmethod
    def joined(self, lives: Sequence[Version]) -> bytes:
        """This target's content, from its skills' versions."""

    @abstractmethod
    def share_of(self, content: bytes, member: VersionedSkill, live: Version) -> bytes:
        """A skill's content, with its part of this target's."""

    def on_disk(self) -> bytes:
        return self.joined([member.live() for member in self.members])

    def live(self) -> Version:
        content, live = self.on_disk(), self.versions.live(self.name)
        if live and live.content == content:
            return live
        with self.versions.locked(self.name) as locked:
            live, content = locked.live(), self.joined(self._lives(locked))
            if live and (staged := locked.staged(content, live.content)):
                locked.point_at(self._merged(locked, *staged))
            elif live is None or live.content != content:
                locked.point_at(number := locked.add(content, live.number if live else None))
                locked.record("edit" if live else "adopt", number, "file")
            return required(locked.live())

    def unwritten(self) -> StoppedError | None:
        return next(filter(None, (member.unwritten() for member in self.members)), None)

    def files(self, content: bytes) -> dict[Path, bytes]:
        lives = ((member, member.live()) for member in self.members)
        shares = ((member, live, self.share_of(content, member, live)) for member, live in lives)
        return {member.path: share for member, live, share in shares if share != live.content}

    def roll_back(self, to: int | None, *, actor: str, reason: str) -> Version:
        self.live()
        if to is None and [c.action for c in self.versions.history(self.name) if c.moved][-1] == "edit":
            raise RefusedError(
                f"The last change to '{self.name}' was made to one of its skills, or to its steps. "
                "Undo it there, or name a version with --to."
            )
        return super().roll_back(to, actor=actor, reason=reason)

    def swap(
        self,
        locked: LockedVersions,
        over: Version,
        target: Callable[[LockedVersions], int],
        action: Action,
        actor: str,
        reason: str,
        evidence: object,
    ) -> None:
        lives = self._lives(locked)
        if required(locked.live()).number != over.number or self.joined(lives) != over.content:
            raise RefusedError(f"Someone else has just changed a skill of '{self.name}'. See its history.")
        number = target(locked)
        new = next(version for version in locked.all() if version.number == number)
        if set(self.parse(new.content).components) != set(self.parse(over.content).components):
            raise RefusedError(f"That version of '{self.name}' has other skills than the {self.noun} has now.")
        for member, live in zip(self.members, lives, strict=True):
            if (content := self.share_of(new.content, member, live)) != live.content:
                why = f"with version {number} of the {self.noun} {self.name}" + (f": {reason}" if reason else "")
                found = partial(self._version_with, content, live, action)
                member.swap(locked.of(member.name), live, found, action, actor, why, None)
        locked.point_at(number)
        locked.record(action, number, actor, reason, evidence)

    def _lives(self, locked: LockedVersions) -> list[Version]:
        return [required(locked.of(member.name).live()) for member in self.members]

    def _version_with(self, content: bytes, live: Version, action: Action, locked: LockedVersions) -> int:
        known = (version.number for version in locked.all() if version.content == content and action == "rollback")
        proven = live.proven and action == "promote" and not self.changes_bodies
        return next(known, None) or locked.add(content, live.number, proven=proven)
