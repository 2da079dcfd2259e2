"""`calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from burnish.cli.file_options import Columns, Dates, Encoding, Sheet, data_file
from burnish.cli.options import (
    HERE,
    Json,
    MaxCost,
    MaxTokens,
    RetryCost,
    ReviewCost,
    SilentErrorCost,
    Skill,
    Where,
    enter,
)
from burnish.errors import InputError

if TYPE_CHECKING:
    from burnish.cli.terminal import Terminal
    from burnish.experiments.calibration import Accuracy, Calibration
    from burnish.stats.agreement import Estimate


def calibrate(
    skill: Skill,
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Rows with `output` and `label`. The default is the reviews.")
    ] = None,
    encoding: Encoding = None,
    columns: Columns = None,
    sheet: Sheet = None,
    dates: Dates = None,
    silent_error_cost: SilentErrorCost = 10,
    retry_cost: RetryCost = 0.1,
    review_cost: ReviewCost = 1,
    repeats: Annotated[int, typer.Option(metavar="K", help="Judge each draft K times, for self-consistency.")] = 2,
    pass_rate: Annotated[
        float | None, typer.Option(metavar="P", help="The pass rate to correct. The default is production's.")
    ] = None,
    evolve: Annotated[bool, typer.Option("--evolve", help="Improve a rubric's wording against the labels.")] = False,
    check: Annotated[str | None, typer.Option(metavar="NAME", help="With --evolve: which rubric.")] = None,
    budget: Annotated[int | None, typer.Option(metavar="N", help="With --evolve: the search's rollouts.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="S", help="With --evolve: the random seed.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Reuse what the last such run paid for.")] = False,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """Measure the judge against people's labels."""
    from burnish.cli.progress import following
    from burnish.cli.views import show_lines, show_report
    from burnish.stats.agreement import Costs

    if not evolve and (check, budget, seed) != (None, None, None):
        raise InputError("--check, --budget and --seed go with --evolve.")
    costs = Costs(silent_error_cost, retry_cost, review_cost)
    if evolve and (costs, pass_rate) != (Costs(), None):
        raise InputError("The costs and --pass-rate are for choosing a threshold, and do not go with --evolve.")
    file = data_file(labels, encoding, columns, sheet, dates)
    workspace, terminal = enter(where, as_json)
    with following(terminal) as show:
        shared: dict[str, Any] = {"labels": file, "max_tokens": max_tokens, "max_cost": max_cost, "on_event": show}
        shared["resume"] = resume
        if evolve:
            report = workspace.evolve_rubric(skill, budget, check=check, seed=seed, **shared)
        else:
            result = workspace.calibrate(skill, costs=costs, repeats=repeats, pass_rate=pass_rate, **shared)
    if as_json:
        terminal.json(report if evolve else result)
    elif evolve:
        show_report(terminal, report)
        show_lines(terminal, report.lines)
        if report.outcome == "improved":
            terminal.say(f"To use it, put the candidate in place of '{report.check}' in eval.yaml.")
    else:
        _show(terminal, result)


def _show(terminal: Terminal, result: Calibration) -> None:
    from burnish.pages.figures import spend

    terminal.say((f"{result.skill}: the judge against {result.labels} labels", "bold"), ", with 95% intervals")
    header = ["", "n", "agreement", "kappa", "recall", "false alarms", "consistent", "length bias"]
    terminal.table(header, [_cells(name, row) for name, row in {"(verdict)": result.judge, **result.checks}.items()])
    if advice := result.threshold:
        held = advice.held_out
        terminal.say((f"\nThreshold {advice.recommended:g}", "bold"), f" costs least. Yours is {advice.current:g}.")
        terminal.say(
            f"  On {held.measured} held-out labels: {advice.cost:.3g} a request (now {advice.current_cost:.3g}),"
        )
        terminal.say(f"  with recall {_estimate(held.recall)} and false alarms {_estimate(held.false_alarm_rate)}.")
    if rate := result.pass_rate:
        truth = f"about {_estimate(rate.corrected)} are good" if rate.corrected else "it is no better than chance"
        terminal.say(f"The judge passes {rate.observed:.2f} of first drafts. Allowing for its errors, {truth}.")
    for warning in result.warnings:
        terminal.say(("Warning: ", "yellow"), warning)
    if result.usage:
        terminal.say(f"Spent {spend(result.usage)}.")


def _cells(name: str, row: Accuracy) -> list[str]:
    from burnish.pages.figures import number

    rates = map(_estimate, (row.agreement, row.kappa, row.recall, row.false_alarm_rate))
    return [name, str(row.measured), *rates, number(row.self_consistency), _estimate(row.length_bias)]


def _estimate(estimate: Estimate | None) -> str:
    return "{:.2f} ({:.2f}, {:.2f})".format(estimate.value, *estimate.interval) if estimate else "-"
