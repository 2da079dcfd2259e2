"""`dspy.GEPA` with the settings that matter most tuned."""

from dataclasses import dataclass

from burnish.optimizers.problem import Sizes
from burnish.optimizers.search import Search
from burnish.records import Candidate

SMALL_MINIBATCH = 24
"""A reflection shows the whole minibatch. This many short cases fill most of a small model's 8,192 tokens."""


@dataclass(frozen=True)
class TunedGepa:
    """Shows the reflector more failures than the defaults do, and spends less on validation."""

    minibatch: int = 60
    validation: int = 40
    """The most validation cases to use."""
    parallel: int = 1
    """How many proposals a round makes at once, each from its own parent and minibatch."""
    reuse: bool = True
    """Whether a candidate's rollout on a case is kept, as with gepa's `cache_evaluation`, or bought again."""

    needs_reflector = True

    def sizes(self, budget: int, train: int, val: int) -> Sizes:
        return Sizes.validating_each(budget, min(train, self.minibatch), min(val, self.validation))

    def search(self, search: Search) -> Candidate:
        from burnish.optimizers.baselines.gepa_bridge import GepaBridge

        minibatch = min(search.minibatch, SMALL_MINIBATCH) if search.reflector.spec.is_small else search.minibatch
        return GepaBridge(search, minibatch=minibatch, parallel=self.parallel, reuse=self.reuse).run()
