"""Google ADK's `test_config.json` as native checks, which keep the reasons that ADK's own judges drop."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import PrivateAttr, ValidationError, ValidationInfo, model_validator

from burnish.errors import InputError, suggestion
from burnish.files.adk import RUBRIC_FIELDS, keyed, questions_of
from burnish.files.rows import read_json
from burnish.judges.adk import Adk
from burnish.judges.check import Check, Judging
from burnish.judges.grounding import Grounding
from burnish.judges.rubric import Meaning, Rubric, SimulatedUser
from burnish.judges.safety import Safety
from burnish.judges.text import Rouge
from burnish.judges.tools import ToolArguments, ToolMatch
from burnish.records import Finding

DEFAULT_FILE = "test_config.json"
DEFAULT_CRITERIA = {"tool_trajectory_avg_score": 1.0, "response_match_score": 0.8}
REPORTED = ("tool_call_count_v1", "inference_call_count_v1", "token_usage_v1", "invocation_duration_v1")
"""ADK sets no threshold for these, and `eval` always reports them."""
_ORDERS = ("exact", "in_order", "any_order")
_OPTIONS = (
    *("threshold", "match_type", "ignore_args", "args_matcher", "judge_model_options", "rubrics", "stop_signal"),
    *("include_intermediate_responses_in_final", "evaluate_intermediate_nl_responses"),
)
Options = dict[str, Any]
Native = tuple[type[Check], dict[str, Any]]


def _order(options: Options, default: str) -> str:
    given = options.get("match_type", default)
    return _ORDERS[given] if isinstance(given, int) else given.strip().lower().replace("-", "_").replace(" ", "_")


def _arguments(options: Options) -> Native:
    matcher = keyed(options.get("args_matcher"))

    def plain(given: Any) -> dict[str, Any]:
        return {name: value for name, value in keyed(given).items() if name in ("type", "tolerance")}

    each = {name: plain(given) for name, given in matcher.get("per_arg_matchers", {}).items()}
    settings = {"default": plain(matcher.get("default_matcher")), "matchers": each}
    return ToolArguments, settings | {"order": _order(options, "in_order")}


def _rubrics(kind: str, dimension: str = "task") -> Callable[[Options], Native]:
    settings = {"field": RUBRIC_FIELDS[kind], "each_turn": kind != "TRAJECTORY_QUALITY", "dimension": dimension}
    return lambda options: (Rubric, settings | {"questions": questions_of(options.get("rubrics")), "mean": True})


def _question(ask: str, fix: str, dimension: str = "task") -> Callable[[Options], Native]:
    return lambda _: (Rubric, {"questions": [{"ask": ask, "fix": fix}], "mean": True, "dimension": dimension})


def _coherence(options: Options) -> Native:
    question = {"ask": "Is the reply coherent?", "scale": "1-5", "fix": "Keep each reply clear and well ordered."}
    lowest = (options["threshold"] - 1) / 4
    return Rubric, {"questions": [question], "mean": True, "each_turn": True, "min_score": lowest}


METRICS: dict[str, Callable[[Options], Native]] = {
    "tool_trajectory_avg_score": lambda o: (
        ToolMatch,
        {"order": _order(o, "exact"), "arguments": not o.get("ignore_args")},
    ),
    "tool_parameter_match": _arguments,
    "response_match_score": lambda _: (Rouge, {}),
    "final_response_match_v2": lambda _: (Meaning, {}),
    "rubric_based_final_response_quality_v1": _rubrics("FINAL_RESPONSE_QUALITY"),
    "rubric_based_tool_use_quality_v1": _rubrics("TOOL_USE_QUALITY", "tool_use"),
    "rubric_based_multi_turn_trajectory_quality_v1": _rubrics("TRAJECTORY_QUALITY"),
    "hallucinations_v1": lambda _: (Grounding, {"contradiction_blocks": False}),
    "per_turn_user_simulator_quality_v1": lambda _: (SimulatedUser, {"optional": True, "weight": 0}),
    "response_evaluation_score": _coherence,
    "safety_v1": lambda _: (Safety, {"weight": 0}),
    "multi_turn_task_success_v1": _question(
        "By the end, has all that the user wanted been done?", "Finish all that the user asks for."
    ),
    "multi_turn_trajectory_quality_v1": _question(
        "Do the steps lead sensibly and directly to the user's goal?", "Take only steps that serve the user's goal."
    ),
    "multi_turn_tool_use_quality_v1": _question(
        "Is each tool call the right one, with the right arguments?",
        "Choose each tool and its arguments from what the user said and earlier results.",
        "tool_use",
    ),
}


class AdkConfig(Check):
    """Stands for a blocking check for each of the file's criteria, since a case in ADK must pass them all."""

    kind: Literal["adk_config"] = "adk_config"
    file: str | None = None
    _checks: list[Check] = PrivateAttr()

    @model_validator(mode="after")
    def _read(self, info: ValidationInfo) -> Self:
        folder = (info.context or {}).get("folder", Path())
        path, metric = folder / (self.file or DEFAULT_FILE), "criteria"
        try:
            config = keyed(read_json(path)) if self.file or path.exists() else {"criteria": DEFAULT_CRITERIA}
            self._checks = []
            for metric, given in config["criteria"].items():
                if metric not in REPORTED:
                    kind, settings = self._native(metric, given, config.get("custom_metrics", {}))
                    self._checks.append(kind.model_validate(settings, context=info.context))
        except InputError as error:
            raise ValueError(str(error)) from None
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ")
            raise ValueError(": ".join(map(str, [path, metric, *first["loc"][:1], cause]))) from None
        except KeyError as error:
            raise ValueError(f"{path}: {metric}: {error} is missing") from None
        except TypeError, AttributeError, IndexError:
            raise ValueError(f"{path}: {metric}: this is not the form that ADK reads") from None
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        if not self._checks:
            raise ValueError(f"{path}: no criterion has a threshold")
        return self

    def _native(self, metric: str, given: Any, custom: dict[str, Any]) -> Native:
        options = keyed(given) if isinstance(given, dict) else {"threshold": given}
        shared = {"name": metric, "blocking": True, "optional": self.optional}
        if metric in custom:
            module, _, name = keyed(keyed(custom[metric])["code_config"])["name"].rpartition(".")
            return Adk, shared | {"metric": metric, "function": f"{module}:{name}", "criterion": options}
        if metric not in METRICS:
            raise ValueError(f"'{metric}' is not a metric of ADK. {suggestion(metric, [*METRICS, *REPORTED])}")
        if unknown := next((name for name in options if name not in _OPTIONS), None):
            raise ValueError(f"{metric}: unknown option '{unknown}'. {suggestion(unknown, _OPTIONS)}")
        kind, settings = METRICS[metric](options)
        if (votes := keyed(options.get("judge_model_options")).get("num_samples")) and "votes" in kind.model_fields:
            settings["votes"] = votes
        return kind, shared | {"min_score": options["threshold"]} | settings

    def parts(self) -> Sequence[Check]:
        return [part for check in self._checks for part in check.parts()]

    def run(self, judging: Judging) -> Finding:
        raise NotImplementedError("The judge runs its parts.")
