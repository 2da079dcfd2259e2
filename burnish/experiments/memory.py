"""The edits that failed in earlier runs, so that a new one does not pay to try them again."""

from burnish.agent.canary import CANARY
from burnish.experiments.fingerprint import Fingerprint
from burnish.experiments.report import Choice, Plan
from burnish.ledger import Ledger
from burnish.ledger.versions import Change
from burnish.records import Edit, from_json

MOST_EDITS = 60


def withdrawals(ledger: Ledger, skill: str) -> dict[str, Change]:
    """For each run whose candidate served and was taken back, by a rollback or by hand, the change that did so."""
    history, live = ledger.versions.history(skill), ledger.versions.live(skill)
    versions = {version.number: version for version in ledger.versions.all(skill)}
    found = {change.run: change for change in history if change.action == "withdraw"}
    replaced: dict[bytes, list[str | None]] = {}
    for change in (change for change in history if change.moved):
        version = versions[change.version]
        found |= dict.fromkeys(replaced.pop(version.content, ()), change)
        if version.previous:
            replaced.setdefault(versions[version.previous].content, []).append(version.run)
        found.pop(version.run, None)
    back = versions[live.canary].run if live and live.canary else None
    return {run: change for run, change in found.items() if run and run != back}


def has_served(ledger: Ledger, skill: str, content: bytes) -> bool:
    """Whether these bytes have been live, or a canary."""
    numbers = {change.version for change in ledger.versions.history(skill) if change.moved or change.action == "canary"}
    return any(version.content == content and version.number in numbers for version in ledger.versions.all(skill))


def setbacks(ledger: Ledger, skill: str, now: Fingerprint, *, unattended: bool) -> tuple[Edit, ...]:
    """Oldest first, once for each failure. What failed with other checks or models says nothing of these.

    A person who rolls back may have any reason, and may ask for the same again. An `unattended` run must not.
    """
    undone, found = withdrawals(ledger, skill).items(), list[Edit]()
    withdrawn = {run for run, change in undone if unattended or change.actor == CANARY}
    for run in ledger.runs.of(skill):
        then = from_json(Plan, run.plan).fingerprint
        if run.report and (then.checks, then.models) == (now.checks, now.models):
            choice = from_json(Choice, run.choice)
            kept = {edit.wording for edit in choice.candidate.edits}
            found += [edit for edit in choice.failed if edit.wording not in kept]
            if run.id in withdrawn:  # twice, which leaves even a check's fix no second try
                found += 2 * choice.candidate.edits
        if len(found) >= MOST_EDITS:
            break
    return tuple(reversed(found[:MOST_EDITS]))
