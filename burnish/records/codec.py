"""Records to and from plain JSON values, and their digests."""

import hashlib
import json
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

T = TypeVar("T")


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def to_json(value: object) -> Any:
    return to_jsonable_python(value, fallback=str, inf_nan_mode="strings")


def from_json(kind: type[T], value: Any) -> T:
    return cast(T, _adapter(cast(Any, kind)).validate_python(value))


def digest(value: object) -> str:
    """A short name for some bytes or a record, the same in every process."""
    content = value if isinstance(value, bytes) else json.dumps(to_json(value), sort_keys=True).encode()
    return hashlib.sha256(content).hexdigest()[:24]
