"""The gate is written once, as blocking code. Batches and async callers run it on threads."""

import asyncio
import contextvars
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Any

_LOOKAHEAD = 32


async def in_thread[R](work: Callable[..., R], *args: Any) -> R:
    """Unlike `asyncio.to_thread`, whose pool has six threads on two cores, this leaves the limit to the caller."""
    pool = ThreadPoolExecutor(1, "burnish")
    try:
        return await asyncio.wrap_future(pool.submit(contextvars.copy_context().run, work, *args))
    finally:
        pool.shutdown(wait=False)


async def stoppable[R](work: Callable[[threading.Event], R], pool: ThreadPoolExecutor) -> R:
    """A thread cannot be cancelled, so `work` gets an event that tells it to pay for no more calls."""
    stopping = threading.Event()
    try:
        return await asyncio.wrap_future(pool.submit(contextvars.copy_context().run, work, stopping))
    except asyncio.CancelledError:
        stopping.set()
        raise


def in_order[T, R](work: Callable[[T], R], items: Iterable[T], workers: int, stopping: threading.Event) -> Generator[R]:
    """Results in the order of `items`.

    On Ctrl-C this sets `stopping` and waits for the calls in flight, so that what was paid for is recorded.
    Whoever keeps it in a variable must close it, since a traceback would keep it open.
    """
    queued: deque[Future[R]] = deque()
    failed: list[int] = []

    def unless_doomed(place: int, item: T) -> R:
        """Nobody gets a result that follows an error, so none is paid for while an earlier item is still slow."""
        if failed and place > min(failed):
            raise CancelledError
        try:
            return work(item)
        except BaseException:
            failed.append(place)
            raise

    with ThreadPoolExecutor(workers, "burnish") as pool:
        try:
            for place, item in enumerate(items):
                queued.append(pool.submit(contextvars.copy_context().run, unless_doomed, place, item))
                while queued and (queued[0].done() or len(queued) > workers * _LOOKAHEAD):
                    yield queued.popleft().result()
            while queued:
                yield queued.popleft().result()
        except KeyboardInterrupt, GeneratorExit:
            stopping.set()
            raise
        finally:
            for future in queued:
                future.cancel()
