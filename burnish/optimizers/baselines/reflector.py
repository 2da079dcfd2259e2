"""The search's reflector, for a library that words its own requests."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dspy

from burnish.agent.routing import routed_lm
from burnish.errors import ModelError
from burnish.models import Reply
from burnish.optimizers.escape import escaping
from burnish.optimizers.search import Search


class Reflector:
    """The calls of one place in the journal. Make them from one thread, so that their order can be replayed."""

    def __init__(self, search: Search, *place: object) -> None:
        self._model = search.reflector
        self._caller = search.caller.at(*place)
        self._refusal: ModelError | None = None
        self.lm = routed_lm(self._model, self._complete)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        with dspy.context(lm=self.lm, trace=None, disable_history=True):
            yield

    @property
    def overflowed(self) -> bool:
        """Whether the last request was too long for the model."""
        return self._refusal is not None and self._refusal.too_long

    def fault(self, error: Exception) -> str:
        """Why the last request gave nothing, which DSPy's own `error` tells at too great a length."""
        return str(self._refusal or f"the reflector's reply is unusable ({type(error).__name__})")

    def _complete(self, request: Any) -> Any:
        """The library hears of a fault in one request. Any other error stops the search."""
        with escaping():
            try:
                response, self._refusal = self._caller.complete(self._model, request), None
                if not Reply.of(response).cut_off:  # DSPy would repair half an instruction, and propose it
                    return response
                self._refusal = ModelError("the reflector's reply is unusable: it was cut off", lasting=False)
            except ModelError as error:
                if error.lasting:
                    raise
                self._refusal = error
        raise dspy.LMInvalidRequestError(str(self._refusal))
