"""`failures`, `learn` and `watch`."""

import time
from typing import TYPE_CHECKING, Annotated, Any

import typer

from burnish.cli.options import HERE, Json, MaxCost, MaxTokens, Skill, Where, enter
from burnish.errors import BurnishError, InputError

if TYPE_CHECKING:
    from burnish.cli.terminal import Terminal
    from burnish.experiments.watching.shift import Shift

MOST_CAUSES = 20


def failures(
    skill: Skill,
    judge: Annotated[
        bool, typer.Option("--judge", help="First put the imported traces to the skill's checks.")
    ] = False,
    limit: Annotated[int, typer.Option(metavar="N", min=1, max=10_000, help="How many of the latest traces.")] = 2000,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """Group a skill's failures by their cause."""
    from burnish.cli.progress import following
    from burnish.cli.terminal import one_line
    from burnish.pages.figures import spend

    if not judge and (max_tokens, max_cost) != (None, None):
        raise InputError("--max-tokens and --max-cost go with --judge.")
    workspace, terminal = enter(where, as_json)
    with following(terminal) as show:
        found = workspace.failures(
            skill, judge=judge, limit=limit, max_tokens=max_tokens, max_cost=max_cost, on_event=show
        )
    if as_json:
        return terminal.json(found)
    terminal.say((f"{skill}: ", "bold"), f"{found.failed:,} of the latest {found.traces:,} first drafts failed.")
    if found.unmeasured:
        remedy = "" if judge else " --judge puts the imported ones to the checks."
        terminal.say(f"{found.unmeasured:,} more have no verdict.{remedy}")
    rows = [
        [
            f"{c.traces:,}",
            c.check,
            "".join(c.examples[:1]),
            "Various. " * c.mixed + one_line(c.feedback or "(sealed)", 200),
        ]
        for c in found.causes[:MOST_CAUSES]
    ]
    if rows:
        terminal.table(["traces", "check", "example", "what went wrong"], rows)
    return terminal.say(f"Spent {spend(found.usage)}.") if found.usage else None


def learn(
    skill: Annotated[
        str | None, typer.Argument(metavar="[SKILL]", help="Draft checks and cases for this alone.")
    ] = None,
    cases: Annotated[int, typer.Option(metavar="N", min=0, max=2000, help="How many cases to generate for each.")] = 90,
    min_conversations: Annotated[int, typer.Option(metavar="N", min=2, help="How often a task must recur.")] = 8,
    most: Annotated[int, typer.Option(metavar="N", min=1, help="The most new skills, and the most evals.")] = 5,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what it finds, and call no model.")] = False,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """Draft skills for tasks that recur, and checks and cases for skills that have none."""
    from burnish.cli.progress import following
    from burnish.cli.terminal import one_line
    from burnish.pages.figures import spend

    workspace, terminal = enter(where, as_json)
    options: dict[str, Any] = {"cases": cases, "min_conversations": min_conversations, "most": most, "dry_run": dry_run}
    with following(terminal) as show:
        learned = workspace.learn(skill, max_tokens=max_tokens, max_cost=max_cost, on_event=show, **options)
    if as_json:
        terminal.json(learned)
    for lesson in learned.lessons:
        count = f", in {lesson.conversations:,} conversations" if lesson.conversations else ""
        terminal.say((f"{lesson.skill or 'A task'}{count}: ", "bold"), one_line(lesson.about, 400))
        for path in lesson.files:
            made_up = f" ({lesson.generated} model-generated cases)" if path.suffix == ".jsonl" else ""
            terminal.say(f"  Wrote {path}{made_up}")
        if lesson.files and lesson.skill:
            terminal.say(f"  Read them, then run: {terminal.command('evolve', lesson.skill, '--budget', '300')}")
    if not learned.lessons:
        terminal.say(
            f"No task recurs in {min_conversations} conversations without a skill, and no skill in use lacks checks."
        )
    if learned.usage:
        terminal.say(f"Spent {spend(learned.usage)}.")
    if any(lesson.outcome == "failed" for lesson in learned.lessons):
        raise typer.Exit(BurnishError.exit_status)


def watch(
    once: Annotated[bool, typer.Option("--once", help="Take one turn and end, as for cron.")] = False,
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """Keep importing, judging and evolving, within a daily budget."""
    from burnish.cli.progress import following

    workspace, terminal = enter(where, as_json)
    minutes = None
    while True:
        try:
            with following(terminal) as show:
                shift = workspace.watch(show)
            minutes = workspace.settings().watch.every_minutes
        except BurnishError as error:
            if minutes is None:  # later, a slip in burnish.yaml must not end the loop
                raise
            terminal.note(("Error: ", "red"), str(error))
        else:
            _show_shift(terminal, shift)
            if once:
                raise typer.Exit(BurnishError.exit_status if shift.errors else 0)
        time.sleep(60 * minutes)


def _show_shift(terminal: Terminal, shift: Shift) -> None:
    from burnish.cli.views import show_report
    from burnish.pages.figures import money

    if terminal.as_json:
        terminal.json(shift)
    else:
        counts = f"{shift.imported:,} imported, {shift.skipped:,} skipped, {shift.judged:,} judged."
        terminal.say((time.strftime("%Y-%m-%d %H:%M  "), "bold"), counts)
        if shift.report:
            terminal.say((f"{shift.report.skill} was evolved.", "bold"))
            show_report(terminal, shift.report)
        rows = [[name, one.state.replace("_", " "), f"{one.gain:.1f}", one.why] for name, one in shift.skills.items()]
        if rows:
            terminal.table(["skill", "state", "to gain", "why"], rows)
        else:
            terminal.say("No skill has traces yet. List your logs under `watch.sources`, and see `burnish learn`.")
        today = shift.spent_today
        terminal.say(f"Today: {today.rollouts:,} rollouts, {today.usage.tokens:,} tokens, {money(today.usage.cost)}.")
    for error in shift.errors:
        terminal.note(("Error: ", "red"), error)
