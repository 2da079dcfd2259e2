"""What a run would spend, and whether it could show anything, before it starts."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from burnish.agent.runner import Costs
from burnish.experiments.dataset import Dataset
from burnish.experiments.proof import caveat
from burnish.experiments.report import Options
from burnish.experiments.subject import Subject
from burnish.judges import Judge
from burnish.optimizers import Sizes, load_optimizer, sizes_of
from burnish.optimizers.proposals.reflection import Reflection
from burnish.records import Candidate, Case, Usage
from burnish.stats import MAX_LOOKS, detectable_gain, fewest_groups, look_alpha

TYPICAL_REPLY_TOKENS = 300
TYPICAL_GROWTH_BYTES = 1000
TOO_COARSE = 0.25
UNPRICED = "A model has no known price, so --max-cost would be refused. Give it a `price`."


@dataclass(frozen=True)
class Forecast:
    skill: str
    cases: dict[str, int]
    val_used: int
    """A small budget validates on a sample."""
    test_from_production: int
    rollouts: dict[str, int]
    rounds: int
    """If every proposal is accepted. Rejected ones cost less, and leave room for more."""
    usage: dict[str, Usage]
    """A rough estimate by role, at four bytes a token and replies of up to 300 tokens."""
    total: Usage
    reserved_for_test: Usage
    """The worst case, which a cap must exceed."""
    look: int
    detectable_gain: float | None
    warnings: tuple[str, ...]


def size_of(candidate: Candidate) -> int:
    return len(json.dumps(candidate.components, ensure_ascii=False).encode())


def sealed_rollouts(subject: Subject, data: Dataset) -> int:
    return 2 * (len(data.test) + len(subject.regressions((*data.train, *data.val)))) + len(data.pinned)


def sealed_worst_case(subject: Subject, data: Dataset, live_bytes: int, candidate_bytes: int) -> Usage:
    costs = [
        *_worst_cases(subject, subject.sealed_judge, data.test, live_bytes),
        *_worst_cases(subject, subject.sealed_judge, [*data.test, *data.pinned], candidate_bytes),
    ]
    return sum((usage for _, usage in costs), Usage())


def warnings_for(subject: Subject, data: Dataset, options: Options) -> list[str]:
    look = subject.ledger.splits.looks_spent(subject.name, data.generation) + 1
    alpha, groups = look_alpha(look), data.test_groups
    rounds = _sizes(subject, data, options).rounds
    warnings = [f"The budget covers only {rounds} full rounds. Raise --budget."] if rounds < 3 else []
    if max(map(len, subject.seed(subject.skill.live()).components.values())) >= subject.guards.max_chars:
        warnings.append("The text is at its size cap, so edits can only replace or delete. See `guards.max_chars`.")
    if data.shortage:
        warnings.append(f"The run would be refused. {data.shortage}")
    elif groups < fewest_groups(alpha):
        warnings.append(
            f"Under {fewest_groups(alpha)} sealed groups can prove nothing, and there are {groups}. Add cases."
        )
    elif (gain := detectable_gain(groups, alpha)) > TOO_COARSE:
        warnings.append(f"{groups} sealed groups are likely to miss a gain under {min(gain, 1):.2f}. Add cases.")
    if made_up := caveat(sum(case.is_generated for case in data.test), len(data.test)):
        warnings.append(f"In the sealed split, {made_up}")
    if look == MAX_LOOKS:
        warnings.append("This is the last look at these sealed cases. They then retire into train.")
    return warnings


def typical_usage(
    subject: Subject, data: Dataset, live: Candidate, options: Options, tested: Sequence[Case]
) -> dict[str, Usage]:
    """By role, of a search and then a sealed rollout on each of `tested`."""
    grown = size_of(live) + TYPICAL_GROWTH_BYTES
    pool = [*data.train, *data.val]
    rounds = _sizes(subject, data, options).rounds
    sample = pool[:: max(1, len(pool) // 200)]
    usage: dict[str, Usage] = {}

    def add(costs: Costs, times: float) -> None:
        for model in dict.fromkeys(model for model, _ in costs):
            worst = sum((cost for by, cost in costs if by is model), Usage())
            written = min(worst.output_tokens, TYPICAL_REPLY_TOKENS * worst.calls)
            each = model.priced(worst.input_tokens // 4 // max(worst.calls, 1), written // max(worst.calls, 1))
            usage[model.role] = usage.get(model.role, Usage()) + each * round(worst.calls * times)

    add(_worst_cases(subject, subject.judge, sample, grown, typical=True), options.budget / max(len(sample), 1))
    add(_worst_cases(subject, subject.sealed_judge, tested, grown, typical=True), 1)
    if "reflector" in options.sources:
        add(
            [(subject.reflector, subject.reflector.worst_case(Reflection(subject.reflector).prompt_bytes(grown) // 2))],
            rounds,
        )
    return usage


def forecast(subject: Subject, data: Dataset, live: Candidate, options: Options) -> Forecast:
    size, rounds = size_of(live), _sizes(subject, data, options).rounds
    usage = typical_usage(subject, data, live, options, [*data.test, *data.test, *data.pinned])
    total, reserve = sum(usage.values(), Usage()), sealed_worst_case(subject, data, size, size)
    warnings, budget = warnings_for(subject, data, options), subject.budget(options.max_tokens, options.max_cost)
    if options.max_cost is not None and total.cost is None:
        warnings.append(UNPRICED)
    elif cap := budget.shortfall(reserve):
        warnings.append(f"The sealed test's worst case passes {cap}, so the run would be refused.")
    elif cap := budget.shortfall(total + reserve):
        warnings.append(f"The search is likely to reach {cap} before it has used its rollouts.")
    look = subject.ledger.splits.looks_spent(subject.name, data.generation) + 1
    validated = _sizes(subject, data, options).validated
    return Forecast(
        subject.name,
        {**data.sizes, "pinned": len(data.pinned)},
        validated,
        sum(case.origin == "production" for case in data.test),
        {"search": options.budget, "test": sealed_rollouts(subject, data)},
        rounds,
        usage,
        total,
        reserve,
        look,
        min(1.0, detectable_gain(data.test_groups, look_alpha(look))) if data.test else None,
        tuple(warnings),
    )


def _sizes(subject: Subject, data: Dataset, options: Options) -> Sizes:
    return sizes_of(load_optimizer(options.optimizer, subject.root), options.budget, len(data.train), len(data.val))


def _worst_cases(
    subject: Subject, judge: Judge, cases: Sequence[Case], skill_bytes: int, *, typical: bool = False
) -> Costs:
    runner, costs = subject.runner, Costs()
    tokens = min(runner.draft_tokens, TYPICAL_REPLY_TOKENS) if typical else runner.draft_tokens
    for case in cases:
        costs += runner.costs(skill_bytes, case, typical=typical) + judge.costs(case, tokens, runner.turns(case))
    return costs
