"""What a chain of verified steps delivers, from rates that are given or measured."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, sqrt
from numbers import Real
from typing import Any

from burnish.errors import InputError
from burnish.stats.agreement import Costs, Estimate
from burnish.stats.retries import Investment, Odds, Stage, investments, odds_behind, outcomes

Rates = float | Sequence[float] | None
"""One value for every step, or one for each."""

MOST_STEPS = MOST_RETRIES = 100


@dataclass(frozen=True)
class Measured:
    """What the ledger says of one step's live version. None is unknown."""

    name: str
    drafts: int
    pass_rates: tuple[float, ...]
    """By attempt, as far as there were any."""
    retries: int
    block_rate: float
    other_holds: float
    """The share of requests that were held unmeasured, for their sources, or in doubt."""
    retry_pass_rate: float | None
    """Of first retries. If retries were independent, it would be 1 less the block rate."""
    retry_lift: Estimate | None
    """How far it is above that."""
    labels: int
    recall: Estimate | None
    false_alarm: Estimate | None
    unknown: str
    """Why the verifier's rates are."""


@dataclass(frozen=True)
class PlannedStep:
    success: float | None
    retry_success: float | None
    recall: float | None
    false_alarm: float | None
    retries: int
    measured: Measured | None


@dataclass(frozen=True)
class Outlook:
    correct: float | None
    silent_error: float | None
    escalated: float
    generations: float
    escalated_if_independent: float
    """If each retry were as good as a first draft."""
    steps: list[PlannedStep]
    investments: list[Investment]


def plan(
    steps: int | None = None,
    success: Rates = None,
    recall: Rates = None,
    false_alarm: Rates = None,
    retries: int | Sequence[int] | None = None,
    *,
    retry_success: Rates = None,
    costs: Costs | None = None,
    measured: Sequence[Measured] = (),
) -> Outlook:
    """With no `recall` there is no verifier. What is given takes the place of what was `measured`.

    >>> round(plan(6, success=0.9, recall=0.8, false_alarm=0.05, retries=2).correct, 3)
    0.86
    """
    given = {
        "success": success,
        "retry-success": retry_success,
        "recall": recall,
        "false-alarm": false_alarm,
        "retries": retries,
    }
    lists: dict[str, list[Any]] = {
        name: list(value) if isinstance(value, list | tuple) else [value] for name, value in given.items()
    }
    count = max(len(measured), *map(len, lists.values())) if steps is None else steps
    if not 1 <= count <= MOST_STEPS:
        raise InputError(f"There must be from 1 to {MOST_STEPS} steps, and there are {count}.")
    costs = costs or Costs()
    if not all(0 <= cost < inf for cost in vars(costs).values()):
        raise InputError("Each cost must be a number from 0 up.")
    if success is None and not measured:
        raise InputError("Give --success, the chance that a step's draft is right, or --from-traces SKILL.")
    if recall is None and false_alarm is not None and not measured:
        raise InputError("--false-alarm needs --recall. With neither, there is no verifier.")
    for name, values in lists.items():
        most = MOST_RETRIES if name == "retries" else 1
        if len(values) not in (1, count):
            raise InputError(f"--{name} has {len(values)} values for {count} steps. Give one, or one for each.")
        if not all(value is None or isinstance(value, Real) for value in values):
            raise InputError(f"--{name} takes numbers, and got {given[name]!r}.")
        if wrong := [value for value in values if value is not None and not 0 <= value <= most]:
            hint = " Write 90% as 0.9." if most == 1 and 1 < wrong[0] <= 100 else ""
            raise InputError(f"--{name} must be from 0 to {most}, and is {wrong[0]:g}.{hint}")
    if len(measured) not in (0, 1, count):
        raise InputError(f"The pipeline has {len(measured)} steps, and not {count}.")
    seen = [measured[at % len(measured)] if measured else None for at in range(count)]
    parts = [_step(own, *(values[at % len(values)] for values in lists.values())) for at, own in enumerate(seen)]
    planned, stages = [step for step, _ in parts], [stage for _, stage in parts]
    found, independent = outcomes(stages), outcomes([replace(one, attempts=one.attempts[:1]) for one in stages])
    told = found.escalated, found.generations, independent.escalated, planned
    if any(step.success is None for step in planned):
        return Outlook(None, None, *told, [])
    return Outlook(found.correct, found.silent_error, *told, investments(stages, costs))


def _step(
    measured: Measured | None,
    success: float | None,
    retry_success: float | None,
    recall: float | None,
    false_alarm: float | None,
    retries: float | None,
) -> tuple[PlannedStep, Stage]:
    if measured is None:
        stage = Stage((Odds(success or 0, recall or 0, false_alarm or 0),), int(retries or 0))
    else:
        tries, own = measured.retries if retries is None else int(retries), (measured.recall, measured.false_alarm)
        caught, alarms = (own[0].value, own[1].value) if own[0] and own[1] else (recall, false_alarm)
        if caught is None or alarms is None:
            if (success, retry_success, recall, false_alarm) != (None,) * 4:
                raise InputError(
                    f"The verifier of '{measured.name}' is unmeasured, so give both --recall and --false-alarm."
                )
            passing = tuple(Odds(rate, 1, 0) for rate in measured.pass_rates)  # enough to say what is handed over
            return PlannedStep(None, None, None, None, tries, measured), Stage(passing, tries, measured.other_holds)
        blocked = measured.block_rate
        slack = 2 * sqrt(blocked * (1 - blocked) / measured.drafts)
        if not own[0] and not (alarms < caught and alarms - slack <= blocked <= caught + slack):
            raise InputError(
                f"'{measured.name}' blocks {blocked:.1%} of its first drafts. No verifier does that with a recall of "
                f"{caught:g} and false alarms of {alarms:g}: the rate lies between those two."
            )
        stage = Stage(
            tuple(odds_behind(rate, caught, alarms) for rate in measured.pass_rates), tries, measured.other_holds
        )
        imagined = {
            name: rate
            for name, rate in (("recall", recall), ("false_alarm", false_alarm))
            if own[0] and rate is not None
        }
        stage = stage.changed(lambda odds: odds._replace(**imagined))
    first, *later = stage.attempts
    first = first if success is None else first._replace(success=success)
    later = later if retry_success is None else [first._replace(success=retry_success)]
    step = PlannedStep(
        first.success, (later or [first])[0].success, first.recall, first.false_alarm, stage.retries, measured
    )
    return step, replace(stage, attempts=(first, *later))
