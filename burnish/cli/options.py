"""The arguments that commands share."""

import gc
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from burnish.errors import InputError

if TYPE_CHECKING:
    from burnish.cli.terminal import Terminal
    from burnish.workspace import Workspace

HERE = Path()
Skill = Annotated[str, typer.Argument(metavar="SKILL", help="The name of the skill's folder.")]
Where = Annotated[
    Path, typer.Option("--workspace", "-w", metavar="DIR", envvar="BURNISH_WORKSPACE", help="The workspace.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON alone on stdout.")]
By = Annotated[str, typer.Option(metavar="NAME", help="Who decides. The default is your login name.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why, for the record.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what it would spend, and call no model.")]
MaxTokens = Annotated[int | None, typer.Option(metavar="N", help="Cap the tokens of every model together.")]
MaxCost = Annotated[float | None, typer.Option(metavar="USD", help="Cap the cost of every model together.")]
SilentErrorCost = Annotated[float, typer.Option(metavar="X", help="Of shipping a bad draft.")]
RetryCost = Annotated[float, typer.Option(metavar="X", help="Of one retry.")]
ReviewCost = Annotated[float, typer.Option(metavar="X", help="Of one review.")]
Ray = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Spread the work over this Ray cluster, or `auto`.")]
Sources = Annotated[
    str | None, typer.Option(metavar="A,B", help="Where edits come from: any of checks, reflector, examples.")
]


def enter(where: Path, as_json: bool) -> tuple[Workspace, Terminal]:
    if starting := "burnish.workspace" not in sys.modules:
        gc.disable()  # modules are no garbage, and looking through them takes a sixth of the start
    from burnish.cli.terminal import Terminal
    from burnish.workspace import Workspace

    if starting:
        gc.freeze()
        gc.enable()
    terminal = Terminal(as_json, where)
    return Workspace(where), terminal


def listed(text: str | None) -> list[str] | None:
    return None if text is None else [word.strip() for word in text.split(",")]


def rate(word: str) -> float:
    return float(word[:-1]) / 100 if word.endswith("%") else float(word)


def number_of(option: str, word: str, read: Callable[[str], float]) -> float:
    try:
        return read(word)
    except ValueError:
        example = "2" if read is int else "0.9 or 90%"
        raise InputError(f"--{option.replace('_', '-')} takes numbers such as {example}, and got '{word}'.") from None
