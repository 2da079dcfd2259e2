"""A budget that is held in the ledger, for work that is spread over machines."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from burnish.ledger.budgets import Budgets
from burnish.models.budget import Budget
from burnish.records import Usage

POLL_SECONDS = 0.05
PATIENCE = 180
"""How long to wait for calls in flight that change nothing. A killed worker's never end, and stay at their worst."""


class PooledBudget(Budget):
    def __init__(self, budgets: Budgets, name: str, max_tokens: int | None, max_cost: float | None) -> None:
        super().__init__(max_tokens, max_cost)
        self._budgets, self._name, self._call = budgets, name, threading.local()

    def charge(self, usage: Usage) -> None:
        """Outside a reservation it is a replay, which the ledger has counted."""
        super().charge(usage)
        self._call.used = usage

    @contextmanager
    def reserve(self, worst: Usage) -> Iterator[None]:
        seen, since = None, time.monotonic()
        while not self._budgets.take(self._name, worst, self.max_tokens, self.max_cost):
            spent, in_flight = state = self._budgets.state(self._name)
            seen, since = state, since if state == seen else time.monotonic()
            if (cap := self.shortfall(spent + worst)) and (not in_flight or time.monotonic() > since + PATIENCE):
                self.refuse(cap)
            time.sleep(POLL_SECONDS)
        self._call.used = Usage()
        try:
            yield
        finally:
            self._budgets.settle(self._name, worst, self._call.used)
