"""Sources as numbered passages, and the choice of those to show when they do not all fit."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain, zip_longest
from math import log

from burnish.language.sentences import sentences
from burnish.language.words import terms
from burnish.records import Source

PASSAGE_CHARS = 500
Excerpts = dict[int, str]
"""Passages by their numbers, in order."""


class Passages:
    def __init__(self, sources: Sequence[Source]) -> None:
        self.texts = dict(enumerate((passage for source in sources for passage in _cut(source)), 1))

    def best_for(self, claims: Sequence[str], room: int, seen: Collection[int] = ()) -> Excerpts:
        """At most `room` characters of the unseen passages. The claims take turns to pick their best match."""
        unseen = {number: text for number, text in self.texts.items() if number not in seen}
        if sum(map(len, unseen.values())) <= room:
            return unseen
        picked: Excerpts = {}
        for number in chain(*zip_longest(*(self._ranked(claim, unseen) for claim in claims)), unseen):
            if number is not None and number not in picked:
                room -= len(unseen[number])
                if room < 0 and picked:
                    break
                picked[number] = unseen[number]
        return dict(sorted(picked.items()))

    def _ranked(self, claim: str, among: Collection[int]) -> list[int]:
        """By the rarity of the terms shared. The passages are of like length, so BM25's other factors add little."""
        scores: defaultdict[int, float] = defaultdict(float)
        for term in sorted(set(terms(claim)) & self._index.keys()):
            for number, count in self._index[term].items():
                scores[number] += log(1 + len(self.texts) / len(self._index[term])) * count / (count + 0.5)
        return sorted((number for number in scores if number in among), key=lambda number: -scores[number])[:200]

    @cached_property
    def _index(self) -> dict[str, Counter[int]]:
        index: defaultdict[str, Counter[int]] = defaultdict(Counter)
        for number, text in self.texts.items():
            for term in terms(text):
                index[term][number] += 1
        return dict(index)


@lru_cache(maxsize=32)
def passages_of(sources: tuple[Source, ...]) -> Passages:
    return Passages(sources)


def _cut(source: Source) -> Iterator[str]:
    """At the ends of sentences and lines. A line keeps its break, so that a table keeps its rows."""
    passage = f"({source.date}) " if source.date else ""
    for line in filter(str.strip, source.text.splitlines()):
        parts = [line.strip()] if len(line) <= PASSAGE_CHARS else sentences(line)
        for piece in chain.from_iterable(
            [p] if len(p) <= PASSAGE_CHARS else textwrap.wrap(p, PASSAGE_CHARS) for p in parts
        ):
            if passage and len(passage) + len(piece) > PASSAGE_CHARS:
                yield passage.strip()
                passage = ""
            passage += f"{piece} "
        passage = f"{passage.rstrip()}\n"
    if passage.strip():
        yield passage.strip()
