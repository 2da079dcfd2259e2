"""What a comparison would spend, before it starts."""

from dataclasses import dataclass

from burnish.experiments.comparison.plan import ComparisonRequest, checked_cases
from burnish.experiments.comparison.summary import ONE_SEED
from burnish.experiments.forecast import UNPRICED, typical_usage
from burnish.experiments.subject import Subject
from burnish.records import Usage, total_by_role


@dataclass(frozen=True)
class ComparisonForecast:
    skill: str
    optimizers: tuple[str, ...]
    seeds: tuple[int, ...]
    cases: dict[str, int]
    rollouts: dict[str, int]
    """The most, over every optimizer and seed."""
    usage: dict[str, Usage]
    """A rough estimate by role, as for an evolution."""
    total: Usage
    warnings: tuple[str, ...]


def forecast_comparison(subject: Subject, request: ComparisonRequest) -> ComparisonForecast:
    """Calls no model, and fixes no case's split. It refuses what the comparison would refuse."""
    terms = request.terms(subject.sources)
    budget, data = subject.budget(terms.max_tokens, terms.max_cost), checked_cases(subject, terms)
    live, runs = subject.candidate(subject.skill.live()), terms.runs()
    # The live skill is tested once, beside the first run.
    usage = total_by_role(typical_usage(subject, data, live, run, data.test * (1 + (run is runs[0]))) for run in runs)
    total, warnings = sum(usage.values(), Usage()), [ONE_SEED] if len(terms.seeds) == 1 else []
    if terms.max_cost is not None and total.cost is None:
        warnings.append(UNPRICED)
    elif cap := budget.shortfall(total):
        warnings.append(f"The comparison is likely to stop at {cap} before it has finished.")
    rollouts = {"search": terms.budget * len(runs), "test": len(data.test) * (len(runs) + 1)}
    return ComparisonForecast(
        subject.name, terms.optimizers, terms.seeds, data.sizes, rollouts, usage, total, tuple(warnings)
    )
