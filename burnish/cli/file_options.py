"""The options that say how a file of rows was saved."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from burnish.errors import InputError

if TYPE_CHECKING:
    from burnish.files.layout import DataFile

Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="The file's, if not UTF-8: cp1252, cp949, utf-16.")]
Columns = Annotated[
    list[str] | None, typer.Option("--column", metavar="FIELD=NAME", help="The file's own name for a field.")
]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="Which sheet of a workbook.")]
Dates = Annotated[str | None, typer.Option(metavar="ORDER", help="How to read 01/02/2026: day-first or month-first.")]


def data_file(
    path: Path | str | None, encoding: str | None, columns: list[str] | None, sheet: str | None, dates: str | None
) -> DataFile | None:
    from burnish.files.layout import DataFile

    if path is None:
        if encoding or columns or sheet or dates:
            raise InputError("--encoding, --column, --sheet and --dates describe a file, and none is named.")
        return None
    mapping: dict[str, str] = {}
    for pair in columns or ():
        field, _, name = (part.strip() for part in pair.partition("="))
        if not (field and name) or field in mapping:
            raise InputError(f"--column takes FIELD=NAME, once for each field, as in input=Question. It got '{pair}'.")
        mapping[field] = name
    return DataFile(path, encoding=encoding, columns=mapping, sheet=sheet, dates=dates)
