"""Keeps what users typed in production out of a skill, which every later user's request will carry."""

import unicodedata
from collections.abc import Iterable
from functools import cache

import regex

PHRASE_WORDS = 5
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}]+"
_WORD = regex.compile(rf"({_UNSPACED})|[[\p{{L}}\p{{M}}\p{{N}}]--{_UNSPACED[:-1]}]+", regex.VERSION1)
_JOINED = regex.compile(r"[\p{L}\p{N}]+(?:[@._/:-][\p{L}\p{N}]+)+")
_NAME = regex.compile(r"(?<=[\p{L}\p{N},;][ \t]+|[\[(=])\p{Lu}[\p{L}\p{M}]+")


class Privacy:
    """Compares new text with what came from production and with what is known to be safe.

    Text is lifted when it shares with production, and not with the safe texts: five words in a row, a name, a
    number of three digits or more, an address or code, or any word that is not everyday English.
    """

    def __init__(self, safe: Iterable[str]) -> None:
        self._private: set[str] = set()
        self._safe: set[str] = set()
        self._unread = list(safe)  # most runs see no production text, and need never read these

    def add_safe(self, texts: Iterable[str]) -> None:
        self._unread.extend(texts)

    def add_private(self, texts: Iterable[str]) -> None:
        for text in texts:
            names = {name.casefold() for name in _NAME.findall(_normal(text))}
            self._private |= {mark for mark in _marks(text) if mark in names or _tells(mark)}

    def lifts(self, text: str) -> bool:
        shared = _marks(text) & self._private
        while shared and self._unread:
            self._safe |= _marks(self._unread.pop())
        return bool(shared - self._safe)


def shares_phrase(text: str, others: Iterable[str], words: int, *, unless_in: str) -> bool:
    phrases = _phrases(_words(text), words) - _phrases(_words(unless_in), words)
    return any(phrases & _phrases(_words(other), words) for other in others)


def is_excerpt(text: str, others: Iterable[str]) -> bool:
    return any(f" {' '.join(_words(text))} " in f" {' '.join(_words(other))} " for other in others)


def _normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def _words(text: str) -> list[str]:
    return [match[0] for match in _WORD.finditer(_normal(text).casefold())]


def _phrases(words: list[str], size: int) -> set[str]:
    return {" ".join(words[at : at + size]) for at in range(len(words) - size + 1)}


def _marks(text: str) -> set[str]:
    words = _words(text)
    marks = {*words, *_phrases(words, PHRASE_WORDS), *_JOINED.findall(_normal(text).casefold())}
    # Where words run together or take endings, a name shows as a few characters in a row.
    runs = regex.findall(_UNSPACED, _normal(text))
    return marks | {run[at : at + 3] for run in runs for at in range(len(run) - 2)}


def _tells(mark: str) -> bool:
    if mark.isdigit():
        return len(mark) >= 3
    return len(mark) > 1 and not all(part in _everyday() for part in mark.split("-"))


@cache
def _everyday() -> frozenset[str]:
    from wordfreq import top_n_list

    return frozenset(word for word in top_n_list("en", 8000, wordlist="small") if word.isalpha())
