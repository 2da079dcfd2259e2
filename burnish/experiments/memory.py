"""The edits that failed in earlier runs, so that a new one does not pay to try them again."""

from itertools import pairwise

from burnish.agent.canary import CANARY
from burnish.experiments.fingerprint import Fingerprint
from burnish.experiments.report import Choice, Plan
from burnish.ledger import Ledger
from burnish.ledger.versions import Change
from burnish.records import Edit, from_json

MOST_EDITS = 60


def withdrawals(ledger: Ledger, skill: str) -> dict[str, Change]:
    """For each run whose candidate was taken back from production, the change that did so."""
    history = ledger.versions.history(skill)
    found = {change.run: change for change in history if change.action == "withdraw"}
    for change, following in pairwise(change for change in history if change.moved):
        if following.action == "rollback":
            found[change.run] = following
    live = ledger.versions.live(skill)
    back = {live.run, live.canary and ledger.versions.get(skill, live.canary).run} if live else set()
    return {run: change for run, change in found.items() if run and run not in back}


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
