"""What a search is given, and how an optimizer divides its budget."""

from dataclasses import dataclass, field

from burnish.models import Model
from burnish.records import EDIT_SOURCES, Candidate, Case, Edit, EditSource, Rollout
from burnish.skills.guards import Guards


@dataclass(frozen=True)
class Problem:
    seed: Candidate
    train: tuple[Case, ...]
    val: tuple[Case, ...]
    traces: tuple[Rollout, ...] = ()
    """First drafts that failed in production. They were picked for failing: diagnose with them, never compare."""
    pinned: tuple[Case, ...] = ()
    """The chosen candidate must pass these. They serve as train cases too."""
    guards: Guards = field(default_factory=Guards)
    reflector: Model | None = None
    sources: tuple[EditSource, ...] = EDIT_SOURCES
    random_seed: int = 0
    setbacks: tuple[Edit, ...] = ()
    """Edits that failed in earlier runs."""


@dataclass(frozen=True)
class Sizes:
    minibatch: int
    """How many train cases a round tries."""
    validated: int
    """How many of the validation cases the search uses. The seed is measured on them first."""
    rounds: int
    """How many proposals fit in the budget, at the least. With none, the run is refused."""

    @classmethod
    def validating_each(cls, budget: int, minibatch: int, validated: int) -> Sizes:
        """A round tries parent and child on a minibatch, and then validates the child."""
        return cls(minibatch, validated, max(0, budget - validated) // max(1, 2 * minibatch + validated))

    @classmethod
    def usual(cls, budget: int, train: int, val: int) -> Sizes:
        return cls.validating_each(budget, min(train, max(3, min(12, budget // 20))), min(val, max(6, budget // 7)))
