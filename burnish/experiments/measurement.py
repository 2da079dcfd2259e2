"""Measure the live skill, or judge outputs that already exist."""

import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import get_args

from burnish.agent.batch import in_order
from burnish.errors import InputError, suggestion
from burnish.experiments.dataset import build_dataset
from burnish.experiments.subject import Subject
from burnish.models import Budget, Operation
from burnish.optimizers.evaluator import Evaluator, mean_score
from burnish.records import Case, Draft, Event, Progress, Split, Usage, Verdict
from burnish.stats import Interval, mean_interval, pass_hat_k


@dataclass(frozen=True)
class Measurement:
    skill: str
    version: int
    mean: float | None
    interval: Interval | None
    measured: int
    total: int
    pass_hat_k: list[float | None]
    """From k = 1: the chance that k first drafts for a case all pass."""
    faults: dict[str, int]
    """How many drafts each check took points from."""
    errors: dict[str, int]
    pinned_failed: tuple[str, ...]
    usage: dict[str, Usage]


def measure(
    subject: Subject, splits: Sequence[Split], repeats: int, budget: Budget, listener: Callable[[Event], None]
) -> Measurement:
    if repeats < 1:
        raise InputError(f"--repeats must be at least 1, and is {repeats}.")
    for name in splits:
        if name not in get_args(Split):
            raise InputError(f"'{name}' is not a split. {suggestion(name, get_args(Split))}")
    live = subject.skill.live()
    data = build_dataset(subject, subject.file_cases(), live.number)
    cases = [case for name in dict.fromkeys(splits) for case in data.split(name)]
    if not cases:
        raise InputError(f"'{subject.name}' has no {' or '.join(splits)} cases. Add some in {subject.eval_folder}.")
    operation = Operation(f"eval-{uuid.uuid4().hex[:12]}", subject.ledger.calls, budget, halts=True)
    listener(Progress("loading"))
    operation.probe(subject.models(subject.judge))
    evaluator = Evaluator(
        subject.runner,
        subject.judge,
        operation.at("eval"),
        subject.workers,
        len(cases) * repeats + len(data.pinned),
        lambda done, total: listener(Progress("eval", done, total)),
    )
    candidate = subject.candidate(live)
    passes = [evaluator.evaluate(candidate, cases, repeat) for repeat in range(repeats)]
    pinned = evaluator.evaluate(candidate, data.pinned)
    rollouts = [rollout for each in passes for rollout in each]
    by_case = [[r for r in tries if r.verdict.score is not None] for tries in zip(*passes, strict=True)]
    scores = [(score, tries[0].case.group or "") for tries in by_case if (score := mean_score(tries)) is not None]
    return Measurement(
        subject.name,
        live.number,
        fmean(score for score, _ in scores) if scores else None,
        mean_interval([score for score, _ in scores], [group for _, group in scores]) if scores else None,
        sum(map(len, by_case)),
        len(rollouts),
        pass_hat_k([[rollout.verdict.passed for rollout in tries] for tries in by_case], repeats),
        dict(Counter(finding.check for r in rollouts for finding in r.verdict.faults).most_common()),
        dict(Counter(r.verdict.error for r in rollouts if r.verdict.score is None).most_common(5)),
        tuple(rollout.case.id for rollout in pinned if not rollout.verdict.passed),
        operation.usage,
    )


def score_outputs(subject: Subject, rows: Sequence[tuple[Case, str]]) -> Iterator[Verdict]:
    operation = Operation(f"score-{uuid.uuid4().hex[:12]}", subject.ledger.calls)

    def score(numbered: tuple[int, tuple[Case, str]]) -> Verdict:
        number, (case, output) = numbered
        return subject.judge.judge(case, Draft(output), operation.at(number))

    for model in subject.judge.panel:
        model.connect()
    if subject.judge.panel:
        return in_order(score, enumerate(rows), subject.judge_workers, operation.stopping)
    return map(score, enumerate(rows))  # threads would only slow down checks that call no model
