"""The two stages of any evolution, of a workspace's skill or of a DSPy program: search, then prove."""

from collections.abc import Callable, Sequence

from burnish.errors import InputError
from burnish.experiments.proof import Proof, check_pinned, prove
from burnish.experiments.report import Choice, Validation
from burnish.optimizers import Optimizer, Search
from burnish.optimizers.evaluator import Evaluator
from burnish.optimizers.search import sizes_for
from burnish.records import Candidate, Case


def rounds_within(budget: int, train: int, val: int) -> int:
    """How many proposals fit if each is accepted and validated. Rejected ones cost less."""
    minibatch, validated = sizes_for(budget, train, val)
    return max(0, budget - validated) // max(1, 2 * minibatch + validated)


def check_budget(budget: int, train: int, val: int) -> None:
    if not rounds_within(budget, train, val):
        least = next(enough for enough in range(1, 100) if rounds_within(enough, train, val))
        raise InputError(f"A budget of {budget} rollouts does not cover one proposal. Give it at least {least}.")


def choose(search: Search, optimizer: Optimizer, evaluator: Evaluator) -> Choice:
    chosen = search.run(optimizer.search)
    live, candidate = (search.score(c) if search.validation(c) else None for c in (search.seed, chosen))
    return Choice(chosen, Validation(len(search.val), live, candidate), evaluator.rollouts, search.trouble)


def sealed_test(
    evaluator: Evaluator,
    live: Candidate,
    choice: Choice,
    test: Sequence[Case],
    pinned: Sequence[Case],
    spend_look: Callable[[], int],
) -> Proof:
    """A look is spent only on a candidate that could be promoted."""
    if choice.validation.live is None:
        return Proof("no_gain", "The budget ran out before the live skill was measured.")
    if choice.candidate.id == live.id or not choice.gained:
        return Proof("no_gain", f"No candidate beat the live skill on the validation cases. {choice.trouble}".strip())
    if blocked := check_pinned(evaluator.evaluate(choice.candidate, pinned)):
        return blocked
    look = spend_look()
    return prove(evaluator.evaluate(live, test), evaluator.evaluate(choice.candidate, test), look)
