"""Where sentences begin and end."""

import unicodedata
from collections.abc import Iterator
from itertools import groupby

import regex

from burnish.language.korean import HANGUL, morphemes
from burnish.language.words import is_korean

_BULLET = regex.compile(r"^\s*(?:[-*+•]|#{1,6}|>(?!\s*\d))\s+")
_ITEM = regex.compile(r"^[ \t]*\d{1,3}[.)][ \t]+(?!\d+\.)", regex.MULTILINE)
_ABBREVIATIONS = "mr mrs ms dr prof st mt jr sr gen gov sen rep lt col sgt capt rev vs approx fig e.g i.e cf"
_NUMBERED = "no jan feb mar apr jun jul aug sep sept oct nov dec"
_END = regex.compile(
    rf"""(?<!\b(?i:{"|".join(map(regex.escape, _ABBREVIATIONS.split()))})|\b\p{{Lu}})
    (?!(?<=\b(?i:{"|".join(_NUMBERED.split())}))\.\s+\d)
    (?:(?<!\.)\.++["'”’)\]]*+(?=\s+[^\p{{Ll}}\s]))
    |(?<=\s)\.(?=\s)  # tokenised text has a space before its stops, and may be all in lower case
    |(?<![!?])[!?]++["'”’)\]]*+(?=\s+[^\p{{Ll}}\s])
    |[。！？]""",
    regex.VERBOSE,
)


def sentences(text: str) -> list[str]:
    """In NFC, without list markers. A line break ends a sentence, unless the next line goes on in lower case."""
    text = regex.sub(r"(?<=[\p{Ll},]) ?\r?\n ?(?=\p{Ll})", " ", unicodedata.normalize("NFC", text))
    if len(_ITEM.findall(text)) > 1:  # alone, "500." may be the answer itself
        text = _ITEM.sub("", text)
    lines = (_BULLET.sub("", line) for line in text.splitlines())
    parts = (part.strip() for line in lines for part in (_korean if HANGUL.search(line) else _english)(line))
    return [part for part in parts if any(letter.isalnum() for letter in part)]


def _english(line: str) -> Iterator[str]:
    start = 0
    for end in _END.finditer(line):
        yield line[start : end.end()]
        start = end.end()
    yield line[start:]


def _korean(line: str) -> Iterator[str]:
    for _, found in groupby(morphemes(line), key=lambda morpheme: morpheme.sentence):
        parts = list(found)
        sentence = line[parts[0].start : max(part.end for part in parts)]
        yield from [sentence] if is_korean(sentence) else _english(sentence)
