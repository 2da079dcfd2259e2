"""The difference between two texts, with the source of each edit."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from burnish.records import Edit
from burnish.skills.edits import as_rule
from burnish.skills.examples import format_example


@dataclass(frozen=True)
class DiffLine:
    text: str
    source: str | None = None


def labelled_diff(before: str, after: str, names: tuple[str, str], edits: Sequence[Edit]) -> list[DiffLine]:
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), *names, lineterm="")
    return [DiffLine(line, _source(line, edits) if number > 1 else None) for number, line in enumerate(lines)]


def _source(line: str, edits: Sequence[Edit]) -> str | None:
    changed = as_rule(line[1:])
    if line[0] not in "+-" or not changed:
        return None
    touched = [(edit.source, as_rule(part)) for edit in reversed(edits) for part in _lines(edit, added=line[0] == "+")]
    whole = (source for source, part in touched if part == changed)
    inside = (source for source, part in touched if part and part in changed)
    rewriting = (edit.source for edit in reversed(edits) if edit.action == "rewrite")
    return next(chain(whole, inside, rewriting), None)


def _lines(edit: Edit, *, added: bool) -> list[str]:
    if edit.action == "example":
        return format_example(edit.old, edit.text).splitlines() if added else []
    if edit.action == "add":
        return [edit.text] if added else []
    return (edit.text if added else edit.old).splitlines()
