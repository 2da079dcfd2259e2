"""The demo: the ordinary operations on an ordinary workspace, each under the command that repeats it."""

from pathlib import Path
from typing import Any

from burnish import templates
from burnish.cli.options import enter
from burnish.cli.progress import following
from burnish.cli.terminal import Terminal
from burnish.cli.views import show_attempts, show_difference, show_report
from burnish.experiments.report import Report
from burnish.files.cases import read_cases
from burnish.optimizers.proposals.proposer import known_sources
from burnish.records import Case, Held, Shipped
from burnish.workspace import Workspace

SKILL = "venue-blurb"
REQUESTS = 3


def tour(folder: Path, seed: int, budget: int, reflector: str | None, sources: list[str] | None, as_json: bool) -> None:
    options: dict[str, Any] = {"seed": seed, "sources": sources and known_sources(sources)}
    templates.init(folder, "writing", reflector=reflector)
    workspace, terminal = enter(folder, as_json)
    terminal.say(f"This workspace is yours to keep: {workspace.root}")
    terminal.say(
        "The first run downloads SmolLM2-360M-Instruct (0.7 GB). The rest takes four to eight minutes on 2 cores."
    )

    _step(terminal, "1. The gate retries what fails, and holds what still does", "run", SKILL, "--input", "TEXT")
    cases = [case for case in read_cases(folder / "evals" / SKILL / "cases.jsonl") if case.split == "train"][:REQUESTS]
    served = []
    for case in cases:
        served.append((case, result := workspace.run(SKILL, case.text)))
        terminal.say((case.text, "cyan"))
        show_attempts(terminal, result.attempts, clip=220)
        terminal.say((f"  {result.status}", "bold red" if isinstance(result, Held) else "bold green"))

    words = ["--budget", str(budget), "--seed", str(seed), *(["--sources", ",".join(sources)] if sources else [])]
    _step(terminal, "2. Evolve the skill from those failures, and prove it on sealed cases", "evolve", SKILL, *words)
    with following(terminal) as show:
        report = workspace.evolve(SKILL, budget, on_event=show, **options)
    show_report(terminal, report)

    if report.outcome == "improved":
        _promote(workspace, terminal, report, served)
    else:
        terminal.say("\nNothing is promoted without evidence, so the seed skill stays live.")
    _step(terminal, "Open the run in MLflow", "ui", "--run", report.run)
    if as_json:
        terminal.json({**vars(report), "workspace": workspace.root, "version": workspace.live(SKILL).number})


def _promote(
    workspace: Workspace, terminal: Terminal, report: Report, served: list[tuple[Case, Shipped | Held]]
) -> None:
    _step(terminal, "3. Promote it", "promote", SKILL)
    terminal.say(f"Version {workspace.promote(SKILL, report.run).number} is live.")
    _step(terminal, "4. What changed, and where each edit came from", "diff", SKILL)
    show_difference(terminal, workspace.diff(SKILL))
    # An input that became a worked example would only show that the model can copy.
    examples = {edit.old for edit in report.edits}
    case, before = min(served, key=lambda pair: pair[0].text in examples)
    _step(terminal, "5. One request, before and after", "run", SKILL, "--input", case.text)
    terminal.say("Before:")
    show_attempts(terminal, before.attempts[:1])
    terminal.say("After:")
    show_attempts(terminal, workspace.run(SKILL, case.text).attempts)


def _step(terminal: Terminal, title: str, *words: str) -> None:
    terminal.say((f"\n{title}", "bold"))
    terminal.say((f"$ {terminal.command(*words)}", "dim"))
