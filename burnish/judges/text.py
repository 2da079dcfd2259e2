"""Checks on the words of a draft."""

import json
import unicodedata
from collections.abc import Callable, Iterator
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from burnish.judges.check import Check, Judging
from burnish.language.words import count_words, fold, mentions, overlap, rouge
from burnish.records import Case, Draft, Finding, Flag
from burnish.records.codec import as_text

Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    elif value is not None and (text := str(getattr(value, "text", value)).strip()):
        yield text


def quoted(texts: list[str]) -> str:
    return ", ".join(f'"{text}"' for text in texts)


class ExactMatch(Check):
    """The output is the expected text, apart from letter case and spacing, or the same JSON value."""

    kind: Literal["exact_match"] = "exact_match"
    field: str = "expected"
    case_sensitive: bool = False

    @property
    def offline(self) -> bool:
        """Whatever its field is called, the feedback gives the answer away."""
        return True

    @property
    def required_fields(self) -> tuple[str, ...]:
        return (self.field,)

    def run(self, judging: Judging) -> Finding:
        expected = judging.case[self.field]
        if self._matches(judging.output, expected):
            return Finding(1)
        shown = json.dumps(expected, ensure_ascii=False)
        fix = judging.say("Reply with the answer alone, and nothing else.", "다른 말 없이 답만 쓰세요.")
        return Finding(0, judging.say(f"The right answer is {shown}.", f"정답은 {shown}입니다."), fix)

    def _matches(self, output: str, expected: Any) -> bool:
        if not isinstance(expected, str):
            try:
                given = json.loads(output)
                return bool(given == expected and isinstance(given, bool) == isinstance(expected, bool))
            except ValueError:
                expected = json.dumps(expected, ensure_ascii=False)
        if self.case_sensitive:
            return unicodedata.normalize("NFC", output.strip()) == unicodedata.normalize("NFC", expected.strip())
        return fold(output) == fold(expected)


class Covers(Check):
    """The share of the values in a field of the case that appear in the output."""

    inheritable: ClassVar[bool] = True

    kind: Literal["covers"] = "covers"
    field: str

    @property
    def required_fields(self) -> tuple[str, ...]:
        return (self.field,)

    def missing_field(self, case: Case, draft: Draft | None = None) -> str | None:
        return None if any(_values(case.get(self.field))) else self.field

    def run(self, judging: Judging) -> Finding:
        values = list(dict.fromkeys(_values(judging.case[self.field])))
        missing = [value for value in values if not mentions(judging.output, value)]
        if not missing:
            return Finding(1)
        what = self.field.replace("_", " ")
        feedback = judging.say(f"It leaves out {quoted(missing)}.", f"빠진 내용이 있습니다: {quoted(missing)}.")
        fix = judging.say(
            f"Include all of the given {what}, in the words given.", "주어진 내용을 빠짐없이, 주어진 표현대로 넣으세요."
        )
        return Finding(1 - len(missing) / len(values), feedback, fix, flags=tuple(Flag(v, "missing") for v in missing))


class Overlap(Check):
    """The F1 of the word stems, or Korean morphemes, that the output shares with a reference."""

    measure: ClassVar[Callable[[str, str], float]] = overlap

    kind: Literal["overlap", "rouge"] = "overlap"
    field: str = "expected"
    min_score: float = Field(0.8, ge=0, le=1)

    @property
    def required_fields(self) -> tuple[str, ...]:
        return (self.field,)

    def run(self, judging: Judging) -> Finding:
        given = judging.case[self.field]
        references = [as_text(one) for one in (given if isinstance(given, list) else [given])]
        score, nearest = max((type(self).measure(judging.output, reference), reference) for reference in references)
        shown = f'{score:.0%}: "{nearest[:500]}"'
        feedback = judging.say(f"Its words match the reference only to {shown}", f"기준 답변과 겹치는 정도는 {shown}")
        return Finding(score, feedback if score < 1 else "")

    @property
    def offline(self) -> bool:
        return True


class Rouge(Overlap):
    """ROUGE-1 as Google ADK computes it, for scores that can be compared with its own."""

    measure: ClassVar[Callable[[str, str], float]] = rouge

    kind: Literal["rouge"] = "rouge"


class BannedPhrases(Check):
    inheritable: ClassVar[bool] = True

    kind: Literal["banned_phrases"] = "banned_phrases"
    each_turn: bool = True
    phrases: tuple[Phrase, ...] = Field(min_length=1)

    def run(self, judging: Judging) -> Finding:
        if not (found := [phrase for phrase in self.phrases if mentions(judging.output, phrase)]):
            return Finding(1)
        used, every = quoted(found), quoted(list(self.phrases))
        feedback = judging.say(f"It uses {used}.", f"쓰면 안 되는 표현이 있습니다: {used}.")
        fix = judging.say(f"Never write {every}.", f"다음 표현은 쓰지 마세요: {every}.")
        return Finding(0, feedback, fix, flags=tuple(Flag(phrase, "banned") for phrase in found))


class Length(Check):
    kind: Literal["length"] = "length"
    each_turn: bool = True
    min_words: int | None = Field(None, ge=0)
    max_words: int | None = Field(None, ge=1)
    min_chars: int | None = Field(None, ge=0)
    max_chars: int | None = Field(None, ge=1)

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        ranges = [(self.min_words, self.max_words), (self.min_chars, self.max_chars)]
        if ranges == [(None, None)] * 2:
            raise ValueError("give min_words, max_words, min_chars or max_chars")
        if any(least and most and least > most for least, most in ranges):
            raise ValueError("the minimum is above the maximum")
        return self

    def run(self, judging: Judging) -> Finding:
        text = unicodedata.normalize("NFC", judging.output.strip())
        for unit, korean, measure, least, most in (
            ("words", "단어", count_words, self.min_words, self.max_words),
            ("characters", "자", len, self.min_chars, self.max_chars),
        ):
            count = measure(text) if least or most else 0
            if count < (least or 0) or (most and count > most):
                limits = " and ".join(f"at {word} {n}" for word, n in (("least", least), ("most", most)) if n)
                bounds = " ".join(f"{n}{korean} {word}" for word, n in (("이상", least), ("이내", most)) if n)
                fix = judging.say(f"Use {limits} {unit}.", f"분량을 지키세요: {bounds}.")
                return Finding(0, judging.say(f"It has {count} {unit}.", f"분량이 {count}{korean}입니다."), fix)
        return Finding(1)
