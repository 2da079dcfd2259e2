"""How a file of rows was saved, where the file itself cannot tell."""

import os
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from burnish.errors import InputError, suggestion
from burnish.files.settings import Settings, read_section, validate

DateOrder = Literal["day-first", "month-first"]


class Layout(Settings):
    encoding: str = "UTF-8"
    columns: dict[str, str] = Field(default_factory=dict)
    """For each field, its name in the file."""
    sheet: str | None = None
    dates: DateOrder | None = None

    @field_validator("encoding")
    @classmethod
    def _is_for_text(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError("there is no such encoding. Name one such as cp1252, cp949 or utf-16") from None
        return name

    def column_for(self, field: str) -> str:
        return next((name for own, name in self.columns.items() if folded(own) == field), field)

    def renamed(self, row: dict[str, Any], place: object) -> dict[str, Any]:
        if not self.columns:
            return row
        names, taken = {folded(name): name for name in row}, set(map(folded, self.columns.values()))
        for field, name in self.columns.items():
            if folded(field) in names.keys() - taken:
                raise InputError(
                    f"{place}: `columns` takes '{field}' from '{name}', but the file has its own '{field}'. "
                    f"Give that one another name too, as in other_{field}={field}."
                )
        mapped = {field: row[names[folded(name)]] for field, name in self.columns.items() if folded(name) in names}
        return {name: value for name, value in row.items() if folded(name) not in taken} | mapped

    def fields_of(self, header: list[str]) -> list[str]:
        present = set(map(folded, header))
        return [*header, *(field for field, name in self.columns.items() if folded(name) in present)]

    def require_columns(self, present: set[str], place: object) -> None:
        """A slip in the mapping would otherwise leave a field empty in every row."""
        known = set(map(folded, present)) - {""}
        for field, name in self.columns.items():
            if folded(name) not in known:
                raise InputError(f"{place}: no column is named '{name}', for '{field}'. {suggestion(name, known)}")


class DataFile:
    """A path with its settings. It goes wherever a file of cases, outputs, labels or logs does.

    >>> DataFile("labels.csv", encoding="cp949", columns={"output": "답변"}).layout.encoding
    'cp949'
    """

    def __init__(
        self,
        path: str | PathLike[str],
        *,
        encoding: str | None = None,
        columns: Mapping[str, str] | None = None,
        sheet: str | None = None,
        dates: str | None = None,
    ) -> None:
        self.path, self._name = Path(path), os.fspath(path)
        given = {"encoding": encoding, "columns": columns, "sheet": sheet, "dates": dates}
        base = path.layout if isinstance(path, DataFile) else _declared(self.path)
        chosen = base.model_dump() | {name: value for name, value in given.items() if value}
        self.layout: Layout = validate(Layout, chosen, lambda _: self._name)

    def __fspath__(self) -> str:
        return self._name


def folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def how_to_set(name: str) -> str:
    return f"`{name}` (--{'column' if name == 'columns' else name}, or for a skill's own cases, `cases` in eval.yaml)"


NAME_ENCODING = f"Save the file as UTF-8, or set {how_to_set('encoding')} to its own, such as cp1252, cp949 or utf-16."


def _declared(path: Path) -> Layout:
    """A workspace's own cases are read in one way, whichever command names them."""
    folder = Path(os.path.normpath(path.absolute())).parent
    if path.stem == "cases" and folder.parent.name == "evals":
        pipeline = (folder.parents[1] / "pipelines" / f"{folder.name}.{end}" for end in ("yml", "yaml"))
        if settings := next((file for file in (folder / "eval.yaml", *pipeline) if file.is_file()), None):
            return read_section(settings, "cases", Layout)
    return Layout()
