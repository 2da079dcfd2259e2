"""DSPy's examples, predictions and metrics, as cases, drafts and checks."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Literal

import dspy

from burnish.errors import InputError, ModelError, StoppedError, suggestion
from burnish.files.cases import parse_case
from burnish.files.code import parameters_of
from burnish.judges.check import Check, Judging
from burnish.judges.python import as_finding
from burnish.records import Case, Draft, Finding, Held, Step, to_json
from burnish.records.codec import as_text, fields_as_text

EVERY_FIELD = "*"
_BOOKKEEPING = {"reasoning", "final_reasoning", "rationale", "trajectory", "history", "termination_reason", "logprobs"}
"""What DSPy's modules add to a prediction beside the signature's outputs."""


class Scored(dspy.Prediction):  # type: ignore[misc]
    def __bool__(self) -> bool:
        """DSPy's bootstrapping keeps a demo when the metric's result is true."""
        return bool(self.passed)


def output_field(prediction: Any, named: str | None) -> str:
    """A guess could pass one field while another ships, so only a lone output, or a lone text, is taken unasked."""
    if named is not None:
        if named not in prediction:
            raise InputError(f"The prediction has no field '{named}' to judge. {suggestion(named, prediction.keys())}")
        return named
    outputs = _outputs(prediction)
    texts = [name for name, value in outputs.items() if isinstance(value, str)]
    if len(lone := texts or list(outputs)) != 1:
        raise InputError(f"Name the field to judge, with Judge(..., output=...). {suggestion('', outputs)}")
    return lone[0]


def _outputs(prediction: Any) -> dict[str, Any]:
    fields = dict(prediction.items())
    return {name: value for name, value in fields.items() if name not in _BOOKKEEPING} or fields


def draft_of(prediction: Any, named: str | None) -> Draft:
    if not isinstance(prediction, dspy.Example):
        return Draft(as_text(prediction), prediction=prediction)
    if isinstance(held := vars(prediction).get("gate"), Held):
        if held.reason == "unmeasured":
            raise ModelError(held.verdict.error, lasting=False)
        return replace(
            held.attempts[-1].draft, fault=None if held.verdict.passed else "The program's own gate held it."
        )
    judged = _outputs(prediction) if named == EVERY_FIELD else {"": prediction[output_field(prediction, named)]}
    return Draft(fields_as_text(judged), _tool_steps(prediction), prediction=prediction)


def _tool_steps(prediction: Any) -> tuple[Step, ...]:
    """From ReAct's history. Its last call, `submit`, only hands back the draft, which must not ground itself."""
    steps = []
    for number, event in enumerate(getattr(prediction.get("history"), "messages", ())):
        if results := getattr(batch := event.get("tool_calls"), "tool_call_results", None):
            for call, result in zip(batch.tool_calls, results.tool_call_results, strict=True):
                told = as_text(result.value), call.name, to_json(call.args or {})
                steps.append(Step("tool", "", *told, error=bool(result.is_error), batches=(str(number),)))
    return tuple(step for step in steps if step.name != "submit")


def case_from(inputs: Mapping[str, Any], labels: Mapping[str, Any], expected: str | None) -> Case:
    """Every input and label is a field by its own name, and the label named `expected` is the answer."""
    fields = to_json({**inputs, **labels})
    given = fields.get("sources") or []
    sources = [s if _is_source(s) else as_text(s) for s in (given if isinstance(given, list) else [given])]
    row = {"input": fields_as_text(inputs), "sources": sources, "group": as_text(fields.get("group"))}
    row["expected"] = fields.get("expected", fields.get(expected) if expected in labels else None)
    case = replace(parse_case(row, "The example", needs_input=False), fields=fields)
    return replace(case, id=case.content_digest[:12])


def _is_source(value: Any) -> bool:
    return isinstance(value, dict) and "text" in value and set(value) <= {"text", "date"}


def split_example(example: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    try:
        return dict(example.inputs()), dict(example.labels())
    except AttributeError, ValueError:
        raise InputError("Each example must be a dspy.Example on which with_inputs(...) was called.") from None


def case_of(example: Any, prediction: Any, named: str | None) -> Case:
    is_record = isinstance(prediction, dspy.Example) and bool(prediction.keys())
    return case_from(*split_example(example), output_field(prediction, named) if is_record else named)


class Metric(Check):
    """A DSPy metric, which returns a number, or a prediction with `score` and `feedback`."""

    kind: Literal["metric"] = "metric"
    function: Callable[..., Any]
    examples: dict[str, Any]
    """By case id."""

    def run(self, judging: Judging) -> Finding:
        required = [p for p in parameters_of(self.function).values() if p.default is p.empty]
        unused = [None] * sum(p.kind == p.POSITIONAL_OR_KEYWORD for p in required[2:])  # GEPA's metrics take five
        example, prediction = self.examples[judging.case.id], judging.draft.prediction
        if prediction is None:  # the case's own answer is being judged, to see if it can serve as an example
            prediction = dspy.Prediction(**example.labels())
        result = self.function(example, prediction, *unused)
        if isinstance(result, dict | dspy.Example):
            result = Finding(float(result["score"]), result.get("feedback") or "", result.get("fix") or "")
        finding = as_finding(result, self.label)
        if finding.score is not None and (finding.score < 0 or finding.score > 1):  # its best drafts would go unseen
            raise StoppedError(f"The metric returned {finding.score:g}. Scale it to give scores from 0 to 1.")
        return finding

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind}
