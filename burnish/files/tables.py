"""CSV in which text stays text when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

_FORMULA = re.compile(r"[\t\r\n]|\s*[-+=@－＋＝＠]")


def as_csv(rows: Sequence[Mapping[str, object]], columns: Sequence[str] = ()) -> str:
    """None is an empty cell."""
    text = io.StringIO()
    writer = csv.DictWriter(text, columns or list(rows[0]))
    writer.writeheader()
    writer.writerows({column: _inert(value) for column, value in row.items()} for row in rows)
    return text.getvalue()


def _inert(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
