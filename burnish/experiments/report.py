"""What a run sets out to do, and what came of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from burnish.errors import InputError, suggestion
from burnish.experiments.fingerprint import Fingerprint
from burnish.experiments.proof import Outcome, SealedTest
from burnish.optimizers import DEFAULT_OPTIMIZER
from burnish.optimizers.frontier import Standing
from burnish.optimizers.proposals.proposer import known_sources
from burnish.records import Candidate, Edit, EditSource, Usage


@dataclass(frozen=True)
class Options:
    budget: int
    seed: int
    optimizer: str
    sources: tuple[EditSource, ...]
    max_tokens: int | None = None
    max_cost: float | None = None
    forget: bool = False
    """Try again the edits that failed in earlier runs."""


@dataclass(frozen=True)
class Request:
    """The options as the user gave them. What is None takes its default or, in a resume, the run's own value."""

    budget: int | None = None
    seed: int | None = None
    optimizer: str | None = None
    sources: Sequence[EditSource] | None = None
    max_tokens: int | None = None
    max_cost: float | None = None
    forget: bool | None = None

    def given(self) -> dict[str, Any]:
        sources = None if self.sources is None else known_sources(self.sources)
        return {name: value for name, value in {**vars(self), "sources": sources}.items() if value is not None}

    def options(self, sources: tuple[EditSource, ...]) -> Options:
        if self.budget is None or self.budget < 1:
            raise InputError("Give the search a budget of rollouts, such as --budget 300.")
        return replace(Options(self.budget, 0, DEFAULT_OPTIMIZER, sources), **self.given())


@dataclass(frozen=True)
class Plan:
    options: Options
    version: int
    fingerprint: Fingerprint


@dataclass(frozen=True)
class Validation:
    """These scores chose the candidate, so they flatter it. Quote the sealed test."""

    n: int
    live: float | None
    candidate: float | None


@dataclass(frozen=True)
class Choice:
    """The end of the search. It is stored, so that a resume proves this candidate and no other."""

    candidate: Candidate
    validation: Validation
    rollouts: int
    trouble: str = ""
    frontier: tuple[Standing, ...] = ()
    failed: tuple[Edit, ...] = ()
    """The edits that were tried and did not help."""

    @property
    def gained(self) -> bool:
        return (self.validation.candidate or 0) > (self.validation.live or 0)

    def instead(self, name: str) -> Choice:
        """With another candidate of the frontier, by its id."""
        standings = {standing.candidate.id: standing for standing in self.frontier}
        if name not in standings:
            raise InputError(f"The run's frontier has no candidate '{name}'. {suggestion(name, standings)}")
        other = standings[name]
        return replace(self, candidate=other.candidate, validation=replace(self.validation, candidate=other.score))


@dataclass(frozen=True)
class Rollouts:
    search: int
    test: int


@dataclass(frozen=True)
class Finalist:
    """A candidate on the frontier, with its means on the validation cases."""

    id: str
    role: Literal["live", "tested", "other"]
    score: float
    tokens: float
    seconds: float
    best_on: int
    path: str | None


@dataclass(frozen=True)
class Report:
    run: str
    skill: str
    outcome: Outcome
    reason: str
    optimizer: str
    candidate_path: str | None
    """None when the search kept the live skill."""
    edits: tuple[Edit, ...]
    rollouts: Rollouts
    validation: Validation
    test: SealedTest
    usage: dict[str, Usage]
    models: dict[str, str]
    seconds: float
    frontier: tuple[Finalist, ...] = ()
    report_path: str | None = None
