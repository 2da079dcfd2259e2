"""Under a cap, refuses the model calls of a user's program or metric that Burnish cannot count."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dspy
from dspy.utils.callback import BaseCallback

from burnish.errors import InputError


class _Unmetered(BaseException):
    """DSPy swallows an `Exception` raised in a callback."""


class _Watch(BaseCallback):  # type: ignore[misc]
    def on_lm_start(self, call_id: str, instance: Any, inputs: Any) -> None:
        if not (dspy.settings.get("burnish_metered") or getattr(instance.engine, "metered", False)):
            raise _Unmetered(instance.model)


@contextmanager
def only_metered_calls() -> Iterator[None]:
    try:
        with dspy.context(callbacks=[*dspy.settings.callbacks, _Watch()]):
            yield
    except _Unmetered as error:
        raise InputError(
            f"The metric or the program calls {error} by itself, where a cap cannot count it. Drop the cap, or use "
            "a burnish.Judge as the metric and set each predictor's LM with set_lm."
        ) from None
