"""A cap on tokens and money that holds even if every call in flight runs to its limit."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from burnish.errors import BudgetError, InputError
from burnish.records import Usage


class Budget:
    def __init__(self, max_tokens: int | None = None, max_cost: float | None = None) -> None:
        for name, cap in (("--max-tokens", max_tokens), ("--max-cost", max_cost)):
            if cap is not None and not cap >= 0:  # NaN would never be reached
                raise InputError(f"{name} must be a number from 0 up, and is {cap}.")
        self.max_tokens = max_tokens
        self.max_cost = max_cost
        self.spent = Usage()
        self.kept_back = Usage()
        """Out of reach like what is set aside, but an estimate, which a search keeps for its own last steps."""
        self.reached: str | None = None
        """The cap, once it has kept a call from being sent."""
        self._set_aside = Usage()
        self._in_flight: list[Usage] = []
        self._changed = threading.Condition()

    @property
    def capped(self) -> bool:
        return self.max_tokens is not None or self.max_cost is not None

    def shortfall(self, usage: Usage) -> str | None:
        """The cap that `usage` in all would pass."""
        if self.max_tokens is not None and usage.tokens > self.max_tokens:
            return f"the cap of {self.max_tokens:,} tokens"
        if self.max_cost is not None and (usage.cost is None or usage.cost > self.max_cost):
            return f"the cap of ${self.max_cost:g}"
        return None

    def refuse(self, cap: str) -> NoReturn:
        self.reached = cap
        raise BudgetError(f"The next call could pass {cap}, so it was not sent.")

    def charge(self, usage: Usage) -> None:
        with self._changed:
            self.spent += usage

    @contextmanager
    def reserve(self, worst: Usage) -> Iterator[None]:
        """Hold a call's worst case while it is in flight. Charge what it cost before leaving the block."""
        with self._changed:
            # Most calls use far less than they reserve, so wait for those in flight before giving up.
            while cap := self.shortfall(sum(self._in_flight, self.spent + self._set_aside + self.kept_back + worst)):
                if not self._in_flight:
                    self.refuse(cap)
                self._changed.wait()
            self._in_flight.append(worst)
        try:
            yield
        finally:
            with self._changed:
                self._in_flight.remove(worst)
                self._changed.notify_all()

    def set_aside(self, usage: Usage) -> None:
        """Keep this much out of reach for later work, in place of what was kept before."""
        with self._changed:
            if usage != Usage() and (cap := self.shortfall(self.spent + usage)):
                worst = f"{usage.tokens:,} tokens" + (f" and ${usage.cost:.2f}" if usage.cost else "")
                raise BudgetError(
                    f"The sealed test could pass {cap}. Its worst case is {worst}, and is set aside before the search. "
                    "Raise the cap, or lower `max_tokens` for the models and for an agent's runner."
                )
            self._set_aside = usage
