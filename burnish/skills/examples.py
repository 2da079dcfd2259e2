"""Worked examples in a skill's `## Examples` section: how they are written, and read back."""

import re
from functools import lru_cache

from burnish.skills.markdown import outline

HEADING = "Examples"


def _part(label: str) -> str:
    """`Label: one line`, or `Label:` above a fenced block."""
    fenced = rf"\r?\n(?P<{label}_fence>`{{3,}})\w*\r?\n(?P<{label}_block>(?s:.*?))\r?\n(?P={label}_fence)"
    return rf"^{label}:(?:[ \t]*{fenced}| (?P<{label}_line>[^\r\n]+))[ \t]*(?:\r?\n|\Z)"


_EXAMPLE = re.compile(rf"{_part('Input')}{_part('Output')}(?:\r?\n|\Z)", re.MULTILINE)


def format_example(given: str, output: str) -> str:
    def part(label: str, text: str) -> str:
        if len(text.splitlines()) == 1:
            return f"{label}: {text}"
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        return f"{label}:\n{fence}\n{text}\n{fence}"

    return f"{part('Input', given.strip())}\n{part('Output', output.strip())}"


@lru_cache(maxsize=64)
def split_examples(body: str) -> tuple[str, tuple[tuple[str, str], ...]]:
    """The body without its worked examples, and their inputs and outputs. Other text in the section stays."""
    section = outline(body).section(HEADING)
    text = body[section.start : section.end] if section else ""
    pairs = tuple(
        (match["Input_line"] or match["Input_block"], match["Output_line"] or match["Output_block"])
        for match in _EXAMPLE.finditer(text)
    )
    if not (section and pairs):
        return body, ()
    rest = _EXAMPLE.sub("", text)
    only_the_heading = len(rest.strip().splitlines()) == 1
    return body[: section.start] + ("" if only_the_heading else rest) + body[section.end :], pairs
