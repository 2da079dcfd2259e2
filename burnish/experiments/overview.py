"""What an operator looks at first: each skill's health, and what waits for a person."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from burnish.experiments.memory import withdrawals
from burnish.experiments.report import Report
from burnish.experiments.runs import as_it_stands
from burnish.ledger import Ledger
from burnish.ledger.feedback import Opinion
from burnish.ledger.runs import StoredRun
from burnish.ledger.versions import Version
from burnish.records import digest, from_json
from burnish.traces.health import Health, health_of

DAYS = 30
COMPLAINTS = 3


@dataclass(frozen=True)
class Card:
    name: str
    live: Version | None
    """None where there are only imported traces."""
    trouble: str
    health: Health
    feedback: tuple[int, int]
    complaints: list[Opinion]


@dataclass(frozen=True)
class Overview:
    cards: list[Card]
    idle: list[str]
    """Those with no trace."""
    waiting: int
    proven: list[Report]
    running: list[StoredRun]


def overview_of(ledger: Ledger, names: Sequence[str], live: Callable[[str], tuple[Version | None, str]]) -> Overview:
    traced, cards = ledger.tallies.skills(), []
    for name in traced:
        version, trouble = live(name) if name in names else (None, "")
        heard = ledger.feedback.counts(name), ledger.feedback.complaints(name, COMPLAINTS)
        cards.append(Card(name, version, trouble, health_of(ledger, name, DAYS), *heard))
    cards.sort(key=lambda card: (card.live is None, not card.health.alarms, -card.health.traces))
    running = [run for run in ledger.runs.latest(0, 10) if as_it_stands(ledger, run).status == "running"]
    proven = [report for report in awaiting_promotion(ledger) if report.skill in names]
    return Overview(cards, [name for name in names if name not in traced], ledger.queue.count(), proven, running)


def awaiting_promotion(ledger: Ledger) -> list[Report]:
    """For each skill, the latest run that beat the live version, unless its candidate was taken back."""
    found: dict[str, Report] = {}
    for run in ledger.runs.proven():
        live = None if run.skill in found else ledger.versions.live(run.skill)
        if (
            live
            and run.plan["fingerprint"]["live"] == digest(live.content)
            and run.id not in withdrawals(ledger, run.skill)
        ):
            found[run.skill] = from_json(Report, run.report)
    return list(found.values())
