"""Values as JSON. Decoding builds only the types that are named here, so it is safe on hostile input."""

import json
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import PosixPath, PurePosixPath
from typing import Any

SKILL = "/skill"
MOST_FILE_BYTES = 16_000_000
MUTABLE = (list, dict, set, bytearray)

# Each type, how to take it apart, and how to put it together.
_FORMS: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    list: (iter, list),
    tuple: (iter, tuple),
    set: (iter, set),
    frozenset: (iter, frozenset),
    dict: (lambda value: value.items(), dict),
    int: (lambda value: [hex(value)], lambda parts: int(parts[0], 16)),  # decimal text has a limit on digits
    complex: (lambda value: [value.real, value.imag], lambda parts: complex(*parts)),
    bytes: (lambda value: [value.hex()], lambda parts: bytes.fromhex(*parts)),
    bytearray: (lambda value: [value.hex()], lambda parts: bytearray.fromhex(*parts)),
    datetime: (lambda value: [datetime.isoformat(value)], lambda parts: datetime.fromisoformat(*parts)),
    date: (lambda value: [value.isoformat()], lambda parts: date.fromisoformat(*parts)),
    time: (lambda value: [value.isoformat()], lambda parts: time.fromisoformat(*parts)),
    timedelta: (lambda value: [value.days, value.seconds, value.microseconds], lambda parts: timedelta(*parts)),
    Decimal: (lambda value: [str(value)], lambda parts: Decimal(*parts)),
    Fraction: (lambda value: value.as_integer_ratio(), lambda parts: Fraction(parts[0], parts[1])),
    PosixPath: (lambda value: [str(value)], lambda parts: PosixPath(*parts)),
    PurePosixPath: (lambda value: [str(value)], lambda parts: PurePosixPath(*parts)),
    slice: (lambda value: [value.start, value.stop, value.step], lambda parts: slice(*parts)),
}
_BUILDERS = {kind.__name__: build for kind, (_, build) in _FORMS.items()}

type Tagged = tuple[str, list[Any]]


def dumps(value: Any, other: Callable[[Any], Tagged]) -> bytes:
    """One line. `other` gives a tag and parts for what is not a plain value."""

    def encode(value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, str, float) or (kind is int and value.bit_length() < 64):
            return value
        tag, parts = (kind.__name__, _FORMS[kind][0](value)) if kind in _FORMS else other(value)
        return [tag, *map(encode, parts)]

    return json.dumps(encode(value), separators=(",", ":")).encode() + b"\n"


def loads(line: bytes, other: Callable[[str, list[Any]], Any], on_text: Callable[[str], object] = len) -> Any:
    def decode(data: Any) -> Any:
        if isinstance(data, str):
            on_text(data)
        if isinstance(data, dict):
            raise ValueError("not an encoded value")
        if not isinstance(data, list):
            return data
        tag, parts = data[0], [decode(part) for part in data[1:]]
        return _BUILDERS[tag](parts) if tag in _BUILDERS else other(tag, parts)

    return decode(json.loads(line))


def plain(value: Any) -> Any:
    """The plain value that an instance of a subclass holds, or None for any other object."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, float):
        return float.__float__(value)
    for kind, (split, build) in _FORMS.items():
        if isinstance(value, kind):
            return build(list(split(value)))
    return None
