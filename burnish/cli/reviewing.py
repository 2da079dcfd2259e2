"""`review`: the outputs that the gate held."""

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from burnish.cli.options import HERE, By, Json, Where, enter
from burnish.cli.running import result_row, show_result
from burnish.errors import BurnishError, InputError, RefusedError

if TYPE_CHECKING:
    from burnish.agent.review import Decision
    from burnish.ledger.traces import Review

app = typer.Typer(rich_markup_mode=None)
Id = Annotated[str, typer.Argument(metavar="ID", help="The trace id of a held output.")]
Note = Annotated[str, typer.Option(metavar="TEXT", help="Why, for the record.")]
OfSkill = Annotated[str | None, typer.Argument(metavar="[SKILL]", help="The default is every skill.")]


@app.callback(invoke_without_command=True)
def review(context: typer.Context, where: Where = HERE, as_json: Json = False) -> None:
    """List, approve, edit or reject held outputs."""
    os.environ["BURNISH_WORKSPACE"] = str(where)
    if context.invoked_subcommand is None:
        list_(None, False, where, as_json)
    elif as_json:
        context.default_map = {context.invoked_subcommand: {"as_json": True}}


@app.command("list")
def list_(
    skill: OfSkill = None,
    everything: Annotated[bool, typer.Option("--all", help="Include those already decided.")] = False,
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """List what waits for a person, oldest first."""
    from burnish.cli.terminal import one_line
    from burnish.cli.views import why_held

    workspace, terminal = enter(where, as_json)
    reviews = workspace.reviews(skill, pending=not everything)
    if as_json or not reviews:
        return terminal.result([_row(review) for review in reviews], "Nothing waits for review.")
    rows = [
        [
            *(
                review.trace.id,
                _owner(review),
                time.strftime("%m-%d %H:%M", time.localtime(review.trace.started_at)),
            ),
            *(review.state, one_line(why_held(review.trace.reason, review.trace.attempts[-1].verdict), 120)),
        ]
        for review in reviews
    ]
    return terminal.table(["id", "skill", "when", "state", "why"], rows)


@app.command()
def show(trace_id: Id, where: Where = HERE, as_json: Json = False) -> None:
    """Show the input, and each attempt with its findings."""
    from burnish.cli.views import show_attempts

    workspace, terminal = enter(where, as_json)
    found = workspace.review(trace_id)
    if as_json:
        return terminal.json({**_row(found), "trace": found.trace})
    terminal.say((f"{_owner(found)}, version {found.trace.version}: ", "bold"), found.state)
    if within := found.trace.within:
        terminal.say(f"The whole request: {terminal.command('traces', within.pipeline, '--id', within.request)}")
    terminal.say("\n".join(turn.content for turn in found.trace.case.prompt))
    show_attempts(terminal, found.trace.attempts)
    if found.output:
        terminal.say((f"Released by {found.reviewer}:\n", "bold"), found.output)
    return None


@app.command()
def approve(trace_id: Id, note: Note = "", by: By = "", where: Where = HERE, as_json: Json = False) -> None:
    """Release the last draft as it is, and print it."""
    _decide(trace_id, "approve", None, note, by, where, as_json)


@app.command()
def edit(
    trace_id: Id,
    output: Annotated[str | None, typer.Option(metavar="TEXT", help="The text to release.")] = None,
    file: Annotated[Path | None, typer.Option("--file", metavar="FILE", help="Read that text from a file.")] = None,
    note: Note = "",
    by: By = "",
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """Release your own text in place of the draft."""
    from burnish.files.cases import MAX_CASE_BYTES
    from burnish.files.text import read_text

    if (output is None) == (file is None):
        raise InputError("Give the new text with either --output TEXT or --file FILE.")
    _decide(trace_id, "edit", read_text(file, MAX_CASE_BYTES) if file else output, note, by, where, as_json)


@app.command()
def reject(trace_id: Id, note: Note = "", by: By = "", where: Where = HERE, as_json: Json = False) -> None:
    """Release nothing."""
    _decide(trace_id, "reject", None, note, by, where, as_json)


@app.command()
def export(
    skill: OfSkill = None,
    labels: Annotated[bool, typer.Option("--labels", help="Print the decided ones as rows for `calibrate`.")] = False,
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """Print every review and its decision, as JSON Lines."""
    if labels and not skill:
        raise InputError("--labels needs a SKILL.")
    workspace, terminal = enter(where, as_json)
    if labels and skill:
        rows = [label.as_row() for label in workspace.labels(skill)]
    else:
        rows = [_row(found) for found in workspace.reviews(skill, pending=False)]
    for row in rows:
        terminal.json(row)


def _decide(
    trace_id: str, decision: Decision, output: str | None, note: str, by: str, where: Path, as_json: bool
) -> None:
    workspace, terminal = enter(where, as_json)
    decided = workspace.decide(trace_id, decision, output, note=note, by=by)
    goes_on = decided.trace.within if decision != "reject" and decided.trace.status == "held" else None
    if not as_json:
        terminal.note(f"{trace_id} is {decided.state}.")
    if goes_on and (pipeline := goes_on.pipeline) not in workspace.pipelines():
        terminal.note(f"The pipeline '{pipeline}' has no file here. Its program goes on with workspace.resume.")
        goes_on = None
    if not goes_on:
        if as_json:
            terminal.json(_row(decided))
        elif decided.output:
            terminal.output(decided.output)
        return
    try:
        result = workspace.resume(trace_id)
    except (BurnishError, KeyboardInterrupt) as error:
        error.add_note(f"The decision is recorded. Go on with: {terminal.command('resume', trace_id)}")
        raise
    if as_json:
        terminal.json(_row(decided) | {"pipeline": result_row(decided.trace.case, result)})
    else:
        show_result(terminal, decided.trace.case, result)
    if result.status == "held":
        raise typer.Exit(RefusedError.exit_status)


def _owner(review: Review) -> str:
    trace = review.trace
    return f"{trace.skill}, in {trace.within.pipeline}" if trace.within else trace.skill


def _row(review: Review) -> dict[str, Any]:
    trace, verdict = review.trace, review.trace.attempts[-1].verdict
    asked = {"trace_id": trace.id, "skill": trace.skill, "version": trace.version, "input": trace.case.input}
    asked |= {"status": trace.status, "reason": trace.reason, "within": trace.within}
    judged = {
        "draft": trace.last_draft,
        "verdict": verdict.status,
        "score": verdict.score,
        "findings": verdict.findings,
    }
    return asked | judged | {name: value for name, value in vars(review).items() if name != "trace"}
