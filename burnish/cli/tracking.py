"""`sync` and `ui`: the workspace in MLflow."""

import os
from typing import Annotated

import typer

from burnish.cli.options import HERE, Json, Where, enter
from burnish.errors import InputError, suggestion


def sync(where: Where = HERE, as_json: Json = False) -> None:
    """Bring MLflow up to date with the ledger."""
    workspace, terminal = enter(where, as_json)
    result = workspace.tracker.sync()
    terminal.result(result, f"MLflow is up to date: {len(result['runs'])} runs, and {result['traces']} new traces.")


def ui(
    run: Annotated[str | None, typer.Option(metavar="R", help="Link to this run. The default is the latest.")] = None,
    port: Annotated[int, typer.Option(metavar="P", min=1, max=65535, help="The port on loopback.")] = 5050,
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """Open the runs, traces and versions in MLflow."""
    workspace, terminal = enter(where, as_json)
    tracker = workspace.tracker
    pages = tracker.sync()["runs"]
    if run and run not in pages:
        raise InputError(f"There is no run '{run}'. {suggestion(run, list(pages)[-10:])}")
    url = tracker.link(run=run or next(reversed(pages), ""), port=port)
    server = None if tracker.is_remote else tracker.viewer(port)
    terminal.result({"url": url}, f"Open {url}")
    if server:
        terminal.note("MLflow takes a few seconds to start. Press Ctrl-C to stop it.")
        os.dup2(2, 1)
        os.execve(server[0][0], *server)
