"""`init` and `demo`."""

from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from burnish.cli.options import HERE, Json, Sources, enter, listed

DEMO_BUDGET = 140


def init(
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="The default is the current folder.")] = None,
    template: Annotated[
        str | None, typer.Option(metavar="T", help="writing, the default; classifier, content or content-ko.")
    ] = None,
    agent: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="For the skills and logs of hermes, hermes:PROFILE or claude-code."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as openai/gpt-4.1-mini. The default is an embedded model.")
    ] = None,
    api_base: Annotated[str | None, typer.Option(metavar="URL", help="The server of that model.")] = None,
    where: Annotated[Path, typer.Option("--workspace", "-w", envvar="BURNISH_WORKSPACE", hidden=True)] = HERE,
    as_json: Json = False,
) -> None:
    """Create a working workspace from a template."""
    from burnish import templates

    files = templates.init(folder or where, template, model=model, api_base=api_base, agent=agent)
    workspace, terminal = enter(folder or where, as_json)
    skill = next((path.parent.name for path in files if path.name == "SKILL.md"), None)
    steps = [terminal.command("import", agent or ""), terminal.command("learn"), terminal.command("watch", "--once")]
    if skill:
        steps = [terminal.command("eval", skill), terminal.command("evolve", skill, "--budget", "200", "--dry-run")]
    told = "\n".join(["Created:", *(f"  {path}" for path in files), "Next:", *(f"  {step}" for step in steps)])
    terminal.result({"workspace": workspace.root, "skill": skill, "files": files}, told)


def demo(
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="The default is burnish-demo.")] = None,
    seed: Annotated[int, typer.Option(metavar="S", help="The search's random seed.")] = 0,
    budget: Annotated[int, typer.Option(metavar="N", min=20, help="The search's rollouts.")] = DEMO_BUDGET,
    reflector: Annotated[str | None, typer.Option(metavar="NAME", help="Another model to reflect with.")] = None,
    sources: Sources = None,
    as_json: Json = False,
) -> None:
    """Run the whole loop on a small embedded model, with no key."""
    from burnish.cli.tour import tour

    names = (Path("burnish-demo" if number == 1 else f"burnish-demo-{number}") for number in count(1))
    tour(folder or next(name for name in names if not name.exists()), seed, budget, reflector, listed(sources), as_json)
