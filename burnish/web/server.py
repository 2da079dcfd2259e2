"""Uvicorn, stopping as the other commands do."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

import uvicorn


class Server(uvicorn.Server):
    """The first signal lets the requests in flight finish, which is a clean end. The second ends it at once."""

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            if (stop := getattr(signal, name, None)) and signal.getsignal(stop) != signal.SIG_IGN:  # as under nohup
                signal.signal(stop, self.handle_exit)
        yield

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if self.should_exit and sig in (signal.SIGINT, signal.SIGTERM):
            os._exit(128 + sig)
        self.should_exit = True
        if sig == signal.SIGINT:
            os.write(2, b"\nStopping when the requests in flight are answered. Press Ctrl-C again to stop now.\n")
