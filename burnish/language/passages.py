"""The words around a place in a text. Sources may be long, so this takes no stemmer and no Kiwi."""

import re
from typing import NamedTuple

_REACH = 300
_NEAR = 8
_BREAK = re.compile(r"\n|(?<![A-Z])(?<!\b[A-Z][a-z])[.!?][\"'”’]?\s(?=[^a-z\d])|(?<=[다요])\.")
_WORD = re.compile(r"[가-힣]+|[^\W\d가-힣]+")
_FUNCTION_WORDS = (
    "a an the of in on at to for by with from and or but as is are was were be been has have had will would it its "
    "he she they his her their this that than more about over after s who which not up "
    "이 가 은 는 을 를 의 에 도 로 으로 와 과 에서 약 수 것 등 및 이다 있다 있습 입니 했다 합니"
)
_EMPTY = frozenset(_FUNCTION_WORDS.split())


class Surroundings(NamedTuple):
    before: str
    after: str
    near: frozenset[str]
    korean: bool

    def affinity(self, other: Surroundings) -> int:
        """How many signs there are that two places say the same thing: shared words, and the same neighbours."""
        neighbours = (self.before == other.before) + (self.after == other.after)
        shared = len(self.near & other.near)
        return shared + (neighbours if shared else 0)


def sentence_span(text: str, start: int, end: int) -> tuple[int, int]:
    left = max(start - _REACH, 0)
    for found in _BREAK.finditer(text, left, start + 1):
        left = found.end() if found.end() <= start else left
    stop = _BREAK.search(text, end, end + _REACH)
    return left, stop.end() if stop else min(end + _REACH, len(text))


def sentence_at(text: str, start: int, end: int) -> str:
    return text[slice(*sentence_span(text, start, end))].strip()


def surroundings(text: str, start: int, end: int) -> Surroundings:
    left, right = sentence_span(text, start, end)
    before, after = _stems(text[left:start]), _stems(text[end:right])
    near = [w for w in before if w not in _EMPTY][-_NEAR:] + [w for w in after if w not in _EMPTY][:_NEAR]
    korean = any("가" <= letter <= "힣" for letter in text[left:right])
    return Surroundings("".join(before[-1:]), "".join(after[:1]), frozenset(near), korean)


def _stems(text: str) -> list[str]:
    """Two syllables, or five letters, are enough to tell words apart within a sentence."""
    words = _WORD.findall(text.lower())
    return [w[:2] if w[0] >= "가" else w if w in _EMPTY else w.removesuffix("s")[:5] for w in words]
