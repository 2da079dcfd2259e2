"""`dspy.GEPA` with its defaults (Agrawal et al., 2025)."""

from burnish.optimizers.problem import Sizes
from burnish.optimizers.search import Search
from burnish.records import Candidate

MINIBATCH = 3


class StockGepa:
    """What a DSPy user gets without tuning: each child that wins on three train cases is validated on all."""

    needs_reflector = True

    def sizes(self, budget: int, train: int, val: int) -> Sizes:
        return Sizes.validating_each(budget, MINIBATCH, val)

    def search(self, search: Search) -> Candidate:
        from burnish.optimizers.baselines.gepa_bridge import GepaBridge

        return GepaBridge(search, minibatch=search.minibatch).run()
