"""Apply small edits to a text, leaving every other byte as it was."""

import re
from collections.abc import Sequence

from burnish.records import Edit
from burnish.skills import examples
from burnish.skills.markdown import Section, outline

RULES = "Rules"


class EditError(ValueError):
    """The edit does not fit the text."""


def apply_edits(text: str, edits: Sequence[Edit], frozen_sections: Sequence[str] = ()) -> str:
    """What changes the text comes first, in order, and then the new rules and examples."""
    newline = newline_of(text)
    for edit in edits:
        text = text if edit.action in ("add", "example") else changed(text, edit, newline)
    if shown := [examples.format_example(edit.old, edit.text) for edit in edits if edit.action == "example"]:
        text = _add(text, examples.HEADING, styled("\n\n".join(shown), newline), newline, frozen_sections)
    if rules := [f"- {as_rule(edit.text)}" for edit in edits if edit.action == "add"]:
        text = _add(text, RULES, newline.join(rules), newline, frozen_sections)
    return text


def newline_of(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def styled(text: str, newline: str) -> str:
    return re.sub(r"\r?\n", newline, text)


def changed(text: str, edit: Edit, newline: str) -> str:
    new = styled(edit.text.strip(), newline)
    if edit.action == "rewrite":
        return text[: len(text) - len(text.lstrip("\r\n"))] + new + text[len(text.rstrip()) :]
    old = styled(edit.old.strip(), newline)
    if not old or text.count(old) != 1:
        raise EditError("the text to change must appear exactly once")
    if edit.action == "replace":
        return text.replace(old, new)
    whole_line = re.search(rf"^[ \t]*(?:[-*+] |\d+[.)] )?{re.escape(old)}[ \t]*(?:\r?\n|\Z)", text, re.MULTILINE)
    return text[: whole_line.start()] + text[whole_line.end() :] if whole_line else text.replace(old, "")


def as_rule(text: str) -> str:
    """One line, with no bullet of its own."""
    return re.sub(r"^(?:[-*+•] |\d+[.)] )", "", " ".join(text.split()))


def _add(text: str, title: str, block: str, newline: str, frozen_sections: Sequence[str]) -> str:
    """Add to the end of the section with this title, or else to a new one, which goes above the examples."""
    parts = outline(text)
    locked = [*parts.frozen, *((s.start, s.end) for s in map(parts.section, frozen_sections) if s)]

    def free(section: Section | None, at: int) -> bool:
        return section is not None and not any(start <= at < end for start, end in locked)

    titled = (s for s in parts.sections if s.title.casefold() == title.casefold() and free(s, s.own_end - 1))
    if section := next(titled, None):
        at = section.own_end
        last_line = text[:at].rstrip().rpartition("\n")[2]
        gap = 1 if block.startswith("- ") and last_line.startswith("- ") else 2
    else:
        below = parts.section(examples.HEADING)
        at = below.start if below and free(below, below.start) else len(text)
        block, gap = f"## {title}{newline * 2}{block}", 2
    # Go in right after the last line of text, so that the blank lines which followed it now follow the block.
    ended = len(text[:at].rstrip())
    ended = min(at, ended + len(re.split(r"[\r\n]", text[ended:at], maxsplit=1)[0]))
    return text[:ended] + (newline * gap if ended else "") + block + (text[ended:] if ended else newline * 2 + text)
