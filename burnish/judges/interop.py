"""DSPy's examples, predictions and metrics, as cases, drafts and checks."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Literal

import dspy

from burnish.errors import InputError, suggestion
from burnish.files.cases import parse_case
from burnish.judges.check import Check, Judging
from burnish.judges.python import as_finding
from burnish.records import Case, Draft, Finding, to_json
from burnish.records.codec import as_text, fields_as_text


class Scored(dspy.Prediction):  # type: ignore[misc]
    def __bool__(self) -> bool:
        """DSPy's bootstrapping keeps a demo when the metric's result is true."""
        return bool(self.passed)


def output_field(prediction: Any, named: str | None) -> str:
    names = [name for name in prediction.keys() if name != "logprobs"]  # noqa: SIM118  (not a dict)
    if named is None and names:
        return str(names[-1])
    if named not in names:
        raise InputError(f"The prediction has no field '{named}' to judge. {suggestion(str(named), names)}")
    return str(named)


def draft_of(prediction: Any, named: str | None) -> Draft:
    is_record = isinstance(prediction, dspy.Example)
    return Draft(
        as_text(prediction[output_field(prediction, named)] if is_record else prediction), prediction=prediction
    )


def case_from(inputs: Mapping[str, Any], labels: Mapping[str, Any], expected: str | None) -> Case:
    """Every input and label is a field by its own name, and the label named `expected` is the answer."""
    fields = to_json({**inputs, **labels})
    row = {"input": fields_as_text(inputs), "sources": fields.get("sources"), "group": fields.get("group")}
    row["expected"] = fields.get("expected", fields.get(expected) if expected in labels else None)
    case = replace(parse_case(row, "The example", needs_input=False), fields=fields)
    return replace(case, id=case.content_digest[:12])


def split_example(example: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    try:
        return dict(example.inputs()), dict(example.labels())
    except (AttributeError, ValueError):
        raise InputError("Each example must be a dspy.Example on which with_inputs(...) was called.") from None


def case_of(example: Any, prediction: Any, named: str | None) -> Case:
    is_record = isinstance(prediction, dspy.Example)
    return case_from(*split_example(example), output_field(prediction, named) if is_record else named)


class Metric(Check):
    """A DSPy metric, which returns a number, or a prediction with `score` and `feedback`."""

    kind: Literal["metric"] = "metric"
    function: Callable[..., Any]
    examples: dict[str, Any]
    """By case id."""

    def run(self, judging: Judging) -> Finding:
        required = [p for p in inspect.signature(self.function).parameters.values() if p.default is p.empty]
        unused = [None] * sum(p.kind == p.POSITIONAL_OR_KEYWORD for p in required[2:])  # GEPA's metrics take five
        example, prediction = self.examples[judging.case.id], judging.draft.prediction
        if prediction is None:  # the case's own answer is being judged, to see if it can serve as an example
            prediction = dspy.Prediction(**example.labels())
        result = self.function(example, prediction, *unused)
        if isinstance(result, dict | dspy.Example):
            return Finding(float(result["score"]), result.get("feedback") or "", result.get("fix") or "")
        return as_finding(result, self.label)

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind}
