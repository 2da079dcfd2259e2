"""Judge imported traces in bulk, and group a skill's failures by their cause."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from burnish.agent.batch import in_order
from burnish.experiments.dataset import production_case, recent_traces, splits_of
from burnish.experiments.runs import Listener
from burnish.experiments.subject import Subject
from burnish.judges import Judge
from burnish.judges.verdicts import decide
from burnish.language.similarity import clusters, similarities
from burnish.ledger import Ledger
from burnish.models import Budget, Operation
from burnish.records import Finding, Progress, Trace, Usage, digest
from burnish.records.drafts import RECORDED

ALIKE = 0.3
MOST_EXAMPLES = 3
BATCH = 200


@dataclass(frozen=True)
class Cause:
    check: str
    traces: int
    feedback: str
    """Of one trace that is not sealed. Empty if they all are."""
    fix: str
    examples: tuple[str, ...]
    """The ids of a few that are not sealed."""
    mixed: bool
    """These are the check's faults that resemble no other."""


@dataclass(frozen=True)
class Diagnosis:
    skill: str
    traces: int
    failed: int
    unmeasured: int
    causes: tuple[Cause, ...]
    judged: int
    usage: dict[str, Usage]


def checks_of(subject: Subject) -> str:
    """A digest of all that decides a verdict, so that a trace is judged once for each."""
    panel = [model.spec.behaviour for model in subject.judge.panel]
    return digest([subject.judge.describe(), subject.prepare_source, panel])


def judge_imports(subject: Subject, ids: Sequence[str], operation: Operation, listener: Listener) -> None:
    """Verdicts are stored as they come, so a run that is stopped keeps what it paid for."""
    subject.judge.require_online(subject.eval_folder / "eval.yaml")
    judge = subject.judge.with_checks({name: c for name, c in subject.judge.checks.items() if not c.offline})
    operation.probe(judge.panel)
    ledger, checks, done = subject.ledger, checks_of(subject), list[tuple[Trace, Trace]]()

    def work(trace: Trace) -> tuple[Trace, Trace]:
        return trace, _judged(trace, judge, operation)

    def store() -> None:
        ledger.imports.rewrite(done, judged_by=checks)
        done.clear()

    traces = filter(None, map(ledger.traces.get, ids))
    pairs = (
        in_order(work, traces, subject.judge_workers, operation.stopping) if judge.panel else (work(t) for t in traces)
    )
    with closing(pairs):
        try:
            for number, pair in enumerate(pairs, 1):
                done.append(pair)
                if judge.panel or len(done) == BATCH:
                    store()
                listener(Progress("judge", number, len(ids)))
        finally:
            store()


def judging(name: str, subject: Subject, budget: Budget) -> Operation:
    return Operation(name, subject.ledger.calls, budget, halts=True)


def _judged(trace: Trace, judge: Judge, operation: Operation) -> Trace:
    """What the record says against a draft blocks it, whatever the checks find."""
    attempt = trace.attempts[0]
    recorded = [
        replace(finding, weight=0, blocking=not finding.passed, dimension=RECORDED)
        for finding in attempt.verdict.findings
        if finding.dimension == RECORDED and finding.score is not None
    ]
    verdict = judge.judge(production_case(trace), attempt.draft, operation.at(trace.id))
    whole = decide([*verdict.findings, *recorded], judge.threshold)
    return replace(trace, attempts=(replace(attempt, verdict=whole),))


def causes_of(ledger: Ledger, folder: Path, traces: Sequence[Trace]) -> tuple[Cause, ...]:
    """The most frequent first. A trace with several faults counts under each."""
    splits = zip(traces, splits_of(ledger, folder, traces), strict=True)
    sealed = {trace.id for trace, split in splits if split in ("test", None)}
    by_check: defaultdict[str, dict[str, Finding]] = defaultdict(dict)
    for trace in traces:
        for fault in failure.faults if (failure := trace.failure) else ():
            by_check[fault.check].setdefault(trace.id, fault)
    causes = []
    for check, faults in by_check.items():
        ids = list(faults)
        # A stock fix names the cause, where feedback quotes the draft.
        groups = clusters(similarities([faults[name].fix or faults[name].feedback for name in ids]), ALIKE)
        lone = [group[0] for group in groups if len(group) == 1]
        for group in filter(None, [*(group for group in groups if len(group) > 1), lone]):
            shown = [ids[at] for at in group if ids[at] not in sealed][:MOST_EXAMPLES]
            example = faults[shown[0]] if shown else Finding(0)
            mixed = group is lone and len(lone) > 1
            causes.append(Cause(check, len(group), example.feedback, example.fix, tuple(shown), mixed))
    return tuple(sorted(causes, key=lambda cause: -cause.traces))


def diagnose(ledger: Ledger, root: Path, skill: str, limit: int, judged: int, usage: dict[str, Usage]) -> Diagnosis:
    traces = recent_traces(ledger, skill, limit)
    failed = [trace for trace in traces if trace.failure]
    unmeasured = sum(trace.attempts[0].verdict.status == "unmeasured" and not trace.failure for trace in traces)
    return Diagnosis(
        skill, len(traces), len(failed), unmeasured, causes_of(ledger, root / "evals" / skill, failed), judged, usage
    )
