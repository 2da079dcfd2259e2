"""The edits that a search has collected, and the candidate that any choice of them makes."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from burnish.optimizers.gepa_edits.credit import Vector
from burnish.optimizers.search import Search
from burnish.records import Candidate, Edit
from burnish.skills.edits import EditError, apply_edits, as_rule

PRICE = 0.004
"""In points of score, for 100 characters. A longer edit pays a little less for each."""
FEWEST_CHARS = 50
"""Even an edit that adds nothing pays for this many, so that no line is changed without cause."""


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
        """For each rewrite, the edits of the text that it was written from."""
        self._children: list[Candidate] = []
        self._prices: list[float] = []

    @property
    def prices(self) -> Vector:
        """What each edit must add to the score to be worth its length, which every later request will carry."""
        return np.array(self._prices)

    def add(self, edit: Edit, parent: Variant) -> int | None:
        """The edit's number, or None if it is not new, does not fit the parent, or is refused by a guard."""
        number, proposed = len(self.edits), edit
        slot: object = number if edit.action in ("add", "example") else (edit.component, edit.old)
        if (earlier := self._amended(edit, parent)) is not None:
            before = self.edits[earlier]
            text = as_rule(before.text).replace(as_rule(edit.old), as_rule(edit.text)).strip()
            edit, slot = replace(edit, action=before.action, old=before.old, text=text), self._slots[earlier]
        if (earlier is not None and not edit.text) or any(_same(edit, other) for other in self.edits):
            self._search.proposer.remember(proposed, "its worth is measured already")
            return None
        self.edits.append(edit)
        self._slots.append(slot)
        if edit.action == "rewrite":
            self._taken_in[number] = parent.edits
        child = Candidate(parent.candidate.components, parent.candidate.id, (*parent.candidate.edits, edit))
        try:
            child = self._build(self._one_a_slot([number, *parent.edits]), parent.candidate.id).candidate
            fault = self._search.refusal(child)
        except EditError as error:
            fault = str(error)
        if fault:
            del self.edits[number], self._slots[number]
            self._taken_in.pop(number, None)
            self._search.proposer.remember(proposed, f"refused: {fault}")
            self._search.refuse(child, fault, edit.source)
            return None
        self._children.append(child)
        self._prices.append(PRICE * (max(FEWEST_CHARS, child.size - parent.candidate.size, _length(edit)) / 100) ** 0.8)
        return number

    def reject(self, number: int, gain: float) -> None:
        edit = self.edits[number]
        if edit.source != "reflector":  # told that a wording failed, it gives up on the fault
            self._search.proposer.remember(edit, "it did not help")
        self._search.reject(self._children[number], f"{gain:+.2f} for: {as_rule(edit.text or edit.old)}", edit.source)

    def credited(self, variant: Variant, gains: Vector) -> Candidate:
        """The candidate, with each edit's estimated gain written on it."""
        edits = (replace(edit, gain=round(float(gains[self.edits.index(edit)]), 3)) for edit in variant.candidate.edits)
        return replace(variant.candidate, edits=tuple(edits))

    def variant(self, wanted: Sequence[int], parent: Variant) -> Variant:
        """With as many of the edits as fit together and pass the guards. The most wanted comes first."""
        numbers = self._one_a_slot(wanted)
        if whole := self._allowed(numbers, parent):
            return whole
        kept: list[int] = []
        variant = self.seed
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
        old = as_rule(edit.old) if edit.action in ("replace", "delete") else ""
        lines = (e for e in parent.candidate.edits if e.component == edit.component and e.action in ("add", "replace"))
        return next((self.edits.index(other) for other in lines if old and old in as_rule(other.text)), None)


def _length(edit: Edit) -> int:
    """Of a rule that may take a rival's place, and so add less than its own length to its parent."""
    return len(edit.text) if edit.action == "add" else 0


def _same(one: Edit, other: Edit) -> bool:
    return (one.action, one.component, one.old, one.text) == (other.action, other.component, other.old, other.text)
