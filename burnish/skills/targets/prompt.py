"""Sections of a system prompt, or of a file such as AGENTS.md. The model gets the whole file."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import ClassVar, Literal

from burnish.errors import InputError, suggestion
from burnish.records import Components, Edit
from burnish.skills.document import BODY
from burnish.skills.edits import as_rule, changed, newline_of, styled
from burnish.skills.examples import format_example
from burnish.skills.guards import Form, Guards
from burnish.skills.markdown import outline
from burnish.skills.targets.base import FileTarget, Place, Spans, TargetSettings
from burnish.skills.versions import VersionedSkill

_APART = re.compile(r"\s*?(?:(?:\r\n|\r(?!\n)|\n)[ \t]*[\r\n]|[\r\n] {0,3}#{1,6}(?![^ \t\r\n]))")


class PromptSettings(TargetSettings):
    kind: Literal["prompt"] = "prompt"
    file: str
    sections: tuple[str, ...] = ()
    """The headings whose text may change. With none, all of the file may."""

    def open(self, place: Place) -> VersionedSkill:
        return Prompt(self, place, place.root / Path(self.file).expanduser())

    def guards(self, given: Guards, target: VersionedSkill) -> Guards:
        return SectionGuards.like(given) if self.sections else given


class Prompt(FileTarget[PromptSettings]):
    def document(self, head: bytes, text: str) -> Spans:
        spans = {title: self._span(text, title) for title in self.settings.sections}
        for (outer, (_, end)), (inner, (start, _)) in pairwise(sorted(spans.items(), key=lambda item: item[1])):
            if start <= end:
                raise InputError(f"{self.path}: the section '{inner}' is part of '{outer}'. List only one of them.")
        frozen = outline(text).frozen
        if inside := [name for name, span in spans.items() if any(a < edge < b for a, b in frozen for edge in span)]:
            raise InputError(f"{self.path}: a frozen region runs into the section '{inside[0]}' from outside it.")
        return Spans(head, text, spans or {BODY: (0, len(text))})

    def served(self, components: Components) -> Components:
        document = self.parse(self.live().content)
        return {BODY: document.with_components(components).removeprefix(document.head).decode()}

    def lay_out(self, folder: Path, skill_dir: str, body: str) -> Path:
        (copy := folder / self.path.name).write_bytes(body.encode())
        return copy

    def _span(self, text: str, title: str) -> tuple[int, int]:
        sections = outline(text).sections
        found = [section for section in sections if section.is_titled(title)]
        if not found:
            known = [section.title for section in sections]
            raise InputError(f"{self.path} has no heading '{title}'. {suggestion(title, known)}")
        if len(found) > 1:
            raise InputError(f"{self.path} has {len(found)} headings '{title}'. Rename all but one.")
        # From the end of the heading's line, so that a section which is empty can still grow.
        start = len(text[: found[0].below].rstrip("\r\n"))
        end = max(start, len(text[: found[0].end].rstrip()))
        # What is added would become part of an underlined heading right below it.
        if text[found[0].end :].strip() and not _APART.match(text, end):
            raise InputError(f"{self.path}: put an empty line above the heading that follows the section '{title}'.")
        return start, end


class SectionGuards(Guards):
    form: ClassVar[Form] = "sections"

    def apply(self, text: str, edits: Sequence[Edit]) -> str:
        newline = newline_of(text)
        for edit in sorted(edits, key=lambda edit: (edit.action == "example", edit.action == "add")):
            if edit.action == "add":
                in_a_list = text.rstrip().rpartition("\n")[2].startswith("- ")
                text = text.rstrip() + newline * (1 if in_a_list else 2) + f"- {as_rule(edit.text)}"
            elif edit.action == "example":
                text = text.rstrip() + styled(f"\n\n{format_example(edit.old, edit.text)}", newline)
            else:
                text = changed(text, edit, newline).rstrip()
        return text

    def _faults_of_form(self, seed: str, text: str, checks: str) -> Iterator[str]:
        if text and text[0] not in "\r\n":
            yield "it changes the section's heading"
        if _headings(text) != _headings(seed):
            yield "it adds, drops or hides a heading"
        yield from super()._faults_of_form(seed, text, checks)


def _headings(text: str) -> list[str]:
    """With one after the end, which an unclosed code block would swallow."""
    whole = f"{text}\n# End"
    return [whole[section.start : section.below].strip() for section in outline(whole).sections]
