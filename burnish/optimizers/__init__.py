"""The optimizers, and the view of a search that each one gets."""

from pathlib import Path
from typing import Protocol

from burnish.errors import InputError, suggestion
from burnish.files.code import load_code
from burnish.optimizers.problem import Problem, Sizes
from burnish.optimizers.search import Search
from burnish.records import Candidate

__all__ = ["DEFAULT_OPTIMIZER", "Optimizer", "Problem", "Search", "Sizes", "load_optimizer", "sizes_of"]

DEFAULT_OPTIMIZER = "gepa-edits"
OPTIMIZERS = {
    "gepa-edits": "burnish.optimizers.gepa_edits:GepaEdits",
    "gepa": "burnish.optimizers.gepa_search:Gepa",
    "gepa-stock": "burnish.optimizers.baselines.gepa_stock:StockGepa",
    "gepa-tuned": "burnish.optimizers.baselines.gepa_tuned:TunedGepa",
    "miprov2": "burnish.optimizers.baselines.mipro:Mipro",
    "miprov2-zeroshot": "burnish.optimizers.baselines.mipro:ZeroShotMipro",
    "protegi": "burnish.optimizers.baselines.protegi:Protegi",
    "no-search": "burnish.optimizers.baselines.no_search:NoSearch",
}


class Optimizer(Protocol):
    """It may also have `sizes(budget, train, val) -> Sizes`, given the number of cases in each split."""

    def search(self, search: Search) -> Candidate:
        """Return the candidate to prove. When the budget runs out first, `search.leader()` is taken."""


def sizes_of(optimizer: Optimizer, budget: int, train: int, val: int) -> Sizes:
    sizes: Sizes = getattr(optimizer, "sizes", Sizes.usual)(budget, train, val)
    return sizes


def load_optimizer(name: str, folder: Path) -> Optimizer:
    if name not in OPTIMIZERS and ":" not in name:
        raise InputError(f"There is no optimizer '{name}'. {suggestion(name, OPTIMIZERS)}")
    optimizer: Optimizer = load_code(OPTIMIZERS.get(name, name), folder).call()
    if not callable(getattr(optimizer, "search", None)):
        raise InputError(f"The optimizer '{name}' has no method search(self, search).")
    return optimizer
