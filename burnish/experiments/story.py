"""An evolution as its page tells it, while it runs and after. No sealed case is in it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from burnish.experiments.family import Kin, family_of
from burnish.experiments.report import Choice, Plan, Report
from burnish.experiments.samples import SAMPLES, Asked, Sample, Samples
from burnish.ledger import Ledger
from burnish.ledger.runs import StoredRun
from burnish.ledger.versions import Version
from burnish.optimizers.frontier import Standing
from burnish.pages import render
from burnish.records import Candidate, CandidateJudged, Edit, RoundEnded, Usage, from_json
from burnish.skills.diff import DiffLine, labelled_diff
from burnish.skills.versions import VersionedSkill

SEARCHED_IN = "searched in"
MOST_ROWS, MOST_COLUMNS, MOST_FAILURES = 16, 80, 3
PRIVATE = "(A request from production, left out of this report.)"


@dataclass(frozen=True)
class Point:
    round: int
    rollouts: int
    tokens: int
    score: float


@dataclass(frozen=True)
class Explained:
    edit: Edit
    failures: list[tuple[Asked, Sample]]


@dataclass(frozen=True)
class Moved:
    case: Asked
    before: Sample
    after: Sample


@dataclass(frozen=True)
class Story:
    run: StoredRun
    plan: Plan
    report: Report | None
    leader: Candidate | None
    spent: Usage
    last_call: float | None
    curve: list[Point]
    family: list[tuple[int, Kin]]
    columns: list[Asked]
    rows: dict[str, list[float | None]]
    """Each leading candidate's score on each of the `columns`."""
    live: str
    frontier: Sequence[Standing]
    edits: list[Explained]
    diff_from: int
    diff: list[DiffLine]
    better: list[Moved]
    worse: list[Moved]


def story_of(
    ledger: Ledger, skill: VersionedSkill, run: StoredRun, *, to_share: bool = False, over: Version | None = None
) -> Story:
    """One `to_share` has nothing from production: no request, draft, diagnosis, or text that a guard refused.

    The diff is from `over`, or else from the version that the search began with.
    """
    search, plan = ledger.runs.attachment(run.id, SEARCHED_IN) or run.id, from_json(Plan, run.plan)
    events, samples = ledger.runs.events(search), from_json(Samples, ledger.runs.attachment(search, SAMPLES) or {})
    rounds = [event for event in events if isinstance(event, RoundEnded)]
    judged = [event for event in events if isinstance(event, CandidateJudged)]
    if to_share:
        judged, samples = [event for event in judged if event.fate != "refused"], _public(samples)
    choice = from_json(Choice, run.choice) if run.choice else None
    report = from_json(Report, run.report) if run.report else None
    known = {event.candidate.id: event.candidate for event in judged if event.fate != "refused"}
    leader = choice.candidate if choice else known.get(rounds[-1].leader) if rounds else None
    edits = [
        replace(e, reason="") if to_share and e.source == "reflector" else e for e in (leader.edits if leader else ())
    ]
    base = skill.version(plan.version).content
    after = skill.parse(base).with_components(leader.components) if leader else base
    old = over if over and after != base else skill.version(plan.version)
    names = f"version {old.number}", "the candidate"
    leading = [*(name for last in rounds[-1:] for name in last.frontier), *(r.leader for r in reversed(rounds))]
    moves = _moves(samples, leader.id if leader else "")
    return Story(
        run,
        plan,
        report,
        leader,
        sum((report.usage if report else ledger.calls.usage(run.id)).values(), Usage()),
        None if report else ledger.calls.last_at(run.id),
        [Point(r.round, r.rollouts, sum(r.usage.values(), Usage()).tokens, r.best) for r in rounds],
        family_of(judged),
        *_table(samples, leading),
        samples.live,
        choice.frontier if choice else (),
        [_explained(edit, samples) for edit in edits],
        old.number,
        labelled_diff(old.content.decode(errors="replace"), after.decode(errors="replace"), names, edits),
        [move for change, move in reversed(moves) if change > 0],
        [move for change, move in moves if change < 0],
    )


def report_page(ledger: Ledger, skill: VersionedSkill, run: StoredRun) -> str:
    return render("report.html", story=story_of(ledger, skill, run, to_share=True))


def _public(samples: Samples) -> Samples:
    private = {name for name, case in samples.cases.items() if case.private}

    def cleared(row: dict[str, Sample]) -> dict[str, Sample]:
        return {name: Sample("", sample.score, "") if name in private else sample for name, sample in row.items()}

    return replace(
        samples,
        cases={name: replace(case, input=PRIVATE) if case.private else case for name, case in samples.cases.items()},
        failures={name: sample for name, sample in samples.failures.items() if name not in private},
        drafts={name: cleared(row) for name, row in samples.drafts.items()},
    )


def _explained(edit: Edit, samples: Samples) -> Explained:
    shown = [name for name in edit.cases if name in samples.failures][:MOST_FAILURES]
    return Explained(edit, [(samples.cases[name], samples.failures[name]) for name in shown])


def _moves(samples: Samples, leader: str) -> list[tuple[float, Moved]]:
    """The worst first."""
    before, after = samples.drafts.get(samples.live, {}), samples.drafts.get(leader, {})
    moves = [
        (new.score - old.score, Moved(samples.cases[name], old, new))
        for name, new in after.items()
        if (old := before.get(name)) and old.score is not None and new.score is not None
    ]
    return sorted(moves, key=lambda move: move[0])


def _table(samples: Samples, leading: Sequence[str]) -> tuple[list[Asked], dict[str, list[float | None]]]:
    """Validation cases first, and the hardest first among each kind."""
    names = [name for name in dict.fromkeys([samples.live, *leading]) if name in samples.scores][:MOST_ROWS]
    seen: defaultdict[str, list[float]] = defaultdict(list)
    for name in names:
        for case, score in samples.scores[name].items():
            seen[case].append(score)
    most_run = sorted(seen, key=lambda case: (not samples.cases[case].validates, -len(seen[case])))[:MOST_COLUMNS]
    cases = sorted(most_run, key=lambda case: (not samples.cases[case].validates, sum(seen[case]) / len(seen[case])))
    rows = {name: [samples.scores[name].get(case) for case in cases] for name in names}
    return [samples.cases[case] for case in cases], rows
