"""A gate's health, and a plan, as a person reads them."""

from typing import TYPE_CHECKING

from burnish.cli.terminal import Terminal
from burnish.experiments.planning import Measured, Outlook
from burnish.pages.figures import duration, money
from burnish.stats.agreement import Costs, Estimate

if TYPE_CHECKING:
    from burnish.traces.health import Health, Period, Rates, Span, Status

_RATES = ["traces", "rejected", "mended by retry", "held", "unmeasured"]
_PERIOD = [*_RATES, "tokens", "cost"]
_SPAN = [*_PERIOD, "waiting"]


def show_status(terminal: Terminal, status: Health | Status) -> None:
    from burnish.traces.health import Health

    if not status.traces:
        terminal.say("There are no traces yet. They come from `burnish run` and `burnish import`.")
    elif isinstance(status, Health):
        _show_health(terminal, status)
    else:
        rows = [[health.skill, *_span(health), _reliability(health)] for health in status.skills]
        terminal.table(["skill", *_SPAN, "passing"], rows)
    for canary in filter(None, (health.canary for health in getattr(status, "skills", [status]))):
        share = f"{100 * canary.share:g}%"
        told = f"version {canary.version}, for {share} of requests, is {canary.state}. {canary.standing}."
        terminal.say((f"Canary, {canary.skill}: ", "bold"), told)
    for alarm in status.alarms:
        terminal.say((f"Alarm, {alarm.skill}: ", "bold red"), alarm.message)


def _show_health(terminal: Terminal, health: Health) -> None:
    repeated = f", on {health.tasks:,} tasks" if health.tasks else ""
    terminal.say((f"{health.skill}: ", "bold"), f"{_reliability(health)}{repeated}\n")
    versions = [[str(number or "imported"), *_span(span)] for number, span in health.versions.items()]
    terminal.table(["version", *_SPAN], [*versions, *[["all", *_span(health)]] * (len(versions) > 1)])
    terminal.say()
    terminal.table(["check", *_RATES], [[name, *_rates(rates)] for name, rates in health.checks.items()])
    if health.days:
        terminal.say()
        terminal.table(["day (UTC)", *_PERIOD], [[day, *_period(period)] for day, period in health.days.items()])


def _reliability(health: Health) -> str:
    return ", ".join(f"pass^{k} {chance:.3f}" for k, chance in enumerate(health.pass_hat_k[:5], 1)) or "-"


def _rates(rates: Rates) -> list[str]:
    shares = (_share(share, "-") for share in (rates.rejection_rate, rates.retry_success, rates.held_share))
    return [f"{rates.traces:,}", *shares, f"{rates.unmeasured:,}"]


def _period(period: Period) -> list[str]:
    return [*_rates(period), f"{period.tokens:,}" if period.tokens else "-", money(period.cost)]


def _span(span: Span) -> list[str]:
    return [
        *_period(span),
        "0" if span.queue_age is None else f"{span.waiting:,}, for up to {duration(span.queue_age)}",
    ]


def _share(share: float | None, unknown: str = "unknown") -> str:
    return unknown if share is None else f"{share:.1%}"


def show_outlook(terminal: Terminal, outlook: Outlook, costs: Costs) -> None:
    terminal.say(f"Correct             {_share(outlook.correct):>7}")
    terminal.say(f"Silent error        {_share(outlook.silent_error):>7}")
    terminal.say(f"Handed to a person  {_share(outlook.escalated):>7}")
    terminal.say(f"Generations         {outlook.generations:7.2f}")
    if abs(outlook.escalated - outlook.escalated_if_independent) >= 0.0005:
        terminal.say(f"If retries were independent, {outlook.escalated_if_independent:.1%} would be handed over.")
    for measured in dict.fromkeys(step.measured for step in outlook.steps if step.measured):
        _show_measured(terminal, measured)
    if not outlook.investments:
        return
    prices = f"a silent error costs {costs.silent_error:g}, a review {costs.review:g} and a generation {costs.retry:g}"
    best = outlook.investments[0]
    terminal.say(
        "\n", (f"It pays most to {best.change}" if best.saves > 0 else "No change pays", "bold"), f", if {prices}."
    )
    rows = [
        [
            one.change,
            *map(_share, (one.outcomes.correct, one.outcomes.silent_error, one.outcomes.escalated)),
            f"{one.outcomes.generations:.2f}",
            f"{one.saves:z.3f}",
            str(one.best_step) if one.saves > 0 else "-",
        ]
        for one in outlook.investments
    ]
    terminal.table(["at every step", "correct", "silent", "handed over", "generations", "saves", "most at step"], rows)


def _show_measured(terminal: Terminal, step: Measured) -> None:
    def told(estimate: Estimate | None) -> str:
        return "{:.1%} ({:.1%} to {:.1%})".format(estimate.value, *estimate.interval) if estimate else "unknown"

    terminal.say(
        "\n", (f"{step.name}: ", "bold"), f"{step.block_rate:.1%} of {step.drafts:,} first drafts were blocked."
    )
    if step.other_holds:
        terminal.say(
            f"  {step.other_holds:.1%} were held for another reason than a failed draft, which the plan counts."
        )
    if lift := step.retry_lift:
        gap = "{:+.1%}, 95% interval {:+.1%} to {:+.1%}".format(lift.value, *lift.interval)
        terminal.say(
            f"  A first retry passes {step.retry_pass_rate:.1%}, "
            f"where an independent one would pass {1 - step.block_rate:.1%} ({gap})."
        )
    else:
        terminal.say("  No retry was measured, so they are taken to be independent.")
    terminal.say(
        f"  Recall {told(step.recall)}, false alarms {told(step.false_alarm)}, "
        f"from {step.labels:,} reviews. {step.unknown}".rstrip()
    )
