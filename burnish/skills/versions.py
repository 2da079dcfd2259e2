"""Keeps a skill's file and its versions in step. The ledger decides, and the file follows."""

from collections.abc import Callable
from pathlib import Path

from burnish.errors import InputError, RefusedError, StoppedError, suggestion
from burnish.files.atomic import write_atomically
from burnish.files.text import read_bytes
from burnish.ledger.versions import Action, LockedVersions, Version, Versions
from burnish.records import digest
from burnish.skills.document import MAX_BYTES, SkillFile


class VersionedSkill:
    def __init__(self, name: str, path: Path, versions: Versions, *, require_promotion: bool = False) -> None:
        self.name = name
        self.path = path
        self.versions = versions
        self._require_promotion = require_promotion
        self._parsed: tuple[bytes, SkillFile] | None = None

    def live(self) -> Version:
        """Asked on every request, so that the one after a promotion, a rollback or an edit gets the new text."""
        live = self.versions.live(self.name)
        if live and not live.stale_file and (self._require_promotion or live.content == self.on_disk()):
            return live
        with self.versions.locked(self.name) as locked:
            return self._reconcile(locked)

    def parse(self, content: bytes) -> SkillFile:
        parsed = self._parsed
        if parsed is None or parsed[0] != content:
            parsed = self._parsed = content, SkillFile.parse(content, self.path)
        return parsed[1]

    def on_disk(self) -> bytes:
        return read_bytes(self.path, MAX_BYTES) if self.path.exists() else b""

    def version(self, number: int) -> Version:
        versions = {str(version.number): version for version in self.versions.all(self.name)}
        if str(number) not in versions:
            raise InputError(f"'{self.name}' has no version {number}. {suggestion('', versions)}")
        return versions[str(number)]

    def promote(
        self, content: bytes, over: Version, *, proven: bool, run: str | None, actor: str, reason: str, evidence: object
    ) -> Version:
        self.parse(content)
        action: Action = "promote" if proven else "force"
        return self._move(
            over,
            lambda locked: locked.add(content, over.number, proven=proven, run=run),
            action,
            actor,
            reason,
            evidence,
        )

    def roll_back(self, to: int | None, *, actor: str, reason: str) -> Version:
        """With no `to`, undo the last change: a hand edit that left the file unreadable, or else the live version."""
        try:
            live = self.live()
            target = live.previous
        except InputError:
            if (stored := self.versions.live(self.name)) is None:
                raise
            live, target = stored, stored.number
        if to is not None:
            target = self.version(to).number
        if target is None:
            raise RefusedError(f"Version {live.number} of '{self.name}' has no earlier version to return to.")
        return self._move(live, lambda _: target, "rollback", actor, reason)

    def _move(
        self,
        over: Version,
        target: Callable[[LockedVersions], int],
        action: Action,
        actor: str,
        reason: str,
        evidence: object = None,
    ) -> Version:
        with self.versions.locked(self.name) as locked:
            self.swap(locked, over, target, action, actor, reason, evidence)
        # A crash here is safe: `stale_file` tells the next reader that the file is behind, not edited.
        return self.live()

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
        live, file = locked.live(), self.on_disk()
        if live is None or live.number != over.number:
            raise RefusedError(f"Someone else has just changed the live version of '{self.name}'. See its history.")
        number = target(locked)
        if file != live.content and digest(file) != live.stale_file:
            if action == "promote":
                raise RefusedError(f"{self.path} was edited after the run began. Undo the edit, or evolve again.")
            if file and all(file != version.content for version in locked.all()):  # about to be overwritten
                locked.record("keep", locked.add(file, live.number), "file")
        locked.point_at(number, stale_file=digest(file))
        locked.record(action, number, actor, reason, evidence)

    def _reconcile(self, locked: LockedVersions) -> Version:
        live, file = locked.live(), self.on_disk()
        if live and live.stale_file == digest(file):
            try:
                write_atomically(self.path, live.content)
            except OSError as error:
                cause = f"version {live.number} is live, but the file cannot be written: {error.strerror}"
                raise StoppedError(f"{self.path}: {cause}. The next command will try again.") from None
            number = live.number
        elif live and (self._require_promotion or file == live.content):
            number = live.number
        elif live and not file:
            raise InputError(f"{self.path} is missing or empty. `burnish rollback {self.name}` restores it.")
        else:
            self.parse(file)
            number = locked.add(file, live.number if live else None)
            locked.record("edit" if live else "adopt", number, "file")
        locked.point_at(number)
        return next(version for version in locked.all() if version.number == number)
