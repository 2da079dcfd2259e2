"""What a chain of verified steps delivers, from rates that are given or measured."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf

from burnish.errors import InputError
from burnish.stats.agreement import Costs, Estimate
from burnish.stats.retries import Investment, Stage, investments, outcomes, success_behind

Rates = float | Sequence[float] | None
"""One value for every step, or one for each."""

MOST_STEPS = MOST_RETRIES = 100


@dataclass(frozen=True)
class Measured:
    """What the ledger says of one step's live version. None is unknown."""

    skill: str
    drafts: int
    pass_rates: tuple[float, ...]
    """By attempt, as far as there were any."""
    retries: int
    block_rate: float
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
    lists = {name: list(value) if isinstance(value, Sequence) else [value] for name, value in given.items()}
    count = max(len(measured), *map(len, lists.values())) if steps is None else steps
    if not 1 <= count <= MOST_STEPS:
        raise InputError(f"There must be from 1 to {MOST_STEPS} steps, and there are {count}.")
    costs = costs or Costs()
    if not all(0 <= cost < inf for cost in vars(costs).values()):
        raise InputError("Each cost must be a number from 0 up.")
    if success is None and not measured:
        raise InputError("Give --success, the chance that a step's draft is right, or --from-traces SKILL.")
    for name, values in lists.items():
        most = MOST_RETRIES if name == "retries" else 1
        if len(values) not in (1, count):
            raise InputError(f"--{name} has {len(values)} values for {count} steps. Give one, or one for each.")
        if wrong := [value for value in values if value is not None and not 0 <= value <= most]:
            hint = " Write 90% as 0.9." if most == 1 and 1 < wrong[0] <= 100 else ""
            raise InputError(f"--{name} must be from 0 to {most}, and is {wrong[0]:g}.{hint}")
    if len(measured) not in (0, 1, count):
        raise InputError(f"The pipeline has {len(measured)} steps, and not {count}.")
    seen = [measured[at % len(measured)] if measured else None for at in range(count)]
    parts = [_step(own, *(values[at % len(values)] for values in lists.values())) for at, own in enumerate(seen)]
    flows, stages = [flow for _, flow, _ in parts], [stage for *_, stage in parts if stage]
    flow, independent = outcomes(flows), outcomes([replace(one, success=one.success[:1]) for one in flows])
    correct = silent = None
    if known := len(stages) == count:
        truth = outcomes(stages)
        silent = (1 - flow.escalated) * truth.silent_error / ((truth.correct + truth.silent_error) or 1)
        correct = 1 - flow.escalated - silent
    advice = investments(stages, costs) if known else []
    return Outlook(
        correct, silent, flow.escalated, flow.generations, independent.escalated, [p[0] for p in parts], advice
    )


def _step(
    measured: Measured | None,
    success: float | None,
    retry_success: float | None,
    recall: float | None,
    false_alarm: float | None,
    retries: float | None,
) -> tuple[PlannedStep, Stage, Stage | None]:
    """Besides the step, what passes its verifier and, where that is known, what is right."""
    rates: list[float | None] = [success]
    tries, what_if = int(retries or 0), (success, retry_success) != (None, None)
    if measured:
        tries = measured.retries if retries is None else tries
        own = [estimate.value if estimate else None for estimate in (measured.recall, measured.false_alarm)]
        what_if |= None not in own and (recall, false_alarm) != (None, None)
        recall, false_alarm = own[0] if recall is None else recall, own[1] if false_alarm is None else false_alarm
        # The measured pass rates came from the measured verifier, even where another is being imagined.
        caught, alarms = (recall, false_alarm) if None in own else own
        rates = [
            None if caught is None or alarms is None else success_behind(rate, caught, alarms)
            for rate in measured.pass_rates
        ]
        rates[0] = rates[0] if success is None else success
    else:
        recall, false_alarm = recall or 0.0, false_alarm or 0.0
    rates = rates if retry_success is None else [rates[0], retry_success]
    known, stage = tuple(rate for rate in rates if rate is not None), None
    if recall is not None and false_alarm is not None and len(known) == len(rates):
        stage = Stage(known, recall, false_alarm, tries)
    if measured and not what_if:
        passing = measured.pass_rates
    elif stage:
        passing = tuple(rate * (1 - stage.false_alarm) + (1 - rate) * (1 - stage.recall) for rate in known)
    else:
        raise InputError(
            "The verifier's rates are unknown, so another success rate says nothing. Give --recall and --false-alarm."
        )
    told = PlannedStep(rates[0], rates[min(1, len(rates) - 1)], recall, false_alarm, tries, measured)
    return told, Stage(passing, 1, 0, tries), stage
