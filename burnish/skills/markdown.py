"""The parts of a Markdown text that edits and guards need to find."""

import re
from dataclasses import dataclass
from functools import lru_cache

from markdown_it import MarkdownIt

_PARSER = MarkdownIt("commonmark").enable("table")
_BLOCK_PARSER = MarkdownIt("commonmark").enable("table").disable("inline")
_MAY_LINK = re.compile(r"\][(:]|<[^\s<>]*[:@]")
_FROZEN = re.compile(r"<!--\s*burnish:freeze\s*-->.*?(?:<!--\s*/burnish:freeze\s*-->|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Section:
    title: str
    start: int
    below: int
    """Where the line after its heading starts."""
    own_end: int
    """Where the next heading of any level starts."""
    end: int
    """Where the next heading of the same or a higher level starts."""

    def is_titled(self, title: str) -> bool:
        return self.title.casefold() == title.lstrip("# ").casefold()


@dataclass(frozen=True)
class Outline:
    sections: tuple[Section, ...]
    code_blocks: tuple[str, ...]
    tables: tuple[str, ...]
    links: tuple[str, ...]
    frozen: tuple[tuple[int, int], ...]

    def section(self, title: str) -> Section | None:
        return next((section for section in self.sections if section.is_titled(title)), None)


@lru_cache(maxsize=64)
def outline(text: str) -> Outline:
    starts = [0, *(match.end() for match in re.finditer(r"\r\n|\r|\n", text)), len(text)]
    headings: list[tuple[int, str, int, int]] = []
    code_blocks, tables, links = [], [], []
    tokens = (_PARSER if _MAY_LINK.search(text) else _BLOCK_PARSER).parse(text)
    for index, token in enumerate(tokens):
        first, last = token.map or (0, 0)
        if token.type == "heading_open" and token.level == 0:
            headings.append((int(token.tag[1]), tokens[index + 1].content, starts[first], starts[last]))
        elif token.type in ("fence", "code_block"):
            code_blocks.append(token.content.strip())
        elif token.type == "table_open":
            tables.append(text[starts[first] : starts[last]].strip())
        for child in token.children or ():
            if target := child.attrs.get("href") or child.attrs.get("src"):
                links.append(str(target))
    sections = []
    for index, (level, title, start, below) in enumerate(headings):
        later = [*headings[index + 1 :], (0, "", len(text), 0)]
        end = next(at for depth, _, at, _ in later if depth <= level)
        sections.append(Section(title, start, below, later[0][2], end))
    frozen = tuple(match.span() for match in _FROZEN.finditer(text))
    return Outline(tuple(sections), tuple(code_blocks), tuple(tables), tuple(links), frozen)
