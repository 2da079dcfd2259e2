"""Changes what DSPy has no setting for, in one search only.

Other threads keep the library's own behaviour meanwhile, and it is all put back when the last search ends.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from types import ModuleType
from typing import Any

_lock = threading.Lock()


class _Switch:
    def __init__(self, original: Any) -> None:
        self.target_ = ContextVar("target", default=original)
        self.original_ = original
        self.users_ = 0

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.target_.get()(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.target_.get(), name)


def original(module: ModuleType, name: str) -> Any:
    found = getattr(module, name)
    return found.original_ if isinstance(found, _Switch) else found


@contextmanager
def overriding(module: ModuleType, name: str, replacement: Any) -> Iterator[None]:
    """`name` is one of the module's, or `print`."""
    with _lock:
        found = getattr(module, name, print) if name == "print" else getattr(module, name)
        switch = found if isinstance(found, _Switch) else _Switch(found)
        switch.users_ += 1
        setattr(module, name, switch)
    token = switch.target_.set(replacement)
    try:
        yield
    finally:
        switch.target_.reset(token)
        with _lock:
            switch.users_ -= 1
            if not switch.users_ and switch.original_ is print:
                delattr(module, name)
            elif not switch.users_:
                setattr(module, name, switch.original_)


@contextmanager
def without_logs(*libraries: str) -> Iterator[None]:
    """The libraries must be imported already, as that is when they set up their handlers."""
    muted = ContextVar("muted", default=False)

    def heard(record: logging.LogRecord) -> bool:
        return not muted.get()

    with ExitStack() as undo:
        undo.callback(muted.reset, muted.set(True))
        for handler in (handler for name in libraries for handler in logging.getLogger(name).handlers):
            handler.addFilter(heard)
            undo.callback(handler.removeFilter, heard)
        yield
