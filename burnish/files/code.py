"""A user's own Python, named as `file.py:name` or `package.module:name`."""

import ast
import builtins
import importlib
import inspect
import sys
import types
from annotationlib import Format
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from burnish.errors import InputError, describe, suggestion
from burnish.files.text import read_text
from burnish.records import digest


@dataclass(frozen=True)
class UserCode:
    call: Callable[..., Any]
    source: str
    """The text of the file that defines it, which evidence is tied to."""

    @property
    def digest(self) -> str:
        return digest(self.source.encode())


def load_code(reference: str | Callable[..., Any], folder: Path) -> UserCode:
    if callable(reference):
        return UserCode(reference, _source_of(reference))
    home, _, name = reference.rpartition(":")
    if not home:
        raise InputError(f"'{reference}' must look like 'checks.py:name' or 'package.module:name'.")
    try:
        module, source = _run_file(folder / home) if home.endswith(".py") else _import(home)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        place = folder / home if home.endswith(".py") else home
        raise InputError(f"{place}: importing it raised {describe(error)}") from None
    found = getattr(module, name, None)
    if not callable(found):
        offered = [word for word, value in vars(module).items() if callable(value) and not word.startswith("_")]
        raise InputError(f"{home} defines no '{name}'. {suggestion(name, offered)}")
    return UserCode(found, source)


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Its annotations may name what is imported only for a type checker."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


def takes(function: Callable[..., Any], parameter: str) -> bool:
    """Whether it has one of that name after its first two, which are always given."""
    try:
        return parameter in list(parameters_of(function))[2:]
    except ValueError:  # not written in Python
        return False


def source_of(path: Path) -> str:
    """With that of the files beside it which it imports."""
    return "\n".join(_texts_of(path).values())


def _texts_of(path: Path) -> dict[Path, str]:
    texts, waiting = dict[Path, str](), [path]
    for file in waiting:
        if file not in texts:
            texts[file] = read_text(file, 10_000_000).replace("\r\n", "\n")
            waiting += _imported_beside(file, texts[file])
    return texts


def _imported_beside(path: Path, text: str) -> list[Path]:
    names: list[str | None] = []
    with suppress(SyntaxError):  # running it will say where
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names += [alias.name for alias in node.names] if isinstance(node, ast.Import) else [node.module]
    return [other for name in names if (other := path.with_name(f"{name}.py")).is_file()]


def _run_file(path: Path) -> tuple[types.ModuleType, str]:
    """Run the very text that is fingerprinted: Python's bytecode cache can miss an edit made within a second.

    It may import the files beside it. They stay off `sys.path`, where two workspaces' files would collide.
    """

    def import_(wanted: str, *context: Any, **options: Any) -> Any:
        beside = path.with_name(f"{wanted}.py")
        return _run_file(beside)[0] if beside != path and beside.is_file() else __import__(wanted, *context, **options)

    texts = _texts_of(path)
    source = "\n".join(texts.values())
    name = f"burnish_user_{digest([str(path.resolve()), source])}"
    if name not in sys.modules:
        module = sys.modules[name] = types.ModuleType(name)
        module.__file__ = str(path)
        if len(texts) > 1:
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": import_}
        try:
            exec(compile(texts[path], path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name], source


def _import(name: str) -> tuple[types.ModuleType, str]:
    module = importlib.import_module(name)
    return module, _source_of(module)


def _source_of(thing: Any) -> str:
    try:
        return inspect.getsource(thing)
    except OSError, TypeError:  # typed at a prompt, or not written in Python
        return ""
