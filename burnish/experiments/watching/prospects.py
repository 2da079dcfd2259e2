"""What a skill is waiting for, or how much a run could win. No model is called."""

from dataclasses import dataclass
from typing import Literal

from burnish.experiments.dataset import Dataset, build_dataset
from burnish.experiments.evidence import evidence_of
from burnish.experiments.fingerprint import Fingerprint
from burnish.experiments.forecast import sealed_rollouts
from burnish.experiments.memory import has_served
from burnish.experiments.report import Plan, Report
from burnish.experiments.subject import Subject
from burnish.experiments.watching.settings import WatchSettings
from burnish.records import from_json
from burnish.stats import fewest_groups, look_alpha

State = Literal[
    "ready", "retest", "resume", "staged", "canary", "promoted", "withdrawn", "no_gain", "inconclusive",
    "needs_checks", "needs_cases", "needs_failures", "needs_budget", "error",
]  # fmt: skip
DUE: tuple[State, ...] = ("resume", "retest", "ready")
"""In the order that they are taken."""


@dataclass(frozen=True)
class Prospect:
    skill: str
    state: State
    why: str
    gain: float = 0
    """The points of score that the live version's failures on train inputs have lost."""
    run: str | None = None
    sealed_rollouts: int = 0


def prospect_of(subject: Subject, settings: WatchSettings) -> Prospect:
    name, ledger, live = subject.name, subject.ledger, subject.skill.live()
    if live.canary and (canary := ledger.canaries.latest(name)):
        return Prospect(name, "canary", f"Version {canary.version} is a canary: {canary.standing}.")
    cases = subject.file_cases()
    data, now = build_dataset(subject, cases, live.number, store=False), Fingerprint.of(subject, live, cases)
    gain = round(sum(1 - (failure.verdict.score or 0) for failure in data.failures), 3)

    def told(state: State, why: str, run: str | None = None) -> Prospect:
        return Prospect(name, state, why, gain, run, sealed_rollouts(subject, data))

    plans = [(run, from_json(Plan, run.plan)) for run in ledger.runs.of(name)]
    holding = [run for run, plan in plans if not plan.fingerprint.changes(now)]
    reports = [from_json(Report, run.report) for run in holding if run.report]
    proven = [run for run in holding if (run.report or {}).get("outcome") == "improved"]
    if staged := next(
        (r.id for r in proven if not has_served(ledger, name, evidence_of(subject.skill, r).content.encode())), None
    ):
        return told("staged", awaiting(name, staged), staged)
    if proven and not live.content:
        return told("withdrawn", "Its draft was taken back. Edit the draft to have it tried again.")
    last, plan = plans[0] if plans else (None, None)
    stopped = last and not last.report and ledger.shifts.days(last.id)
    if last and plan and stopped and not plan.fingerprint.changes(now, resuming=True):
        return told("resume", f"Run {last.id} was stopped.", last.id)
    look = ledger.splits.looks_spent(name, data.generation) + 1
    fewest = max(settings.min_sealed, fewest_groups(look_alpha(look)))
    if data.shortage or data.test_groups < fewest:
        fresh = "Its sealed cases are used up. " if data.generation and data.test_groups < fewest else ""
        have = f"{data.test_groups} of the {fewest} sealed conversations or cases that a test needs"
        return told(
            "needs_cases", f"{fresh}It has {have}, {len(data.train)} to train on and {len(data.val)} to validate."
        )
    seen = {
        f.case.key for r in reports if r.rollouts.search for f in from_json(Dataset, ledger.runs.cases(r.run)).failures
    }
    test = reports[0].test if reports and last and reports[0].run == last.id else None
    if test and test.more_cases and len(data.test) >= test.total + test.more_cases:
        return told("retest", f"There are now enough sealed cases to settle run {reports[0].run}.")
    new = sum(failure.case.key not in seen for failure in data.failures)
    untried = not (reports or (live.content and name in ledger.tallies.skills()))  # it has no traces of its own
    if new < settings.min_failures and not untried:
        since = " since its last run" if reports else ""
        return told("needs_failures", f"It has {new} of the {settings.min_failures} failures to learn from{since}.")
    return told(
        "ready", "It has had no run yet." if untried else f"It has {len(data.failures)} failures to learn from."
    )


def awaiting(skill: str, run: str) -> str:
    return (
        f"A proven candidate waits. See `burnish diff {skill} --run {run}`, then `burnish promote {skill} --run {run}`."
    )
