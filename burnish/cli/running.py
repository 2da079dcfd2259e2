"""`run`, `resume`, `score` and `traces`."""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from burnish.cli.file_options import Columns, Dates, Encoding, Sheet, data_file
from burnish.cli.options import HERE, Json, Ray, Skill, Where, enter
from burnish.errors import InputError, RefusedError

if TYPE_CHECKING:
    from burnish.cli.terminal import Terminal
    from burnish.records import Case, Held, Shipped


def run(
    skill: Skill,
    text: Annotated[str | None, typer.Option("--input", metavar="TEXT", help="The input, or - to read stdin.")] = None,
    field: Annotated[
        list[str] | None, typer.Option(metavar="K=V", help="Another field of the case. V may be a JSON list or object.")
    ] = None,
    cases: Annotated[Path | None, typer.Option(metavar="FILE", help="Run every case in this file.")] = None,
    encoding: Encoding = None,
    columns: Columns = None,
    sheet: Sheet = None,
    dates: Dates = None,
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """Generate through the gate: ship, retry, or hold for review."""
    from burnish.cli.terminal import one_line
    from burnish.cli.views import why_held
    from burnish.files.cases import read_cases
    from burnish.pages.figures import number
    from burnish.records import Shipped

    if (text is None) == (cases is None) or (cases and field):
        raise InputError("Give either --input TEXT, with any --field K=V, or --cases FILE.")
    workspace, terminal = enter(where, as_json)
    file = data_file(cases, encoding, columns, sheet, dates)
    asked = read_cases(file) if file else [_case(text or "", field or [])]
    counts: Counter[str] = Counter()
    for case, result in zip(asked, workspace.run_each(skill, asked), strict=True):
        counts[result.status] += 1
        if as_json or not cases:
            show_result(terminal, case, result)
        elif isinstance(result, Shipped):
            terminal.say(f"{case.id}  ", ("shipped", "green"), f"  {number(result.verdict.score)}  {result.output}")
        else:
            why = one_line(why_held(result.reason, result.verdict), 300)
            terminal.say(
                f"{case.id}  ",
                (f"held at {result.step}" if result.step else "held", "red"),
                f" as {result.trace_id}  {why}",
            )
    if cases:
        terminal.note(f"{counts['shipped']} shipped, {counts['held']} held.")
    if counts["held"]:
        raise typer.Exit(RefusedError.exit_status)


def resume(
    trace_id: Annotated[
        str | None,
        typer.Argument(metavar="[ID]", help="Of the request, or any of its steps. Without it, list those cut short."),
    ] = None,
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """Go on with a pipeline's request after a review, an outage or a crash."""
    from burnish.cli.terminal import one_line

    workspace, terminal = enter(where, as_json)
    if trace_id is None:
        requests = workspace.unfinished()
        lines = (f"{request.id}  {request.pipeline}  {one_line(request.case.text, 80)}" for request in requests)
        terminal.result(requests, "\n".join(lines) or "No request is unfinished.")
        return
    result = workspace.resume(trace_id)
    show_result(terminal, workspace.trace(trace_id).case, result)
    if result.status == "held":
        raise typer.Exit(RefusedError.exit_status)


def show_result(terminal: Terminal, case: Case, result: Shipped | Held) -> None:
    from burnish.cli.views import why_held

    if terminal.as_json:
        terminal.json(result_row(case, result))
    elif result.status == "shipped":
        terminal.output(result.output)
    else:
        place = f"at the step '{result.step}'" if result.step else f"after attempt {len(result.attempts)}"
        terminal.note((f"Held {place}. ", "red"), why_held(result.reason, result.verdict))
        terminal.note(f"See it with: {terminal.command('review', 'show', result.trace_id)}")


def _case(text: str, fields: list[str]) -> Case:
    from burnish.files.cases import parse_case
    from burnish.files.rows import Cell
    from burnish.files.text import decode

    row = {"input": decode(sys.stdin.buffer.read(), "stdin").rstrip("\r\n") if text == "-" else text}
    for pair in fields:
        name, equals, value = pair.partition("=")
        if not (name.strip() and equals):
            raise InputError(f"--field takes NAME=VALUE, and got '{pair}'.")
        if name in row:
            raise InputError(f"--field: '{name}' is given twice. Give several values as a JSON list.")
        row[name] = Cell(value)
    return parse_case(row, "--input")


def result_row(case: Case, result: Shipped | Held) -> dict[str, Any]:
    return {
        "id": case.id,
        "status": result.status,
        "output": getattr(result, "output", None),
        "reason": getattr(result, "reason", None),
        "step": getattr(result, "step", None),
        "score": result.verdict.score,
        "attempts": len(result.attempts),
        "trace_id": result.trace_id,
        "findings": result.verdict.findings,
    }


def score(
    skill: Skill,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Rows that each have an `output` or a `trajectory`.")],
    encoding: Encoding = None,
    columns: Columns = None,
    sheet: Sheet = None,
    dates: Dates = None,
    ray: Ray = None,
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """Judge outputs that already exist."""
    from burnish.cli.views import verdict_label, why
    from burnish.judges.verdicts import by_dimension

    workspace, terminal = enter(where, as_json)
    threshold = workspace.judge(skill).threshold
    counts: Counter[str] = Counter()
    rows = data_file(file, encoding, columns, sheet, dates) or file
    for row, verdict in enumerate(workspace.score(skill, rows, ray=ray), 1):
        counts[verdict.status] += 1
        if as_json:
            dimensions = {name: part.score for name, part in by_dimension(verdict, threshold).items()}
            terminal.json(
                {
                    "verdict": verdict.status,
                    "score": verdict.score,
                    "dimensions": dimensions,
                    "findings": verdict.findings,
                }
            )
        else:
            terminal.say(f"{row}  ", verdict_label(verdict), f"  {why(verdict)}".rstrip())
    terminal.note(f"{counts['pass']} pass, {counts['fail']} fail, {counts['unmeasured']} unmeasured.")


def traces(
    skill: Skill,
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="How many of the latest to show.")] = 20,
    trace_id: Annotated[str | None, typer.Option("--id", metavar="ID", help="Show this one alone.")] = None,
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """Show stored requests, shipped or held, with each attempt."""
    from burnish.cli.views import show_attempts

    workspace, terminal = enter(where, as_json)
    for trace in [workspace.trace(trace_id)] if trace_id else workspace.traces(skill, limit)[::-1]:
        if as_json:
            terminal.json(trace)
        else:
            terminal.say((f"{trace.id}  version {trace.version}  {trace.status}  ", "bold"), trace.case.text)
            show_attempts(terminal, trace.attempts)
