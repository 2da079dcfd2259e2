"""Runs every rollout, for every optimizer and for the sealed test."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import NamedTuple

from burnish.agent.batch import in_order
from burnish.agent.runner import Runner, SelfJudging, attempt
from burnish.errors import BudgetError
from burnish.judges import Judge
from burnish.judges.judge import Purpose
from burnish.models import Caller
from burnish.records import Candidate, Case, Rollout


class Cell(NamedTuple):
    candidate: Candidate
    case: Case
    repeat: int = 0


class Evaluator:
    """A table of candidates by cases. A cell is run once; ask for another `repeat` to run it again."""

    def __init__(
        self,
        runner: Runner | SelfJudging,
        judge: Judge,
        caller: Caller,
        workers: int,
        limit: int,
        on_rollout: Callable[[int, int], None] = lambda done, limit: None,
        purpose: Purpose = "measure",
    ) -> None:
        self.judge = judge
        self.caller = caller
        self.workers = workers
        self.limit = limit
        self.rollouts = 0
        self._runner = runner
        self._purpose = purpose
        self._on_rollout = on_rollout
        self._table: dict[tuple[str, int], dict[str, Rollout]] = {}

    def known(self, candidate: Candidate, repeat: int = 0) -> dict[str, Rollout]:
        """By case id."""
        return self._table.setdefault((candidate.id, repeat), {})

    def table(self) -> list[tuple[str, int, Rollout]]:
        """Every rollout so far, after its candidate's id and its repeat."""
        return [(*key, rollout) for key, row in self._table.items() for rollout in row.values()]

    def evaluate(self, candidate: Candidate, cases: Sequence[Case], repeat: int = 0) -> list[Rollout]:
        return self.fill([Cell(candidate, case, repeat) for case in cases])

    def fill(self, cells: Sequence[Cell]) -> list[Rollout]:
        """First drafts, with no retries, all at once. A batch that does not fit in the limit is not started."""
        fresh = {(c.candidate.id, c.repeat, c.case.id): c for c in cells if c.case.id not in self._row(c)}
        if self.rollouts + len(fresh) > self.limit:
            raise BudgetError(f"{len(fresh)} more rollouts would pass the budget of {self.limit}.")
        # A candidate's cases run together, so that a server reads its text once and keeps it.
        order = {name: place for place, name in enumerate(dict.fromkeys(name for name, *_ in fresh))}
        fresh = dict(sorted(fresh.items(), key=lambda item: order[item[0][0]]))
        rollouts = in_order(self._roll_out, fresh.values(), self.workers, self.caller.operation.stopping)
        with closing(rollouts):
            for rollout, cell in zip(rollouts, fresh.values(), strict=True):
                self._row(cell)[cell.case.id] = rollout
                self.rollouts += 1
                self._on_rollout(self.rollouts, self.limit)
        return [self._row(cell)[cell.case.id] for cell in cells]

    def unrun(self, pairs: Sequence[tuple[Candidate, Case]]) -> list[Cell]:
        """For each pair, the first repeat that is still to be run."""
        cells: dict[tuple[str, str, int], Cell] = {}
        for candidate, case in pairs:
            repeat = 0
            while case.id in self.known(candidate, repeat) or (candidate.id, case.id, repeat) in cells:
                repeat += 1
            cells[candidate.id, case.id, repeat] = Cell(candidate, case, repeat)
        return list(cells.values())

    def _row(self, cell: Cell) -> dict[str, Rollout]:
        return self.known(cell.candidate, cell.repeat)

    def _roll_out(self, cell: Cell) -> Rollout:
        candidate, case, repeat = cell
        caller = self.caller.at(candidate.id, repeat, case.id)
        tried = attempt(self._runner, self.judge, candidate.components, case, caller, purpose=self._purpose)
        return Rollout(case, tried.draft, tried.verdict)


def paired_gains(before: Sequence[Rollout], after: Sequence[Rollout]) -> list[float]:
    """The change on each case that was measured both times."""
    scores = ((old.verdict.score, new.verdict.score) for old, new in zip(before, after, strict=True))
    return [new - old for old, new in scores if old is not None and new is not None]


def mean_score(rollouts: Sequence[Rollout]) -> float | None:
    scores = [rollout.verdict.score for rollout in rollouts if rollout.verdict.score is not None]
    return sum(scores) / len(scores) if scores else None
