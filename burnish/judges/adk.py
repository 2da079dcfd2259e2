"""Runs Google ADK's own evaluators. No other file imports ADK."""

import asyncio
import inspect
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import PrivateAttr, ValidationInfo, model_validator

from burnish.errors import InputError, suggestion
from burnish.files.adk import keyed
from burnish.files.code import UserCode, load_code
from burnish.judges.check import Judging, StepCheck
from burnish.judges.turns import turns_of
from burnish.records import Case, Draft, Finding
from burnish.records.codec import as_text

_IN_CODE = {
    "tool_trajectory_avg_score": ("trajectory_evaluator", "TrajectoryEvaluator", "expected_tools"),
    "tool_parameter_match": ("_tool_parameter_match_evaluator", "_ToolParameterMatchEvaluator", "expected_tools"),
    "response_match_score": ("final_response_match_v1", "RougeEvaluator", "expected"),
}
_BY_MODEL = {
    "final_response_match_v2": ("final_response_match_v2", "FinalResponseMatchV2Evaluator", "expected"),
    "hallucinations_v1": ("hallucinations_v1", "HallucinationsV1Evaluator", ""),
    "rubric_based_final_response_quality_v1": (
        "rubric_based_final_response_quality_v1",
        "RubricBasedFinalResponseQualityV1Evaluator",
        "",
    ),
    "rubric_based_tool_use_quality_v1": ("rubric_based_tool_use_quality_v1", "RubricBasedToolUseV1Evaluator", ""),
    "rubric_based_multi_turn_trajectory_quality_v1": (
        "rubric_based_multi_turn_trajectory_evaluator",
        "RubricBasedMultiTurnTrajectoryEvaluator",
        "",
    ),
}
_EVALUATORS = _IN_CODE | _BY_MODEL
"""Each one's module and class, and the field that it needs. ADK's registry would import the Vertex SDK."""


class Adk(StepCheck):
    """One of ADK's local metrics, or a custom metric's `function`. A turn that ADK could not score is not a pass."""

    needs_calls: ClassVar[bool] = False

    kind: Literal["adk"] = "adk"
    metric: str
    criterion: dict[str, Any]
    """As in `test_config.json`, with its `threshold`."""
    function: str | None = None
    _code: UserCode | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _usable(self, info: ValidationInfo) -> Self:
        if not (find_spec("google") and find_spec("google.adk")):
            raise ValueError("this check needs ADK: install Burnish with its `adk` extra")
        options = keyed(self.criterion)
        if not isinstance(options.get("threshold"), int | float):
            raise ValueError("the `criterion` needs a `threshold`")
        if self.function:
            try:
                self._code = load_code(self.function, (info.context or {}).get("folder", Path()))
            except InputError as error:
                raise ValueError(str(error)) from None
        elif self.metric not in _EVALUATORS:
            raise ValueError(f"ADK has no local metric '{self.metric}'. {suggestion(self.metric, _EVALUATORS)}")
        elif self.unmetered and "judge_model" not in keyed(options.get("judge_model_options")):
            raise ValueError("name a `judge_model` under `judge_model_options`, or ADK would call one of Google's")
        return self

    @property
    def label(self) -> str:
        return self.name or self.metric

    @property
    def offline(self) -> bool:
        return True

    @property
    def unmetered(self) -> bool:
        return self.metric in _BY_MODEL or "semantic" in as_text(self.criterion)

    def missing_field(self, case: Case, draft: Draft | None = None) -> str | None:
        calls = (call for one in (case, *case.script) for call in one.get("expected_tools", ()))
        exact = self.metric == "tool_trajectory_avg_score" and not keyed(self.criterion).get("ignore_args")
        if exact and not self.function and any(call.get("arguments") is None for call in calls):
            return "arguments"  # to Burnish that means any, and ADK would read it as none
        name = "" if self.function else _EVALUATORS[self.metric][2]
        return name if name and not any(name in one for one in (case, *case.script)) else None

    def run(self, judging: Judging) -> Finding:
        whole = not judging.case.script and ("expected" in judging.case or "expected_tools" in judging.case)
        turns = [judging] if whole else [turn for _, turn in turns_of(judging)]
        with ThreadPoolExecutor(1, "burnish") as pool:  # this thread may be running an event loop
            result = pool.submit(asyncio.run, self._evaluate(turns)).result()
        scores = [turn.score for turn in result.per_invocation_results]
        by_design = self.metric in ("tool_parameter_match", "rubric_based_multi_turn_trajectory_quality_v1")
        undecided = result.overall_score is None or result.overall_eval_status.name not in ("PASSED", "FAILED")
        if undecided or (None in scores and not by_design):
            return Finding(None, "ADK could not score every turn. Its judge may be down.")
        if result.overall_eval_status.name == "PASSED":
            return Finding(1)
        rubrics = (score for turn in result.per_invocation_results for score in turn.rubric_scores or ())
        reasons = " ".join(dict.fromkeys(score.rationale for score in rubrics if not score.score and score.rationale))
        threshold = keyed(self.criterion)["threshold"]
        feedback = f"ADK's {self.metric} is {result.overall_score:.2f}, and must be {threshold:g}. {reasons}"
        return Finding(min(max(result.overall_score / (threshold or 1), 0), 0.99), feedback.strip())

    def describe(self) -> dict[str, Any]:
        return super().describe() | ({"source": self._code.source} if self._code else {})

    async def _evaluate(self, turns: list[Judging]) -> Any:
        from google.adk.evaluation.eval_metrics import BaseCriterion, EvalMetric

        actual, expected = [_actual(turn) for turn in turns], [_expected(turn.case) for turn in turns]
        if self._code:
            metric = EvalMetric(metric_name=self.metric, criterion=BaseCriterion.model_validate(self.criterion))
            result = self._code.call(metric, actual, expected, None)
        else:
            module, name, _ = _EVALUATORS[self.metric]
            kind = getattr(import_module(f"google.adk.evaluation.{module}"), name)
            metric = EvalMetric(metric_name=self.metric, criterion=kind.criterion_type.model_validate(self.criterion))
            result = kind(eval_metric=metric).evaluate_invocations(actual, expected)
        return await result if inspect.isawaitable(result) else result


def _actual(turn: Judging) -> Any:
    events = []
    for call in turn.calls.values():
        asked = {"function_call": {"name": call.name, "args": call.inputs}}
        answered = {"function_response": {"name": call.name, "response": {"result": call.text}}}
        events += [{"author": call.actor or "agent", "content": {"parts": [part]}} for part in (asked, answered)]
    return _invocation(turn.case, turn.output, {"invocation_events": events})


def _expected(case: Case) -> Any:
    calls = [{"name": call["name"], "args": call.get("arguments")} for call in case.get("expected_tools", ())]
    return _invocation(case, as_text(case.expected), {"tool_uses": calls})


def _invocation(case: Case, reply: str, between: dict[str, Any]) -> Any:
    from google.adk.evaluation.eval_case import Invocation

    said, answer = ({"parts": [{"text": text}]} for text in (case.prompt[-1].content, reply))
    return Invocation.model_validate({"user_content": said, "final_response": answer, "intermediate_data": between})
