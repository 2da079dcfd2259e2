"""The two stages of any evolution, of a workspace's skill or of a DSPy program: search, then prove."""

from collections.abc import Callable, Sequence
from itertools import count

from burnish.errors import InputError
from burnish.experiments.proof import Proof, check_pinned, prove
from burnish.experiments.report import Choice, Validation
from burnish.optimizers import Optimizer, Problem, Search, sizes_of
from burnish.optimizers.evaluator import Evaluator
from burnish.optimizers.search import NEEDS_REFLECTOR
from burnish.records import Candidate, Case, Event


def check_terms(optimizer: Optimizer, budget: int, sources: Sequence[str], train: int, val: int) -> None:
    if getattr(optimizer, "needs_reflector", False) and "reflector" not in sources:
        raise InputError(NEEDS_REFLECTOR)
    if not sizes_of(optimizer, budget, train, val).rounds:
        least = next(enough for enough in count(budget + 1) if sizes_of(optimizer, enough, train, val).rounds)
        raise InputError(f"A budget of {budget} rollouts does not cover one proposal. Give it at least {least}.")


def choose(
    optimizer: Optimizer,
    problem: Problem,
    evaluator: Evaluator,
    emit: Callable[[Event], None] = lambda event: None,
    admit: Callable[[Candidate], None] = lambda candidate: None,
) -> Choice:
    sizes = sizes_of(optimizer, evaluator.limit, len(problem.train), len(problem.val))
    search = Search(problem, evaluator, sizes, emit, admit)
    chosen = search.run(optimizer.search)
    live, candidate = (search.score(c) if search.validation(c) else None for c in (search.seed, chosen))
    return Choice(
        chosen,
        Validation(len(search.val), live, candidate),
        evaluator.rollouts,
        search.trouble,
        tuple(search.frontier([chosen])),
    )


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
