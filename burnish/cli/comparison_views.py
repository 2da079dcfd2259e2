"""A comparison as a person reads it."""

from collections.abc import Sequence

from burnish.cli.terminal import Part, Terminal
from burnish.experiments.comparison.forecast import ComparisonForecast
from burnish.experiments.comparison.results import Arm, Comparison, Standing
from burnish.pages.figures import amount, duration, money, number, percent, signed, signed_span, span, spend
from burnish.stats import Estimate

_COLOURS = {"ahead": "green", "behind": "red", "unclear": ""}


def show_comparison(terminal: Terminal, comparison: Comparison) -> None:
    arms, reference = comparison.arms, comparison.reference
    seeds = f"{len(comparison.seeds)} seed{'s' * (len(comparison.seeds) > 1)}"
    terminal.say((f"Sealed test of {comparison.skill}: ", "bold"), f"{comparison.cases['test']} cases, {seeds}")
    rows = [
        [name, *_standing(arm), ("the reference", "dim") if name == reference else _change(arm.difference)]
        for name, arm in arms.items()
    ]
    header = ["Optimizer", "Score", "95% interval", "Passing", "Measured", f"Against {reference}"]
    terminal.table(header, [*rows, ["live skill", *_standing(comparison.live), ""]])
    terminal.say()
    terminal.say(("Each search: ", "bold"), f"means over the seeds, of up to {comparison.budget:,} rollouts")
    header = ["Optimizer", "Rollouts", "Tokens", "Cost", "Time", "Characters", "Demos"]
    terminal.table(header, [[name, *_search(arm)] for name, arm in arms.items()])
    terminal.say()
    terminal.say(f"  Spent   {spend(comparison.usage)}")
    terminal.say(f"  Run     {comparison.run}")
    terminal.say(f"  Report  {comparison.report_path}")
    _warn(terminal, comparison.warnings)


def show_comparison_forecast(terminal: Terminal, forecast: ComparisonForecast) -> None:
    terminal.say("No model was called.")
    terminal.say(f"  Optimizers  {', '.join(forecast.optimizers)}")
    terminal.say(f"  Seeds       {len(forecast.seeds)} for each")
    terminal.say(f"  Cases       {', '.join(f'{count} {name}' for name, count in forecast.cases.items())}")
    search, test = forecast.rollouts["search"], forecast.rollouts["test"]
    terminal.say(f"  Rollouts    up to {search:,} in the searches, and {test:,} in the tests")
    terminal.say(f"  Estimate    {spend(forecast.usage)}")
    _warn(terminal, forecast.warnings)


def _standing(row: Standing) -> list[Part]:
    return [(number(row.test), "bold"), span(row.interval), percent(row.pass_rate), f"{row.measured}/{row.total}"]


def _change(estimate: Estimate | None) -> Part:
    if estimate is None:
        return "-"
    return f"{signed(estimate.mean)} ({signed_span(estimate.interval)})", _COLOURS[estimate.reading]


def _search(arm: Arm) -> list[Part]:
    demos = amount(arm.demos) if arm.demos else "none"
    return [amount(arm.rollouts), amount(arm.tokens), money(arm.cost), duration(arm.seconds), amount(arm.length), demos]


def _warn(terminal: Terminal, warnings: Sequence[str]) -> None:
    for warning in warnings:
        terminal.say(("Warning: ", "yellow"), warning)
