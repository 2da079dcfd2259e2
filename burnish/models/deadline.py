"""A time limit on a whole call.

The HTTP clients under DSPy and LiteLLM limit each read, so a server that sends a space now and then would hold a call
for ever. Here each read gets only the time that the call has left. The client then raises its own timeout and closes
the connection, which a thread that merely stopped waiting could not do. Outside `within`, the clients are as they were.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from typing import Any

import dspy
from dspy._vendor.lm15.transports import StdlibTransport
from dspy.clients.engines.litellm_engine import LiteLLMEngine

_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)


@contextmanager
def within(seconds: object) -> Iterator[None]:
    """`seconds` is an LM's `timeout`. One that is no number, such as an `httpx.Timeout`, keeps its own meaning."""
    if not isinstance(seconds, int | float):
        yield
        return
    token = _deadline.set(deadline := time.monotonic() + seconds)
    try:
        yield
    except dspy.LMError as error:
        if time.monotonic() < deadline or not dspy.is_retryable_lm_error(error):
            raise
        raise dspy.LMTimeoutError(
            f"a try passed its `timeout` of {seconds:g} s; raise that if it needs longer"
        ) from error
    finally:
        _deadline.reset(token)


def _shortened(timeout: float | None, expired: type[Exception]) -> float | None:
    if (deadline := _deadline.get()) is None:
        return timeout
    if (left := deadline - time.monotonic()) <= 0:
        raise expired("timed out")
    return min(left, timeout or left)


class _TimedSocket:
    def __init__(self, socket: Any) -> None:
        self._socket = socket

    def __getattr__(self, name: str) -> Any:
        return getattr(self._socket, name)

    def recv(self, size: int) -> Any:
        self._socket.settimeout(_shortened(self._socket.gettimeout(), TimeoutError))
        return self._socket.recv(size)


def _time_dspy_s_client() -> None:
    read_head = StdlibTransport._read_head

    def timed(transport: Any, connection: Any, **options: Any) -> Any:
        if _deadline.get() is not None and not isinstance(connection.sock, _TimedSocket):
            connection.sock = _TimedSocket(connection.sock)
        return read_head(transport, connection, **options)

    StdlibTransport._read_head = timed


def _time_litellm_s_clients() -> None:
    """Not until LiteLLM is called, as they are slow to import. OpenAI's SDK has the second."""
    complete = LiteLLMEngine.complete

    def timed(engine: Any, request: Any) -> Any:
        for name in ("httpcore", "httpcore2"):
            with suppress(ModuleNotFoundError):
                _time_httpcore(name)
        return complete(engine, request)

    LiteLLMEngine.complete = timed


@cache
def _time_httpcore(name: str) -> None:
    backend = import_module(f"{name}._backends.sync")
    read = backend.SyncStream.read

    def timed(stream: Any, max_bytes: int, timeout: float | None = None) -> Any:
        return read(stream, max_bytes, _shortened(timeout, backend.ReadTimeout))

    backend.SyncStream.read = timed


_time_dspy_s_client()
_time_litellm_s_clients()
