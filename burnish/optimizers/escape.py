"""Carries an error past DSPy and gepa, which would log it, or score it as 0, and go on."""

from collections.abc import Iterator
from contextlib import contextmanager


class _Escape(BaseException):
    def __init__(self, error: Exception) -> None:
        self.error = error


@contextmanager
def escaping() -> Iterator[None]:
    """Goes around code that a library calls."""
    try:
        yield
    except Exception as error:
        raise _Escape(error) from error


@contextmanager
def landing() -> Iterator[None]:
    """Goes around the call to the library, and raises what escaped."""
    try:
        yield
    except _Escape as escape:
        raise escape.error from None
