"""A test and its failure as text for a model. Neither may hold anything of another test, which may be sealed."""

import ast
import inspect
import linecache
import re
import traceback
from functools import cache

import pytest

from burnish.agent.scripts.job import Job

MOST_CHARACTERS = 2000

# pytest explains where each value came from, and so prints whole tables that the tests share.
_ORIGINS = re.compile(r"\n\s*\+\s+(where|and) .*")


def source_of(item: pytest.Function) -> str:
    """Without decorators, because they hold the values of every case."""
    code = inspect.unwrap(item.function).__code__
    lines = linecache.getlines(code.co_filename)
    node = _functions(code.co_filename).get(code.co_firstlineno)
    own = [line.removeprefix(lines[node.lineno - 1][: node.col_offset]) for line in lines] if node else []
    values = item.callspec.params if hasattr(item, "callspec") else {}
    given = [f"# {name} = {value!r}".replace("\n", "\n# ") + "\n" for name, value in values.items()]
    text = "".join(own[node.lineno - 1 : node.end_lineno]) if node else item.originalname
    return _without_addresses("".join(given)) + text.rstrip() + "\n"


@cache
def _functions(path: str) -> dict[int, ast.FunctionDef | ast.AsyncFunctionDef]:
    nodes = ast.walk(ast.parse("".join(linecache.getlines(path))))
    functions = [node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    return {min(part.lineno for part in (node, *node.decorator_list)): node for node in functions}


def error_text(error: BaseException, *, values: bool = True) -> str:
    said = _ORIGINS.sub("", str(error)) if values else ""
    return "\n".join([*vars(error).get("_burnish_frames", []), f"{type(error).__name__}: {said}".removesuffix(": ")])


def failure_text(item: pytest.Function, error: BaseException) -> str:
    """The test's own statement that failed, then the error."""
    code = inspect.unwrap(item.function).__code__
    numbers = [number for frame, number in traceback.walk_tb(error.__traceback__) if frame.f_code is code]
    statement = [f"> {linecache.getline(code.co_filename, number).strip()}" for number in numbers[:1]]
    return "\n".join([*statement, error_text(error)])


def steady(message: str, job: Job) -> str:
    """Bounded, and the same on every run."""
    message = message.replace(str(job.tmp_path), "<tmp_path>").replace(job.scratch, "<tmp>")
    message = _without_addresses(message.replace(f"{job.folder}/", "")).encode(errors="replace").decode()
    message = re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", "?", re.sub(r"(<tmp_path>/tmp)\w{8}\b", r"\1…", message))
    half = MOST_CHARACTERS // 2 - 2
    return message if len(message) <= MOST_CHARACTERS else f"{message[:half]} … {message[-half:]}"


def _without_addresses(text: str) -> str:
    return re.sub(r" at 0x[0-9a-f]+", "", text)
