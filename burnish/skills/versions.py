"""Keeps a skill's file and its versions in step. The ledger decides, and the file follows."""

import glob
import logging
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from burnish.errors import InputError, RefusedError, StoppedError, suggestion
from burnish.files.atomic import write_atomically
from burnish.files.text import read_bytes
from burnish.ledger import canaries
from burnish.ledger.canaries import Canary
from burnish.ledger.versions import Action, LockedVersions, Version, Versions
from burnish.records import Components, digest
from burnish.skills.checkouts import outdated_base, was_live
from burnish.skills.document import MAX_BYTES, Document, SkillFile

_log = logging.getLogger("burnish")


@dataclass(frozen=True)
class Approved:
    """What may take the place of the version `over`."""

    content: bytes
    over: Version
    proven: bool = False
    run: str | None = None
    evidence: dict[str, Any] | None = None

    def stored_in(self, locked: LockedVersions) -> int:
        """A canary or a branch keeps its number when it goes live."""
        staged = locked.staged(self.content, self.over.content)
        if staged and (staged[0].proven, staged[0].run) == (self.proven, self.run):
            return staged[0].number
        return locked.add(self.content, self.over.number, proven=self.proven, run=self.run)


class VersionedSkill:
    """A subclass is another kind of target. A version with no bytes stands for having no skill, and so no file."""

    takes_requests: ClassVar[bool] = True

    def __init__(
        self, name: str, path: Path, versions: Versions, *, require_promotion: bool = False, draft: Path | None = None
    ) -> None:
        """`draft` is where a new skill waits until it has beaten having none."""
        self.name = name
        self.path = path
        self.versions = versions
        self._require_promotion = require_promotion
        self._draft = draft
        self._left_behind: tuple[int, bytes] | None = None
        """A file that cannot follow this version, and need not be looked into again."""
        self._unwritten: StoppedError | None = None
        self._parsed: tuple[bytes, Document] | None = None

    def live(self) -> Version:
        """Asked on every request, so that the one after a promotion, a rollback or an edit gets the new text."""
        live = self.versions.live(self.name)
        if live and self.versions.is_shared:
            if (file := self.on_disk()) == live.content or self._left_behind == (live.number, file):
                return live
        elif live and not live.stale_file and (self._require_promotion or live.content == self.on_disk()):
            return live
        with self.versions.locked(self.name) as locked:
            return self._reconcile(locked)

    def read(self, content: bytes) -> Document:
        return SkillFile.parse(content, self.path)

    def parse(self, content: bytes) -> Document:
        if not content:
            return SkillFile(draft.head if (draft := self.draft()) else b"", "")
        parsed = self._parsed
        if parsed is None or parsed[0] != content:
            parsed = self._parsed = content, self.read(content)
        return parsed[1]

    @property
    def candidate_name(self) -> str:
        """Of the file in which a run leaves its result."""
        return "SKILL.md"

    def draft(self) -> SkillFile | None:
        if self._draft is None or not self._draft.exists():
            return None
        return SkillFile.parse(read_bytes(self._draft, MAX_BYTES), self._draft)

    def served(self, components: Components) -> Components:
        """What a runner is given."""
        return components

    def lay_out(self, folder: Path, skill_dir: str, body: str) -> Path:
        """Put a copy with this body where an outside agent looks for it, and return its file."""
        copy = folder / skill_dir / self.name / "SKILL.md"
        if self.path.exists():
            shutil.copytree(self.path.parent, copy.parent, ignore=shutil.ignore_patterns(".*", self.path.name))
        if body:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(self.parse(self.live().content).head + body.encode())
        return copy

    def files(self, content: bytes) -> dict[Path, bytes]:
        """What would be written if this went live."""
        return {self.path: content}

    def on_disk(self) -> bytes:
        return read_bytes(self.path, MAX_BYTES) if self.path.exists() else b""

    def is_behind(self, file: bytes) -> bool:
        """Whether it is only an older copy, on a machine that shares its ledger and cannot write its files."""
        return self.versions.is_shared and any(file == version.content for version in self.versions.all(self.name))

    def version(self, number: int) -> Version:
        versions = {str(version.number): version for version in self.versions.all(self.name)}
        if str(number) not in versions:
            raise InputError(f"'{self.name}' has no version {number}. {suggestion('', versions)}")
        return versions[str(number)]

    def promote(self, approved: Approved, actor: str, reason: str) -> Version:
        action: Action = "promote" if approved.proven else "force"
        return self._move(approved.over, approved.stored_in, action, actor, reason, approved.evidence)

    def stage(self, approved: Approved, actor: str, reason: str, share: float | None = None) -> int:
        """Keep a version that is not live: as a canary for a `share` of the requests, or else as a git branch's."""
        with self.versions.locked(self.name) as locked:
            if (live := self._still(locked, approved.over)).canary and share:
                raise RefusedError(f"Version {live.canary} of '{self.name}' is a canary. Promote or roll back first.")
            number = approved.stored_in(locked)
            locked.record("canary" if share else "branch", number, actor, reason, approved.evidence)
            if share:
                canaries.start(locked, Canary(self.name, number, live.number, share))
        return number

    def roll_back(self, to: int | None, *, actor: str, reason: str) -> Version:
        """With no `to`, undo the last change: a hand edit that left the file unreadable, a canary, or the live one."""
        try:
            live = self.live()
            target = live.previous
        except InputError:
            if (stored := self.versions.live(self.name)) is None:
                raise
            live, target = stored, stored.number
        else:
            if live.canary and to in (None, live.number):
                with self.versions.locked(self.name) as locked:
                    canaries.withdraw(locked, live.canary, actor, reason)
                return self.live()
            *earlier, last = (change for change in self.versions.history(self.name) if change.moved)
            if to is None and last.action == "rollback" and last.version > max(change.version for change in earlier):
                raise RefusedError(f"'{self.name}' was last rolled back {last.reason}. Name a version with --to.")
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
        live = self.live()
        if unwritten := self.unwritten():
            raise unwritten
        return live

    def unwritten(self) -> StoppedError | None:
        """Why the file is behind the live version."""
        return self._unwritten if self.live().stale_file else None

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
        live, file, number = self._still(locked, over), self.on_disk(), target(locked)
        merged = file == next(version.content for version in locked.all() if version.number == number)
        if file != live.content and digest(file) != live.stale_file and not (merged or self.is_behind(file)):
            if action == "promote":
                raise RefusedError(f"{self.path} was edited after the run began. Undo the edit, or evolve again.")
            if file and all(file != version.content for version in locked.all()):  # about to be overwritten
                locked.record("keep", locked.add(file, live.number), "file")
        locked.point_at(number, stale_file=digest(file))
        locked.record(action, number, actor, reason, evidence)

    def _still(self, locked: LockedVersions, over: Version) -> Version:
        if (live := locked.live()) is None or live.number != over.number:
            raise RefusedError(f"Someone else has just changed the live version of '{self.name}'. See its history.")
        return live

    def _reconcile(self, locked: LockedVersions) -> Version:
        live, file = locked.live(), self.on_disk()
        is_elsewhere = live and self.versions.is_shared and file != live.content
        if live and is_elsewhere and (not file or was_live(locked, file)):
            self._follow(locked, live, file)
            if live.stale_file != digest(file):  # the machine that moved the pointer has yet to write its own
                return live
            number = live.number
        elif live and live.stale_file == digest(file) and file != live.content:
            try:
                self._write(live)
            except StoppedError as error:  # a full disk must not stop the requests, or a rollback
                self._unwritten = error
                return live
            number = live.number
        elif live and (self._require_promotion or file == live.content):
            number, self._left_behind = live.number, (live.number, file)
        elif live and not file:
            raise InputError(f"{self.path} is missing or empty. `burnish rollback {self.name}` restores it.")
        elif live and (staged := locked.staged(file, live.content)):
            number = self._merged(locked, *staged)
        elif live and is_elsewhere and (base := outdated_base(locked, file)):
            _log.warning(
                f"{self.path} looks like an edit of version {base.number}, and version {live.number} has gone live "
                f"since, so the edit is not used. Make it on top of version {live.number}, or replace that with: "
                f"burnish promote {self.name} --hand-edit --force --reason TEXT"
            )
            self._left_behind = live.number, file
            return live
        else:
            if file or not self.draft():
                self.read(file)
            number = locked.add(file, live.number if live else None)
            locked.record("edit" if live else "adopt", number, "file")
        locked.point_at(number)
        return required(locked.live())

    def _follow(self, locked: LockedVersions, live: Version, file: bytes) -> None:
        """Another machine has moved the pointer. One whose files are read-only serves from the ledger."""
        try:
            self._write(live)
        except StoppedError:
            self._left_behind = live.number, file
            return
        if live.stale_file != digest(file) and (old := was_live(locked, file)):  # a person may have put it back
            _log.warning(
                f"{self.path} held version {old.number}, and now holds the live version {live.number}. "
                f"To go back, use: burnish rollback {self.name} --to {old.number}"
            )

    def _merged(self, locked: LockedVersions, staged: Version, evidence: object) -> int:
        """A branch's candidate has come back in the file, and brings its evidence."""
        locked.record("promote" if staged.proven else "force", staged.number, "file", "", evidence)
        return staged.number

    def _write(self, live: Version) -> None:
        file = self.path.resolve()
        try:
            # Every writer holds the ledger's lock, so such a file is what a killed one left.
            for left in file.parent.glob(f".{glob.escape(file.name)}.{'[0-9a-f]' * 8}.tmp"):
                left.unlink(missing_ok=True)
            if live.content:
                write_atomically(self.path, live.content)
            elif self.path.exists():
                self.path.unlink()
                if not any(self.path.parent.iterdir()):
                    self.path.parent.rmdir()
        except OSError as error:
            cause = f"version {live.number} is live, but the file cannot be written: {error.strerror}"
            raise StoppedError(f"{self.path}: {cause}. The next command will try again.") from None


def required(version: Version | None) -> Version:
    assert version is not None
    return version
