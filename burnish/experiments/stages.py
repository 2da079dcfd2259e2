"""The two stages of any evolution, of a workspace's skill or of a DSPy program: search, then prove."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count

from burnish.errors import InputError
from burnish.experiments.proof import Proof, caveat, check_pinned, prove
from burnish.experiments.report import Choice, Validation
from burnish.optimizers import Optimizer, Problem, Search, sizes_of
from burnish.optimizers.evaluator import Evaluator, mean_score
from burnish.optimizers.search import NEEDS_REFLECTOR
from burnish.records import Candidate, Case, Event, Rollout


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
    live: Candidate | None = None,
) -> Choice:
    """`live` is what the choice must beat, if that is not the seed."""
    sizes = sizes_of(optimizer, evaluator.limit, len(problem.train), len(problem.val))
    search = Search(problem, evaluator, sizes, emit, admit)
    baseline = None if live in (None, search.seed) else evaluator.evaluate(live or search.seed, search.val)
    chosen = search.run(optimizer.search)
    before, after = (search.score(c) if search.validation(c) else None for c in (search.seed, chosen))
    return Choice(
        chosen,
        Validation(len(search.val), before if baseline is None else mean_score(baseline), after),
        evaluator.rollouts,
        search.trouble,
        tuple(search.frontier([chosen])),
        tuple(replace(edit, reason="", cases=()) for edit in search.proposer.failed),
    )


def sealed_test(
    evaluator: Evaluator,
    live: Candidate,
    choice: Choice,
    test: Sequence[Case],
    pinned: Sequence[Case],
    spend_look: Callable[[], int],
    harm: Callable[[Sequence[Rollout], Sequence[Rollout]], str | None] = lambda live, candidate: None,
    regressions: Sequence[Case] = (),
) -> Proof:
    """A look is spent only on a candidate that could be promoted."""
    if choice.validation.live is None:
        return Proof("no_gain", "The budget ran out before the live skill was measured.")
    if choice.candidate.id == live.id or not choice.gained:
        return Proof("no_gain", f"No candidate beat the live skill on the validation cases. {choice.trouble}".strip())
    if blocked := check_pinned(evaluator.evaluate(choice.candidate, pinned)):
        return blocked
    pairs = zip(evaluator.evaluate(live, regressions), evaluator.evaluate(choice.candidate, regressions), strict=True)
    if broken := [old.case.id for old, new in pairs if old.verdict.passed and not new.verdict.passed]:
        return Proof("no_gain", f"The candidate breaks what passes now: {', '.join(broken[:10])}.")
    look = spend_look()
    sides = evaluator.evaluate(live, test), evaluator.evaluate(choice.candidate, test)
    proof = prove(*sides, look)
    if proof.outcome != "no_gain" and (harmed := harm(*sides)):
        proof = Proof("no_gain", harmed, replace(proof.test, more_cases=None))
    return replace(proof, reason=f"{proof.reason} {caveat(proof.test.generated, proof.test.total)}".rstrip())
