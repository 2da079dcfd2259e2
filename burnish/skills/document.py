"""A SKILL.md as two parts: a head that is never touched, and the body that the model gets."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

from burnish.errors import InputError
from burnish.files.settings import parse_yaml
from burnish.files.text import decode
from burnish.records import Components

MAX_BYTES = 2_000_000
DRAFTS = "drafts"
"""The workspace's folder for skills that are yet to be proven."""
BODY = "body"
"""The name of the one component of a skill that has no markers."""
MARKER = re.compile(r"(?:\A\s*|\r?\n)<!--[ \t]*burnish:component[ \t]+([^\r\n]+?)[ \t]*-->[ \t]*(?=\r?\n|\Z)")
"""Starts a component. The line breaks on both sides belong to it, so that any text reads back as it was written."""
FRONTMATTER = re.compile(r"\A\s*---[ \t]*\r?\n(.*?)^---[ \t]*(?:\r?\n|\Z)", re.DOTALL | re.MULTILINE)
_NEVER_SKILLS = {"node_modules", "__pycache__", "venv"}


class Document(Protocol):
    """A version's bytes, as the named texts that a search may change."""

    @property
    def head(self) -> bytes:
        """The start of the bytes, which no model gets."""

    @property
    def components(self) -> dict[str, str]: ...

    def with_components(self, components: Components) -> bytes: ...


def spliced(text: str, spans: Mapping[str, tuple[int, int]], components: Components) -> str:
    """With each component in its place, and every other character as it was."""
    for name, (start, end) in sorted(spans.items(), key=lambda item: item[1], reverse=True):
        text = text[:start] + components[name] + text[end:]
    return text


@dataclass(frozen=True)
class SkillFile:
    head: bytes
    body: str

    @classmethod
    def parse(cls, content: bytes, place: object) -> SkillFile:
        text = decode(content, place)
        if not (frontmatter := FRONTMATTER.match(text)):
            raise InputError(f"{place}, line 1: a skill starts with YAML frontmatter between two `---` lines.")
        fields, _ = parse_yaml("\n" * text.count("\n", 0, frontmatter.start(1)) + frontmatter[1], place)
        if not isinstance(fields, dict):
            raise InputError(f"{place}, line 2: the frontmatter must be `key: value` pairs, such as `name: my-skill`.")
        body = text[frontmatter.end() :]
        if not body.strip():
            raise InputError(f"{place}: there are no instructions after the frontmatter.")
        markers = list(MARKER.finditer(body))
        if markers and markers[0].start():
            raise InputError(f"{place}: the text above the first `burnish:component` line would reach no model.")
        if repeated := [name for name, count in Counter(marker[1] for marker in markers).items() if count > 1]:
            raise InputError(f"{place}: two components are named '{repeated[0]}'.")
        parsed = cls(content[: len(content) - len(body.encode())], body)
        if empty := [name for name, text in parsed.components.items() if not text.strip()]:
            raise InputError(f"{place}: the component '{empty[0]}' has no instructions.")
        return parsed

    @classmethod
    def of(cls, head: bytes, components: Components) -> SkillFile:
        return cls(head, "\n".join(f"<!-- burnish:component {name} -->\n{text}" for name, text in components.items()))

    @cached_property
    def _spans(self) -> dict[str, tuple[int, int]]:
        markers = list(MARKER.finditer(self.body))
        starts = [marker.end() + (2 if self.body.startswith("\r\n", marker.end()) else 1) for marker in markers]
        spans = zip(starts, [*(marker.start() for marker in markers[1:]), len(self.body)], strict=False)
        return dict(zip((marker[1] for marker in markers), spans, strict=True)) or {BODY: (0, len(self.body))}

    @property
    def components(self) -> dict[str, str]:
        return {name: self.body[start:end] for name, (start, end) in self._spans.items()}

    def with_components(self, components: Components) -> bytes:
        return self.head + spliced(self.body, self._spans, components).encode()


def find_skills(folders: Sequence[Path]) -> dict[str, Path]:
    """Each SKILL.md by its folder's name, at any depth (Hermes has categories). The first of a name wins."""
    found: dict[str, Path] = {}
    visited = set()
    for top in folders:
        for folder, children, files in os.walk(top, followlinks=True):
            here = Path(folder)
            name = next((file for file in sorted(files) if file.lower() == "skill.md"), None)
            if name:
                found.setdefault(here.name, here / name)
            if name or here.resolve() in visited:
                children.clear()
            visited.add(here.resolve())
            children[:] = sorted(c for c in children if not c.startswith(".") and c not in _NEVER_SKILLS)
    return found
