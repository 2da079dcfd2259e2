"""Threads that can be abandoned. Python cannot stop code that hangs, and its pools wait for it at exit."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from queue import SimpleQueue
from typing import Any


class Worker:
    """Runs jobs in order on one thread, and coroutines on one loop, since a tool's connections are bound to those."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Future[Any], contextvars.Context, Callable[[], Any]] | None] = SimpleQueue()
        threading.Thread(target=self._serve, name="burnish", daemon=True).start()

    def submit[R](self, work: Callable[[], R]) -> Future[R]:
        future: Future[R] = Future()
        self._jobs.put((future, contextvars.copy_context(), work))
        return future

    def close(self) -> None:
        self._jobs.put(None)

    def _serve(self) -> None:
        with closing(asyncio.Runner()) as loop:
            for future, context, work in iter(self._jobs.get, None):
                if future.set_running_or_notify_cancel():
                    try:
                        result = context.run(work)
                        future.set_result(loop.run(result, context=context) if asyncio.iscoroutine(result) else result)
                    except BaseException as error:
                        future.set_exception(error)


def in_background[R](work: Callable[[], R]) -> Future[R]:
    worker = Worker()
    future = worker.submit(work)
    worker.close()
    return future
