"""`import`."""

from collections.abc import Mapping
from typing import Annotated

import typer

from burnish.cli.file_options import Columns, Encoding, Sheet, data_file
from burnish.cli.options import HERE, Json, Where, enter

_SOURCE = "A file, a folder, or one of hermes, hermes:PROFILE and claude-code."
_SKILL = "Only this skill's requests, or all as its own if the source records no skill."
_FORMATS = (
    "hermes, sharegpt, claude-code, autogen, otel, langfuse, mlflow, chat or tau-bench. By default it is detected."
)


def import_(
    path: Annotated[str, typer.Argument(metavar="PATH", help=_SOURCE)],
    skill: Annotated[str | None, typer.Option("--skill", metavar="SKILL", help=_SKILL)] = None,
    format: Annotated[str | None, typer.Option(metavar="F", help=_FORMATS)] = None,
    scripted: Annotated[bool, typer.Option("--scripted", help="Include what scripts and sub-agents asked.")] = False,
    encoding: Encoding = None,
    columns: Columns = None,
    sheet: Sheet = None,
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """Store another tool's conversations as traces, with secrets and personal data masked."""
    workspace, terminal = enter(where, as_json)
    source = data_file(path, encoding, columns, sheet, None) or path
    with terminal.aside.status("Importing"):
        done = workspace.import_traces(source, skill, format, scripted=scripted)
    updated = f"{done.updated:,} updated, " if done.updated else ""
    lines = [f"{done.imported:,} imported, {updated}{done.skipped:,} skipped."]
    lines += [f"  {count:,} because {reason}" for reason, count in done.reasons.items()]
    lines.append(f"Format: {', '.join(done.formats)}")
    if done.skills:
        lines += [f"Skills: {_counts(done.skills)}", f"With evidence of failure: {done.failures:,}"]
    if done.masked:
        lines.append(f"Masked: {_counts(done.masked)}")
    terminal.result(done, "\n".join(lines))


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())
