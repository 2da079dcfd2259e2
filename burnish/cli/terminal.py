"""Where commands print. Users' and models' text is never read as markup or as terminal controls."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from burnish.records import to_json

Part = str | tuple[str, str]
"""Text, or text and its style."""
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, width: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= width else f"{text[: width - 3]}..."


class Terminal:
    def __init__(self, as_json: bool, workspace: Path) -> None:
        self.as_json = as_json
        self.workspace = workspace
        self._stdout = sys.stdout
        self.aside = Console(stderr=True, soft_wrap=True)
        self._main = self.aside if as_json else Console(file=self._stdout, soft_wrap=True)
        sys.stdout = sys.stderr  # a `print` in a user's check must not end up in the output

    def say(self, *parts: Part) -> None:
        self._main.print(_text(parts))

    def note(self, *parts: Part) -> None:
        self.aside.print(_text(parts))

    def json(self, value: object) -> None:
        print(json.dumps(to_json(value)), file=self._stdout, flush=True)

    def result(self, value: object, sentence: str) -> None:
        if self.as_json:
            self.json(value)
        else:
            self.say(sentence)

    def output(self, text: str) -> None:
        """A pipe gets the text exactly."""
        shown = printable(text) if self._stdout.isatty() else text
        print(shown, end="" if text.endswith("\n") else "\n", file=self._stdout, flush=True)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[Part]]) -> None:
        table = Table(box=None, pad_edge=False)
        for title in header:
            table.add_column(title, overflow="fold", no_wrap=title != header[-1])
        for row in rows:
            table.add_row(*(_text([cell]) for cell in row))
        width = self._main.width if self._main.is_terminal else 10_000
        Console(file=self._main.file, width=max(width, 100)).print(table)

    def command(self, *words: str) -> str:
        """As the user would type it from here."""
        place = ["--workspace", str(self.workspace)] if self.workspace != Path() else []
        uv = "uv" if shutil.which("uv") else os.getenv("UV", "uv")
        return shlex.join([*([uv, "run"] if os.getenv("UV_RUN_RECURSION_DEPTH") else []), "burnish", *words, *place])


def _text(parts: Iterable[Part]) -> Text:
    return Text.assemble(*(printable(p) if isinstance(p, str) else (printable(p[0]), p[1]) for p in parts))
