"""The table in an Excel workbook, with each cell as text, as a CSV file would have it."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date, datetime, time
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.cell_range import CellRange

from burnish.errors import InputError, describe, suggestion
from burnish.files.grid import HEADER_WITHIN, IsHeader, Table, find_header
from burnish.files.layout import folded, how_to_set
from burnish.files.text import read_bytes

MAX_BYTES = 256_000_000
"""Packed or unpacked."""


def read_sheet(path: Path, name: str | None, is_header: IsHeader) -> Table | None:
    """Without a `name`, the one visible sheet that has such a header. None if there is none."""
    content = io.BytesIO(read_bytes(path, MAX_BYTES))
    try:
        if (size := sum(part.file_size for part in zipfile.ZipFile(content).infolist())) > MAX_BYTES:
            raise InputError(f"{path}: the workbook unpacks to {size:,} bytes, and the limit is {MAX_BYTES:,}.")
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of styles that it could not write back
            sheets = load_workbook(content, read_only=True, data_only=True, keep_links=False).worksheets
            found = [(sheet, top) for sheet in _chosen(sheets, name, path) if (top := _header(sheet, is_header))]
            if len(found) > 1:
                names = ", ".join(f"'{sheet.title}'" for sheet, _ in found)
                raise InputError(f"{path}: the sheets {names} each hold a table. Choose with {how_to_set('sheet')}.")
            for sheet, (start, header) in found:
                place = f"{path}, sheet '{sheet.title}'"
                return Table(f"{place}, row", start, header, list(_body(sheet, start, place)))
            return None
    except InputError:
        raise
    except Exception as error:  # openpyxl lets through whatever the zip and XML readers raise
        raise InputError(
            f"{path}: the workbook is damaged, has a password, or is not .xlsx ({describe(error)}). "
            "Save it again as .xlsx."
        ) from None


def _chosen(sheets: list[Any], name: str | None, path: Path) -> list[Any]:
    if name is None:
        return [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    if named := [sheet for sheet in sheets if folded(sheet.title) == folded(name)]:
        return named
    raise InputError(f"{path}: no sheet is named '{name}'. {suggestion(name, (sheet.title for sheet in sheets))}")


def _header(sheet: Any, is_header: IsHeader) -> tuple[int, list[str]] | None:
    sheet.reset_dimensions()  # some programs declare a size that cuts rows off
    return find_header(enumerate(map(_texts, islice(sheet.rows, HEADER_WITHIN)), 1), is_header)


def _body(sheet: Any, start: int, place: str) -> Iterator[tuple[int, list[str]]]:
    merged, above = _merged(sheet, start, place), dict[int, tuple[int, str]]()
    for number, row in enumerate(sheet.iter_rows(min_row=start + 1), start + 1):
        if wrong := next((cell for cell in row if cell.data_type == "e"), None):
            raise InputError(f"{place}, cell {wrong.coordinate}: it shows the error {wrong.value}. Fix or clear it.")
        if not (cells := _texts(row)):
            continue
        for block in merged.get(number, ()):
            if block.min_col <= len(cells):
                above[block.min_col] = block.max_row, cells[block.min_col - 1]
        for column, (last, text) in above.items():
            if number <= last:
                cells += [""] * (column - len(cells))
                cells[column - 1] = text
        yield number, cells


def _merged(sheet: Any, start: int, place: str) -> dict[int, list[CellRange]]:
    """By first row. When it streams, openpyxl shows these cells as empty, and so too a formula with no result."""
    merged: dict[int, list[CellRange]] = {}
    with sheet._get_source() as source:
        for _, element in iterparse(source):
            tag = element.tag.rpartition("}")[2]
            if tag == "mergeCell":
                block = CellRange(element.attrib["ref"])
                merged.setdefault(block.min_row, []).append(block)
            elif tag == "row":
                for cell in element.iterfind("{*}c[{*}f]") if int(element.get("r", start + 1)) > start else ():
                    if not cell.findtext("{*}v") and cell.get("t") != "str":
                        raise InputError(
                            f"{place}, cell {cell.get('r')}: its formula has no stored result. "
                            "Open the workbook in a spreadsheet program, and save it."
                        )
                element.clear()
    return merged


def _texts(row: tuple[Any, ...]) -> list[str]:
    cells = ["" if cell.value is None else _text(cell.value, cell) for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _text(value: object, cell: Any) -> str:
    match value:
        case bool():
            return str(value).lower()
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case date() | time():
            return value.isoformat()
        case int() | float() if re.fullmatch(r"0(\.0+)?%", cell.number_format):
            return f"{value * 100:.15g}%"
        case int() if re.fullmatch("0+", cell.number_format):
            return str(value).zfill(len(cell.number_format))
        case float():
            return f"{value:.15g}"  # all that Excel keeps: 0.1 + 0.2 shows as 0.3
    return unescape(str(value)).replace("\r\n", "\n")
