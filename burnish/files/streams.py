"""The records of a log, one at a time, so that its size does not matter: JSON in any layout, or a table."""

import gzip
import io
import json
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import ijson

from burnish.errors import InputError
from burnish.files.grid import WORKBOOKS, IsHeader, Table, delimited
from burnish.files.layout import NAME_ENCODING, Layout, how_to_set

LOOK_AHEAD = 2_000_000
_MARK = b"\xef\xbb\xbf"
_SPANS = "item.scopeSpans.item.spans.item"
_ENVELOPES = {"resourceSpans": _SPANS, "batches": _SPANS} | dict.fromkeys(
    ("data", "traces", "sessions", "conversations", "results"), "item"
)
"""The keys under which a document lists its records, and the rest of the way to them."""
_Binary = io.BufferedReader | io.BufferedRandom | gzip.GzipFile
Record = dict[str, Any]


def stream_records(path: Path, is_header: IsHeader, layout: Layout) -> Iterator[Record | str]:
    """In place of a line that cannot be read comes the reason. Damage that hides the rest of the file is an error."""
    for record in _records(path, lambda names: is_header(layout.fields_of(names)), layout):
        yield record if isinstance(record, str) else layout.renamed(record, path)


def _records(path: Path, is_header: IsHeader, layout: Layout) -> Iterator[Record | str]:
    if path.suffix.lower() in WORKBOOKS:
        from burnish.files.workbook import read_sheet

        yield from _rows(read_sheet(path, layout.sheet, is_header), path, layout)
        return
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    try:
        with _as_utf8(path, layout.encoding) as file:
            start = len(_MARK) * (head := file.read(LOOK_AHEAD)).startswith(_MARK)
            file.seek(start)
            head = head[start:].lstrip()
            if suffix in (".json", ".jsonl", ".ndjson") or (suffix not in (".csv", ".tsv") and head[:1] in b"{["):
                yield from _json(file, head, path)
            elif head:
                lines = io.TextIOWrapper(file, encoding="utf-8", newline=None)
                yield from _rows(delimited(lines, path, is_header), path, layout)
    except UnicodeDecodeError:
        raise InputError(f"{path}: the text is not {layout.encoding}. {NAME_ENCODING}") from None
    except EOFError, zlib.error, gzip.BadGzipFile:
        raise InputError(f"{path}: the gzip file is damaged or cut off. Compress it again.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


@contextmanager
def _as_utf8(path: Path, encoding: str) -> Iterator[_Binary]:
    """ijson reads nothing else."""
    with gzip.GzipFile(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        if encoding.upper() == "UTF-8":
            yield file
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(io.TextIOWrapper(file, encoding), text := io.TextIOWrapper(copy, "utf-8"))
            text.seek(0)
            yield copy


def _json(file: _Binary, head: bytes, path: Path) -> Iterator[Record | str]:
    if head[:1] >= b"\xfe":
        raise InputError(f"{path}: the text is not UTF-8. {NAME_ENCODING}")
    first, ended, rest = head.partition(b"\n")
    first, following = first.rstrip(), rest.lstrip(b"\r\n")[:1]
    if head.startswith(b"["):
        prefix = None if first.endswith(b"]") and following == b"[" else "item"
    elif not head.startswith(b"{") or (ended and (first.endswith(b"}") or following == b"{")):
        prefix = None
    else:
        prefix = _envelope(head) or ("" if ended and following else None)
    for value in _lines(file) if prefix is None else _items(file, prefix, path):
        if isinstance(value, str):
            yield value
        else:
            yield from _unwrapped({"messages": value} if isinstance(value, list) else value)


def _lines(file: _Binary) -> Iterator[Any]:
    for line in file:
        try:
            if line.strip():
                yield _record(json.loads(line.decode("utf-8-sig")))
        except UnicodeDecodeError:
            yield "a line is not UTF-8"
        except ValueError, RecursionError:
            yield "a line is not valid JSON"


def _items(file: _Binary, prefix: str, path: Path) -> Iterator[Any]:
    count = 0
    try:
        for item in ijson.items(file, prefix, use_float=True, multiple_values=True):
            count += 1
            yield _record(item)
    except ijson.JSONError:  # its message quotes the text, which may hold a secret
        raise InputError(f"{path}: the JSON is invalid or cut off after {count:,} records. Export it again.") from None


def _record(value: Any) -> Any:
    return value if isinstance(value, dict | list) else "a record is not a JSON object"


def _envelope(head: bytes) -> str | None:
    found = None
    with suppress(ijson.JSONError):  # the head ends anywhere
        for prefix, event, value in ijson.parse(io.BytesIO(head)):
            key = prefix.removesuffix(".item")
            if event == "map_key" and key != prefix and key in _ENVELOPES:
                if value in ("from", "role"):
                    return None
                found = f"{key}.{_ENVELOPES[key]}"
            elif event == "end_map" and (found or not prefix):
                break
    return found


def _unwrapped(record: Record) -> Iterator[Record]:
    for key in _ENVELOPES.keys() & record.keys():
        if (items := _objects(record, key)) and not items[0].keys() & {"from", "role"} and not _is_chat(record):
            if _ENVELOPES[key] == _SPANS:
                items = [
                    s for item in items for scope in _objects(item, "scopeSpans") for s in _objects(scope, "spans")
                ]
            yield from items
            return
    yield record


def _is_chat(record: Record) -> bool:
    return bool(record.keys() & {"messages", "role", "input", "prompt", "question", "query"})


def _objects(record: Record, key: str) -> list[Record]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items := record.get(key), list) else []


def _rows(table: Table | None, path: Path, layout: Layout) -> Iterator[Record | str]:
    if table is None:
        raise InputError(
            f"{path}: no header row names the columns, such as role and content, or input and output. "
            f"If they have other names, give those in {how_to_set('columns')}."
        )
    layout.require_columns(set(table.header), path)
    for _, row in table.rows():
        yield "a row has more cells than the header" if isinstance(row, str) else {n: c or None for n, c in row.items()}
