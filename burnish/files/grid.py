"""The one reader of tables: it finds the header, and names the cells of each row under it."""

import csv
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, product, zip_longest
from pathlib import Path

from burnish.errors import InputError
from burnish.files.layout import folded

HEADER_WITHIN = 50
WORKBOOKS = (".xlsx", ".xlsm")
_HEADER_CHARS = 100_000
_MAX_CELL = 1_000_000_000
_FENCE = "```"
IsHeader = Callable[[list[str]], bool]


@dataclass(frozen=True)
class Table:
    where: str
    """With a row's number after it, this is that row's place."""
    start: int
    header: list[str]
    body: Iterable[tuple[int, list[str]]]
    delimiter: str = ""

    def rows(self) -> Iterator[tuple[int, dict[str, str] | str]]:
        """Each with its number. In place of a row that is wider than the header comes the reason."""
        header = self.header
        if repeated := [name for name, count in Counter(map(folded, header)).items() if name and count > 1]:
            raise InputError(f"{self.where} {self.start}: two columns are named '{repeated[0]}'. Rename one.")
        for number, given in self.body:
            cells = [cell.strip() for cell in given]
            if any(cells[len(header) :]):
                quote = f"Put double quotes around a cell that contains {self.delimiter!r}."
                advice = quote if self.delimiter else "Give each column a name."
                yield number, f"{len(cells)} cells under {len(header)} columns. {advice}"
            elif any(cells) and [cells[0].lstrip("\ufeff"), *cells[1:]] != header:  # joined tables repeat it
                yield number, {name: cell for name, cell in zip_longest(header, cells, fillvalue="") if name}


def find_header[At](rows: Iterable[tuple[At, list[str]]], is_header: IsHeader) -> tuple[At, list[str]] | None:
    """A lone word, such as Transcript, is a title unless no wider row is a header."""
    lone = None
    for at, cells in rows:
        if is_header(names := _names(cells)):
            if sum(map(bool, names)) > 1:
                return at, names
            lone = lone or (at, names)
    return lone


def delimited(lines: Iterator[str], path: Path, is_header: IsHeader) -> Table | None:
    """None if no line near the top is a header."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL))
    top = list(islice(lines, HEADER_WITHIN))
    starts = [line[:_HEADER_CHARS] for line in top]
    tries = product(range(len(top)), "\t,;|" if path.suffix.lower() in (".tsv", ".txt") else ",;\t|")
    rows = (((at, mark), next(csv.reader(starts[at:], delimiter=mark, skipinitialspace=True))) for at, mark in tries)
    if not (found := find_header(rows, is_header)):
        return None
    start, delimiter = found[0]
    body = _records(chain(top[start:], lines), delimiter, start, path)
    if any(line.startswith(_FENCE) for line in top[:start]):  # as copied from a chat
        body = (row for row in body if row[1] != [_FENCE])
    return Table(f"{path}, line", start + 1, _names(next(body)[1]), body, delimiter)


def _names(cells: Iterable[str]) -> list[str]:
    return [" ".join(cell.split()) for cell in cells]


def _records(lines: Iterable[str], delimiter: str, above: int, path: Path) -> Iterator[tuple[int, list[str]]]:
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), above + 1
    try:
        for cells in reader:
            yield line, cells
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: a double quote is unbalanced ({error}).") from None
