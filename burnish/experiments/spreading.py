"""How an experiment hands its parts to other machines, without knowing how they get there."""

from collections.abc import Callable, Iterator, Sequence
from itertools import batched
from math import ceil
from typing import Any, Protocol

from burnish.experiments.subject import Subject
from burnish.models import Budget, Operation
from burnish.models.pooled import PooledBudget

MOST_IN_A_PART = 200


class Spread(Protocol):
    @property
    def workers(self) -> int: ...

    def each[R](self, job: Callable[..., R], parts: Sequence[tuple[Any, ...]]) -> Iterator[R]:
        """`job(subject, *part)` for each part, in order. A part whose worker dies is run again."""


def in_parts[T](items: Sequence[T], spread: Spread, fewest: int) -> list[tuple[T, ...]]:
    """Several for each worker, so that a slow machine holds up little."""
    size = min(MOST_IN_A_PART, max(fewest, ceil(len(items) / (4 * spread.workers))))
    return list(batched(items, size, strict=False))


def part_of(subject: Subject, operation: str, number: int, cap: tuple[int | None, float | None]) -> Operation:
    """Each part has its own journal, from which a second try replays what the first paid for."""
    budget: Budget = PooledBudget(subject.ledger.budgets, operation, *cap)
    return Operation(f"{operation}-{number}", subject.ledger.calls, budget, halts=True, resume=True)
