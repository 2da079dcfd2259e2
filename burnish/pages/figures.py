"""Numbers as a person reads them, alike on a page and in the terminal. What is unknown never reads as 0."""

import time
from collections.abc import Mapping

from burnish.records import Usage
from burnish.stats import Interval

__all__ = [
    "ago",
    "amount",
    "compact",
    "duration",
    "moment",
    "money",
    "number",
    "percent",
    "signed",
    "signed_span",
    "span",
    "spend",
]


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def signed(value: float | None) -> str:
    return "-" if value is None else f"{value:+z.2f}"


def span(interval: Interval | None) -> str:
    return " to ".join(map(number, interval)) if interval else "-"


def signed_span(interval: Interval | None) -> str:
    """An end that rounds to zero keeps its sign, which says whether the interval holds zero."""
    return " to ".join(f"{end:+.2f}" for end in interval) if interval else "-"


def percent(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.0%}"


def amount(value: float) -> str:
    """A count, or a mean of counts."""
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def money(cost: float | None, unknown: str = "unknown") -> str:
    if cost is None:
        return unknown
    return "free" if not cost else "under $0.0001" if cost < 0.00005 else f"${cost:,.{4 if cost < 10 else 2}f}"


def duration(seconds: float) -> str:
    if seconds >= 7200:
        return f"{seconds / 86_400:,.1f} days" if seconds >= 172_800 else f"{seconds / 3600:.1f} h"
    if seconds >= 120:
        return f"{seconds / 60:,.1f} min"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.1f} s"


def spend(usage: Mapping[str, Usage]) -> str:
    total = sum(usage.values(), Usage())
    roles = ", ".join(f"{role} {used.tokens:,}" for role, used in usage.items())
    return f"{total.calls:,} calls, {total.tokens:,} tokens ({roles}), {money(total.cost, 'cost unknown')}"


def compact(count: float | None) -> str:
    if count is None:
        return "-"
    size, suffix = next((unit for unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if count >= 10 * unit[0]), (1, ""))
    return f"{count / size:,.0f}{suffix}"


def moment(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(at))


def ago(at: float) -> str:
    seconds = time.time() - at
    size, name = next(
        (unit for unit in ((86_400, "days"), (3600, "h"), (60, "min")) if seconds >= 2 * unit[0]), (1, "s")
    )
    return f"{max(0, seconds) // size:,.0f} {name} ago"
