"""The command line. Each command imports what it needs when it runs, so that `--help` starts at once."""

import io
import logging
import os
import signal
import sys
from pathlib import Path
from types import FrameType
from typing import Annotated

import typer

from burnish.cli import (
    calibrating,
    changes,
    comparing,
    evolving,
    growing,
    importing,
    operating,
    reviewing,
    running,
    serving,
    starting,
    tracking,
)
from burnish.errors import BurnishError

INTERRUPTED = 130

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (
    *(starting.demo, starting.init, running.run, running.score, evolving.eval, evolving.evolve),
    *(comparing.compare, calibrating.calibrate, operating.status, operating.plan, running.resume),
    *(changes.promote, changes.rollback, changes.history, changes.diff, changes.export),
    *(growing.failures, growing.learn, growing.watch, serving.serve),
    *(running.traces, evolving.retire, evolving.resplit, operating.prune, tracking.ui, tracking.sync),
):
    app.command()(command)
app.command("import")(importing.import_)
app.add_typer(reviewing.app, name="review")


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"burnish {version('burnish')}")
        raise typer.Exit


@app.callback()
def _root(
    workspace: Annotated[Path | None, typer.Option("--workspace", "-w", metavar="DIR", hidden=True)] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Keep bad AI output from shipping, and turn each failure into a better skill.

    Exit status: 0 done, 1 failed, 2 wrong usage or input, 3 the gate said no.
    """
    if workspace:
        os.environ["BURNISH_WORKSPACE"] = str(workspace)  # where every command's own option looks


def _interrupt(number: int, frame: FrameType | None) -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: os._exit(INTERRUPTED))
    os.write(2, b"\nStopping when the calls in flight are recorded. Press Ctrl-C again to stop now.\n")
    raise KeyboardInterrupt


def main() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, _interrupt)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, signal.default_int_handler)  # a closed terminal must not orphan an outside agent
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            encoding="utf-8"
        )  # a pipe would otherwise get the locale's, which may lack a draft's letters
    logging.getLogger("dspy.clients").setLevel(logging.ERROR)  # a cut-off reply is a finding here, not a warning
    try:
        app(prog_name="burnish")
    except BurnishError as error:
        _fail(str(error), error, error.exit_status)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error), error, 1)
    except SystemExit as leaving:
        # Typer turns Ctrl-C into an exit. The interrupt behind it says how to resume.
        cause: BaseException | None = leaving
        while cause and not isinstance(cause, KeyboardInterrupt):
            cause = cause.__context__
        if cause:
            _fail("Interrupted.", cause, INTERRUPTED)
        raise


def _fail(message: str, error: BaseException, status: int) -> None:
    from burnish.cli.terminal import printable

    print(printable("\n".join([f"burnish: {message}", *getattr(error, "__notes__", ())])), file=sys.stderr)
    sys.exit(status)
