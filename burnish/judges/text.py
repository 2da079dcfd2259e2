"""Checks on the words of a draft."""

import json
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

import regex
from pydantic import Field, StringConstraints, model_validator

from burnish.judges.check import Check, Judging
from burnish.records import Case, Finding

_TYPOGRAPHY = str.maketrans("’‘“”–—‐", "''\"\"---")
_SPACED_WORD = r"[[\p{L}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}]]"


def fold(text: str) -> str:
    """Without differences of case, spacing, Unicode form or typography."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).casefold().split())


@lru_cache(maxsize=4096)
def _whole(phrase: str) -> regex.Pattern[str]:
    """Matches `pub` but not `public`, and `20` but not `20.5`. Scripts that attach endings match anywhere."""
    phrase = fold(phrase)
    before = rf"(?<!{_SPACED_WORD})" if regex.match(_SPACED_WORD, phrase[0], regex.VERSION1) else ""
    after = rf"(?!{_SPACED_WORD})" if regex.match(_SPACED_WORD, phrase[-1], regex.VERSION1) else ""
    before += r"(?<!\d[.,])" if phrase[0].isdigit() else ""
    after += r"(?![.,]\d)" if phrase[-1].isdigit() else ""
    words = "[ -]".join(map(regex.escape, regex.split(r"(?<=\p{L})[ -](?=\p{L})", phrase)))
    return regex.compile(before + words + after, regex.VERSION1)


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    elif value is not None and (text := str(getattr(value, "text", value)).strip()):
        yield text


def _quoted(texts: list[str]) -> str:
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
        return Finding(0, f"The right answer is {shown}.", "Reply with the answer alone, and nothing else.")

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

    kind: Literal["covers"] = "covers"
    field: str

    @property
    def required_fields(self) -> tuple[str, ...]:
        return (self.field,)

    def missing_field(self, case: Case) -> str | None:
        return None if any(_values(case.get(self.field))) else self.field

    def run(self, judging: Judging) -> Finding:
        values = list(dict.fromkeys(_values(judging.case[self.field])))
        output = fold(judging.output)
        missing = [value for value in values if not _whole(value).search(output)]
        if not missing:
            return Finding(1)
        fix = f"Include all of the given {self.field.replace('_', ' ')}, in the words given."
        return Finding(1 - len(missing) / len(values), f"It leaves out {_quoted(missing)}.", fix)


class BannedPhrases(Check):
    kind: Literal["banned_phrases"] = "banned_phrases"
    phrases: tuple[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)], ...] = Field(min_length=1)

    def run(self, judging: Judging) -> Finding:
        output = fold(judging.output)
        if used := [phrase for phrase in self.phrases if _whole(phrase).search(output)]:
            return Finding(0, f"It uses {_quoted(used)}.", f"Never write {_quoted(list(self.phrases))}.")
        return Finding(1)


class Length(Check):
    kind: Literal["length"] = "length"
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
        for unit, count, least, most in (
            ("words", len(text.split()), self.min_words, self.max_words),
            ("characters", len(text), self.min_chars, self.max_chars),
        ):
            if count < (least or 0) or (most and count > most):
                limits = " and ".join(f"at {word} {n}" for word, n in (("least", least), ("most", most)) if n)
                return Finding(0, f"It has {count} {unit}.", f"Use {limits} {unit}.")
        return Finding(1)
