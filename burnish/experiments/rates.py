"""A gate's rates as `plan` needs them: blocks and retries from the ledger, and the verifier's from the labels."""

from collections import Counter
from itertools import count, takewhile

import numpy as np

from burnish.errors import InputError
from burnish.experiments.labels import blind_spot
from burnish.experiments.pipeline import PipelineSubject
from burnish.experiments.planning import Measured
from burnish.experiments.subject import Subject
from burnish.ledger.tallies import WHOLE, Tally
from burnish.stats.agreement import Estimate
from burnish.stats.retries import Reviewed, verifier_rates
from burnish.traces.health import rejections

FEWEST_RETRIES = 20
"""With fewer at one attempt, it is pooled with the attempt before."""


def measured_steps(subject: Subject) -> list[Measured]:
    if isinstance(subject, PipelineSubject):
        return [_measured(subject, step.name, step.gate.retries) for step in subject.pipeline.steps]
    return [_measured(subject, "", subject.retries)]


def _measured(subject: Subject, step: str, retries: int) -> Measured:
    ledger, version, name = subject.ledger, subject.skill.live().number, step or subject.name
    rows = [row for row in ledger.tallies.of(subject.name) if (row.step, row.check) == (step, WHOLE)]
    by_version = {number: [row for row in rows if row.version == number] for number in {row.version for row in rows}}
    counts = {number: _by_attempt(own, step) for number, own in by_version.items()}
    if not (own := counts.get(version)):
        where = f" at the step '{step}'" if step else ""
        raise InputError(
            f"Version {version} of '{subject.name}' has no judged request{where}. Send some with `burnish run`."
        )
    reviews: Counter[Reviewed] = Counter()
    for review in ledger.traces.reviews(skill=subject.name, pending=False):
        trace, within = review.trace, review.trace.within if step else None
        at = counts.get(within.version if within else trace.version)
        judged = trace.reason not in ("unmeasured", "sources")
        if at and judged and (within is None or within.step == step):
            among = at[min(len(trace.attempts), len(at)) - 1]
            reviews[Reviewed(among, trace.attempts[-1].verdict.passed, review.state == "approved")] += 1
    unknown = _missing(reviews)
    recall, false_alarm = (None, None) if unknown else verifier_rates(reviews)
    rates = tuple(1 - failed / measured for failed, measured in own)
    retry, lift = (rates[1], _difference(*own[:2])) if len(own) > 1 else (None, None)
    told = _other_holds(by_version[version]), retry, lift, reviews.total(), recall, false_alarm, unknown
    return Measured(name, own[0][1], rates, retries, 1 - rates[0], *told)


def _by_attempt(rows: list[Tally], step: str) -> list[tuple[int, int]]:
    counts = list(takewhile(lambda pair: pair[1], (rejections(rows, attempt, step) for attempt in count())))
    while len(counts) > 2 and counts[-1][1] < FEWEST_RETRIES:
        counts[-2:] = [(counts[-2][0] + counts[-1][0], counts[-2][1] + counts[-1][1])]
    return counts


def _other_holds(rows: list[Tally]) -> float:
    def share(part: str, whole: list[Tally]) -> float:
        own = [row.traces for row in whole if row.status == "held" and row.course[-1:] in part]
        return sum(own) / max(1, sum(row.traces for row in whole))

    unjudged, doubted = share("u", rows), share("p", [row for row in rows if row.course.endswith("p")])
    return 1 - (1 - unjudged) * (1 - doubted)


def _missing(reviews: Counter[Reviewed]) -> str:
    sides = {"shipped" if review.passed else "failed" for review in reviews}
    return blind_spot(sides) or (
        "" if len({review.good for review in reviews}) == 2 else "The reviews need both good and bad drafts."
    )


def _difference(first: tuple[int, int], retry: tuple[int, int]) -> Estimate:
    """With Agresti and Caffo's interval."""
    failed, measured = np.array([first, retry]).T
    rates = (failed + 1) / (measured + 2)
    margin, centre = 1.96 * float(np.sqrt(np.sum(rates * (1 - rates) / (measured + 2)))), float(rates[0] - rates[1])
    return Estimate(first[0] / first[1] - retry[0] / retry[1], (max(-1, centre - margin), min(1, centre + margin)))
