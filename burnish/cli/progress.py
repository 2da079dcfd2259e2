"""The live display of a run, on stderr."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress as bars

from burnish.cli.terminal import Terminal, one_line
from burnish.records import CandidateJudged, Event, Notice, Progress, RoundEnded, RunEnded, RunStarted

_PHASES = {
    "loading": "Getting the models ready",
    "search": "Searching",
    "test": "Sealed test",
    "eval": "Measuring",
    "calibrate": "Judging the labelled drafts",
    "judge": "Judging the imported traces",
    "learn": "Drafting",
    "tracking": "Recording in MLflow",
}
_COLOURS = {"seed": "bold", "accepted": "green", "rejected": "yellow", "refused": "dim"}


@contextmanager
def following(terminal: Terminal) -> Iterator[Callable[[Event], None]]:
    """On a terminal, a bar under the lines. In a log, the lines alone."""
    columns = bars.SpinnerColumn(), "{task.description}", bars.BarColumn(), "{task.fields[status]}"
    display = bars.Progress(
        *columns,
        bars.TimeElapsedColumn(),
        console=terminal.aside,
        transient=True,
        refresh_per_second=2,
        disable=not terminal.aside.is_terminal,
    )
    task = display.add_task("", total=None, status="")
    phase, best = "", ""

    def show(event: Event) -> None:
        nonlocal phase, best
        match event:
            case Progress():
                if event.phase != phase and display.disable:
                    terminal.note(f"{_PHASES[event.phase]}...")
                phase = event.phase
                if event.total:
                    display.start()  # not sooner: a download draws bars of its own
                status = f"{event.done}/{event.total}{best if phase == 'search' else ''}" if event.total else ""
                display.update(task, description=_PHASES[phase], status=status)
                display.update(task, completed=event.done, total=max(event.total, event.done + 1))
            case Notice():
                terminal.note(("Note: ", "yellow"), event.text)
            case RunStarted():
                phase, best = "", ""
                terminal.note((f"{event.optimizer}, seed {event.seed}", "bold"), f" ({event.number} of {event.total})")
            case RunEnded():
                score = "No score" if event.test is None else f"{event.test:.2f}"
                terminal.note(f"  {score} on the sealed test, {event.measured} of {event.total} cases measured")
            case RoundEnded():
                best = f", best {event.best:.2f}, frontier of {len(event.frontier)}"
            case CandidateJudged() if event.fate != "tried":
                detail = one_line(event.reason, 100) if event.score is None else f"{event.score:.2f} on validation"
                fate = (f"{event.fate:<9}", _COLOURS[event.fate])
                terminal.note(f"  round {event.round:<3}{event.source or '':<10}", fate, detail)

    try:
        yield show
    finally:
        if not display.disable:
            display.stop()
