"""The records of a log, one at a time, so that its size does not matter: JSON in any layout, or a table."""

import csv
import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice, product
from pathlib import Path
from typing import Any

import ijson

from burnish.errors import InputError

LOOK_AHEAD = 2_000_000
_MAX_CELL = 1_000_000_000
_MARK = b"\xef\xbb\xbf"
_SPANS = "item.scopeSpans.item.spans.item"
_ENVELOPES = {"resourceSpans": _SPANS, "batches": _SPANS} | dict.fromkeys(
    ("data", "traces", "sessions", "conversations", "results"), "item"
)
"""The keys under which a document lists its records, and the rest of the way to them."""
_Binary = io.BufferedReader | gzip.GzipFile
Record = dict[str, Any]


def stream_records(path: Path, is_header: Callable[[list[str]], bool]) -> Iterator[Record | str]:
    """In place of a line that cannot be read comes the reason. Damage that hides the rest of the file is an error."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    try:
        with gzip.GzipFile(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            start = len(_MARK) * (head := file.read(LOOK_AHEAD)).startswith(_MARK)
            file.seek(start)
            head = head[start:].lstrip()
            if suffix in (".json", ".jsonl", ".ndjson") or (suffix not in (".csv", ".tsv") and head[:1] in b"{["):
                yield from _json(file, head, path)
            else:
                yield from _table(io.TextIOWrapper(file, encoding="utf-8", newline=None), path, is_header)
    except UnicodeDecodeError:
        raise InputError(f"{path}: the text is not UTF-8. Save the file as UTF-8.") from None
    except EOFError, zlib.error, gzip.BadGzipFile:
        raise InputError(f"{path}: the gzip file is damaged or cut off. Compress it again.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


def _json(file: _Binary, head: bytes, path: Path) -> Iterator[Record | str]:
    if head[:1] >= b"\xfe":
        raise InputError(f"{path}: the text is not UTF-8. Save the file as UTF-8.")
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


def _table(text: io.TextIOWrapper, path: Path, is_header: Callable[[list[str]], bool]) -> Iterator[Record | str]:
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL))
    if not (top := list(islice(text, 50))):
        return
    # A lone word, such as Transcript, is a title unless no wider row is a header.
    for fewest, start, delimiter in product((2, 1), range(len(top)), ",;\t|"):
        header = [name.strip() for name in next(csv.reader([top[start]], delimiter=delimiter, skipinitialspace=True))]
        if sum(map(bool, header)) >= fewest and is_header(header):
            break
    else:
        raise InputError(f"{path}: no header row names the columns, such as role and content, or input and output.")
    names = [name.casefold() for name in header if name]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{path}, line {start + 1}: two columns are named '{repeated[0]}'. Rename one.")
    reader = csv.reader(chain(top[start + 1 :], text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 2
    try:
        for row in reader:
            cells, line = [cell.strip() for cell in row], start + reader.line_num + 2
            if any(cells[len(header) :]):
                yield "a row has more cells than the header"
            elif any(cells) and [cell.lstrip("\ufeff") for cell in cells] != header:  # joined tables repeat it
                yield {name: cell or None for name, cell in zip(header, chain(cells, [""] * len(header)), strict=False)}
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: a double quote is unbalanced ({error}).") from None
