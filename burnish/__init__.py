"""Burnish keeps bad AI output from shipping, and turns each failure into a better skill."""

import importlib
import os
from typing import TYPE_CHECKING, Any

# These libraries read the settings at import, and would otherwise contact servers that the user never named.
os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from burnish.agent.module import Gate as Gate
    from burnish.errors import BurnishError as BurnishError
    from burnish.errors import InputError as InputError
    from burnish.errors import ModelError as ModelError
    from burnish.errors import RefusedError as RefusedError
    from burnish.errors import Unmeasured as Unmeasured
    from burnish.experiments.planning import plan as plan
    from burnish.experiments.program import Evolve as Evolve
    from burnish.files.layout import DataFile as DataFile
    from burnish.judges import Check as Check
    from burnish.judges import Judge as Judge
    from burnish.records import Case as Case
    from burnish.records import Finding as Finding
    from burnish.records import Held as Held
    from burnish.records import Shipped as Shipped
    from burnish.records import Verdict as Verdict
    from burnish.stats.agreement import Costs as Costs
    from burnish.templates import init as init
    from burnish.workspace import Workspace as Workspace

# Loaded on first use, so that `burnish --help` pays for none of them.
_EXPORTS = {
    "agent.module": ["Gate"],
    "errors": ["BurnishError", "InputError", "ModelError", "RefusedError", "Unmeasured"],
    "experiments.program": ["Evolve"],
    "experiments.planning": ["plan"],
    "files.layout": ["DataFile"],
    "judges": ["Check", "Judge"],
    "records": ["Case", "Finding", "Held", "Shipped", "Verdict"],
    "stats.agreement": ["Costs"],
    "templates": ["init"],
    "workspace": ["Workspace"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'burnish' has no attribute {name!r}")
    return getattr(importlib.import_module(f"burnish.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
