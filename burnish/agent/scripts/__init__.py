"""Runs a user's pytest tests against a candidate text of a skill's script, which only ever runs in a sandbox.

Three processes take part: Burnish (this folder), pytest (`outside/`), and the candidate (`inside/`).
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from burnish.agent.scripts.suite import Outcome, SandboxLimits, ScriptTest, ScriptTests

__all__ = ["Outcome", "SandboxLimits", "ScriptTest", "ScriptTests"]


def __getattr__(name: str) -> Any:
    """Lazy, because every test's process imports this package, and would otherwise wait for Pydantic."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.suite"), name)
