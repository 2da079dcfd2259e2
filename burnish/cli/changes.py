"""Change control: `promote`, `rollback`, `history`, `diff` and `export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from burnish.cli.options import HERE, By, Json, Reason, Skill, Where, enter, number_of, rate
from burnish.errors import InputError

if TYPE_CHECKING:
    from burnish.cli.terminal import Terminal
    from burnish.ledger.versions import Version

Run = Annotated[str | None, typer.Option(metavar="R", help="The id of a run. The default is the latest.")]


def promote(
    skill: Skill,
    run: Run = None,
    bundle: Annotated[Path | None, typer.Option(metavar="FILE", help="A file from `burnish export`.")] = None,
    hand_edit: Annotated[
        bool, typer.Option("--hand-edit", help="Promote SKILL.md as you edited it, under `require_promotion`.")
    ] = False,
    canary: Annotated[
        str | None, typer.Option(metavar="SHARE", help="Serve it to this share of requests first, such as 10%.")
    ] = None,
    branch: Annotated[
        bool, typer.Option("--branch", help="Commit it on a new git branch, and change nothing else.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Promote without evidence. Needs --reason.")] = False,
    reason: Reason = "",
    by: By = "",
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """Make a proven candidate the live version."""
    if branch and canary is not None:
        raise InputError("Give either --canary or --branch.")
    workspace, terminal = enter(where, as_json)
    options: dict[str, Any] = {"bundle": bundle, "hand_edit": hand_edit, "force": force, "reason": reason, "by": by}
    if branch:
        made = workspace.branch(skill, run, **options)
        terminal.result(made, f"Committed on {made.branch}, in {made.repository}. It goes live when that is merged.")
    elif canary is not None:
        trial = workspace.start_canary(skill, number_of("canary", canary, rate), run, **options)
        ends = f"End it with `{terminal.command('promote', skill)}` or `{terminal.command('rollback', skill)}`."
        told = (
            f"Version {trial.version} serves {trial.share * 100:g}% of requests, and is withdrawn if it proves worse."
        )
        terminal.result(trial, f"{told} {ends}")
    else:
        show_live(terminal, workspace.promote(skill, run, **options))


def rollback(
    skill: Skill,
    to: Annotated[int | None, typer.Option(metavar="V", help="A version. The default is the one before.")] = None,
    reason: Reason = "",
    by: By = "",
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """Withdraw a canary, or return to an earlier version, byte for byte."""
    workspace, terminal = enter(where, as_json)
    show_live(terminal, workspace.rollback(skill, to, reason=reason, by=by))


def show_live(terminal: Terminal, live: Version) -> None:
    told = {"skill": live.skill, "version": live.number, "proven": live.proven, "run": live.run}
    standing = "no skill" if not live.content else "proven" if live.proven else "unproven"
    terminal.result(told, f"Version {live.number} of {live.skill} is live ({standing}).")


def history(skill: Skill, where: Where = HERE, as_json: Json = False) -> None:
    """List each change of the live version."""
    from burnish.pages.figures import moment

    workspace, terminal = enter(where, as_json)
    changes, live = workspace.history(skill), workspace.live(skill)
    if as_json:
        return terminal.json({"skill": skill, "version": live.number, "changes": changes})
    rows = [[moment(c.at), c.action, str(c.version), c.actor, c.grounds] for c in changes]
    terminal.table(["when", "action", "version", "by", "grounds"], rows)
    return show_live(terminal, live)


def diff(
    skill: Skill,
    run: Annotated[str | None, typer.Option(metavar="R", help="Show this run's candidate.")] = None,
    old: Annotated[int | None, typer.Option("--from", metavar="V", help="The older version.")] = None,
    new: Annotated[int | None, typer.Option("--to", metavar="V", help="The newer version.")] = None,
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """Show a waiting candidate's edits, or else the last change."""
    from burnish.cli.views import show_difference

    workspace, terminal = enter(where, as_json)
    difference = workspace.diff(skill, run, old=old, new=new)
    if as_json:
        terminal.json({**vars(difference), "diff": difference.text})
    else:
        show_difference(terminal, difference)


def export(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The id of a finished run.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="The default is RUN.bundle.json.")
    ] = None,
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """Bundle a candidate and its evidence for another workspace."""
    workspace, terminal = enter(where, as_json)
    path = (output or Path(f"{run}.bundle.json")).absolute()
    workspace.export(run, path)
    terminal.result({"run": run, "path": path}, f"Wrote {path}. Promote it with: burnish promote SKILL --bundle FILE")
