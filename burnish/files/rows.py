"""Rows from JSON Lines, a JSON array, or a table with a header."""

import io
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from burnish.errors import InputError
from burnish.files.grid import HEADER_WITHIN, WORKBOOKS, delimited
from burnish.files.layout import NAME_ENCODING, DataFile, folded, how_to_set
from burnish.files.text import TOO_DEEP, decode, read_bytes

MAX_BYTES = 256_000_000
TABLES = (".csv", ".tsv", ".txt", *WORKBOOKS)
_WRAPPERS = ("cases", "labels", "rows", "data", "examples", "items", "records")
_NOT_JSON = {
    ("```",): "Remove the ``` lines.",
    ("'",): "JSON takes double quotes.",
    ("//", "/*", "#"): "Remove the comment.",
}
Row = tuple[str, dict[str, Any]]
"""Where the row stands, for messages, and its values."""


class Cell(str):
    """Text that came without a type, from a table or a command line, and may spell a list or an object."""

    def structured(self) -> Any:
        try:
            return json.loads(self) if self.lstrip().startswith(("[", "{")) else str(self)
        except ValueError, RecursionError:
            return str(self)


def read_rows(file: DataFile, *, column: str) -> list[Row]:
    """`column` is a field that every table must have. It marks the header, so that a title may stand above."""
    path, layout = file.path, file.layout
    if (suffix := path.suffix.lower()) not in (*TABLES, ".json", ".jsonl", ".ndjson"):
        raise InputError(f"{path}: rows are read from .jsonl, .json, .csv, .tsv or .xlsx files. Save it as one.")
    read = _table if suffix in TABLES else _json
    if not (rows := list(read(file, folded(layout.column_for(column))))):
        raise InputError(f"{path}: the file has no rows.")
    if layout.columns:
        layout.require_columns({name for _, row in rows for name in row}, path)
        rows = [(place, layout.renamed(row, place)) for place, row in rows]
    if suffix in TABLES:
        return [(place, {name: Cell(text) for name, text in row.items() if text}) for place, row in rows]
    return rows


def read_json(path: Path | DataFile) -> Any:
    file = DataFile(path)
    return _parse(_text(file), file.path, 1)


def json_values(text: str, place: object) -> list[Any]:
    """The items of an array, a lone object, or JSON Lines."""
    try:
        whole = _parse(text, place, 1)
    except InputError:
        if text.lstrip().startswith("["):
            raise
        return [_parse(line, place, n) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    return whole if isinstance(whole, list) else [whole]


def _text(file: DataFile) -> str:
    return decode(read_bytes(file.path, MAX_BYTES), file.path, file.layout.encoding, NAME_ENCODING)


def _json(file: DataFile, column: str) -> Iterator[Row]:
    text, path = _text(file), file.path
    first = text.lstrip().partition("\n")[0].rstrip()
    is_whole = path.suffix.lower() == ".json" and first and (first == text.strip() or not first.endswith("}"))
    if first.startswith("[") or is_whole:
        items = [(f"{path}, item {n}", item) for n, item in enumerate(_listed(_parse(text, path, 1), column), 1)]
    else:
        lines = enumerate(io.StringIO(text, newline=None), 1)  # unlike splitlines, U+2028 stays inside its string
        bare = ((n, line.lstrip("\ufeff").rstrip()) for n, line in lines)  # joined files keep their marks
        items = [(f"{path}, line {n}", _parse(line, path, n)) for n, line in bare if line]
    for place, item in items:
        if not isinstance(item, dict):
            raise InputError(f'{place}: expected an object, such as {{"input": "..."}}.')
        yield place, item


def _listed(whole: Any, column: str) -> list[Any]:
    """An export may wrap its rows, as in {"version": 1, "cases": [...]}."""
    if isinstance(whole, dict) and column not in map(folded, whole):
        for name, rows in whole.items():
            if folded(name) in _WRAPPERS and isinstance(rows, list):
                return rows
    return whole if isinstance(whole, list) else [whole]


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
        advice = next((f" {fix}" for sign, fix in _NOT_JSON.items() if text.startswith(sign, error.pos)), "")
        raise InputError(f"{place}: not valid JSON: {error.msg}.{advice}") from None
    except ValueError as error:
        raise InputError(f"{path}, line {line}: {error}.") from None
    except RecursionError:
        raise InputError(f"{path}, line {line}: the JSON is {TOO_DEEP}") from None


def _table(file: DataFile, column: str) -> Iterator[Row]:
    def is_header(names: list[str]) -> bool:
        return column in map(folded, names)

    if file.path.suffix.lower() in WORKBOOKS:
        from burnish.files.workbook import read_sheet

        table = read_sheet(file.path, file.layout.sheet, is_header)
    elif (text := _text(file)).strip():
        table = delimited(io.StringIO(text, newline=None), file.path, is_header)
    else:
        return
    if table is None:
        raise InputError(
            f"{file.path}: no header row has a column named '{column}', in the first {HEADER_WITHIN} rows. "
            f"If it has another name, give that in {how_to_set('columns')}."
        )
    for number, row in table.rows():
        if isinstance(row, str):
            raise InputError(f"{table.where} {number}: {row}")
        if any(row.values()):
            yield f"{table.where} {number}", row
