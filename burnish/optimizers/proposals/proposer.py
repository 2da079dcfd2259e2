"""Picks a source of edits for each round, and turns its edits into a candidate."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random

from burnish.errors import InputError, suggestion
from burnish.judges import Judge
from burnish.optimizers.problem import Problem
from burnish.optimizers.proposals.evidence import Evidence, NoEditsError, Source
from burnish.optimizers.proposals.examples import examples_for
from burnish.optimizers.proposals.fixes import RepeatedFixes
from burnish.optimizers.proposals.reflection import Reflection
from burnish.records import EDIT_SOURCES, Candidate, Edit, EditSource
from burnish.skills.edits import EditError


@dataclass(frozen=True)
class Proposal:
    candidate: Candidate
    source: EditSource
    refusal: str | None = None


def known_sources(names: Sequence[str]) -> tuple[EditSource, ...]:
    for name in names or [""]:
        if name not in EDIT_SOURCES:
            raise InputError(f"'{name}' is not a source of edits. {suggestion(name, EDIT_SOURCES)}")
    return tuple(source for source in EDIT_SOURCES if source in names)


class Proposer:
    """A proposal comes from one source, so that a weak source's edits cannot ride along with a good one's.

    The source with the best record so far goes first. A strong reflector thus comes to make most proposals,
    and a weak one few.
    """

    def __init__(self, problem: Problem, judge: Judge) -> None:
        self._guards, form = problem.guards, problem.guards.form
        sources: dict[EditSource, Source] = {}
        if form in ("skill", "sections"):
            sources["checks"] = RepeatedFixes(last_only=form == "sections")
        if problem.reflector:
            sources["reflector"] = Reflection(problem.reflector, form)
        if examples := examples_for(form, problem.train, judge, Random(problem.random_seed)):
            sources["examples"] = examples
        self._sources = {name: source for name, source in sources.items() if name in known_sources(problem.sources)}
        self.failed: list[Edit] = []
        """What was tried in this run and did not help."""
        self._failed_before = {edit.wording for edit in problem.setbacks}
        self._tried: Counter[EditSource] = Counter()
        self._helped: Counter[EditSource] = Counter()
        self._breakdowns: dict[EditSource, list[str]] = {name: [] for name in self._sources}
        self._setbacks = [(edit, "it failed in an earlier run") for edit in problem.setbacks]
        self._proposed: dict[str, tuple[Edit, ...]] = {}

    @property
    def sources(self) -> list[EditSource]:
        return list(self._sources)

    def edits(self, name: EditSource, evidence: Evidence) -> list[Edit]:
        setbacks = [(edit, why) for edit, why in self._setbacks if edit.component == evidence.component]
        try:
            edits = self._sources[name].edits(evidence, setbacks)
        except NoEditsError as error:
            self._tried[name] += 1
            self._breakdowns[name] += [str(error)] * error.broken
            raise
        self._tried[name] += bool(edits)
        # A check's fix gets a second try, alone, since it is often the only remedy for its fault.
        return [edit for edit in edits if name == "checks" or edit.wording not in self._failed_before]

    def remember(self, edit: Edit, why: str) -> None:
        """So that its source does not propose it again."""
        self._setbacks.append((edit, why))

    def propose(self, evidence: Evidence, refusal: Callable[[Candidate], str | None]) -> Iterator[Proposal]:
        """Yields what was refused on the way, and then at most one proposal to try."""
        parent = evidence.parent
        for name in sorted(self._sources, key=self._promise, reverse=True):
            try:
                edits = self.edits(name, evidence)
            except NoEditsError as error:
                yield Proposal(Candidate(parent.components, parent.id, parent.edits), name, str(error))
                continue
            child = parent
            for edit in sorted(edits, key=lambda edit: len(edit.text) > len(edit.old)):  # make room first
                components, fault = dict(child.components), None
                try:
                    components[edit.component] = self._guards.apply(components[edit.component], [edit])
                except EditError as error:
                    fault = str(error)
                edited = Candidate(components, parent.id, (*child.edits, edit))
                if fault := fault or refusal(edited):
                    self.remember(edit, f"refused: {fault}")
                    yield Proposal(edited, name, fault)
                else:
                    child = edited
            if child.id != parent.id and child.id not in self._proposed:
                self._proposed[child.id] = child.edits[len(parent.edits) :]
                yield Proposal(child, name)
                return

    @property
    def trouble(self) -> str:
        """Names a source whose every try broke down, so that "no gain" is not taken for a finding."""
        broken = ((name, causes) for name, causes in self._breakdowns.items() if 0 < len(causes) == self._tried[name])
        return " ".join(f"Nothing usable came from the {name}: {causes[-1].rstrip('.')}." for name, causes in broken)

    def learn(self, candidate: Candidate, source: EditSource, *, helped: bool) -> None:
        if helped:
            self._helped[source] += 1
        else:
            self.failed += self._proposed[candidate.id]
            self._setbacks += [(edit, "it did not help") for edit in self._proposed[candidate.id]]

    def _promise(self, name: EditSource) -> float:
        """The share of its proposals that helped, starting from one in one so that each source gets a turn."""
        return (self._helped[name] + 1) / (self._tried[name] + 1)
