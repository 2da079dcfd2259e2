"""Measure the live skill, or judge outputs that already exist."""

import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import fmean
from typing import get_args

from burnish.agent.batch import in_order
from burnish.errors import InputError, suggestion
from burnish.experiments.dataset import build_dataset
from burnish.experiments.spreading import Spread, in_parts, part_of
from burnish.experiments.subject import Subject
from burnish.judges.efficiency import measures
from burnish.judges.verdicts import by_dimension
from burnish.models import Budget, Operation
from burnish.optimizers.evaluator import Cell, Evaluator
from burnish.records import Case, Draft, Event, Progress, Rollout, Split, Usage, Verdict, total_by_role
from burnish.stats import Interval, detectable_gain, look_alpha, mean_interval
from burnish.stats.intervals import all_pass, any_passes

MOST_REPEATS = 1000

Tries = Sequence[tuple[Case, Sequence[Verdict]]]


@dataclass(frozen=True)
class Scores:
    """Each list starts at k = 1, and holds None where no case was measured k times."""

    mean: float | None
    interval: Interval | None
    pass_hat_k: list[float | None]
    """The chance that k first drafts for a case all pass."""
    pass_hat_k_intervals: list[Interval | None]
    pass_at_k: list[float | None]
    """The chance that at least one does."""
    pass_at_k_intervals: list[Interval | None]


@dataclass(frozen=True)
class Flaky:
    id: str
    input: str
    passed: int
    measured: int
    faults: tuple[str, ...]


@dataclass(frozen=True)
class Measurement(Scores):
    skill: str
    version: int
    measured: int
    total: int
    generated: int
    """How many of those drafts are for cases that a model made up."""
    dimensions: dict[str, Scores]
    flaky: tuple[Flaky, ...]
    """The cases that passed only sometimes. Sealed ones are not named."""
    detectable_difference: float
    per_draft: dict[str, float | None]
    faults: dict[str, int]
    """How many drafts each check took points from."""
    errors: dict[str, int]
    pinned_failed: tuple[str, ...]
    usage: dict[str, Usage]

    def shortfalls(self, min_score: float | None = None, min_pass: float | None = None) -> list[str]:
        """Why a build should fail. `min_pass` is for pass^k, at the number of repeats."""
        bars = [
            ("The mean score", self.mean, min_score),
            (f"pass^{len(self.pass_hat_k)}", self.pass_hat_k[-1], min_pass),
        ]
        found = [
            f"{name} is {value:.3f}, below {bar:g}."
            for name, value, bar in bars
            if value is not None and bar and round(value, 12) < bar
        ]
        return found + [f"The pinned case '{name}' did not pass." for name in self.pinned_failed]


def measure(
    subject: Subject,
    splits: Sequence[Split],
    repeats: int,
    budget: Budget,
    listener: Callable[[Event], None],
    spread: Spread | None = None,
) -> Measurement:
    if not 1 <= repeats <= MOST_REPEATS:
        raise InputError(f"--repeats must be at least 1 and at most {MOST_REPEATS:,}, and is {repeats}.")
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
    candidate = subject.candidate(live)
    cells = [Cell(candidate, case, n) for case in (*cases, *data.pinned) for n in range(repeats)]
    every, usage = list[Rollout](), operation.usage
    if spread:
        subject.ledger.budgets.open(operation.name, budget.spent)
        cap, parts = (budget.max_tokens, budget.max_cost), enumerate(in_parts(cells, spread, subject.workers))
        for done, used in spread.each(_roll_out_part, [(operation.name, n, cap, part) for n, part in parts]):
            every, usage = every + done, total_by_role([usage, used])
            listener(Progress("eval", len(every), len(cells)))
    else:
        every = _roll_out(subject, operation, cells, lambda done, total: listener(Progress("eval", done, total)))
    rollouts, pinned = every[: len(cases) * repeats], every[len(cases) * repeats :]
    tries = [(case, [r.verdict for r in rollouts[at * repeats : (at + 1) * repeats]]) for at, case in enumerate(cases)]
    return Measurement(
        **vars(_scores(tries, repeats)),
        skill=subject.name,
        version=live.number,
        measured=sum(rollout.verdict.score is not None for rollout in rollouts),
        total=len(rollouts),
        generated=sum(rollout.case.is_generated for rollout in rollouts),
        dimensions=_dimensions(tries, repeats, subject.judge.threshold),
        flaky=tuple(_flaky(tries)),
        detectable_difference=min(1.0, detectable_gain(len({case.group for case in cases}), look_alpha(1))),
        per_draft=_per_draft(rollouts),
        faults=dict(Counter(finding.check for r in rollouts for finding in r.verdict.faults).most_common()),
        errors=dict(Counter(r.verdict.error for r in every if r.verdict.score is None).most_common(5)),
        pinned_failed=tuple(dict.fromkeys(rollout.case.id for rollout in pinned if not rollout.verdict.passed)),
        usage=usage,
    )


def _roll_out(
    subject: Subject, operation: Operation, cells: Sequence[Cell], on_rollout: Callable[[int, int], None]
) -> list[Rollout]:
    return Evaluator(subject.runner, subject.judge, operation.at("eval"), subject.workers, len(cells), on_rollout).fill(
        cells
    )


def _roll_out_part(
    subject: Subject, name: str, number: int, cap: tuple[int | None, float | None], cells: Sequence[Cell]
) -> tuple[list[Rollout], dict[str, Usage]]:
    operation = part_of(subject, name, number, cap)
    return _roll_out(subject, operation, cells, lambda done, total: None), subject.ledger.calls.usage(operation.name)


def _scores(tries: Tries, repeats: int) -> Scores:
    measured = [(case.group or "", [v for v in verdicts if v.score is not None]) for case, verdicts in tries]
    counts = [(group, sum(verdict.passed for verdict in own), len(own)) for group, own in measured]

    def estimate(values: Sequence[tuple[float, str]]) -> tuple[float | None, Interval | None]:
        numbers, groups = [value for value, _ in values], [group for _, group in values]
        return (fmean(numbers), mean_interval(numbers, groups)) if values else (None, None)

    def for_each_k(chance: Callable[[int, int, int], float]) -> tuple[list[float | None], list[Interval | None]]:
        each = [
            estimate([(chance(passes, n, k), group) for group, passes, n in counts if n >= k])
            for k in range(1, repeats + 1)
        ]
        return [value for value, _ in each], [interval for _, interval in each]

    means = [(fmean(verdict.score or 0 for verdict in own), group) for group, own in measured if own]
    return Scores(*estimate(means), *for_each_k(all_pass), *for_each_k(any_passes))


def _dimensions(tries: Tries, repeats: int, threshold: float) -> dict[str, Scores]:
    parts = [(case, [by_dimension(v, threshold) for v in verdicts if v.score is not None]) for case, verdicts in tries]
    names = dict.fromkeys(name for _, own in parts for part in own for name in part)
    return {
        name: _scores([(case, [part[name] for part in own if name in part]) for case, own in parts], repeats)
        for name in names
    }


def _flaky(tries: Tries) -> Iterator[Flaky]:
    for case, verdicts in tries:
        ends = Counter(verdict.status for verdict in verdicts)
        if ends["pass"] and ends["fail"] and case.split != "test":
            faults = dict.fromkeys(fault.check for v in verdicts if v.status == "fail" for fault in v.faults)
            yield Flaky(case.id, case.text, ends["pass"], ends["pass"] + ends["fail"], tuple(faults))


def _per_draft(rollouts: Sequence[Rollout]) -> dict[str, float | None]:
    rows: list[Mapping[str, float | None]] = [measures(r.draft) for r in rollouts if r.verdict.score is not None]
    known = {name: [value for row in rows if (value := row[name]) is not None] for name in measures(Draft(""))}
    return {name: fmean(values) if values else None for name, values in known.items()}


def score_outputs(
    subject: Subject, rows: Sequence[tuple[Case, Draft]], spread: Spread | None = None
) -> Iterator[Verdict]:
    name = f"score-{uuid.uuid4().hex[:12]}"
    if spread is None:
        return _score(subject, Operation(name, subject.ledger.calls), rows)
    parts = enumerate(in_parts(rows, spread, subject.judge_workers))
    return chain.from_iterable(spread.each(_score_part, [(f"{name}-{number}", part) for number, part in parts]))


def _score_part(subject: Subject, name: str, rows: Sequence[tuple[Case, Draft]]) -> list[Verdict]:
    return list(_score(subject, Operation(name, subject.ledger.calls, resume=True), rows))


def _score(subject: Subject, operation: Operation, rows: Sequence[tuple[Case, Draft]]) -> Iterator[Verdict]:
    def score(numbered: tuple[int, tuple[Case, Draft]]) -> Verdict:
        number, (case, draft) = numbered
        return subject.judge.judge(case, draft, operation.at(number))

    for model in subject.judge.panel:
        model.connect()
    if subject.judge.panel:
        return in_order(score, enumerate(rows), subject.judge_workers, operation.stopping)
    return map(score, enumerate(rows))  # threads would only slow down checks that call no model
