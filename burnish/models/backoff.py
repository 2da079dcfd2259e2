"""When to try a failed call again."""

import random
import threading
import time
from collections.abc import Callable

LONGEST_WAIT = 8.0
STILL_DOWN_SECONDS = 30.0
TRIES_FOR_A_STRANGER = 3


class Backoff:
    """What one model's calls know of its health."""

    def __init__(self, patience: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.patience = patience
        self.reached = False
        self.clock = clock
        self._gave_up_at: float | None = None
        self._announced = False

    def succeeded(self) -> None:
        self.reached, self._gave_up_at, self._announced = True, None, False

    def newly_down(self) -> bool:
        """True once in each outage, so that one call of the many that wait can say so."""
        news, self._announced = not self._announced, True
        return news

    def sleep(self, seconds: float, stopping: threading.Event) -> None:
        stopping.wait(seconds)

    def wait(self, tries: int, since: float, retry_after: float | None, *, connected: bool) -> float | None:
        """Seconds until the next try of a call that first failed at `since`, or None to give up."""
        now = self.clock()
        left = since + self.patience - now
        # The rest of a batch need not each sit through an outage that has just outlasted the patience.
        still_down = self._gave_up_at is not None and now - self._gave_up_at < STILL_DOWN_SECONDS
        if still_down and not retry_after:
            return None
        never_reached = not (connected or self.reached) and tries >= TRIES_FOR_A_STRANGER
        if left <= 0 or never_reached or (retry_after or 0) > left:
            self._gave_up_at = now
            return None
        pause = min(0.25 * 2.0 ** min(tries, 10), LONGEST_WAIT) * random.uniform(0.5, 1)
        return max(retry_after or 0, min(pause, left))
