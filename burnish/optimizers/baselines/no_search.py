"""What the checks and the cases file give with no search at all."""

from random import Random

from burnish.optimizers.baselines.candidates import with_allowed
from burnish.optimizers.problem import Sizes
from burnish.optimizers.proposals import Evidence
from burnish.optimizers.proposals.examples import examples_for
from burnish.optimizers.proposals.fixes import RepeatedFixes
from burnish.optimizers.search import Search
from burnish.records import Candidate, Edit

MOST_DRAFTS = 40
FEWEST_DRAFTS = 3
EXAMPLES = 4
"""As many as MIPROv2 shows. Short ones come five at a time."""


class NoSearch:
    """Looks once at the seed's drafts, and adds every fix that the checks repeat and a few worked examples.

    Nothing is selected, so another optimizer's lead over this one is what its search adds.
    """

    def sizes(self, budget: int, train: int, val: int) -> Sizes:
        validated = Sizes.usual(budget, train, val).validated
        drafts = min(train, MOST_DRAFTS, max(0, budget - 2 * validated))
        return Sizes(drafts, validated, int(drafts >= min(train, FEWEST_DRAFTS)))

    def search(self, search: Search) -> Candidate:
        random = Random(search.random_seed)
        drafts = min(search.minibatch, max(0, search.rollouts_left - len(search.val)))
        rollouts = search.evaluate(search.seed, random.sample(search.train, drafts))
        by_case = {rollout.case.key: rollout for rollout in (*search.traces, *rollouts)}
        measured = tuple(rollout for rollout in by_case.values() if rollout.verdict.score is not None)
        examples = examples_for(search.guards.form, search.train, search.judge, random)
        refused: set[Edit] = set()

        def evidence(parent: Candidate, component: str) -> Evidence:
            caller = search.caller.at("examples", parent.id, component, len(refused))
            return Evidence(
                parent, component, measured, frozenset(), search.guards.cap(search.seed.components[component]), caller
            )

        child = search.seed
        for component in search.seed.components:
            # Each source gives a few edits at a time, and RepeatedFixes gives up on one after two setbacks.
            while fixes := RepeatedFixes().edits(evidence(child, component), _setbacks(refused) * 2):
                child = with_allowed(search, child, fixes, refused)
            enough = len(child.edits) + EXAMPLES
            while examples and len(child.edits) < enough:
                if not (new := examples.edits(evidence(child, component), _setbacks(refused))):
                    break
                child = with_allowed(search, child, new, refused)
        if not child.edits:
            return search.seed
        child = Candidate(child.components, search.seed.id, child.edits)
        search.validate(child)  # for the report, and not to choose
        search.end_round([child], child)
        return child


def _setbacks(refused: set[Edit]) -> list[tuple[Edit, str]]:
    return [(edit, "refused") for edit in refused]
