"""How far the judge can be trusted, and where its threshold should stand."""

import time
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from statistics import fmean

import numpy as np

from burnish.agent.batch import in_order
from burnish.errors import InputError, suggestion
from burnish.experiments.diagnosis import checks_of
from burnish.experiments.labels import Label, Rows, blind_spot, read_labels, review_labels
from burnish.experiments.subject import Subject
from burnish.judges import Judge
from burnish.judges.verdicts import decide
from burnish.models import Budget, Operation
from burnish.records import Event, Progress, Usage, Verdict, digest, from_json
from burnish.stats.agreement import Confusion, Costs, Estimate, expected_cost, length_bias

FEWEST_OF_A_KIND = 5
Reading = tuple[bool, float]
"""Whether a draft passed, and its score."""


@dataclass(frozen=True)
class Accuracy:
    """Each figure is None where the labels cannot show it."""

    measured: int
    agreement: Estimate | None = None
    kappa: Estimate | None = None
    recall: Estimate | None = None
    false_alarm_rate: Estimate | None = None
    self_consistency: float | None = None
    """How often judging a draft again gives the same result."""
    length_bias: Estimate | None = None


@dataclass(frozen=True)
class Advice:
    """The threshold is chosen on half of the labels. All the rest is measured on the other half."""

    current: float
    recommended: float
    held_out: Accuracy
    cost: float
    current_cost: float


@dataclass(frozen=True)
class PassRate:
    observed: float
    drafts: int | None
    corrected: Estimate | None


@dataclass(frozen=True)
class Calibration:
    skill: str
    labels: int
    judge: Accuracy
    checks: dict[str, Accuracy]
    threshold: Advice | None
    pass_rate: PassRate | None
    warnings: tuple[str, ...]
    usage: dict[str, Usage]


@dataclass(frozen=True)
class Calibrated:
    calibration: Calibration
    at: float
    outdated: bool
    """The checks or the judge's model have changed since."""


def labels_for(subject: Subject, rows: Rows | None) -> tuple[list[Label], Judge]:
    """With the judge to hold to them. Like the gate, it leaves out the checks for which a draft has no answer."""
    labels = review_labels(subject.ledger, subject.name) if rows is None else read_labels(rows)
    if not labels:
        raise InputError(
            f"'{subject.name}' has no labels yet. Decide some with `burnish review`, or pass --labels FILE."
        )
    optional = {name: c.model_copy(update={"optional": True}) for name, c in subject.judge.checks.items() if c.offline}
    judge = subject.judge.with_checks(subject.judge.checks | optional)
    known = {name.partition(".")[0] for name in judge.checks} | set(judge.checks)
    known |= {f"{name}.{part}" for name, check in judge.checks.items() for part in check.finding_names}
    if rows is None:
        labels = [label for label in labels if not judge.obstacle(label.case)] or labels
    for number, label in enumerate(labels, 1):
        if obstacle := judge.obstacle(label.case):
            raise InputError(f"Label {number} cannot be judged: {obstacle}")
        for name in sorted(set(label.by_check) - known):
            raise InputError(f"Label {number} names a check '{name}' that the judge lacks. {suggestion(name, known)}")
    return labels, judge


def journalled(subject: Subject, kind: str, shape: object, budget: Budget, *, resume: bool) -> Operation:
    """A new operation or, to resume, the last one that had this `shape`."""
    key = f"{kind}/{digest([subject.name, subject.prepare_source, shape])}"
    last = subject.ledger.exports.mark(key).get("operation")
    if resume and not last:
        raise InputError("No earlier run had these labels, checks, models and options. Leave out --resume.")
    name = str(last) if resume else f"{kind}-{uuid.uuid4().hex[:12]}"
    subject.ledger.exports.set_mark(key, {"operation": name})
    return Operation(name, subject.ledger.calls, budget, halts=True, resume=resume)


def calibrate(
    subject: Subject,
    rows: Rows | None,
    costs: Costs,
    repeats: int,
    pass_rate: float | None,
    budget: Budget,
    listener: Callable[[Event], None],
    *,
    resume: bool,
) -> Calibration:
    if repeats < 1 or not all(0 <= cost < np.inf for cost in vars(costs).values()) or not 0 <= (pass_rate or 0) <= 1:
        raise InputError("--repeats must be at least 1, each cost a number from 0 up, and --pass-rate from 0 to 1.")
    labels, judge = labels_for(subject, rows)
    shape = [labels, judge.describe(), [model.spec.behaviour for model in judge.panel]]
    operation = journalled(subject, "calibrate", shape, budget, resume=resume)
    verdicts = _judge_all(judge, labels, repeats, operation, subject.judge_workers, listener)
    readings = [[_readings(judge, verdict) for verdict in tries] for tries in verdicts]
    names = list(dict.fromkeys(name for tries in readings for name in tries[0]))
    blind = blind_spot({label.gate for label in labels})
    accuracies = {name: _accuracy(labels, readings, name, blind=bool(blind)) for name in dict.fromkeys(["", *names])}
    measured = [(label, tries) for label, tries in zip(labels, readings, strict=True) if "" in tries[0]]
    advice = None if blind else _advise(measured, judge.threshold, costs, subject.retries)
    warnings = [f"{count} could not be measured. {error}" for error, count in _errors(verdicts).most_common(3)]
    if blind:
        warnings.append(blind)
    elif advice is None:
        warnings.append(
            f"A threshold takes {FEWEST_OF_A_KIND} good and {FEWEST_OF_A_KIND} bad drafts in each half of the labels."
        )
    calibration = Calibration(
        subject.name,
        len(labels),
        accuracies.pop(""),
        accuracies,
        advice,
        None if blind or not measured else _pass_rate(subject, measured, pass_rate),
        tuple(warnings),
        operation.usage,
    )
    kept = {"calibration": calibration, "at": time.time(), "checks": checks_of(subject)}
    subject.ledger.exports.set_mark(calibration_key(subject.name), kept)
    return calibration


def calibration_key(skill: str) -> str:
    return f"calibration/{skill}"


def last_calibration(subject: Subject) -> Calibrated | None:
    if not (kept := subject.ledger.exports.mark(calibration_key(subject.name))):
        return None
    return Calibrated(from_json(Calibration, kept["calibration"]), kept["at"], kept["checks"] != checks_of(subject))


def _judge_all(
    judge: Judge,
    labels: list[Label],
    repeats: int,
    operation: Operation,
    workers: int,
    listener: Callable[[Event], None],
) -> list[list[Verdict]]:
    def verdict(place: tuple[int, int]) -> Verdict:
        return judge.judge(labels[place[0]].case, labels[place[0]].draft, operation.at(*place))

    listener(Progress("loading"))
    operation.probe(judge.panel)
    places, verdicts = list(product(range(len(labels)), range(repeats))), []
    for found in in_order(verdict, places, workers, operation.stopping) if judge.panel else map(verdict, places):
        verdicts.append(found)
        listener(Progress("calibrate", len(verdicts), len(places)))
    return [verdicts[at : at + repeats] for at in range(0, len(verdicts), repeats)]


def _errors(verdicts: list[list[Verdict]]) -> Counter[str]:
    return Counter(first.error for first, *_ in verdicts if first.score is None)


def _readings(judge: Judge, verdict: Verdict) -> dict[str, Reading]:
    """For the judge, under "", for each check, and for each of a check's findings."""
    online = [name for name, check in judge.checks.items() if not check.offline]
    if online and len(online) < len(judge.checks):  # the verdict that matters is the gate's
        verdict, whole = (
            decide([f for f in verdict.findings if judge.owner(f) in (*online, None)], judge.threshold),
            verdict,
        )
    else:
        whole = verdict
    readings = {} if verdict.score is None else {"": (verdict.passed, verdict.score)}
    for name in judge.checks:
        own = [finding for finding in whole.findings if judge.owner(finding) == name]
        known = {f.check: (f.passed, f.score) for f in own if f.score is not None}
        if own and len(known) == len(own):
            readings[name] = all(passed for passed, _ in known.values()), fmean(score for _, score in known.values())
        readings |= known
    return readings


def _confusion(labels: Sequence[Label], passed: Sequence[bool], name: str = "") -> Confusion:
    groups, weights = [label.group for label in labels], [label.weight for label in labels]
    return Confusion([_truth(label, name) for label in labels], passed, groups, weights)


def _truth(label: Label, name: str) -> bool:
    return label.by_check.get(name, label.by_check.get(name.partition(".")[0], label.good))


def _accuracy(
    labels: Sequence[Label], readings: Sequence[Sequence[dict[str, Reading]]], name: str, *, blind: bool = False
) -> Accuracy:
    rows = [(label, tries) for label, tries in zip(labels, readings, strict=True) if name in tries[0]]
    if not rows:
        return Accuracy(0)
    labels, (passed, scores) = [label for label, _ in rows], zip(*(tries[0][name] for _, tries in rows), strict=True)
    confusion = _confusion(labels, passed, name)
    again = [later[name][0] == first[name][0] for _, (first, *rest) in rows for later in rest if name in later]
    return Accuracy(
        len(rows),
        confusion.agreement(),
        *((None, None, None) if blind else (confusion.kappa(), confusion.recall(), confusion.false_alarm_rate())),
        fmean(again) if again else None,
        length_bias(scores, [len(label.draft.output) for label in labels], [_truth(label, name) for label in labels]),
    )


def _advise(
    measured: list[tuple[Label, list[dict[str, Reading]]]], current: float, costs: Costs, retries: int
) -> Advice | None:
    choosing, held_out = (
        [(label, tries[0][""][1]) for label, tries in measured if int(digest(label.group), 16) % 2 == half]
        for half in (0, 1)
    )
    kinds = (sum(label.good == good for label, _ in half) for half in (choosing, held_out) for good in (True, False))
    if min(kinds) < FEWEST_OF_A_KIND:
        return None

    def pricing(half: list[tuple[Label, float]]) -> Callable[[float], float]:
        good, weights, scores = map(
            np.array, zip(*((label.good, label.weight, score) for label, score in half), strict=True)
        )
        # A blocked draft scores 0, and passes no threshold.
        return lambda threshold: expected_cost(good, (scores >= threshold) & (scores > 0), weights, costs, retries)

    steps = sorted({0.0, *(round(score, 3) for _, score in choosing), 1.0})
    options, cost = [current, *(round((low + high) / 2, 4) for low, high in pairwise(steps))], pricing(choosing)
    best = min(options, key=lambda threshold: (round(cost(threshold), 9), abs(threshold - current)))
    readings = [[{"": (score >= best and score > 0, score)}] for _, score in held_out]
    cost = pricing(held_out)
    return Advice(current, best, _accuracy([label for label, _ in held_out], readings, ""), cost(best), cost(current))


def _pass_rate(
    subject: Subject, measured: list[tuple[Label, list[dict[str, Reading]]]], given: float | None
) -> PassRate | None:
    """By default, of the live version's first drafts in production."""
    firsts = subject.ledger.tallies.first_verdicts(subject.name, subject.skill.live().number)
    drafts = None if given is not None else firsts["pass"] + firsts["fail"]
    if drafts == 0:
        return None
    observed = firsts["pass"] / drafts if drafts else given or 0
    confusion = _confusion([label for label, _ in measured], [tries[0][""][0] for _, tries in measured])
    return PassRate(observed, drafts, confusion.corrected(observed, drafts))
