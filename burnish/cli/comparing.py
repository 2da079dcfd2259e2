"""`compare`."""

from typing import Annotated, Any

import typer

from burnish.cli.options import HERE, Json, MaxCost, MaxTokens, Skill, Sources, Where, enter, listed


def compare(
    skill: Skill,
    optimizers: Annotated[
        str | None, typer.Option(metavar="A,B", help="The arms; the first is the reference. The default is all.")
    ] = None,
    budget: Annotated[int | None, typer.Option(metavar="N", help="The most rollouts that each search may use.")] = None,
    seeds: Annotated[int | None, typer.Option(metavar="K", help="Runs of each optimizer. The default is 3.")] = None,
    sources: Sources = None,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the comparison that was stopped.")] = False,
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """Run several optimizers on equal terms, and test what each returns."""
    from burnish.cli.progress import following

    workspace, terminal = enter(where, as_json)
    options: dict[str, Any] = {"optimizers": listed(optimizers), "seeds": seeds, "sources": listed(sources)}
    options |= {"max_tokens": max_tokens, "max_cost": max_cost}
    with following(terminal) as show:
        terminal.json(workspace.compare(skill, budget, resume=resume, on_event=show, **options))
