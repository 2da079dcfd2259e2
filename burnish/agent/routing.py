"""A DSPy LM whose calls take Burnish's path."""

from collections.abc import Callable
from typing import Any

import dspy
from dspy.clients.backend_selection import CLIENT_KEYS

from burnish.agent.batch import in_thread
from burnish.models import Model


def routed_lm(model: Model, complete: Callable[[Any], Any]) -> Any:
    """It has the model's settings, and no cache or retries of its own. `complete` answers each request."""
    options = {name: value for name, value in model.lm.kwargs.items() if name not in CLIENT_KEYS}
    engine = _Engine(model, complete)
    return dspy.BaseLM(
        model.lm.model, engine=engine, async_engine=_AsyncEngine(engine), cache=False, num_retries=0, **options
    )


class _Engine:
    metered = True

    def __init__(self, model: Model, complete: Callable[[Any], Any]) -> None:
        self._model = model
        self._complete = complete

    def __getattr__(self, name: str) -> Any:
        """Adapters ask the engine what the model can do. DSPy does not know that the embedded one takes a schema."""
        if name == "supports_response_schema" and self._model.spec.is_small:
            return True
        if name == "supported_params" and self._model.spec.is_small:
            return {*self._model.lm.supported_params, "response_format"}
        if name.startswith(("supports_", "supported_")):
            return getattr(self._model.lm, name)
        raise AttributeError(name)

    def complete(self, request: Any) -> Any:
        return self._complete(request)


class _AsyncEngine:
    def __init__(self, engine: _Engine) -> None:
        self._engine = engine

    async def complete(self, request: Any) -> Any:
        return await in_thread(self._engine.complete, request)
