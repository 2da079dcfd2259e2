"""What a search saw of its train and validation cases, kept so that a person can see why it chose as it did."""

from collections import defaultdict
from dataclasses import dataclass, field
from statistics import fmean

from burnish.experiments.dataset import Dataset
from burnish.optimizers.evaluator import Evaluator
from burnish.records import Rollout
from burnish.records.steps import clipped

SAMPLES = "samples"
MOST_CHARS = 1500
MOST_VALIDATED = 300


@dataclass(frozen=True)
class Asked:
    input: str
    validates: bool
    private: bool
    """It came from production."""


@dataclass(frozen=True)
class Sample:
    output: str
    score: float | None
    feedback: str


@dataclass(frozen=True)
class Samples:
    """Cases go by their ids, and candidates by theirs."""

    live: str = ""
    cases: dict[str, Asked] = field(default_factory=dict)
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    failures: dict[str, Sample] = field(default_factory=dict)
    """The first draft that fell short on each train case."""
    drafts: dict[str, dict[str, Sample]] = field(default_factory=dict)
    """On the validation cases."""


def samples_of(evaluator: Evaluator, data: Dataset, live: str, drafts_of: set[str]) -> Samples:
    validating, kept = {case.id for case in data.val}, Samples(live)
    scores: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for name, _, rollout in (*(("", 0, failure) for failure in data.failures), *evaluator.table()):
        case, score = rollout.case, rollout.verdict.score
        if case.id not in kept.cases:
            kept.cases[case.id] = Asked(clipped(case.text, MOST_CHARS), case.id in validating, case.origin != "file")
        if name and score is not None:
            scores[name][case.id].append(score)
        if case.id not in validating:
            if rollout.verdict.faults and case.id not in kept.failures:
                kept.failures[case.id] = _sample(rollout)
        elif name in drafts_of and len(row := kept.drafts.setdefault(name, {})) < MOST_VALIDATED:
            row.setdefault(case.id, _sample(rollout))
    kept.scores.update(
        {name: {case: round(fmean(each), 3) for case, each in row.items()} for name, row in scores.items()}
    )
    return kept


def _sample(rollout: Rollout) -> Sample:
    said = rollout.verdict.error or " ".join(finding.feedback for finding in rollout.verdict.faults)
    return Sample(clipped(rollout.draft.output, MOST_CHARS), rollout.verdict.score, clipped(said, MOST_CHARS))
