"""`compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from burnish.cli.options import HERE, DryRun, Json, MaxCost, MaxTokens, Ray, Skill, Sources, Where, enter, listed
from burnish.errors import InputError


def compare(
    skill: Skill,
    optimizers: Annotated[
        str | None, typer.Option(metavar="A,B", help="The first is the reference. The default is all of them.")
    ] = None,
    budget: Annotated[int | None, typer.Option(metavar="N", help="The most rollouts that each search may use.")] = None,
    seeds: Annotated[int | None, typer.Option(metavar="K", help="Runs of each optimizer. The default is 3.")] = None,
    sources: Sources = None,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    dry_run: DryRun = False,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the comparison that was stopped.")] = False,
    show: Annotated[bool, typer.Option("--show", help="Show the latest comparison again, and call no model.")] = False,
    run: Annotated[str | None, typer.Option(metavar="R", help="With --show, an earlier comparison.")] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the HTML report here, not in .burnish/reports.")
    ] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a row for each optimizer and seed.")] = None,
    scores_csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a row for each rollout of the searches.")
    ] = None,
    ray: Ray = None,
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """Run several optimizers on equal terms, and test what each returns."""
    from burnish.cli.comparison_views import show_comparison, show_comparison_forecast
    from burnish.cli.progress import following

    terms: dict[str, Any] = {"budget": budget, "optimizers": listed(optimizers), "seeds": seeds}
    terms |= {"sources": listed(sources), "max_tokens": max_tokens, "max_cost": max_cost}
    files: dict[str, Any] = {"report": report, "csv": csv, "scores_csv": scores_csv}
    if dry_run + resume + show > 1:
        raise InputError("Give only one of --dry-run, --resume and --show.")
    if run and not show:
        raise InputError("--run goes with --show.")
    if show and (given := [name for name, value in terms.items() if value is not None]):
        raise InputError(f"--show runs nothing, so it takes no --{given[0].replace('_', '-')}.")
    workspace, terminal = enter(where, as_json)
    if dry_run:
        forecast = workspace.dry_compare(skill, **terms)
        return terminal.json(forecast) if as_json else show_comparison_forecast(terminal, forecast)
    if show:
        comparison = workspace.comparison(skill, run, **files)
    else:
        with following(terminal) as follow:
            comparison = workspace.compare(skill, resume=resume, ray=ray, on_event=follow, **terms, **files)
    return terminal.json(comparison) if as_json else show_comparison(terminal, comparison)
