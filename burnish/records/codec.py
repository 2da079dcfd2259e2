"""Records to and from plain JSON values, and their digests."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, cast

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def to_json(value: object) -> Any:
    try:
        return to_jsonable_python(value, fallback=str, inf_nan_mode="strings")
    except UnicodeEncodeError:
        return to_jsonable_python(_with_sound_keys(value), fallback=str, inf_nan_mode="strings")


def _with_sound_keys(value: Any) -> Any:
    """JSON can spell half a surrogate pair. Pydantic lets that pass in a value, but not in a key."""
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        return {str(key).encode(errors="replace").decode(): _with_sound_keys(item) for key, item in value.items()}
    return list(map(_with_sound_keys, value)) if isinstance(value, list | tuple) else value


def from_json[T](kind: type[T], value: Any) -> T:
    return cast(T, _adapter(cast(Any, kind)).validate_python(value))


def digest(value: object) -> str:
    """A short name for some bytes or a record, the same in every process."""
    content = value if isinstance(value, bytes) else json.dumps(to_json(value), sort_keys=True).encode()
    return hashlib.sha256(content).hexdigest()[:24]


def as_text(value: object) -> str:
    """Text as it is, nothing for None, and anything else as JSON."""
    if value is None or isinstance(value, str):
        return str(value or "")
    plain = value.decode(errors="replace") if isinstance(value, bytes) else to_json(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def fields_as_text(fields: Mapping[str, object]) -> str:
    if len(fields) == 1:
        return as_text(next(iter(fields.values())))
    return "\n".join(f"{name}: {as_text(value)}" for name, value in fields.items())


def strings_in(value: object) -> list[str]:
    """The values of some JSON, at any depth."""
    if isinstance(value, dict | list):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in strings_in(item)]
    return [] if value is None else [str(value)]
