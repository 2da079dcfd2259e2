"""`status` and `plan`."""

from collections.abc import Callable
from typing import Annotated, Any

import typer

from burnish.cli.options import (
    HERE,
    Json,
    RetryCost,
    ReviewCost,
    SilentErrorCost,
    Where,
    enter,
    listed,
    number_of,
    rate,
)
from burnish.errors import RefusedError


def status(
    skill: Annotated[str | None, typer.Argument(metavar="[SKILL]", help="The default is every skill.")] = None,
    days: Annotated[int, typer.Option(metavar="N", min=0, help="How many of the latest days to list.")] = 14,
    check: Annotated[bool, typer.Option("--check", help="Exit with 3 if there is an alarm.")] = False,
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """Show the gate's health, and its alarms."""
    from burnish.cli.health_views import show_status

    workspace, terminal = enter(where, as_json)
    found = workspace.status(skill, days=days)
    if as_json:
        terminal.json(found)
    else:
        show_status(terminal, found)
    if check and found.alarms:
        raise typer.Exit(RefusedError.exit_status)


def plan(
    steps: Annotated[int | None, typer.Option(metavar="N", help="How many steps the chain has.")] = None,
    success: Annotated[str | None, typer.Option(metavar="P", help="The chance that a draft is right.")] = None,
    recall: Annotated[str | None, typer.Option(metavar="R", help="The share of wrong drafts that are blocked.")] = None,
    false_alarm: Annotated[str | None, typer.Option(metavar="F", help="The share of right drafts that are.")] = None,
    retries: Annotated[str | None, typer.Option(metavar="K", help="Retries for each step.")] = None,
    retry_success: Annotated[
        str | None, typer.Option(metavar="P", help="--success for a retry, if it differs.")
    ] = None,
    from_traces: Annotated[
        str | None, typer.Option(metavar="SKILL", help="Measure the rates that are not given.")
    ] = None,
    silent_error_cost: SilentErrorCost = 10,
    retry_cost: RetryCost = 0.1,
    review_cost: ReviewCost = 1,
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """Work out what verifying and retrying gives. Where steps differ, list a rate for each, as in 0.9,0.8."""
    from burnish.cli.health_views import show_outlook
    from burnish.cli.terminal import Terminal
    from burnish.experiments import planning
    from burnish.stats.agreement import Costs

    rates = {"success": success, "recall": recall, "false_alarm": false_alarm, "retry_success": retry_success}
    given: dict[str, Any] = {name: _numbers(name, text, rate) for name, text in rates.items()}
    given |= {"steps": steps, "retries": _numbers("retries", retries, int)}
    given["costs"] = Costs(silent_error_cost, retry_cost, review_cost)
    if from_traces is None:
        terminal, outlook = Terminal(as_json, where), planning.plan(**given)
    else:
        workspace, terminal = enter(where, as_json)
        outlook = workspace.plan(from_traces, **given)
    return terminal.json(outlook) if as_json else show_outlook(terminal, outlook, given["costs"])


def _numbers(name: str, text: str | None, read: Callable[[str], float]) -> list[float] | None:
    return None if (words := listed(text)) is None else [number_of(name, word, read) for word in words]


def prune(
    older_than: Annotated[float, typer.Option(metavar="DAYS", help="Delete the traces that are older than this.")],
    skill: Annotated[str | None, typer.Argument(metavar="[SKILL]", help="The default is every skill.")] = None,
    reviewed: Annotated[bool, typer.Option("--reviewed", help="Also those that a person decided.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do it. Otherwise they are only counted.")] = False,
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """Delete old traces for good."""
    workspace, terminal = enter(where, as_json)
    found = workspace.prune(older_than, skill, reviewed=reviewed, dry_run=not yes)
    told = f"{found.traces:,} traces {'were' if yes else 'would be'} deleted, and {found.kept:,} kept as still in use."
    terminal.result(found, told if yes else f"{told} Confirm with --yes.")
