"""A skill's `description`, by which an agent decides whether to load it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

import yaml
from pydantic import Field

from burnish.errors import InputError
from burnish.files.settings import parse_yaml
from burnish.files.text import decode
from burnish.ledger.versions import Version
from burnish.records import Components, Edit
from burnish.skills.derived import DerivedSkill
from burnish.skills.document import FRONTMATTER
from burnish.skills.edits import as_rule, changed
from burnish.skills.guards import Form, Guards
from burnish.skills.targets.base import Place, Spans, TargetSettings
from burnish.skills.versions import VersionedSkill

DESCRIPTION = "description"
MOST_CHARS = 1024
HERMES_SHOWS = 60


class DescriptionSettings(TargetSettings):
    kind: Literal["description"] = "description"
    skill: str
    shown_chars: int | None = Field(None, ge=10, le=MOST_CHARS)
    """How much of each description the agent's index shows. By default all, and Hermes's share in a Hermes home."""

    def open(self, place: Place) -> VersionedSkill:
        skill = place.skill(self.skill)
        return Description(place.name, skill.path, place.versions, [skill])

    def guards(self, given: Guards, target: VersionedSkill) -> Guards:
        return TriggerGuards.like(given, self.shown(target.path))

    def shown(self, path: Path) -> int:
        homes = (folder.parent for folder in path.parents if folder.name == "skills")
        in_hermes = any(home.name == ".hermes" or (home / "state.db").exists() for home in homes)
        return self.shown_chars or (HERMES_SHOWS if in_hermes else MOST_CHARS)


@dataclass(frozen=True)
class Entry:
    """The frontmatter's `description: ...`, as it is written."""

    content: bytes
    head: bytes = b""

    @property
    def components(self) -> dict[str, str]:
        entry, _ = parse_yaml(decode(self.content, "The description"), "The description")
        return {DESCRIPTION: str(entry[DESCRIPTION] or "").strip()}

    def with_components(self, components: Components) -> bytes:
        if components == self.components:
            return self.content
        return f"{DESCRIPTION}: {json.dumps(components[DESCRIPTION], ensure_ascii=False)}".encode()


class Description(DerivedSkill):
    """A version holds that entry alone, so that a rollback leaves later changes to the body in place."""

    takes_requests = False
    noun = "description"
    changes_bodies = False

    @property
    def candidate_name(self) -> str:
        return "description.yaml"

    def read(self, content: bytes) -> Entry:
        return Entry(content)

    def joined(self, lives: Sequence[Version]) -> bytes:
        return _entry_in(lives[0].content, self.path).components[DESCRIPTION].encode()

    def share_of(self, content: bytes, member: VersionedSkill, live: Version) -> bytes:
        return _entry_in(live.content, self.path).with_components({DESCRIPTION: content.decode()})


def description_in(content: bytes, place: Path) -> str:
    return Entry(_entry_in(content, place).components[DESCRIPTION].encode()).components[DESCRIPTION]


def _entry_in(content: bytes, place: Path) -> Spans:
    text = decode(content, place)
    if frontmatter := FRONTMATTER.match(text):
        _, root = parse_yaml(frontmatter[1], place)
        for key, value in root.value if isinstance(root, yaml.MappingNode) else ():
            start, end = (frontmatter.start(1) + mark.index for mark in (key.start_mark, value.end_mark))
            if key.value == DESCRIPTION and isinstance(value, yaml.ScalarNode) and end > start:
                span = start, len(text[:end].rstrip(" \t\r\n"))
                return Spans(content.removesuffix(text.encode()), text, {DESCRIPTION: span})
    raise InputError(f"{place}: the frontmatter has no `description` of its own.")


class DescriptionGuards(Guards):
    """A description is plain prose, so a rule or an example becomes one more sentence."""

    form: ClassVar[Form] = "description"

    def apply(self, text: str, edits: Sequence[Edit]) -> str:
        for edit in edits:
            text = text if edit.action in ("add", "example") else changed(text, edit, "\n").strip()
        for rule in (as_rule(edit.text) for edit in edits if edit.action == "add"):
            text = f"{_ended(text)} {_ended(rule)}"
        if examples := [f'"{as_rule(edit.old)}"' for edit in edits if edit.action == "example"]:
            text = f"{_ended(text)} For example: {', '.join(examples)}"
        return text.strip()

    def _faults_of_form(self, seed: str, text: str, checks: str) -> Iterator[str]:
        if any(not (letter.isprintable() or letter == "\n" or letter in seed) for letter in text):
            yield "it adds a character that cannot be seen"
        yield from super()._faults_of_form(seed, text, checks)


class TriggerGuards(DescriptionGuards):
    def _faults_of_form(self, seed: str, text: str, checks: str) -> Iterator[str]:
        # Some loaders end the frontmatter at any `---`, and some refuse a description with tags.
        if added := [mark for mark in ("---", "<", ">") if mark in text and mark not in seed]:
            yield f"it adds '{added[0]}', which not every agent can load"
        yield from super()._faults_of_form(seed, text, checks)


def _ended(sentence: str) -> str:
    return f"{sentence}." if sentence[-1:].isalnum() else sentence
