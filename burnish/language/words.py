"""Comparing and counting words. English ones are split at spaces, and Korean ones into morphemes."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import regex

from burnish.language.korean import HANGUL, Morpheme, morphemes

_TYPOGRAPHY = str.maketrans("’‘“”–—‐", "''\"\"---")
_SPACED = r"[[\p{L}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}]]"
_WORD = regex.compile(rf"\d+(?:[.,]\d+)+|{_SPACED}+(?:'\p{{L}}+)?|[\p{{L}}\p{{N}}]", regex.V1)
_ROUGE_WORD = regex.compile(rf"(?:{_SPACED}\p{{M}}*)+|[\p{{L}}\p{{N}}]\p{{M}}*", regex.V1)
_JOINED = regex.compile(f"{_SPACED}{{2}}", regex.V1)
_HYPHEN = regex.compile(r"(?<=\p{L})-(?=\p{L})")
_NUMBER_BEGUN, _NUMBER_GOES_ON = regex.compile(r"\d(?:[.,]|[천만억조]+ ?)$"), regex.compile(r"\d[.,]\d")
_NEGATIONS = frozenset({"no", "not", "never", "cannot", "neither", "none", "nothing", "without"})
_CONTENT = ("NN", "NP", "NR", "VV", "VA", "XR", "MM", "MA", "IC", "SL", "SH", "SN", "W_")
_NEGATING_PREFIXES = frozenset("불부비미무")


class Unit(NamedTuple):
    """A Korean content morpheme, with any prefix: 불가능 is one unit, and is not 가능."""

    form: str
    start: int
    negated: bool = False
    adjective: bool = False


def fold(text: str) -> str:
    """Without differences of case, spacing, Unicode form or typography."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).casefold().split())


def is_korean(text: str) -> bool:
    """A Korean text may hold many English names, and a syllable says about as much as three letters."""
    text = "" if text.isascii() else unicodedata.normalize("NFC", text)
    return 3 * len(HANGUL.findall(text)) > len(regex.findall("[A-Za-z]", text))


def count_words(text: str) -> int:
    """A Korean word is a content morpheme with its particles and endings, however the text is spaced."""
    text = unicodedata.normalize("NFC", text)
    if not HANGUL.search(text):
        return len(text.split())
    found = morphemes(text)
    in_a_number = {b.start for a, b in pairwise(found) if a.tag in ("SN", "NR") and a.end == b.start}
    return sum(m.tag.startswith((*_CONTENT, "VX", "VCN")) and m.start not in in_a_number for m in found)


def mentions(text: str, phrase: str, *, inflected: bool = True) -> bool:
    """Whether the phrase stands in the text as whole words, or in Korean as whole morphemes in any inflection."""
    text, phrase = _folded(text), _folded(phrase)
    if not (HANGUL.search(phrase) and HANGUL.search(text)):
        return any(_whole(text, phrase))
    if places := list(_whole(text, phrase)):
        starts, ends = _edges(text)
        if any(start in starts and end in ends for start, end in places):
            return True
    return inflected and _inflected(text, phrase)


def terms(text: str) -> list[str]:
    """The stems of the words, or the Korean content morphemes."""
    text = fold(text)
    if HANGUL.search(text):
        return [unit.form for unit in _units(text)]
    return [_stem(word) for word in _WORD.findall(text)]


def overlap(text: str, reference: str) -> float:
    """The F1 of the terms that they share, halved if one is negated and the other is not."""
    score = _f1(terms(text), terms(reference))
    return score if _is_negated(text) == _is_negated(reference) else score / 2


def rouge(text: str, reference: str) -> float:
    """ROUGE-1 on Porter stems. Korean gets `overlap`, since syllables would score opposites as nearly the same."""
    text, reference = (unicodedata.normalize("NFKC", one).lower() for one in (text, reference))
    if HANGUL.search(text + reference):
        return overlap(text, reference)
    return _f1(*([_porter(word) for word in _ROUGE_WORD.findall(one)] for one in (text, reference)))


def _f1(given: list[str], wanted: list[str]) -> float:
    return 2 * (Counter(given) & Counter(wanted)).total() / max(len(given) + len(wanted), 1)


@lru_cache(maxsize=65_536)
def _porter(word: str) -> str:
    from nltk.stem.porter import PorterStemmer

    return str(PorterStemmer().stem(word)) if len(word) > 3 and word.isascii() else word


_folded = lru_cache(maxsize=512)(fold)


def _whole(text: str, phrase: str) -> Iterator[tuple[int, int]]:
    """Finds `pub` but not `public`, and `20` but not `20.5`. Scripts that attach endings match anywhere.

    Between letters, a hyphen and a space are the same. A pattern for each phrase would take 1 ms to compile.
    """
    spaced, wanted, start = text.replace("-", " "), phrase.replace("-", " "), -1
    while wanted and (start := spaced.find(wanted, start + 1)) >= 0:
        end = start + len(phrase)
        before, found, after = text[max(0, start - 12) : start], text[start:end], text[end : end + 2]
        in_a_word = _JOINED.match(before[-1:] + phrase[0]) or _JOINED.match(phrase[-1] + after[:1])
        in_a_number = (phrase[0].isdigit() and _NUMBER_BEGUN.search(before)) or _NUMBER_GOES_ON.match(
            phrase[-1] + after
        )
        if not (in_a_word or in_a_number) and _HYPHEN.sub(" ", found) == _HYPHEN.sub(" ", phrase):
            yield start, end


def _edges(text: str) -> tuple[set[int], set[int]]:
    """Where a Korean phrase may start, and where it may end."""
    found = morphemes(text)
    after_spaces = {0, *(at + 1 for at, letter in enumerate(text) if letter == " ")}
    starts = {m.start for m in found} - {m.end for m in found if _negates_next(m)} | after_spaces
    # 가능 is not said by 가능하지 않다.
    denied = {unit.start + len(unit.form) for unit in _units(text) if unit.negated and unit.adjective}
    return starts, {m.end for m in found} - denied


def _inflected(text: str, phrase: str) -> bool:
    """The same content morphemes in a row. A phrase that ends in a predicate must also agree in its negation."""
    wanted, units = _units(phrase), _units(text)
    spelled, predicate = "".join(unit.form for unit in wanted), morphemes(phrase)[-1].tag.startswith("E")
    if len(spelled) < 2 and not predicate:
        return False
    for first in range(len(units)):
        if spelled[:1].isdigit() and first and units[first - 1].form[-1] in "천만억조":  # 5천 원 is not in 3만 5천 원
            continue
        run = ""
        for unit in units[first : first + len(spelled)]:
            run += unit.form
            if run == spelled and (not (predicate or unit.adjective) or unit.negated == wanted[-1].negated):
                return True
            if not spelled.startswith(run):
                break
    return False


def _negates_next(morpheme: Morpheme) -> bool:
    return morpheme.tag == "XPN" and morpheme.form in _NEGATING_PREFIXES


@lru_cache(maxsize=2048)
def _units(text: str) -> tuple[Unit, ...]:
    units: list[Unit] = []
    prefix, denied = "", False
    for form, tag, start, *_ in morphemes(text):
        if tag == "XPN":
            prefix += form
        elif tag == "MAG" and form in ("안", "못"):
            denied = True
        elif units and denied and tag == "VV" and form in ("되", "하"):  # 환불 안 됩니다 denies 환불됩니다
            units[-1], denied = units[-1]._replace(negated=True), False
        elif units and (tag == "VCN" or (tag == "VX" and form in ("않", "못하", "말"))):
            units[-1] = units[-1]._replace(negated=not units[-1].negated)
        elif len(units) > 1 and units[-1].form == "수" and form in ("없", "없이"):  # 할 수 없다
            units[-2:] = [units[-2]._replace(negated=not units[-2].negated)]
        elif units and tag == "XSA":
            units[-1] = units[-1]._replace(adjective=True)
        elif units and tag == "XSN" and form != "들":
            units[-1] = units[-1]._replace(form=units[-1].form + form)
        elif tag.startswith(_CONTENT):
            units.append(Unit(prefix + (_stem(form) if tag == "SL" else form), start, denied))
            prefix, denied = "", False
    return tuple(units)


def _is_negated(text: str) -> bool:
    text = fold(text)
    if HANGUL.search(text):
        return any(unit.negated or unit.form in ("없", "불가능", "불가") for unit in _units(text))
    return any(word in _NEGATIONS or word.endswith("n't") for word in _WORD.findall(text))


@lru_cache(maxsize=65_536)
def _stem(word: str) -> str:
    return str(_stemmer()("english").stemWord(word))  # one for each word: a stemmer is not safe across threads


@cache
def _stemmer() -> Any:
    from snowballstemmer import stemmer

    return stemmer
