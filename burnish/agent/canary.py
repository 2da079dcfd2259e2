"""A canary's part in serving a request."""

from dataclasses import dataclass
from random import SystemRandom

from burnish.ledger import Ledger, canaries
from burnish.ledger.canaries import Canary
from burnish.ledger.versions import Version
from burnish.records import Trace
from burnish.stats.sequential import is_worse

_ENDINGS: dict[str, canaries.Count] = {"pass": "passed", "fail": "missed", "unmeasured": "unmeasured"}
CANARY = "canary"
"""Who withdrew it, when its own test did."""
CHANCE = SystemRandom()
"""Not `random`, which an application may have seeded."""


@dataclass(frozen=True)
class Drawn:
    """The version that serves one request."""

    version: Version
    canary: Canary | None = None

    @classmethod
    def beside(cls, live: Version, ledger: Ledger) -> Drawn:
        canary = ledger.canaries.latest(live.skill) if live.canary else None
        if canary is None or canary.state != "running":
            return cls(live)
        own = CHANCE.random() < canary.share
        with ledger.versions.locked(live.skill) as locked:
            canaries.count(locked, canary.version, "drawn", own=own)
        return cls(ledger.versions.get(live.skill, canary.version) if own else live, canary)

    def report(self, trace: Trace, ledger: Ledger) -> None:
        if self.canary is None:
            return
        own, ending = trace.version == self.canary.version, _ENDINGS[trace.attempts[0].verdict.status]
        with ledger.versions.locked(trace.skill) as locked:
            now = canaries.count(locked, self.canary.version, ending, own=own)
            if now and is_worse(now.at_best, now.share):
                canaries.withdraw(locked, now.version, CANARY, now.standing)
