"""What a candidate may not do to the text it came from, whatever it would score."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar, Literal, Self

from pydantic import Field

from burnish.errors import InputError, suggestion
from burnish.files.settings import Settings
from burnish.records import Components, Edit
from burnish.skills.document import MARKER
from burnish.skills.edits import apply_edits
from burnish.skills.markdown import outline

_PLACEHOLDER = re.compile(r"\{\{[^{}\n]+\}\}|\{%[^\n]+?%\}|\$?\{[A-Za-z_][\w.]*\}|\$[A-Z][A-Z0-9_]+\b")
_SHELL = re.compile(r"!`[^`]+`|^[ \t]*`{3,}!.*?(?:`{3,}|\Z)", re.MULTILINE | re.DOTALL)
_URL = re.compile(r"(?:\b[a-z][a-z0-9+.-]{1,20}://|\bwww\.)[^\s<>\"'`)\]]*[^\s<>\"'`)\].,;:!?]", re.IGNORECASE)


Form = Literal["skill", "sections", "description", "code"]


class Guards(Settings):
    """For a skill's Markdown. A subclass knows how to edit, and to guard, another form of text."""

    form: ClassVar[Form] = "skill"

    max_chars: int = Field(20_000, ge=1)
    frozen_sections: tuple[str, ...] = ()
    allow: tuple[Literal["change_code", "change_tables", "drop_links", "add_urls"], ...] = ()

    @classmethod
    def like(cls, guards: Guards, max_chars: int | None = None) -> Self:
        return cls(**dict(guards) | {"max_chars": min(guards.max_chars, max_chars or guards.max_chars)})

    def apply(self, text: str, edits: Sequence[Edit]) -> str:
        return apply_edits(text, edits, self.frozen_sections)

    def cap(self, seed: str) -> int:
        """A text that is over the cap already may change, but not grow."""
        return max(self.max_chars, len(seed))

    def check_seed(self, seed: Components) -> None:
        titles = [section.title for text in seed.values() for section in outline(text).sections]
        for title in self.frozen_sections:
            if not any(outline(text).section(title) for text in seed.values()):
                raise InputError(f"guards.frozen_sections: there is no heading '{title}'. {suggestion(title, titles)}")
        if refusal := self.refusal(seed, seed):
            raise InputError(f"The guards refuse the untouched skill: {refusal}.")

    def refusal(self, seed: Components, candidate: Components, checks: str = "") -> str | None:
        """`checks` is the wording of the user's checks. A URL or a `{Lu}` quoted from there is not the search's own."""
        if set(seed) != set(candidate):
            return "it adds or drops a component"
        return next((fault for name in seed for fault in self._faults(seed[name], candidate[name], checks)), None)

    def _faults(self, seed: str, text: str, checks: str) -> Iterator[str]:
        if seed.strip() and not text.strip():
            yield "it leaves no instructions"
        if len(text) > self.cap(seed):
            yield f"it is too long: the cap is {self.cap(seed):,} characters (`guards.max_chars`)"
        yield from self._faults_of_form(seed, text, checks)
        old_urls = {*_URL.findall(seed), *_URL.findall(checks)}
        if "add_urls" not in self.allow and set(_URL.findall(text)) - old_urls:
            yield "it adds a URL"

    def _faults_of_form(self, seed: str, text: str, checks: str) -> Iterator[str]:
        if MARKER.search(text) and not MARKER.search(seed):
            yield "it adds a component"
        if self._frozen(text) != self._frozen(seed):
            yield "it changes frozen text"
        old, new, quoted = (set(_PLACEHOLDER.findall(part)) for part in (seed, text, checks))
        if changed := (old - new) | (new - old - quoted):
            yield f"it adds or drops the placeholder {min(changed)}"
        if _lost(_SHELL.findall(text), _SHELL.findall(seed)):
            yield "it adds an inline shell command"
        before, after = outline(seed), outline(text)
        if "change_code" not in self.allow and _lost(before.code_blocks, after.code_blocks):
            yield "it changes or drops a code block"
        if "change_tables" not in self.allow and _lost(_rows(before.tables), _rows(after.tables)):
            yield "it changes or drops a table"
        old_links = {*before.links, *_URL.findall(seed)}
        if "drop_links" not in self.allow and (dropped := old_links - {*after.links, *_URL.findall(text)}):
            yield f"it drops the link to {min(dropped)}"
        if "add_urls" not in self.allow and set(after.links) - old_links - set(_URL.findall(checks)):
            yield "it adds a URL"

    def _frozen(self, text: str) -> list[str]:
        parts = outline(text)
        sections = [(s.start, s.end) for s in map(parts.section, self.frozen_sections) if s]
        return [text[start:end].rstrip() for start, end in [*parts.frozen, *sections]]


def _lost(before: Iterable[str], after: Iterable[str]) -> bool:
    return bool(Counter(before) - Counter(after))


def _rows(tables: Iterable[str]) -> list[str]:
    return [row for table in tables for row in table.splitlines()]
