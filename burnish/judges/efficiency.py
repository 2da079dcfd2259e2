"""What a draft took to make."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from burnish.judges.check import Judging, StepCheck
from burnish.judges.collaboration import repeats
from burnish.records import Draft, Finding

_MEASURES = {
    "tokens": ("tokens", "토큰"),
    "cost": ("US dollars", "비용(달러)"),
    "seconds": ("seconds", "시간(초)"),
    "model_calls": ("model calls", "모델 호출"),
    "tool_calls": ("tool calls", "도구 호출"),
    "repeated_calls": ("repeated calls", "반복 호출"),
}


def measures(draft: Draft) -> dict[str, float | None]:
    """None where the runner does not report it."""
    usage, calls = draft.usage, draft.calls
    return {
        "tokens": usage.tokens if usage else None,
        "cost": usage.cost if usage else None,
        "seconds": draft.seconds,
        "model_calls": usage.calls if usage and usage.calls else None,
        "tool_calls": len(calls),
        "repeated_calls": sum(at in calls for at in repeats(draft.steps)),
    }


class Efficiency(StepCheck):
    """A finding for each limit: 1 within it, and less the further it is passed."""

    needs_calls: ClassVar[bool] = False

    kind: Literal["efficiency"] = "efficiency"
    dimension: str = "efficiency"
    max_tokens: int | None = Field(None, ge=1)
    max_cost: float | None = Field(None, gt=0)
    max_seconds: float | None = Field(None, gt=0)
    max_model_calls: int | None = Field(None, ge=1)
    max_tool_calls: int | None = Field(None, ge=0)
    max_repeated_calls: int | None = Field(None, ge=0)

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if not self.finding_names:
            raise ValueError(f"give a limit: {', '.join(f'max_{name}' for name in _MEASURES)}")
        return self

    @property
    def finding_names(self) -> tuple[str, ...]:
        return tuple(name for name in _MEASURES if getattr(self, f"max_{name}") is not None)

    def run(self, judging: Judging) -> list[Finding]:
        used = measures(judging.draft)
        return [self._finding(judging, name, used[name], getattr(self, f"max_{name}")) for name in self.finding_names]

    def _finding(self, judging: Judging, name: str, used: float | None, limit: float) -> Finding:
        english, korean = _MEASURES[name]
        if used is None:
            why = "The model has no known price." if judging.draft.usage and name == "cost" else ""
            return Finding(None, why or f"The draft comes with no count of its {english}.", check=name)
        if used <= limit:
            return Finding(1, check=name)
        feedback = judging.say(
            f"It takes {used:,g} {english}, and the limit is {limit:,g}.",
            f"{korean} 한도를 넘었습니다: {used:,g} (한도 {limit:,g}).",
        )
        fix = judging.say(
            "Take the fewest steps that do the job, and use a result that you have instead of asking again.",
            "꼭 필요한 단계만 거치고, 이미 얻은 결과는 다시 조회하지 마세요.",
        )
        score = (limit + 1) / (used + 1) if name.endswith("calls") else limit / used
        return Finding(score, feedback, fix if judging.draft.steps else "", check=name)
