"""Korean through Kiwi's morphemes. Kiwi takes a second and 350 MB, so it loads only when Hangul turns up."""

import re
import threading
from functools import cache, lru_cache
from typing import Any, NamedTuple

HANGUL = re.compile("[가-힣]")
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
    with _one_at_a_time:
        tokens = _kiwi().tokenize(text)
    return tuple(Morpheme(t.form, t.tag.partition("-")[0], t.start, t.end, t.sent_position) for t in tokens)


def proper_nouns(text: str) -> set[str]:
    found = morphemes(text) if HANGUL.search(text) else ()
    return {morpheme.form for morpheme in found if morpheme.tag == "NNP" and len(morpheme.form) > 1}
