"""The edits that a search has collected, and the candidate that any choice of them makes."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from burnish.optimizers.gepa_edits.credit import Vector
from burnish.optimizers.search import Search
from burnish.records import Candidate, Edit
from burnish.skills.edits import EditError, as_rule

PRICE = 0.004
"""In points of score, for 100 characters. A longer edit pays a little less for each."""
FEWEST_CHARS = 50
"""Even an edit that adds nothing pays for this many, so that no line is changed without cause."""
_APPENDING = ("add", "example")


@dataclass(frozen=True)
class Variant:
    candidate: Candidate
    edits: frozenset[int]
    """The numbers of the edits in it, with those that a rewrite took in."""
    applied: tuple[int, ...] = ()
    """The number of each of the candidate's edits."""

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
        own = [n for n in parent.applied if self.edits[n].component == edit.component]
        slot: object = number if edit.action in _APPENDING else (edit.component, edit.old)
        if edit.action == "rewrite":  # it builds on the parent's rewrite, and is no rival of that
            slot = (edit.component, *(n for n in own if n in self._taken_in))
        earlier = next((n for n in own if _amended(self.edits[n], edit) is not None), None)
        if earlier is not None:
            before, slot = self.edits[earlier], self._slots[earlier]
            edit = replace(edit, action=before.action, old=before.old, text=_amended(before, edit) or "")
        if (earlier is not None and not edit.text) or any(edit.wording == other.wording for other in self.edits):
            self._search.proposer.remember(proposed, "its worth is measured already")
            return None
        self.edits.append(edit)
        self._slots.append(slot)
        if edit.action == "rewrite":
            self._taken_in[number] = parent.edits - {n for n in own if _overlooked(self.edits[n], edit)}
        child = Candidate(parent.candidate.components, parent.candidate.id, (*parent.candidate.edits, edit))
        try:
            child = self._build(self._one_a_slot([number, *parent.applied]), parent.candidate.id).candidate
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
        self._search.proposer.failed.append(edit)
        if edit.source != "reflector":  # told that a wording failed, it gives up on the fault
            self._search.proposer.remember(edit, "it did not help")
        self._search.reject(self._children[number], f"{gain:+.2f} for: {as_rule(edit.text or edit.old)}", edit.source)

    def credited(self, variant: Variant, gains: Vector) -> Candidate:
        """The candidate, with each edit's estimated gain written on it."""
        edits = (replace(self.edits[number], gain=round(float(gains[number]), 3)) for number in variant.applied)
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
                last, taken_in = rewrites[-1], self._taken_in[rewrites[-1]]
                own = [n for n in own if n >= last or (n not in taken_in and self.edits[n].action in _APPENDING)]
                counted |= {n for n in taken_in if self.edits[n].component == name}
            components[name] = self._search.guards.apply(text, [self.edits[n] for n in own])
            applied += own
        if components == self._search.seed.components:
            return self.seed
        candidate = Candidate(components, parent, tuple(self.edits[number] for number in sorted(applied)))
        return Variant(candidate, frozenset({*applied, *counted}), tuple(sorted(applied)))


def _amended(earlier: Edit, edit: Edit) -> str | None:
    """The earlier edit's text after this edit, if this one changes it."""
    if earlier.action not in ("add", "replace") or edit.action not in ("replace", "delete"):
        return None
    form = as_rule if earlier.action == "add" else _as_lines
    text, old = form(earlier.text), form(edit.old)
    return text.replace(old, form(edit.text)).strip() if old and old in text else None


def _as_lines(text: str) -> str:
    return text.strip().replace("\r\n", "\n")


def _overlooked(earlier: Edit, rewrite: Edit) -> bool:
    """A reflector rewords its own rules, but tends to leave out examples and the checks' fixes."""
    return earlier.source != "reflector" and as_rule(earlier.text) not in as_rule(rewrite.text)


def _length(edit: Edit) -> int:
    """Of a rule that may take a rival's place, and so add less than its own length to its parent."""
    return len(edit.text) if edit.action == "add" else 0
