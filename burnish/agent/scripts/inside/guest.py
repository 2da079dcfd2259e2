"""Holds the candidate, and does what the test asks of it.

The candidate can rewrite all of this, so nothing here is a defence except the limits set before it loads.
"""

import importlib.util
import io
import operator
import os
import resource
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import wire

_BUILT_IN_FIELDS = ("errno", "strerror", "filename", "code", "value", "msg", "lineno", "name")
_objects: dict[int, Any] = {}
_replaced: dict[str, str | None] = {}
"""The variables that the test has set, with their values before that."""


def main() -> None:
    roll_call, incoming, outgoing, megabytes = map(int, sys.argv[1:5])
    del sys.argv[1:]
    for limit, most in (
        (resource.RLIMIT_AS, megabytes * 2**20),
        (resource.RLIMIT_FSIZE, wire.MOST_FILE_BYTES),
        (resource.RLIMIT_NOFILE, 64),
        (resource.RLIMIT_NPROC, 1024),
        (resource.RLIMIT_CORE, 0),
    ):
        hard = resource.getrlimit(limit)[1]
        resource.setrlimit(limit, (most if hard == resource.RLIM_INFINITY else min(most, hard),) * 2)
    os.write(roll_call, b".")
    os.close(roll_call)
    with os.fdopen(incoming, "rb") as requests, os.fdopen(outgoing, "wb") as replies:
        os.write(outgoing, b"ready\n")
        for line in requests:
            reply = _answer(line)
            for stream in (sys.stdout, sys.stderr):
                with suppress(Exception):
                    stream.flush()
            replies.write(reply)
            replies.flush()


def _answer(line: bytes) -> bytes:
    changed: dict[int, Any] = {}
    try:
        action, arguments, keywords, surroundings = wire.loads(line, _find)
        _adopt(surroundings)
        given = [*arguments, *keywords.values()]
        before = {at: wire.dumps(value, _refer) for at, value in enumerate(given) if type(value) in wire.MUTABLE}
        try:
            result = _ACTIONS[action](*arguments, **keywords)
        finally:
            changed = {at: given[at] for at in before if wire.dumps(given[at], _refer) != before[at]}
        same = next((at for at in before if given[at] is result), None)
        return wire.dumps(("value", result, changed) if same is None else ("argument", same, changed), _refer)
    except MemoryError:
        return b'["tuple","memory",null,["dict"]]\n'
    except BaseException as error:
        return wire.dumps(("raised", (error, _frames(error)), changed), _refer)


def _adopt(surroundings: dict[str, Any]) -> None:
    if "argv" in surroundings:
        sys.argv[:] = surroundings["argv"] or sys.argv[:1]
    if "stdin" in surroundings:
        sys.stdin = io.StringIO(surroundings["stdin"])
    if "folder" in surroundings:
        os.chdir(surroundings["folder"])
    if "variables" in surroundings:
        for name, value in (_replaced | surroundings["variables"]).items():
            _replaced.setdefault(name, os.getenv(name))
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _frames(error: BaseException) -> list[str]:
    import traceback  # slow to import, and most tests never need it

    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(wire.SKILL)]
    return [f"{f.filename.removeprefix(f'{wire.SKILL}/')}, line {f.lineno}, in {f.name}: {f.line}" for f in frames[-5:]]


def _refer(value: Any) -> wire.Tagged:
    _objects[number := id(value)] = value
    if isinstance(value, type) and issubclass(value, BaseException):
        bases = [base for base in value.__bases__ if issubclass(base, BaseException)]
        return "error class", [number, value.__module__, value.__name__, bases]
    if isinstance(value, BaseException):
        fields = {name: getattr(value, name) for name in _BUILT_IN_FIELDS if getattr(value, name, None) is not None}
        return "error", [number, type(value), str(value), value.args, fields | vars(value)]
    if type(value).__module__ == "numpy" and getattr(value, "shape", None) == ():
        return "copy", [value.item()]
    if (held := wire.plain(value)) is not None:
        return "subclass", [number, type(value).__name__, held]
    return "handle", [number]


def _find(tag: str, parts: list[Any]) -> Any:
    if tag == "built-in":
        return getattr(sys.modules["builtins"], parts[0])
    return parts[0] if tag == "copy" else _objects[parts[0]]


def _load(path: str) -> Any:
    sys.argv[:] = [path, *sys.argv[1:]]
    sys.path[:0] = [str(Path(path).parent), wire.SKILL]
    spec = importlib.util.spec_from_file_location(Path(path).stem, path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    spec.loader.exec_module(module)
    return module


def _exit(manager: Any, error: BaseException | type[BaseException] | None) -> bool:
    error = error.__new__(error) if isinstance(error, type) else error
    return bool(manager.__exit__(None if error is None else type(error), error, None))


_ACTIONS: dict[str, Any] = {
    "load": _load,
    "program": lambda *words: os.execv(sys.executable, [sys.executable, *words]),
    "enter": lambda manager: manager.__enter__(),
    "exit": _exit,
    **{f.__name__: f for f in (getattr, setattr, delattr, isinstance, iter, next, len, repr, str, bool, int, float)},
    **{name: getattr(operator, name) for name in ("call", "getitem", "setitem", "delitem", "eq", "lt", "le")},
}

if __name__ == "__main__":
    main()
