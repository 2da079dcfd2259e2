"""Keeps what users typed in production out of a skill, which every later user's request will carry."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import cache, lru_cache

import regex

from burnish.language.korean import HANGUL, proper_nouns

PHRASE_WORDS = 5
HABIT_DRAFTS = 3
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]+"
_WORD = regex.compile(
    rf"\p{{Hangul}}+|{_UNSPACED}|[[\p{{L}}\p{{M}}\p{{N}}]--{_UNSPACED[:-1]}--\p{{Hangul}}]+", regex.V1
)
_JOINED = regex.compile(r"[\p{L}\p{N}]+(?:[@._/:-][\p{L}\p{N}]+)+")
_CAPITALISED = regex.compile(r"(?<=[\p{L}\p{N},;][ \t]+|[\[(=])\p{Lu}\p{Ll}+")
_PARTICULAR = regex.compile(rf"{_CAPITALISED.pattern}|\b\p{{Lu}}{{2,}}\b|\d{{3,}}")
_TRADE_WORDS = (
    "csv e.g emoji emojis english html i.e json korean markdown preamble sql succinct superlatives url xml yaml"
)
_NAMES_THAT_ARE_WORDS = "april autumn bill chase dawn don drew faith frank grace grant guy joy mark max miles summer"


class Privacy:
    """Compares new text with what came from production and with what is known to be safe.

    Text is lifted when it shares with production, and not with the safe texts: five words in a row, a name, a
    number of three digits or more, an address or code, or a word that is not ordinary English.
    """

    def __init__(self, safe: Iterable[str]) -> None:
        self._typed: set[str] = set()
        self._drafted: defaultdict[str, set[str]] = defaultdict(set)
        self._safe: set[str] = set()
        self._unread = list(safe)  # most runs see no production text, and need never read these

    def add_safe(self, texts: Iterable[str]) -> None:
        self._unread.extend(texts)

    def add_private(self, texts: Iterable[str]) -> None:
        for text in texts:
            self._typed |= _marks(text) | proper_nouns(_normal(text))

    def add_drafts(self, case: str, texts: Iterable[str], skill: str = "") -> None:
        """Wording that the writer repeats for several users is its own habit, which a skill may quote to ban it.

        What it echoes from the `skill` that it wrote under is not the user's either.
        """
        given = _marks(skill)
        for text in texts:
            for mark in (_marks(text) | proper_nouns(_normal(text))) - given:
                self._drafted[mark].add(case)

    def allow_shared(self, conversations: Collection[str]) -> None:
        """A task has a vocabulary: words of the language, and phrases of them, that several conversations use.

        A word that any of them writes as a name is no part of it.
        """
        from wordfreq import zipf_frequency

        counts = Counter(mark for text in conversations for mark in _marks(text))
        names = {
            name.casefold() for text in conversations for name in (*particulars(text), *proper_nouns(_normal(text)))
        }

        def plain(word: str) -> bool:
            known = HANGUL.match(word) or word in _ordinary() or zipf_frequency(word, "en") > 0
            return bool(known) and word.isalpha() and word not in names and word not in _first_names()

        self._safe |= {mark for mark, n in counts.items() if n >= HABIT_DRAFTS and all(map(plain, mark.split()))}

    def lifted(self, text: str) -> str | None:
        """The shortest thing that `text` takes from production."""
        return next(iter(self.all_lifted(text)), None)

    def all_lifted(self, text: str) -> list[str]:
        if not (self._typed or self._drafted):
            return []
        names = {name.casefold() for name in _CAPITALISED.findall(_normal(text))} - set(_TRADE_WORDS.split())
        names |= proper_nouns(_normal(text))
        shared = {mark for mark in _marks(text) | names if self._is_private(mark) and (mark in names or _tells(mark))}
        while shared and self._unread:
            safe = self._unread.pop()
            self._safe |= _marks(safe) | proper_nouns(_normal(safe))
        return sorted(sorted(shared - self._safe), key=len)

    def _is_private(self, mark: str) -> bool:
        drafts = len(self._drafted.get(mark, ()))
        return mark in self._typed or (drafts > 0 and not (" " in mark and drafts >= HABIT_DRAFTS))


def shares_phrase(text: str, other: str, words: int, *, unless_in: str) -> bool:
    return bool((_phrases(text, words) & _phrases(other, words)) - _phrases(unless_in, words))


def particulars(text: str) -> set[str]:
    """Its names and long numbers."""
    return set(_PARTICULAR.findall(_normal(text)))


def is_excerpt(text: str, others: Iterable[str]) -> bool:
    return any(f" {' '.join(_words(text))} " in f" {' '.join(_words(other))} " for other in others)


def _normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


@lru_cache(maxsize=64)
def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(_normal(text).casefold()))


@lru_cache(maxsize=64)
def _phrases(text: str, size: int) -> frozenset[str]:
    words = _words(text)
    return frozenset(" ".join(words[at : at + size]) for at in range(len(words) - size + 1))


def _marks(text: str) -> set[str]:
    marks = {*_words(text), *_phrases(text, PHRASE_WORDS), *_JOINED.findall(_normal(text).casefold())}
    # Where words run together, a name shows as a few characters in a row.
    runs = regex.findall(_UNSPACED, _normal(text))
    return marks | {run[at : at + 3] for run in runs for at in range(len(run) - 2)}


def _tells(mark: str) -> bool:
    if mark.isdigit():
        return len(mark) >= 3
    if " " not in mark and HANGUL.match(mark):  # a Korean word tells only as a proper noun
        return False
    return len(mark) > 1 and not all(part in _ordinary() for part in regex.split("[-/]", mark))


@cache
def _first_names() -> frozenset[str]:
    from faker.providers.person.en_US import Provider

    return frozenset({name.casefold() for name in Provider.first_names} - set(_NAMES_THAT_ARE_WORDS.split()))


@cache
def _ordinary() -> frozenset[str]:
    from wordfreq import top_n_list

    words = {word for word in top_n_list("en", 30_000, wordlist="small") if word.isalpha()}
    return frozenset((words - _first_names()) | set(_TRADE_WORDS.split()))
