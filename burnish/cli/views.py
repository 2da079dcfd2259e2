"""Records as a person reads them."""

from collections.abc import Sequence

from burnish.cli.terminal import Terminal, one_line
from burnish.experiments.changes import Difference
from burnish.experiments.forecast import Forecast
from burnish.experiments.measurement import Measurement
from burnish.experiments.report import Report
from burnish.experiments.rubric_search import RubricReport
from burnish.pages.figures import amount, number, span, spend
from burnish.records import Attempt, HoldReason, Verdict
from burnish.records.steps import transcript
from burnish.skills.diff import DiffLine

STEPS_CHARS = 20_000
MOST_FLAKY = 10

_DOUBTS = {
    None: "It shipped, and was drawn for a spot check.",
    "borderline": "It passed only narrowly.",
    "split_vote": "It passed, but the votes were split.",
    "sources": "No draft was written.",
}
_COLOURS = {"pass": "green", "improved": "bold green", "fail": "red", "+": "green", "-": "red", "@": "dim"}


def why(verdict: Verdict) -> str:
    return verdict.error or " ".join(finding.feedback for finding in verdict.faults)


def why_held(reason: HoldReason | None, verdict: Verdict) -> str:
    return f"{_DOUBTS.get(reason, '')} {why(verdict)}".strip()


def verdict_label(verdict: Verdict) -> tuple[str, str]:
    score = "" if verdict.score is None else f" {verdict.score:.2f}"
    return f"{verdict.status}{score}", _COLOURS.get(verdict.status, "yellow")


def show_attempts(terminal: Terminal, attempts: Sequence[Attempt], clip: int | None = None) -> None:
    for count, attempt in enumerate(attempts, 1):
        text = attempt.draft.output.strip()
        terminal.say(f"  attempt {count}  ", verdict_label(attempt.verdict), f"  {why(attempt.verdict)}".rstrip())
        for line in transcript(attempt.draft.steps, STEPS_CHARS) if len(attempt.draft.steps) > 1 and not clip else ():
            terminal.say((f"    {one_line(line, 300)}", "dim"))
        for line in (one_line(text, clip) if clip else text).splitlines():
            terminal.say((f"    {line}", "italic"))


def show_report(terminal: Terminal, report: Report | RubricReport) -> None:
    test, chosen = report.test, report.validation
    outcome = report.outcome.replace("_", " ").capitalize()
    terminal.say((f"{outcome}. ", _COLOURS.get(report.outcome, "bold yellow")), report.reason)
    if test.interval:
        terminal.say(f"  Sealed test  {test.n} of {test.total} cases measured, at look {test.look}")
        gain = f"gain {test.gain:+.2f}, 95% interval {test.interval[0]:+.2f} to {test.interval[1]:+.2f}"
        terminal.say(f"    score      {test.live:.2f} -> {test.candidate:.2f} ({gain})")
        if isinstance(report, Report):
            terminal.say(f"    pass rate  {test.live_pass_rate:.0%} -> {test.candidate_pass_rate:.0%} of first drafts")
        terminal.say(f"    p-value    {test.p_value:.2g}, where {test.alpha:.2g} or less is proof")
    terminal.say(
        f"  Validation   {number(chosen.live)} -> {number(chosen.candidate)} on {chosen.n} cases, which chose it"
    )
    terminal.say(f"  Rollouts     {report.rollouts.search} in the search, {report.rollouts.test} in the test")
    terminal.say(
        f"  Spent        {spend(report.usage)}" + (f", {report.seconds:.0f} s" if isinstance(report, Report) else "")
    )
    terminal.say(f"  Run          {report.run}")
    if report.candidate_path:
        terminal.say(f"  Candidate    {report.candidate_path}")
    if isinstance(report, Report) and report.report_path:
        terminal.say(f"  Report       {report.report_path}")


def show_frontier(terminal: Terminal, report: Report) -> None:
    """Only where it offers a choice."""
    live = next((one.score for one in report.frontier if one.role == "live"), report.validation.live or 0)
    if not any(one.role == "other" and one.score > live for one in report.frontier):
        return
    terminal.say("  Frontier     on the validation cases, with the tokens and seconds of one draft")
    for one in report.frontier:
        figures = f"{one.score:.2f}  {one.tokens:6,.0f} tokens  {one.seconds:5.2f} s  best on {one.best_on} cases"
        terminal.say(f"    {one.id}  {figures}", ("" if one.role == "other" else f"  {one.role}", "bold"))
    terminal.say(f"To prove another, run `{terminal.command('evolve', report.skill, '--candidate', 'ID')}`.")


def show_forecast(terminal: Terminal, forecast: Forecast) -> None:
    terminal.say("No model was called.")
    terminal.say(f"  Cases     {', '.join(f'{count} {name}' for name, count in forecast.cases.items())}")
    terminal.say(f"  Search    up to {forecast.rollouts['search']} rollouts, enough for {forecast.rounds} full rounds")
    terminal.say(f"            validating on {forecast.val_used} cases")
    production = f", on cases of which {forecast.test_from_production} come from production"
    terminal.say(f"  Test      {forecast.rollouts['test']} rollouts at look {forecast.look}{production}")
    if forecast.detectable_gain:
        terminal.say(f"  Detects   a gain of about {forecast.detectable_gain:.2f} or more")
    terminal.say(f"  Estimate  {spend(forecast.usage)}")
    terminal.say(f"  Reserved  {forecast.reserved_for_test.tokens:,} tokens for the test's worst case, under any cap")
    for warning in forecast.warnings:
        terminal.say(("Warning: ", "yellow"), warning)


def show_measurement(terminal: Terminal, result: Measurement) -> None:
    interval = f" (95% interval {result.interval[0]:.2f} to {result.interval[1]:.2f})" if result.interval else ""
    terminal.say((f"{result.skill}, version {result.version}: ", "bold"), f"{number(result.mean)}{interval}")
    terminal.say(f"  Measured  {result.measured} of {result.total} first drafts")
    if result.generated:
        terminal.say(f"            {result.generated} of them for model-generated cases")
    terminal.say(f"  Detects   a difference of about {result.detectable_difference:.2f} or more from another version")
    for k, (every, some) in enumerate(zip(result.pass_hat_k, result.pass_at_k, strict=True)):
        either = f"   pass@{k + 1} {number(some)} ({span(result.pass_at_k_intervals[k])})" if k else ""
        label, interval = "" if k else "Passing", span(result.pass_hat_k_intervals[k])
        terminal.say(f"  {label:10}pass^{k + 1} {number(every)} ({interval}){either}")
    for name, part in result.dimensions.items() if len(result.dimensions) > 1 else ():
        reliable = f"pass^{len(part.pass_hat_k)} {number(part.pass_hat_k[-1])} ({span(part.pass_hat_k_intervals[-1])})"
        terminal.say(f"  {name:14}  {number(part.mean)} ({span(part.interval)})   {reliable}")
    for at, case in enumerate(result.flaky[:MOST_FLAKY]):
        label = "" if at else "Flaky"
        terminal.say(f"  {label:10}{case.passed} of {case.measured}  {case.id}  {one_line(case.input, 60)}")
    if len(result.flaky) > MOST_FLAKY:
        terminal.say(f"            and {len(result.flaky) - MOST_FLAKY} more")
    if each := [
        f"{amount(value)} {name.replace('_', ' ')}"
        for name, value in result.per_draft.items()
        if value and name != "cost"
    ]:
        terminal.say(f"  A draft   {', '.join(each)}")
    if result.faults:
        terminal.say("  Faults    " + ", ".join(f"{check} {count}" for check, count in result.faults.items()))
    for error, count in result.errors.items():
        terminal.say(("  Error     ", "yellow"), f"{count} times: {error}")
    if result.pinned_failed:
        terminal.say(("  Pinned    ", "red"), f"not passed: {', '.join(result.pinned_failed)}")
    terminal.say(f"  Spent     {spend(result.usage)}")


def show_difference(terminal: Terminal, difference: Difference) -> None:
    if not difference.lines:
        terminal.say(f"There is no difference between {difference.before} and {difference.after}.")
    show_lines(terminal, difference.lines)


def show_lines(terminal: Terminal, lines: Sequence[DiffLine]) -> None:
    for line in lines:
        terminal.say((line.text, _COLOURS.get(line.text[0], "")), (f"  [{line.source}]" if line.source else "", "cyan"))
