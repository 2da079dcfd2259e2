"""The checks that a configuration can name."""

from typing import Annotated, Any

from pydantic import PlainValidator, ValidationInfo

from burnish.errors import suggestion
from burnish.judges.adk import Adk
from burnish.judges.adk_config import AdkConfig
from burnish.judges.check import Check
from burnish.judges.collaboration import FirstFailure, Handoffs, Loops, Roles
from burnish.judges.conduct import ForbiddenTools, RequiredOrder, ToolLeaks
from burnish.judges.efficiency import Efficiency
from burnish.judges.facts import Facts
from burnish.judges.grounding import Grounding
from burnish.judges.python import Python
from burnish.judges.rubric import Meaning, Rubric, SimulatedUser
from burnish.judges.safety import Safety
from burnish.judges.slop import Slop
from burnish.judges.structure import JsonSchema, Regex
from burnish.judges.text import BannedPhrases, Covers, ExactMatch, Length, Overlap, Rouge
from burnish.judges.tools import ToolArguments, ToolErrors, ToolMatch

KINDS: dict[str, type[Check]] = {
    check.model_fields["kind"].default: check
    for check in (
        *(BannedPhrases, Covers, ExactMatch, Length, Overlap, Rouge, JsonSchema, Regex, Python),
        *(Facts, Grounding, Meaning, Rubric, Safety, Slop),
        *(ToolArguments, ToolErrors, ToolMatch, ForbiddenTools, RequiredOrder, ToolLeaks),
        *(FirstFailure, Handoffs, Loops, Roles, Efficiency, SimulatedUser, Adk, AdkConfig),
    )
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
