"""A search's candidates as a family tree."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from burnish.records import CandidateJudged, Edit


@dataclass(frozen=True)
class Kin:
    judged: CandidateJudged
    parent: str | None
    added: tuple[Edit, ...]
    dropped: tuple[Edit, ...]
    dead_ends: list[Kin] = field(default_factory=list)

    @property
    def id(self) -> str:
        return self.judged.candidate.id


def family_of(judged: Sequence[CandidateJudged]) -> list[tuple[int, Kin]]:
    """Those that were built on, each after its parent, and in a lane: a first child stays in its parent's.

    What was only tried is passed over.
    """
    parents = {event.candidate.id: event.candidate.parent for event in reversed(judged) if event.fate != "refused"}
    family: dict[str, Kin] = {}
    children: defaultdict[str | None, list[str]] = defaultdict(list)
    for event in judged:
        name, parent = event.candidate.id, event.candidate.parent
        for _ in parents:  # an edit and its undoing would make a circle
            parent = parent if parent in family else parents.get(parent or "")
            if parent is None or parent in family:
                break
        # A leader that lasted less than a round is not on record, and came from the one before it.
        parent = parent if parent in family else next(reversed(family), None)
        had, has = family[parent].judged.candidate.edits if parent else (), event.candidate.edits
        kin = Kin(event, parent, _without(has, had), _without(had, has))
        if event.fate in ("rejected", "refused") and parent:
            family[parent].dead_ends.append(kin)
        elif name in family and event.score is not None:  # it was validated later
            family[name] = replace(family[name], judged=replace(event, round=family[name].judged.round))
        elif name not in family and event.fate in ("seed", "accepted"):
            family[name] = kin
            children[parent].append(name)
    ordered, waiting = [], [(0, name) for name in children[None]]
    while waiting:
        lane, name = waiting.pop()
        ordered.append((lane, family[name]))
        waiting += [(lane + (at > 0), child) for at, child in enumerate(children[name])]
    return ordered


def _without(edits: Sequence[Edit], others: Sequence[Edit]) -> tuple[Edit, ...]:
    known = {edit.wording for edit in others}
    return tuple(edit for edit in edits if edit.wording not in known)
