"""Checks on the form of a draft."""

import json
from functools import cached_property
from itertools import islice
from typing import Any, Literal, NoReturn
from unicodedata import normalize

import regex
from pydantic import Field, field_validator

from burnish.judges.check import Check, Judging
from burnish.records import Finding

MATCH_SECONDS = 2


class Regex(Check):
    kind: Literal["regex"] = "regex"
    pattern: str
    mode: Literal["search", "full", "absent"] = "search"

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            regex.compile(pattern)
        except regex.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        return pattern

    def run(self, judging: Judging) -> Finding:
        find = regex.fullmatch if self.mode == "full" else regex.search
        found = find(normalize("NFC", self.pattern), normalize("NFC", judging.output.strip()), timeout=MATCH_SECONDS)
        form = f"`{self.pattern}`"
        if self.mode == "absent" and found:
            feedback = judging.say(
                f'It contains "{found[0][:200]}".', f'쓰면 안 되는 내용이 있습니다: "{found[0][:200]}".'
            )
            return Finding(
                0, feedback, judging.say(f"Write nothing that matches {form}.", f"{form} 형태는 쓰지 마세요.")
            )
        if self.mode != "absent" and not found:
            fix = judging.say(f"Include text that matches {form}.", f"{form} 형태의 내용을 넣으세요.")
            if self.mode == "full":
                fix = judging.say(f"The whole reply must match {form}.", f"답 전체를 {form} 형태로 쓰세요.")
            return Finding(0, judging.say("It does not have the required form.", "정해진 형식에 맞지 않습니다."), fix)
        return Finding(1)


class JsonSchema(Check):
    """The output is JSON and nothing else: the caller's parser would reject a code fence too."""

    kind: Literal["json_schema"] = "json_schema"
    shape: dict[str, Any] = Field(alias="schema")

    @field_validator("shape")
    @classmethod
    def _is_a_schema(cls, shape: dict[str, Any]) -> dict[str, Any]:
        from jsonschema import SchemaError, validators

        try:
            validators.validator_for(shape).check_schema(shape)
        except SchemaError as error:
            raise ValueError(f"not a JSON Schema: {error.message}") from None
        return shape

    @cached_property
    def _validator(self) -> Any:
        from jsonschema import validators
        from referencing import Registry

        # An empty registry: by default, jsonschema would fetch a remote `$ref`.
        return validators.validator_for(self.shape)(self.shape, registry=Registry())

    def run(self, judging: Judging) -> Finding:
        try:
            value = json.loads(normalize("NFC", judging.output), parse_constant=_not_json)
        except (ValueError, RecursionError) as error:
            faults = [judging.say(f"It is not JSON ({error}).", f"JSON이 아닙니다({error}).")]
        else:
            errors = islice(self._validator.iter_errors(value), 5)
            faults = [f"At {error.json_path}: {error.message[:200]}." for error in errors]
        if not faults:
            return Finding(1)
        shape = json.dumps(self.shape, ensure_ascii=False)
        english = f"Reply with JSON alone, with no code fence, that fits `{shape}`."
        return Finding(0, " ".join(faults), judging.say(english, f"코드 블록 없이 `{shape}`에 맞는 JSON만 쓰세요."))


def _not_json(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON value")
