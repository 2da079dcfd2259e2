"""A check that the user wrote as a function."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import PrivateAttr, ValidationInfo, model_validator

from burnish.errors import InputError
from burnish.files.code import UserCode, load_code, takes
from burnish.judges.check import Check, Judging
from burnish.records import Finding


class Python(Check):
    """`function(case, output)` returns a bool, a score from 0 to 1, or a `Finding`.

    With a parameter named `draft`, it gets the steps and usage too.
    """

    fix_may_quote_case: ClassVar[bool] = True

    kind: Literal["python"] = "python"
    function: str | Callable[..., Any]
    needs: tuple[str, ...] = ()
    _code: UserCode = PrivateAttr()
    _takes_draft: bool = PrivateAttr()

    @model_validator(mode="after")
    def _load(self, info: ValidationInfo) -> Self:
        try:
            self._code = load_code(self.function, (info.context or {}).get("folder", Path()))
        except InputError as error:
            raise ValueError(str(error)) from None
        self._takes_draft = takes(self._code.call, "draft")
        return self

    @property
    def label(self) -> str:
        return self.name or getattr(self._code.call, "__name__", self.kind)

    @property
    def required_fields(self) -> tuple[str, ...]:
        return self.needs

    def run(self, judging: Judging) -> Finding:
        more = {"draft": judging.draft} if self._takes_draft else {}
        return as_finding(self._code.call(judging.case, judging.output, **more), self.label)

    def describe(self) -> dict[str, Any]:
        named = self.function if isinstance(self.function, str) else self.label
        return super().describe() | {"function": named, "source": self._code.source}


def as_finding(result: Any, label: str) -> Finding:
    if isinstance(result, Finding):
        return result
    if not hasattr(result, "__float__"):
        raise TypeError(f"it returned {type(result).__name__}, not a bool, a number or a Finding")
    return Finding(float(result), "" if float(result) == 1 else f"It falls short on the '{label}' check.")
