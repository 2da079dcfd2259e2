"""A SKILL.md as two parts: a head that is never touched, and the body that the model gets."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from burnish.errors import InputError
from burnish.files.settings import parse_yaml
from burnish.files.text import decode

MAX_BYTES = 2_000_000
BODY = "body"
"""The name of a skill's one component."""
_FRONTMATTER = re.compile(r"\A\s*---[ \t]*\r?\n(.*?)^---[ \t]*(?:\r?\n|\Z)", re.DOTALL | re.MULTILINE)
_NEVER_SKILLS = {"node_modules", "__pycache__", "venv"}


@dataclass(frozen=True)
class SkillFile:
    head: bytes
    body: str

    @classmethod
    def parse(cls, content: bytes, place: object) -> "SkillFile":
        text = decode(content, place)
        if not (frontmatter := _FRONTMATTER.match(text)):
            raise InputError(f"{place}, line 1: a skill starts with YAML frontmatter between two `---` lines.")
        fields, _ = parse_yaml("\n" * text.count("\n", 0, frontmatter.start(1)) + frontmatter[1], place)
        if not isinstance(fields, dict):
            raise InputError(f"{place}, line 2: the frontmatter must be `key: value` pairs, such as `name: my-skill`.")
        body = text[frontmatter.end() :]
        if not body.strip():
            raise InputError(f"{place}: there are no instructions after the frontmatter.")
        return cls(content[: len(content) - len(body.encode())], body)

    def with_body(self, body: str) -> bytes:
        return self.head + body.encode()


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
