"""Runs every rollout, for every optimizer and for the sealed test."""

from collections.abc import Callable, Sequence

from burnish.agent.batch import in_order
from burnish.agent.runner import Runner, attempt
from burnish.errors import BudgetError
from burnish.judges import Judge
from burnish.judges.judge import Purpose
from burnish.models import Caller
from burnish.records import Candidate, Case, Rollout


class Evaluator:
    """A table of candidates by cases. A cell is run once; ask for another `repeat` to run it again."""

    def __init__(
        self,
        runner: Runner,
        judge: Judge,
        caller: Caller,
        workers: int,
        limit: int,
        on_rollout: Callable[[int, int], None] = lambda done, limit: None,
        purpose: Purpose = "measure",
    ) -> None:
        self.judge = judge
        self.caller = caller
        self.limit = limit
        self.rollouts = 0
        self._runner = runner
        self._purpose = purpose
        self._workers = workers
        self._on_rollout = on_rollout
        self._table: dict[tuple[str, int], dict[str, Rollout]] = {}

    def known(self, candidate: Candidate, repeat: int = 0) -> dict[str, Rollout]:
        """By case id."""
        return self._table.setdefault((candidate.id, repeat), {})

    def evaluate(self, candidate: Candidate, cases: Sequence[Case], repeat: int = 0) -> list[Rollout]:
        """First drafts, with no retries. A batch that does not fit in the limit is not started."""
        row, caller = self.known(candidate, repeat), self.caller.at(candidate.id, repeat)
        fresh = {case.id: case for case in cases if case.id not in row}
        if self.rollouts + len(fresh) > self.limit:
            raise BudgetError(f"{len(fresh)} more rollouts would pass the budget of {self.limit}.")

        def roll_out(case: Case) -> Rollout:
            tried = attempt(
                self._runner, self.judge, candidate.components, case, caller.at(case.id), purpose=self._purpose
            )
            return Rollout(case, tried.draft, tried.verdict)

        for rollout in in_order(roll_out, fresh.values(), self._workers, caller.operation.stopping):
            row[rollout.case.id] = rollout
            self.rollouts += 1
            self._on_rollout(self.rollouts, self.limit)
        return [row[case.id] for case in cases]


def paired_gains(before: Sequence[Rollout], after: Sequence[Rollout]) -> list[float]:
    """The change on each case that was measured both times."""
    scores = ((old.verdict.score, new.verdict.score) for old, new in zip(before, after, strict=True))
    return [new - old for old, new in scores if old is not None and new is not None]


def mean_score(rollouts: Sequence[Rollout]) -> float | None:
    scores = [rollout.verdict.score for rollout in rollouts if rollout.verdict.score is not None]
    return sum(scores) / len(scores) if scores else None
