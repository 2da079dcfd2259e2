"""What a comparison sets out to do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import index
from typing import Any

from burnish.errors import InputError
from burnish.experiments.dataset import Dataset, build_dataset
from burnish.experiments.fingerprint import Fingerprint
from burnish.experiments.report import Options, Request
from burnish.experiments.runs import require_cases
from burnish.experiments.stages import check_terms
from burnish.experiments.subject import Subject
from burnish.optimizers import DEFAULT_OPTIMIZER, OPTIMIZERS, load_optimizer
from burnish.records import EditSource

DEFAULT_SEEDS = 3
MOST_SEEDS = 1000


@dataclass(frozen=True)
class Terms:
    """The same for every arm."""

    budget: int
    optimizers: tuple[str, ...]
    """The first is the reference."""
    seeds: tuple[int, ...]
    sources: tuple[EditSource, ...]
    max_tokens: int | None = None
    max_cost: float | None = None

    def runs(self) -> list[Options]:
        """Seed by seed, so that a comparison is balanced wherever it stops."""
        return [Options(self.budget, seed, name, self.sources) for seed in self.seeds for name in self.optimizers]


@dataclass(frozen=True)
class ComparisonRequest:
    """As the user gave it. What is None takes its default or, in a resume, the comparison's own value."""

    budget: int | None = None
    optimizers: Sequence[str] | None = None
    seeds: int | Sequence[int] | None = None
    sources: Sequence[EditSource] | None = None
    max_tokens: int | None = None
    max_cost: float | None = None

    def given(self) -> dict[str, Any]:
        given = Request(self.budget, sources=self.sources, max_tokens=self.max_tokens, max_cost=self.max_cost).given()
        if self.optimizers is not None:
            given["optimizers"] = _optimizers(self.optimizers)
        if self.seeds is not None:
            given["seeds"] = _seeds(self.seeds)
        return given

    def terms(self, sources: tuple[EditSource, ...]) -> Terms:
        budget = Request(self.budget).options(sources).budget
        everyone = tuple(dict.fromkeys([DEFAULT_OPTIMIZER, *OPTIMIZERS]))
        return replace(Terms(budget, everyone, _seeds(DEFAULT_SEEDS), sources), **self.given())


@dataclass(frozen=True)
class ComparisonPlan:
    options: Terms
    version: int
    fingerprint: Fingerprint
    models: dict[str, str]


def checked_cases(subject: Subject, terms: Terms) -> Dataset:
    """Refuses what any arm could not run on. It fixes no case's split."""
    live = subject.skill.live()
    if not live.content:
        raise InputError(
            f"'{subject.name}' is only a draft. Evolve and promote it before you compare optimizers on it."
        )
    subject.guards.check_seed(subject.candidate(live).components)
    data = build_dataset(subject, subject.file_cases(), live.number, store=False)
    require_cases(subject, data)
    check_arms(subject, terms, data)
    return data


def check_arms(subject: Subject, terms: Terms, data: Dataset) -> None:
    refusals = []
    for name in terms.optimizers:
        optimizer = load_optimizer(name, subject.root)
        try:
            check_terms(optimizer, terms.budget, terms.sources, len(data.train), len(data.val))
        except InputError as error:
            refusals.append(f"{name}: {error}")
    if refusals:
        raise InputError("\n".join(refusals))


def _optimizers(names: Sequence[str]) -> tuple[str, ...]:
    if isinstance(names, str) or not names or not all(names):
        raise InputError("List the optimizers by name, such as --optimizers gepa,miprov2.")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"The optimizer '{repeated[0]}' is named twice. For more runs of it, raise --seeds.")
    return tuple(names)


def _seeds(seeds: int | Sequence[int]) -> tuple[int, ...]:
    if isinstance(seeds, int):
        if not 1 <= seeds <= MOST_SEEDS:
            raise InputError(f"--seeds is how many runs each optimizer gets, from 1 to {MOST_SEEDS}, and is {seeds}.")
        return tuple(range(seeds))
    try:
        listed = tuple(map(index, seeds))
    except TypeError:
        listed = ()
    if not listed or len(set(listed)) < len(listed):
        raise InputError(f"`seeds` must be a count, or a list of different whole numbers, and is {seeds!r}.")
    return listed
