"""A pipeline's skills as one text with one history, so that they are proven, promoted and rolled back together."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from burnish.errors import RefusedError
from burnish.ledger.versions import Action, LockedVersions, Version, Versions
from burnish.records import Components
from burnish.skills.document import BODY, SkillFile
from burnish.skills.versions import VersionedSkill

_HEAD = b"---\nburnish: pipeline\n---\n"


def members_of(version: Version | None) -> list[str]:
    """The skills of a pipeline's version. A skill's has none."""
    if version is None or not version.content.startswith(_HEAD):
        return []
    components = SkillFile.parse(version.content, version.skill).components
    return list(dict.fromkeys(name.partition("/")[0] for name in components))


def related(versions: Versions, name: str) -> list[str]:
    """A pipeline and its skills change the same text, and so do two pipelines that share a skill."""
    texts = {other: {other, *members_of(versions.live(other))} for other in versions.skills()}
    return [other for other in texts if other != name and texts[other] & texts.get(name, {name})]


def component_name(skill: str, component: str) -> str:
    return skill if component == BODY else f"{skill}/{component}"


def components_of(skill: str, components: Components) -> dict[str, str]:
    """One skill's share of a pipeline's, by their own names."""
    parts = ((name.partition("/"), text) for name, text in components.items())
    return {inner or BODY: text for (owner, _, inner), text in parts if owner == skill}


class PipelineSkill(VersionedSkill):
    """It has no file. A change to one of its skills is a hand edit of the pipeline."""

    def __init__(self, name: str, path: Path, versions: Versions, members: Sequence[VersionedSkill]) -> None:
        super().__init__(name, path, versions)
        self._members = list({member.name: member for member in members}.values())

    def on_disk(self) -> bytes:
        return self._joined([member.live() for member in self._members])

    def live(self) -> Version:
        content, live = self.on_disk(), self.versions.live(self.name)
        if live and live.content == content:
            return live
        with self.versions.locked(self.name) as locked:
            live, content = locked.live(), self._joined(self._lives(locked))
            if live is None or live.content != content:
                locked.point_at(number := locked.add(content, live.number if live else None))
                locked.record("edit" if live else "adopt", number, "file")
            return _required(locked.live())

    def roll_back(self, to: int | None, *, actor: str, reason: str) -> Version:
        self.live()
        if to is None and self.versions.history(self.name)[-1].action == "edit":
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
        if _required(locked.live()).number != over.number or self._joined(lives) != over.content:
            raise RefusedError(f"Someone else has just changed a skill of '{self.name}'. See its history.")
        number = target(locked)
        new = next(version for version in locked.all() if version.number == number)
        components = self.parse(new.content).components
        if set(components) != set(self.parse(over.content).components):
            raise RefusedError(f"That version of '{self.name}' has other skills than the pipeline has now.")
        for member, live in zip(self._members, lives, strict=True):
            content = member.parse(live.content).with_components(components_of(member.name, components))
            if content != live.content:
                why = f"with version {number} of the pipeline {self.name}" + (f": {reason}" if reason else "")
                found = partial(_version_with, content, live, action)
                member.swap(locked.of(member.name), live, found, action, actor, why, None)
        locked.point_at(number)
        locked.record(action, number, actor, reason, evidence)

    def _lives(self, locked: LockedVersions) -> list[Version]:
        return [_required(locked.of(member.name).live()) for member in self._members]

    def _joined(self, lives: Sequence[Version]) -> bytes:
        components = {
            component_name(member.name, name): text
            for member, live in zip(self._members, lives, strict=True)
            for name, text in member.parse(live.content).components.items()
        }
        return _HEAD + SkillFile.of(_HEAD, components).body.encode()


def _version_with(content: bytes, live: Version, action: Action, locked: LockedVersions) -> int:
    """A new one is unproven, since the evidence says nothing of the skill's other uses."""
    known = (version.number for version in locked.all() if version.content == content and action == "rollback")
    return next(known, None) or locked.add(content, live.number)


def _required(version: Version | None) -> Version:
    assert version is not None
    return version
