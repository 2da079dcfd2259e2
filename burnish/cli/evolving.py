"""`eval`, `evolve`, `retire` and `resplit`."""

from typing import Annotated, Any

import typer

from burnish.cli.options import HERE, DryRun, Json, MaxCost, MaxTokens, Ray, Skill, Sources, Where, enter, listed
from burnish.errors import BurnishError, InputError, RefusedError


def eval(
    skill: Skill,
    repeats: Annotated[int, typer.Option(metavar="K", help="First drafts for each case. Five is usual.")] = 1,
    min_score: Annotated[
        float | None, typer.Option(metavar="X", min=0, max=1, help="Exit with 3 if the mean is below this.")
    ] = None,
    min_pass: Annotated[
        float | None, typer.Option(metavar="P", min=0, max=1, help="Exit with 3 if pass^K is below this.")
    ] = None,
    split: Annotated[str, typer.Option(metavar="A,B", help="Any of train, val, test.")] = "train,val",
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    ray: Ray = None,
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """Measure the live skill's first drafts."""
    from burnish.cli.progress import following
    from burnish.cli.views import show_measurement

    workspace, terminal = enter(where, as_json)
    options: dict[str, Any] = {"splits": listed(split), "max_tokens": max_tokens, "max_cost": max_cost}
    with following(terminal) as show:
        result = workspace.eval(skill, repeats=repeats, ray=ray, on_event=show, **options)
    if as_json:
        terminal.json(result)
    else:
        show_measurement(terminal, result)
    if not result.measured:
        raise typer.Exit(1)
    if (min_score, min_pass) != (None, None) and result.errors:
        raise BurnishError("Some drafts could not be measured, so it is not known whether the skill meets the bar.")
    if shortfalls := result.shortfalls(min_score, min_pass):
        raise RefusedError(" ".join(shortfalls))


def evolve(
    skill: Skill,
    budget: Annotated[int | None, typer.Option(metavar="N", help="The most rollouts that the search may use.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="S", help="The random seed. The default is 0.")] = None,
    optimizer: Annotated[
        str | None,
        typer.Option(metavar="O", help="gepa-edits, the default; any that `compare` runs; or package.module:Class."),
    ] = None,
    sources: Sources = None,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    dry_run: DryRun = False,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run that was stopped.")] = False,
    retest: Annotated[bool, typer.Option("--retest", help="Test the latest candidate again, with no search.")] = False,
    forget: Annotated[bool, typer.Option("--forget", help="Try again the edits that failed in earlier runs.")] = False,
    candidate: Annotated[
        str | None, typer.Option(metavar="ID", help="Test this one from the latest run's frontier, with no search.")
    ] = None,
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """Search for a better skill, then test it on the sealed cases."""
    from burnish.cli.progress import following
    from burnish.cli.views import show_forecast, show_frontier, show_report

    if dry_run + resume + (retest or candidate is not None) > 1:
        raise InputError("Give only one of --dry-run, --resume, and --retest or --candidate.")
    workspace, terminal = enter(where, as_json)
    options: dict[str, Any] = {"seed": seed, "optimizer": optimizer, "sources": listed(sources)}
    options |= {"max_tokens": max_tokens, "max_cost": max_cost, "forget": forget}
    if dry_run:
        forecast = workspace.dry_run(skill, budget, **options)
        return terminal.json(forecast) if as_json else show_forecast(terminal, forecast)
    with following(terminal) as show:
        report = workspace.evolve(
            skill, budget, resume=resume, retest=retest, candidate=candidate, on_event=show, **options
        )
    if as_json:
        return terminal.json(report)
    show_report(terminal, report)
    show_frontier(terminal, report)
    if report.outcome == "improved":
        terminal.say(f"Read it with `{terminal.command('diff', skill)}`, then `{terminal.command('promote', skill)}`.")
    elif report.test.more_cases:
        terminal.say(f"After adding cases, test it again with `{terminal.command('evolve', skill, '--retest')}`.")
    return None


def retire(
    skill: Skill,
    yes: Annotated[bool, typer.Option("--yes", help="Confirm. This cannot be undone.")] = False,
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """Unseal the test cases, and move them into train."""
    if not yes:
        raise InputError("Retired cases can never prove a gain again, so you will need new ones. Confirm with --yes.")
    workspace, terminal = enter(where, as_json)
    cases = workspace.retire(skill)
    terminal.result({"retired": [case.id for case in cases]}, f"{len(cases)} sealed cases are now train cases.")


def resplit(skill: Skill, where: Where = HERE, as_json: Json = False) -> None:
    """Place the cases in splits anew, before any search has seen them."""
    workspace, terminal = enter(where, as_json)
    workspace.resplit(skill)
    terminal.result({"skill": skill}, "The next `eval` or `evolve` places every case anew.")
