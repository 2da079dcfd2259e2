"""The edits that a search has collected, and the candidate that any choice of them makes."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from burnish.optimizers.search import Search
from burnish.records import Candidate, Edit
from burnish.skills.edits import EditError, apply_edits, as_rule


@dataclass(frozen=True)
class Variant:
    candidate: Candidate
    edits: frozenset[int]
    """The numbers of the edits in it, with those that a rewrite took in."""

    @cached_property
    def shows(self) -> set[str]:
        """The inputs of its examples."""
        return {edit.old for edit in self.candidate.edits if edit.action == "example"}


class Stock:
    def __init__(self, search: Search) -> None:
        self.edits: list[Edit] = []
        self.seed = Variant(search.seed, frozenset())
        self._search = search
        self._slots: list[object] = []
        """Edits that share a slot are rivals, such as two wordings of one rule."""
        self._taken_in: dict[int, frozenset[int]] = {}

    def add(self, edit: Edit, parent: Variant) -> str | None:
        """Keeps the edit, or says why it does not fit the parent."""
        slot: object = len(self.edits) if edit.action in ("add", "example") else (edit.component, edit.old)
        if (earlier := self._amended(edit, parent)) is not None:
            before = self.edits[earlier]
            text = before.text.replace(as_rule(edit.old), as_rule(edit.text)).strip()
            if not text:
                return "it undoes an edit whose worth is being measured"
            edit, slot = replace(edit, action=before.action, old=before.old, text=text), self._slots[earlier]
        if any(_same(edit, other) for other in self.edits):
            return "it was proposed before"
        number = len(self.edits)
        self.edits.append(edit)
        self._slots.append(slot)
        if edit.action == "rewrite":
            self._taken_in[number] = parent.edits
        try:
            fault = self._search.refusal(self._build(self._one_a_slot([number, *parent.edits]), None).candidate)
        except EditError as error:
            fault = str(error)
        if fault:
            del self.edits[number], self._slots[number]
            self._taken_in.pop(number, None)
        return fault

    def variant(self, wanted: Sequence[int], parent: Variant) -> Variant:
        """With as many of the edits as fit together and pass the guards. The most wanted comes first."""
        numbers = self._one_a_slot(wanted)
        if whole := self._allowed(numbers, parent):
            return whole
        kept, variant = [], self.seed
        for number in numbers:
            if larger := self._allowed([*kept, number], parent):
                kept, variant = [*kept, number], larger
        return variant

    def _allowed(self, numbers: Collection[int], parent: Variant) -> Variant | None:
        try:
            variant = self._build(numbers, parent.candidate.id)
        except EditError:
            return None
        return None if self._search.refusal(variant.candidate) else variant

    def _one_a_slot(self, wanted: Iterable[int]) -> list[int]:
        taken: dict[object, int] = {}
        for number in wanted:
            taken.setdefault(self._slots[number], number)
        return list(taken.values())

    def _build(self, numbers: Collection[int], parent: str | None) -> Variant:
        components, applied, counted = {}, [], set()
        for name, text in self._search.seed.components.items():
            own = sorted(number for number in numbers if self.edits[number].component == name)
            if rewrites := [number for number in own if number in self._taken_in]:
                own = own[own.index(rewrites[-1]) :]
                counted |= {n for n in self._taken_in[own[0]] if self.edits[n].component == name}
            components[name] = apply_edits(text, [self.edits[n] for n in own], self._search.guards.frozen_sections)
            applied += own
        if components == self._search.seed.components:
            return self.seed
        candidate = Candidate(components, parent, tuple(self.edits[number] for number in sorted(applied)))
        return Variant(candidate, frozenset({*applied, *counted}))

    def _amended(self, edit: Edit, parent: Variant) -> int | None:
        """The earlier edit whose text this one changes."""
        if edit.action not in ("replace", "delete") or not as_rule(edit.old):
            return None
        for number in sorted(parent.edits):
            other = self.edits[number]
            if other.action in ("add", "replace") and other.component == edit.component and other in parent.candidate.edits and as_rule(edit.old) in other.text:
                return number
        return None


def _same(one: Edit, other: Edit) -> bool:
    return (one.action, one.component, one.old, one.text) == (other.action, other.component, other.old, other.text)
