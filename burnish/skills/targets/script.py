"""A Python file of a skill. Nothing here runs it."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, Literal

from pydantic import Field, field_validator

from burnish.records import Edit
from burnish.skills.edits import changed, newline_of, styled
from burnish.skills.guards import Form, Guards
from burnish.skills.targets.base import FileTarget, Place, Spans, TargetSettings
from burnish.skills.versions import VersionedSkill

CODE = "code"
_FROZEN = re.compile(r"#\s*burnish:freeze.*?(?:#\s*/burnish:freeze|\Z)", re.DOTALL)
# The sandbox would stop these in a test, but not once the script is promoted.
_REACHING = re.compile(
    r"(socket|ssl|http|urllib\.request|urllib3|requests|httpx|aiohttp|ftplib|smtplib|xmlrpc|webbrowser|subprocess|pty"
    r"|ctypes|importlib|runpy|pickle|marshal|eval|exec|__import__|shutil\.rmtree|asyncio\.(open_|create_subprocess)\w+"
    r"|os\.(system|popen|exec\w+|spawn\w+|posix_spawn\w*|environb?|getenvb?))(?!\w)"
)


class ScriptSettings(TargetSettings):
    kind: Literal["script"] = "script"
    skill: str
    file: str
    """From the skill's folder."""
    timeout: float = Field(10, gt=0)
    max_memory_mb: int = Field(512, ge=64)

    @field_validator("file")
    @classmethod
    def _inside_the_skill(cls, file: str) -> str:
        if Path(file).is_absolute() or ".." in Path(file).parts or Path(file).suffix != ".py":
            raise ValueError("must be a Python file in the skill's folder, such as scripts/clean.py")
        return file

    def open(self, place: Place) -> VersionedSkill:
        return Script(self, place, place.skill(self.skill).path.parent / self.file)

    def guards(self, given: Guards, target: VersionedSkill) -> Guards:
        return CodeGuards.like(given)


class Script(FileTarget[ScriptSettings]):
    takes_requests = False

    @property
    def skill_folder(self) -> Path:
        return self.path.parents[len(Path(self.settings.file).parts) - 1]

    def document(self, head: bytes, text: str) -> Spans:
        return Spans(head, text, {CODE: (0, len(text))})


class CodeGuards(Guards):
    form: ClassVar[Form] = "code"

    def apply(self, text: str, edits: Sequence[Edit]) -> str:
        newline = newline_of(text)
        for edit in edits:
            if edit.action == "add":
                text = text.rstrip() + newline * 3 + styled(edit.text.strip(), newline) + newline
            elif edit.action != "example":  # a baseline's demos have no place in code
                text = _as_quoted(text, edit, newline) or changed(text, edit, newline)
        return text

    def _faults_of_form(self, seed: str, text: str, checks: str) -> Iterator[str]:
        if _FROZEN.findall(text) != _FROZEN.findall(seed):
            yield "it changes frozen text"
        if text == seed:
            return
        if (tree := _tree(text)) is None:
            yield "it is not valid Python"
            return
        before = _tree(seed) or ast.Module([], [])
        offered = _signatures(tree)
        if lost := [name for name, taken in _signatures(before).items() if offered.get(name) != taken]:
            yield f"it drops `{lost[0]}`, or changes its parameters"
        if reaching := _reach(tree) - _reach(before):
            yield f"it starts to use `{min(reaching)}`"


def _as_quoted(text: str, edit: Edit, newline: str) -> str | None:
    """With the indentation that the edit gives, which may be the very thing that it mends."""
    old, new = (styled(part.strip("\r\n"), newline) for part in (edit.old, edit.text))
    if edit.action == "replace" and old.strip() and text.count(old) == 1 and _tree(edited := text.replace(old, new)):
        return edited
    return None


def _tree(text: str) -> ast.Module | None:
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
        return ast.parse(text)
    return None


def _signatures(scope: ast.Module | ast.ClassDef, prefix: str = "") -> dict[str, list[str]]:
    """The public functions, classes and methods, with their parameters' names."""
    found: dict[str, list[str]] = {}
    for node in scope.body:
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
            found |= {prefix + node.name: [], **_signatures(node, f"{prefix}{node.name}.")}
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and not re.fullmatch(r"_.*(?<!__)", node.name):
            found[prefix + node.name] = [part.arg for part in ast.walk(node.args) if isinstance(part, ast.arg)]
    return found


def _reach(tree: ast.Module) -> set[str]:
    names: list[str] = []
    for node in ast.walk(tree):
        match node:
            case ast.Import():
                names += [alias.name for alias in node.names]
            case ast.ImportFrom():
                names += [f"{node.module}.{alias.name}" for alias in node.names]
            case ast.Attribute(value=ast.Name(id="os" | "shutil" | "asyncio" | "urllib" as module)):
                names.append(f"{module}.{node.attr}")
            case ast.Name(id="eval" | "exec" | "__import__"):
                names.append(node.id)
    return {found[0] for name in names if (found := _REACHING.match(name))}
