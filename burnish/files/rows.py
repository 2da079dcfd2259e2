"""Rows from JSON Lines, a JSON array, or a table with a header."""

import csv
import io
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from burnish.errors import InputError
from burnish.files.text import read_text

MAX_BYTES = 256_000_000
Row = tuple[str, dict[str, Any]]
"""Where the row stands, for messages, and its values."""


class Cell(str):
    """Text that came without a type, from a table or a command line, and may spell a list or an object."""

    def structured(self) -> Any:
        try:
            return json.loads(self) if self.lstrip().startswith(("[", "{")) else str(self)
        except ValueError, RecursionError:
            return str(self)


def read_rows(path: Path, *, column: str) -> list[Row]:
    """`column` is one that every table must have. It marks the header, so that a title may stand above."""
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".tsv", ".json", ".jsonl", ".ndjson"):
        raise InputError(f"{path}: rows are read from .jsonl, .json, .csv or .tsv files.")
    text = read_text(path, MAX_BYTES)
    rows = list(_table(text, path, column) if suffix in (".csv", ".tsv") else _json(text, path))
    if not rows:
        raise InputError(f"{path}: the file has no rows.")
    return rows


def read_json(path: Path) -> Any:
    return _parse(read_text(path, MAX_BYTES), path, 1)


def json_values(text: str, place: object) -> list[Any]:
    """The items of an array, a lone object, or JSON Lines."""
    try:
        whole = _parse(text, place, 1)
    except InputError:
        if text.lstrip().startswith("["):
            raise
        return [_parse(line, place, n) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    return whole if isinstance(whole, list) else [whole]


def _json(text: str, path: Path) -> Iterator[Row]:
    if text.lstrip().startswith("["):
        items = [(f"{path}, item {n}", item) for n, item in enumerate(_parse(text, path, 1), 1)]
    else:
        lines = enumerate(io.StringIO(text, newline=None), 1)  # unlike splitlines, U+2028 stays inside its string
        items = [(f"{path}, line {n}", _parse(line.rstrip(), path, n)) for n, line in lines if line.strip()]
    for place, item in items:
        if not isinstance(item, dict):
            raise InputError(f'{place}: expected an object, such as {{"input": "..."}}.')
        yield place, item


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON parsers keep the last of two equal keys, and say nothing."""
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError(f"'{Counter(name for name, _ in pairs).most_common(1)[0][0]}' is given twice")
    return found


def _parse(text: str, path: object, line: int) -> Any:
    try:
        return json.loads(text, object_pairs_hook=unique_keys)
    except json.JSONDecodeError as error:
        place = f"{path}, line {line + error.lineno - 1}, column {error.colno}"
        raise InputError(f"{place}: not valid JSON: {error.msg}.") from None
    except ValueError as error:
        raise InputError(f"{path}, line {line}: {error}.") from None
    except RecursionError:
        raise InputError(f"{path}, line {line}: the JSON is nested too deeply.") from None


def _table(text: str, path: Path, column: str) -> Iterator[Row]:
    lines = list(io.StringIO(text, newline=None))
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    start, delimiter = _find_header(lines, path, column)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    place = f"{path}, line {start + 1}"
    try:
        header = [name.strip() for name in next(reader)]
        if repeated := [name for name, count in Counter(map(str.casefold, header)).items() if name and count > 1]:
            raise InputError(f"{place}: two columns are named '{repeated[0]}'.")
        while True:
            place = f"{path}, line {start + reader.line_num + 1}"
            if (cells := next(reader, None)) is None:
                return
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(
                    f"{place}: {len(cells)} cells under {len(header)} columns. "
                    f"Put double quotes around a cell that contains {delimiter!r}."
                )
            if [cell.strip() for cell in cells] == header:
                continue  # tables that were joined repeat their header
            row = {name: Cell(cell.strip()) for name, cell in zip(header, cells, strict=False) if name and cell.strip()}
            if row:
                yield place, row
    except csv.Error as error:
        raise InputError(f"{place}: a double quote is unbalanced ({error}).") from None


def _find_header(lines: list[str], path: Path, column: str) -> tuple[int, str]:
    for number, line in enumerate(lines[:50]):
        for delimiter in "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|":
            names = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if column in (name.strip().casefold() for name in names):
                return number, delimiter
    raise InputError(f"{path}: no header row has a column named '{column}'.")
