"""Checks on the form of a draft."""

import json
from functools import cached_property
from itertools import islice
from typing import Any, Literal, NoReturn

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
        found = find(self.pattern, judging.output.strip(), timeout=MATCH_SECONDS)
        if self.mode == "absent" and found:
            return Finding(0, f'It contains "{found[0][:200]}".', f"Write nothing that matches `{self.pattern}`.")
        if self.mode != "absent" and not found:
            fix = "The whole reply must match" if self.mode == "full" else "Include text that matches"
            return Finding(0, "It does not have the required form.", f"{fix} `{self.pattern}`.")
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
            value = json.loads(judging.output, parse_constant=_not_json)
        except (ValueError, RecursionError) as error:
            faults = [f"It is not JSON ({error})."]
        else:
            errors = islice(self._validator.iter_errors(value), 5)
            faults = [f"At {error.json_path}: {error.message[:200]}." for error in errors]
        if not faults:
            return Finding(1)
        shape = json.dumps(self.shape, ensure_ascii=False)
        return Finding(0, " ".join(faults), f"Reply with JSON alone, with no code fence, that fits `{shape}`.")


def _not_json(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON value")
