"""Stock phrases and repetition."""

from collections import Counter
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import ClassVar, Literal

from pydantic import Field

from burnish.judges.check import Check, Judging
from burnish.judges.text import Phrase, quoted
from burnish.language.korean import HANGUL
from burnish.language.sentences import sentences
from burnish.language.words import fold, mentions, terms
from burnish.records import Finding, Flag

LEAST_TERMS = 3
RUN_TERMS = 5
TIMES = 3


class Slop(Check):
    inheritable: ClassVar[bool] = True

    kind: Literal["slop"] = "slop"
    each_turn: bool = True
    phrases: tuple[Phrase, ...] = ()
    """Added to the lists."""
    allow: tuple[Phrase, ...] = ()
    penalty: float = Field(0.5, gt=0, le=1)
    """What each stock phrase, and each repetition, costs."""

    @property
    def finding_names(self) -> tuple[str, ...]:
        return "phrases", "repetition"

    def run(self, judging: Judging) -> list[Finding]:
        text, allowed = fold(judging.output), set(map(fold, self.allow))
        listed = [*_list("en"), *(_list("ko") if HANGUL.search(text) else ()), *self.phrases]
        # A phrase that the request or its sources use is the subject, not slop: a product may be called Tapestry.
        given = "\n".join(turn.content for turn in judging.case.prompt)
        used = [p for p in dict.fromkeys(listed) if mentions(text, p, inflected=False) and fold(p) not in allowed]
        used = [phrase for phrase in used if phrase in self.phrases or fold(phrase) not in fold(given)]
        repeated = _repetitions(judging.output)
        return [
            self._finding(
                "phrases",
                used,
                judging.say(f"It uses stock phrases: {quoted(used)}.", f"상투적인 표현을 썼습니다: {quoted(used)}."),
                judging.say(
                    "Use plain, specific words, and no stock phrases.", "상투적인 표현 없이 쉽고 구체적으로 쓰세요."
                ),
            ),
            self._finding(
                "repetition",
                repeated,
                judging.say(
                    f"It repeats itself: {quoted(repeated[:3])}", f"같은 말을 되풀이합니다: {quoted(repeated[:3])}"
                ),
                judging.say("Say each thing once.", "같은 내용은 한 번만 쓰세요."),
            ),
        ]

    def _finding(self, name: str, found: list[str], feedback: str, fix: str) -> Finding:
        flags = tuple(Flag(text, name) for text in found)
        return Finding(max(0, 1 - self.penalty * len(found)), feedback if found else "", fix, check=name, flags=flags)


def _repetitions(text: str) -> list[str]:
    """Sentences that say again what one said, hold a run of words for the third time, or open as the last two did."""
    parts = [(part, tuple(terms(part))) for part in sentences(text) if not part.startswith("|")]
    said: set[frozenset[str]] = set()
    runs: Counter[tuple[str, ...]] = Counter()
    found = []
    for part, words in parts:
        own = [words[at : at + RUN_TERMS] for at in range(len(words) - RUN_TERMS + 1)]
        runs.update(own)
        if (len(words) >= LEAST_TERMS and frozenset(words) in said) or any(runs[run] >= TIMES for run in own):
            found.append(part)
        said.add(frozenset(words))
    named = set(found)
    for _, alike in groupby(parts, key=lambda part: part[1][:LEAST_TERMS]):
        found += (more := [part for part, _ in list(alike)[TIMES - 1 :] if part not in named])
        named.update(more)
    return found


@cache
def _list(language: str) -> list[str]:
    return (Path(__file__).with_name("lists") / f"slop-{language}.txt").read_text(encoding="utf-8").splitlines()
