"""The cap and the clock, which must treat every arm alike however often a comparison stops."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic

from burnish.errors import BudgetError, StoppedError
from burnish.models import Budget
from burnish.models.pooled import PooledBudget
from burnish.records import Usage

SAVE_EVERY_SECONDS = 1.0


class SharedCap(Budget):
    """Once it has refused a call it refuses them all.

    A search takes a `BudgetError` for the end of its own rollouts, and would return as if it had had its share.
    """

    _refusal: str | None = None

    def check(self) -> None:
        if self._refusal:
            raise StoppedError(f"{self._refusal} Raise the cap, so that every optimizer gets its whole budget.")

    @contextmanager
    def reserve(self, worst: Usage) -> Iterator[None]:
        self.check()
        try:
            with super().reserve(worst):
                yield
        except BudgetError as error:
            self._refusal = str(error)
            self.check()


class PooledCap(SharedCap, PooledBudget):
    """The same, over several machines."""


class Stopwatch:
    """A search's wall time over all its stretches. It saves as it goes, since a killed process gets no last word."""

    def __init__(self, earlier: float, save: Callable[[float], None]) -> None:
        self._earlier, self._save = earlier, save
        self._started = monotonic()

    @property
    def seconds(self) -> float:
        return self._earlier + monotonic() - self._started

    def discount(self) -> None:
        """This stretch has only replayed so far, and an earlier one counted that work."""
        self._started = monotonic()

    @contextmanager
    def saving(self) -> Iterator[None]:
        ended = threading.Event()

        def keep_saving() -> None:
            with suppress(StoppedError):  # the search meets a broken ledger too, and reports it
                while not ended.wait(SAVE_EVERY_SECONDS):
                    self._save(self.seconds)
                self._save(self.seconds)

        saver = threading.Thread(target=keep_saving, daemon=True)
        saver.start()
        try:
            yield
        finally:
            ended.set()
            saver.join()
