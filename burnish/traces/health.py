"""How a skill's gate is doing: by version, by check and by day."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from statistics import fmean

from burnish.ledger import Ledger
from burnish.ledger.canaries import Canary
from burnish.ledger.tallies import DAY, DIMENSION, WHOLE, Queue, Tally
from burnish.skills.pipeline import members_of
from burnish.stats.intervals import all_pass
from burnish.traces.alarms import RECENT, UNMEASURED_WINDOW, Alarm, alarms_for, unmeasured

MOST_K = 10
REPEATS_WINDOW = 10_000


@dataclass(frozen=True)
class Rates:
    """A rate with nothing to count is None. For a check, the rates are of what that check said."""

    traces: int
    rejection_rate: float | None
    """Of the first drafts that were measured."""
    retry_success: float | None
    """The share of the rejected first drafts that a retry mended, where there was one."""
    held_share: float | None
    unmeasured: int


@dataclass(frozen=True)
class Period(Rates):
    tokens: int
    cost: float | None
    checks: dict[str, Rates]
    dimensions: dict[str, Rates]
    """A draft counts as rejected in one if any of its checks there failed."""


@dataclass(frozen=True)
class Span(Period):
    waiting: int
    queue_age: float | None
    """How many seconds the oldest review has waited."""


@dataclass(frozen=True)
class Health(Span):
    skill: str
    pass_hat_k: list[float]
    """From k = 1, for the latest version, as far as half of its tasks came k times. Every k is of those same tasks."""
    tasks: int
    alarms: list[Alarm]
    versions: dict[int, Span]
    """Imported traces are version 0."""
    days: dict[str, Period]
    canary: Canary | None
    """The latest, while the version that it was tried against is live."""


@dataclass(frozen=True)
class Status(Rates):
    """Of a whole workspace. A pipeline's requests count once for it, and once for each step."""

    pass_hat_k: list[float]
    """Empty unless there is just one skill."""
    alarms: list[Alarm]
    skills: list[Health]


def status_of(ledger: Ledger, days: int) -> Status:
    tallies = {skill: ledger.tallies.of(skill) for skill in ledger.tallies.skills()}
    skills = [health_of(ledger, skill, days) for skill in tallies]
    return Status(
        **vars(_rates([row for rows in tallies.values() for row in rows if row.check == row.step == WHOLE])),
        pass_hat_k=skills[0].pass_hat_k if len(skills) == 1 else [],
        alarms=list(dict.fromkeys(alarm for health in skills for alarm in health.alarms)),
        skills=skills,
    )


def health_of(ledger: Ledger, skill: str, days: int) -> Health:
    """The totals are of all time, and `days` says how many of the latest are also given one by one."""
    rows, queues = ledger.tallies.of(skill, days), ledger.tallies.queues(skill)
    by_version, by_day = _grouped(rows, lambda row: row.version), _grouped(rows, lambda row: row.day)
    history = ledger.versions.history(skill)
    served = [change.version for change in history if change.moved]
    on_trial = {change.version for change in history} - set(served)
    recent = ledger.tallies.recent(skill, RECENT) if any(by_version) else []
    recent = [request for request in recent if request.version not in on_trial]
    latest = recent[0].version if recent else 0
    versions = {n: _span(by_version[n], [queues[n]] if n in queues else []) for n in sorted(by_version)}
    totals = {number: rejections(own) for number, own in by_version.items()}
    chances, tasks = _pass_hat_k(ledger.tallies.repeats(skill, latest, REPEATS_WINDOW))
    before = next((n for n in reversed(served) if n != latest and n in versions), None)
    return Health(
        **vars(_span(rows, queues.values())),
        skill=skill,
        pass_hat_k=chances,
        tasks=tasks,
        alarms=alarms_for(skill, recent, totals, before) + _alarms_of_steps(ledger, skill),
        versions=versions,
        days={
            datetime.fromtimestamp(day * DAY, UTC).date().isoformat(): _period(by_day[day])
            for day in sorted(by_day)
            if day
        },
        canary=canary if (canary := ledger.canaries.latest(skill)) and canary.base == served[-1] else None,
    )


def rejections(rows: Iterable[Tally], attempt: int = 0, step: str = "") -> tuple[int, int]:
    """How many drafts at that attempt failed, of those measured."""
    own = [row for row in rows if (row.step, row.check) == (step, WHOLE)]
    marks = _marks(own, lambda row: row.course[attempt : attempt + 1])
    return marks["f"], marks["f"] + marks["p"]


def _alarms_of_steps(ledger: Ledger, pipeline: str) -> list[Alarm]:
    """A request's own trace ends at its first hold, and shows no outage after that."""
    members = members_of(ledger.versions.live(pipeline))
    return [alarm for skill in members for alarm in unmeasured(skill, ledger.tallies.recent(skill, UNMEASURED_WINDOW))]


def _pass_hat_k(every: Counter[tuple[int, int]]) -> tuple[list[float], int]:
    """A few tasks that come often, such as a health check, must not speak for the rest."""
    for most in range(MOST_K if every else 0, 0, -1):
        enough = Counter({counts: tasks for counts, tasks in every.items() if counts[1] >= most})
        if 2 * enough.total() >= every.total():
            return [
                fmean([all_pass(*c, k) for c in enough], [*enough.values()]) for k in range(1, most + 1)
            ], enough.total()
    return [], 0


def _grouped[K](rows: Iterable[Tally], key: Callable[[Tally], K]) -> dict[K, list[Tally]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return dict(groups)


def _marks[K](rows: Iterable[Tally], mark: Callable[[Tally], K]) -> Counter[K]:
    counts: Counter[K] = Counter()
    for row in rows:
        counts[mark(row)] += row.traces
    return counts


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _rates(rows: Sequence[Tally]) -> Rates:
    first, mended, held = Counter[str](), Counter[str](), Counter[bool]()
    unjudged = 0
    for (check, course, status), traces in _marks(rows, lambda row: (row.check, row.course, row.status)).items():
        first[course[:1]] += traces
        unjudged += traces * ("u" in course)
        if course[:1] == "f" and len(course) > 1:
            mended[course[-1]] += traces
        if status != "imported":
            held[status == "held" and (check == WHOLE or course[-1] in "fu")] += traces
    return Rates(
        first.total(),
        _share(first["f"], first["f"] + first["p"]),
        _share(mended["p"], mended["p"] + mended["f"]),
        _share(held[True], held.total()),
        unjudged,
    )


def _period(rows: Sequence[Tally]) -> Period:
    dimensions = _grouped((row for row in rows if row.check.startswith(DIMENSION)), lambda row: row.check[1:])
    named = (row for row in rows if not row.check.startswith(DIMENSION))
    checks = _grouped(named, lambda row: ".".join(filter(None, (row.step, row.check))))
    paid = [row for row in rows if row.check == WHOLE and row.status != "imported"]
    rates, costs = _rates(checks.pop(WHOLE, [])), [row.cost for row in paid]
    if steps := [row for row in paid if row.step]:
        rates = replace(rates, unmeasured=_rates(steps).unmeasured)
    return Period(
        **vars(rates),
        tokens=sum(row.tokens for row in paid),
        cost=None if None in costs or not costs else sum(filter(None, costs)),
        checks={name: _rates(own) for name, own in sorted(checks.items())},
        dimensions={name: _rates(own) for name, own in sorted(dimensions.items())},
    )


def _span(rows: Sequence[Tally], queues: Collection[Queue]) -> Span:
    oldest = min((queue.oldest for queue in queues), default=None)
    age = None if oldest is None else round(time.time() - oldest, 1)
    return Span(**vars(_period(rows)), waiting=sum(queue.waiting for queue in queues), queue_age=age)
