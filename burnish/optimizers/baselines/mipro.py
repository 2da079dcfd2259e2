"""DSPy's MIPROv2 (Opsahl-Ong et al., 2024), sized to a budget."""

from dataclasses import dataclass
from math import log2

from burnish.optimizers.problem import Sizes
from burnish.optimizers.search import Search
from burnish.records import Candidate

AUTO = {60: 1000, 48: 1000, 36: 1000, 24: 1000, 18: 1000, 12: 300, 6: 100}
"""Candidates, and the most validation cases. The last three are DSPy's `heavy`, `medium` and `light`."""
FEWER = (4, 3)
MINIBATCH = 35
MOST_WITHOUT_MINIBATCH = 50
FULL_EVERY = 5
BOOTSTRAPS_EACH = 5
"""The rollouts that DSPy's own estimate allows for bootstrapping a set of demos."""
SMALLEST_MINIBATCH = 5


@dataclass(frozen=True)
class Plan:
    candidates: int
    validated: int
    minibatch: int
    """With as many as `validated`, every trial is a full evaluation."""
    demos: bool

    @property
    def instructions(self) -> int:
        """The seed's is one of them."""
        return max(2, self.candidates // 2) if self.demos else self.candidates

    def trials(self, components: int = 1) -> int:
        """DSPy's formula."""
        variables = components * (2 if self.demos else 1)
        return int(max(2 * variables * log2(self.candidates), 1.5 * self.candidates))

    @property
    def rollouts(self) -> int:
        full = 0 if self.minibatch == self.validated else -(-self.trials() // FULL_EVERY)
        return (1 + full) * self.validated + BOOTSTRAPS_EACH * self.candidates + self.trials() * self.minibatch


class Mipro:
    """Bootstraps sets of demos, proposes instructions without feedback, and searches their combinations with Optuna.

    It is at its best where examples teach more than rules.
    """

    demos = True
    needs_reflector = True

    def sizes(self, budget: int, train: int, val: int) -> Sizes:
        plan = self._plan(budget, val)
        return Sizes(plan.minibatch, plan.validated, plan.trials() if plan.rollouts <= budget else 0)

    def search(self, search: Search) -> Candidate:
        from burnish.optimizers.baselines.mipro_bridge import MiproBridge

        plans = [Plan(candidates, len(search.val), search.minibatch, self.demos) for candidates in (*AUTO, *FEWER)]
        return MiproBridge(search, next((p for p in plans if p.rollouts <= search.budget), plans[-1])).run()

    def _plan(self, budget: int, val: int) -> Plan:
        """The largest of DSPy's settings that fits. Under `light`, the minibatch shrinks, and then the candidates."""
        plans = []
        for candidates, most in AUTO.items():
            validated = min(val, most)
            minibatch = MINIBATCH if validated > MOST_WITHOUT_MINIBATCH else validated
            plans.append(Plan(candidates, validated, minibatch, self.demos))
        validated = min(val, AUTO[6], max(6, budget // 6))
        for candidates in (6, *FEWER):
            sizes = range(min(validated, MINIBATCH), min(validated, SMALLEST_MINIBATCH) - 1, -1)
            plans += [Plan(candidates, validated, minibatch, self.demos) for minibatch in sizes]
        return next((plan for plan in plans if plan.rollouts <= budget), plans[-1])


class ZeroShotMipro(Mipro):
    """The same over instructions alone. Bootstrapped demos are shown to the proposer, and never enter the skill."""

    demos = False
