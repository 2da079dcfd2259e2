"""What can go wrong, and the exit status that the command line gives for it."""

import difflib
from collections.abc import Iterable
from typing import Any


class BurnishError(Exception):
    """An operation failed for a reason that its message explains in full."""

    exit_status = 1


class InputError(BurnishError):
    """A file, argument or setting is wrong. Nothing was spent."""

    exit_status = 2


class NotFoundError(InputError):
    """Nothing has the name or id that was given."""


class RefusedError(BurnishError):
    """A change was refused, such as a promotion without evidence."""

    exit_status = 3


class ModelError(BurnishError):
    """A model gave no reply.

    `lasting` is true when the next request would fail too (an outage, a refused key), and false when this
    request alone was at fault (it overflowed the context, say). `misconfigured` is true when only the user can
    end the fault, by correcting the key or the model's name.
    """

    def __init__(
        self, message: str, *, lasting: bool = True, misconfigured: bool = False, too_long: bool = False
    ) -> None:
        super().__init__(message)
        self.lasting = lasting
        self.misconfigured = misconfigured
        self.too_long = too_long
        self.steps: tuple[Any, ...] = ()
        """What an agent had done by then."""


class RunnerError(ModelError):
    """A runner could not start, or broke down. That is no fault of the skill, so the draft is unmeasured."""

    def __init__(self, message: str) -> None:
        super().__init__(message, lasting=False)


class StoppedError(BurnishError):
    """The whole operation cannot go on. Unlike other errors, this is never recorded as one case's result."""


class BudgetError(StoppedError):
    """The next call or rollout does not fit in the budget, so it was not started."""


class Unmeasured(BaseException):
    """`Judge.metric` could not measure a draft.

    DSPy's optimizers score any `Exception` as 0, so this derives from `BaseException` to stop them instead.
    """


def describe(error: BaseException) -> str:
    """An error of someone else's code, by its type and message."""
    if isinstance(error, BaseExceptionGroup):
        return describe(error.exceptions[0])
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or lists them when none is near."""
    choices = sorted(known)
    if near := difflib.get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean '{near[0]}'?"
    return f"Choose from: {', '.join(choices)}." if choices else "There are none."
