"""The amounts of a text, sorted so that a draft's figure is looked up and not searched for."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from burnish.language.amounts import Amount, amounts, normalized
from burnish.language.passages import Surroundings, sentence_at, surroundings

MOST_CANDIDATES = 200
"""Keeps the time linear when a source repeats one figure."""


class Place(NamedTuple):
    """An amount in its text."""

    owner: Index
    number: int

    @property
    def amount(self) -> Amount:
        return self.owner.amounts[self.number]

    @property
    def written(self) -> str:
        return self.owner.text[self.amount.start : self.amount.end]

    @property
    def sentence(self) -> str:
        return sentence_at(self.owner.text, self.amount.start, self.amount.end)

    @property
    def around(self) -> Surroundings:
        return self.owner.around(self.number)


class Index:
    """The amounts of one text, by size."""

    def __init__(self, text: str) -> None:
        self.text = normalized(text)
        self.amounts = amounts(self.text)
        self.dimensions = Counter(a.readings[0].dimension for a in self.amounts if not (a.label or a.vague))
        self._around: dict[int, Surroundings] = {}
        sizes: dict[str, set[tuple[float, int]]] = defaultdict(set)
        for number, amount in enumerate(self.amounts):
            for value, unit in amount.readings:
                sizes["written"].add((value, number))
                if unit:
                    sizes[unit.dimension].add((unit.in_base(value), number))
            if amount.scale > 1 or amount.value >= 1000:
                sizes["digits"].add((nonzero_digits(amount.value), number))
        self._sizes = {name: sorted(pairs) for name, pairs in sizes.items()}

    def places(self) -> Iterator[Place]:
        return (Place(self, number) for number in range(len(self.amounts)))

    def around(self, number: int) -> Surroundings:
        if number not in self._around:
            self._around[number] = surroundings(self.text, self.amounts[number].start, self.amounts[number].end)
        return self._around[number]

    def near(self, key: str, value: float, margin: float) -> Iterator[Place]:
        """From `value` outwards."""
        pairs, margin = self._sizes.get(key, []), margin + abs(value) * 1e-9
        low, high = bisect_left(pairs, (value - margin, -1)), bisect_right(pairs, (value + margin, math.inf))
        middle = bisect_left(pairs, (value - abs(value) * 1e-9, -1), low, high)
        for at in range(max(low, middle - MOST_CANDIDATES), min(high, middle + MOST_CANDIDATES)):
            yield Place(self, pairs[at][1])


indexed = lru_cache(maxsize=64)(Index)


def nonzero_digits(value: float) -> float:
    """The same for 7조 6천억 and 7조 6천만."""
    return float(f"{value:.14e}".partition("e")[0].replace(".", "").replace("0", "") or 0)
