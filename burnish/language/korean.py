"""Korean through Kiwi's morphemes. Kiwi takes a second and 350 MB, so it loads only when Hangul turns up."""

import re
import threading
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

HANGUL = re.compile("[가-힣]")
PIECE_CHARS = 20_000
_SENTENCE_END = re.compile(r"(?<=[다요][.!?])\s+|\n\s*\n")
_SPACE = re.compile(r"\s+")
_one_at_a_time = threading.Lock()


class Morpheme(NamedTuple):
    form: str
    tag: str
    """From the Sejong tag set: N* nouns, V* predicates, J* particles, E* endings, X* affixes, S* symbols."""
    start: int
    end: int
    sentence: int


@cache
def _kiwi() -> Any:
    from kiwipiepy import Kiwi

    return Kiwi(num_workers=1, load_multi_dict=False, load_typo_dict=False)


@lru_cache(maxsize=2048)
def morphemes(text: str) -> tuple[Morpheme, ...]:
    """`text` must be in NFC."""
    found: list[Morpheme] = []
    for at, piece in _pieces(text):
        with _one_at_a_time:
            tokens = _kiwi().tokenize(piece)
        first = found[-1].sentence + 1 if found else 0
        found += (
            Morpheme(t.form, t.tag.partition("-")[0], at + t.start, at + t.end, first + t.sent_position) for t in tokens
        )
    return tuple(found)


def _pieces(text: str) -> Iterator[tuple[int, str]]:
    """Each after its offset. Kiwi's time grows with the square of a text's length, which tells past this size."""
    start = 0
    while len(text) > (least := start + PIECE_CHARS):
        if not (gap := _SENTENCE_END.search(text, least, least + PIECE_CHARS) or _SPACE.search(text, least)):
            break
        yield start, text[start : gap.end()]
        start = gap.end()
    yield start, text[start:]


def proper_nouns(text: str) -> set[str]:
    found = morphemes(text) if HANGUL.search(text) else ()
    return {morpheme.form for morpheme in found if morpheme.tag == "NNP" and len(morpheme.form) > 1}
