"""An evolution or a comparison in one row."""

from dataclasses import dataclass

from burnish.ledger.runs import StoredRun
from burnish.records import Usage, from_json
from burnish.stats import Interval


@dataclass(frozen=True)
class Summary:
    id: str
    skill: str
    kind: str
    started_at: float
    state: str
    """An evolution's outcome, once it has one."""
    optimizer: str
    budget: int
    live: float | None = None
    best: float | None = None
    """On the sealed cases: the candidate's score, or the best arm's."""
    interval: Interval | None = None
    """Of an evolution's gain."""
    tokens: int | None = None
    cost: float | None = None


def summary_of(run: StoredRun) -> Summary:
    options, report = run.plan["options"], run.report
    state, optimizer = (
        (report or {}).get("outcome", run.status),
        options.get("optimizer") or ", ".join(options["optimizers"]),
    )
    head = run.id, run.skill, run.kind, run.started_at, state, optimizer, options["budget"]
    if report is None:
        return Summary(*head)
    used = sum(from_json(dict[str, Usage], report["usage"]).values(), Usage())
    if run.kind == "evolution":
        test = report["test"]
        return Summary(*head, test["live"], test["candidate"], test["interval"], used.tokens, used.cost)
    best = max((arm["test"] for arm in report["arms"].values() if arm["test"] is not None), default=None)
    return Summary(*head, report["live"]["test"], best, None, used.tokens, used.cost)
