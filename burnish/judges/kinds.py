"""The checks that a configuration can name."""

from typing import Annotated, Any

from pydantic import PlainValidator, ValidationInfo

from burnish.errors import suggestion
from burnish.judges.check import Check
from burnish.judges.facts import Facts
from burnish.judges.grounding import Grounding
from burnish.judges.python import Python
from burnish.judges.rubric import Meaning, Rubric
from burnish.judges.safety import Safety
from burnish.judges.slop import Slop
from burnish.judges.structure import JsonSchema, Regex
from burnish.judges.text import BannedPhrases, Covers, ExactMatch, Length, Overlap

KINDS: dict[str, type[Check]] = {
    "banned_phrases": BannedPhrases,
    "covers": Covers,
    "exact_match": ExactMatch,
    "grounding": Grounding,
    "facts": Facts,
    "json_schema": JsonSchema,
    "length": Length,
    "meaning": Meaning,
    "overlap": Overlap,
    "python": Python,
    "regex": Regex,
    "rubric": Rubric,
    "safety": Safety,
    "slop": Slop,
}


def _check(given: Any, info: ValidationInfo) -> Check:
    if isinstance(given, Check):
        return given
    if callable(given):
        return Python(function=given)
    if not isinstance(given, dict) or "kind" not in given:
        raise ValueError("a check needs a `kind`, as in {kind: length, max_words: 40}")
    if (kind := str(given["kind"])) not in KINDS:
        raise ValueError(f"unknown kind '{kind}'. {suggestion(kind, KINDS)}")
    return KINDS[kind].model_validate(given, context=info.context)


AnyCheck = Annotated[Check, PlainValidator(_check)]
