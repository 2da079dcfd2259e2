"""Tool use: the calls that were made, against those expected."""

from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from statistics import fmean
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, model_validator

from burnish.files.adk import FRAMEWORK_CALLS
from burnish.files.settings import Settings
from burnish.judges.asking import ModelCheck
from burnish.judges.ballots import Ask, Ballot, Poll, Tally
from burnish.judges.check import Check, Judging, StepCheck
from burnish.judges.rubric import YES_NO
from burnish.records import Case, Finding, Step
from burnish.records.codec import as_text
from burnish.records.steps import clipped, format_call

Order = Literal["exact", "in_order", "any_order"]
Names = Annotated[tuple[str, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]
"""Of tools. `*` stands for any text."""
Wanted = dict[str, Any]
SHOWN = 300


@lru_cache(maxsize=4096)
def is_among(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


class _AgainstExpected(StepCheck):
    fix_may_quote_case: ClassVar[bool] = True

    dimension: str = "tool_use"
    only: Names = ("*",)
    ignore: Names = ()
    skip_failed: bool = False
    """Leave out the calls that returned an error."""

    @property
    def required_fields(self) -> tuple[str, ...]:
        return ("expected_tools",)

    def wanted(self, case: Case) -> list[Wanted]:
        return [call for call in case["expected_tools"] if self._counts(call["name"])]

    def made(self, judging: Judging) -> dict[int, Step]:
        calls = judging.calls.items()
        return {at: call for at, call in calls if self._counts(call.name) and not (call.error and self.skip_failed)}

    def _counts(self, name: str) -> bool:
        return is_among(name, self.only) and not is_among(name, (*self.ignore, *FRAMEWORK_CALLS))


class ToolMatch(_AgainstExpected):
    """1 if the expected calls were made, and otherwise 0."""

    kind: Literal["tool_match"] = "tool_match"
    order: Order = "exact"
    arguments: bool = True
    extra_calls: bool = True
    """Whether other calls may be made too, where the order is not `exact`."""

    def run(self, judging: Judging) -> Finding:
        wanted, made = self.wanted(judging.case), self.made(judging)
        pairs = pair_up(wanted, made, "any_order" if self.order == "any_order" else "in_order", self._fits)
        spare = {at: call for at, call in made.items() if at not in pairs}
        if None in pairs:
            return self._missing(judging, wanted[pairs.index(None)], spare)
        if not spare or (self.extra_calls and self.order != "exact"):
            return Finding(1)
        at, call = next(iter(spare.items()))
        shown = clipped(call.call, SHOWN)
        feedback = judging.say(f"It calls {shown}, which was not expected.", f"필요 없는 호출입니다: {shown}.")
        fix = judging.say(
            f"Call `{call.name}` only when the request needs it.", f"`{call.name}` 도구는 꼭 필요할 때만 호출하세요."
        )
        return Finding(0, feedback, fix, step=at)

    def _fits(self, wanted: Wanted, call: Step) -> bool:
        return call.name == wanted["name"] and (
            not self.arguments or wanted.get("arguments", call.inputs) == call.inputs
        )

    def _missing(self, judging: Judging, wanted: Wanted, spare: Mapping[int, Step]) -> Finding:
        if early := next((at for at, call in spare.items() if self._fits(wanted, call)), None):
            order = ", ".join(call["name"] for call in self.wanted(judging.case))
            feedback = judging.say(
                f"It calls {wanted['name']} too early. The order is: {order}.",
                f"{wanted['name']} 호출이 너무 이릅니다. 올바른 순서: {order}.",
            )
            return Finding(0, feedback, step=early)
        at = next((at for at, call in spare.items() if call.name == wanted["name"]), None)
        if at is None:
            return _not_called(judging, wanted, 0)
        given, right = spare[at].inputs, wanted["arguments"]
        wrong = [name for name in {**right, **given} if given.get(name, ...) != right.get(name, ...)]
        return _miscalled(judging, wanted, at, spare[at], wrong, 0)


class Matcher(Settings):
    type: Literal["exact", "casefold", "numeric", "contains", "ignore", "semantic"] = "exact"
    tolerance: float = Field(0, ge=0)

    @model_validator(mode="wrap")
    @classmethod
    def _type_alone(cls, data: Any, handler: Any) -> Any:
        return handler({"type": data} if isinstance(data, str) else data)

    def accepts(self, expected: Any, given: Any) -> bool:
        if self.type == "numeric":
            return {type(expected), type(given)} <= {int, float} and abs(expected - given) <= self.tolerance
        if self.type == "casefold" and type(expected) is type(given) is str:
            return expected.strip().casefold() == given.strip().casefold()
        if self.type == "contains" and type(expected) is type(given) is str:
            return expected in given
        return self.type == "ignore" or bool(expected == given)


Doubt = tuple[str, str, str, str]
"""A tool, its argument, the value expected and the one given."""


class ToolArguments(_AgainstExpected):
    """The share of each expected call's arguments that are right, as a mean over those calls."""

    kind: Literal["tool_arguments"] = "tool_arguments"
    order: Order = "in_order"
    default: Matcher = Matcher()
    matchers: dict[str, Matcher] = Field(default_factory=dict)
    """By the argument's name."""
    votes: int = Field(5, ge=1, le=25)

    def parts(self) -> Sequence[Check]:
        by_model = any(matcher.type == "semantic" for matcher in (self.default, *self.matchers.values()))
        return [_ByMeaning(**dict(self)) if by_model else self]

    def applies_to(self, turn: Case) -> bool:
        return bool(self.wanted(turn))

    def run(self, judging: Judging) -> Finding:
        return self.finding(judging, set())

    def finding(self, judging: Judging, alike: set[Doubt]) -> Finding:
        def wrong(wanted: Wanted, call: Step) -> list[str]:
            return [name for name, doubt in self.differences(wanted, call).items() if doubt not in alike]

        def share(wanted: Wanted, call: Step) -> float:
            return 1 - len(wrong(wanted, call)) / max(1, len(wanted.get("arguments", ())))

        wanted, made = self.wanted(judging.case), self.made(judging)
        pairs = _best_pairs(wanted, made, share) if self.order == "any_order" else self._pairs(wanted, made)
        scores = [0 if at is None else share(call, made[at]) for call, at in zip(wanted, pairs, strict=True)]
        if min(scores, default=1) == 1:
            return Finding(1)
        worst = scores.index(min(scores))
        if (at := pairs[worst]) is None:
            return _not_called(judging, wanted[worst], fmean(scores))
        return _miscalled(judging, wanted[worst], at, made[at], wrong(wanted[worst], made[at]), fmean(scores))

    def differences(self, wanted: Wanted, call: Step) -> dict[str, Doubt | None]:
        """By argument. A model may yet find that a `Doubt` means the same."""
        found: dict[str, Doubt | None] = {}
        for name, value in wanted.get("arguments", {}).items():
            matcher = self.matchers.get(name, self.default)
            if name not in call.inputs:
                found[name] = None
            elif not matcher.accepts(value, call.inputs[name]):
                doubt = call.name, name, as_text(value), as_text(call.inputs[name])
                found[name] = doubt if matcher.type == "semantic" else None
        return found

    def _pairs(self, wanted: Sequence[Wanted], made: Mapping[int, Step]) -> list[int | None]:
        return pair_up(wanted, made, self.order, lambda one, call: call.name == one["name"])


class _ByMeaning(ModelCheck, ToolArguments):
    def ballot(self, judging: Judging) -> Ballot:
        doubts = self._doubts(judging)
        shown = {key: dict(zip(("tool", "argument", "expected", "given"), d, strict=True)) for key, d in doubts.items()}
        question = (
            "For each of the `arguments`, would the given value serve the tool as the expected one does? "
            'Answer under its key, as "a1": {"reason": "...", "answer": "yes" or "no"}.'
        )
        return Ballot(question, dict.fromkeys(doubts, Ask(YES_NO)), {"arguments": shown})

    def findings(self, judging: Judging, tallies: Mapping[str, Tally], poll: Poll) -> Finding:
        doubts = self._doubts(judging)
        if unknown := next((tallies[key] for key in doubts if tallies[key].score is None), None):
            return Finding(None, unknown.reasons)
        return self.finding(judging, {doubt for key, doubt in doubts.items() if tallies[key].score})

    def _doubts(self, judging: Judging) -> dict[str, Doubt]:
        made = self.made(judging).values()
        pairs = ((one, call) for one in self.wanted(judging.case) for call in made if call.name == one["name"])
        doubts = dict.fromkeys(doubt for pair in pairs for doubt in self.differences(*pair).values() if doubt)
        return {f"a{number}": doubt for number, doubt in enumerate(doubts, 1)}


class ToolErrors(StepCheck):
    """The share of the calls that did not fail."""

    kind: Literal["tool_errors"] = "tool_errors"
    dimension: str = "tool_use"

    def run(self, judging: Judging) -> Finding:
        failed = {at: call for at, call in judging.calls.items() if call.error}
        if not failed:
            return Finding(1)
        at, call = next(iter(failed.items()))
        shown, count = f"{clipped(call.call, SHOWN)}: {clipped(call.text, SHOWN)}", len(judging.calls)
        feedback = judging.say(
            f"{len(failed)} of {count} calls failed, the first being {shown}",
            f"호출 {count}번 중 {len(failed)}번이 실패했습니다. 첫 실패: {shown}",
        )
        return Finding(1 - len(failed) / count, feedback, step=at)


def pair_up(
    wanted: Sequence[Any], made: Mapping[int, Step], order: Order, fits: Callable[[Any, Step], bool]
) -> list[int | None]:
    """For each that is wanted, the number of the step that answers it."""
    pairs: list[int | None] = [None] * len(wanted)
    left, places = list(made), list(range(len(wanted)))
    if order == "any_order":  # a call that takes any arguments must not use up one that another needs
        places.sort(key=lambda place: "arguments" not in wanted[place])
    for place in places:
        choices = left[place : place + 1] if order == "exact" else left
        pairs[place] = at = next((at for at in choices if fits(wanted[place], made[at])), None)
        if at is not None and order != "exact":
            left = [other for other in left if other > at or (other < at and order == "any_order")]
    return pairs


def _best_pairs(
    wanted: Sequence[Wanted], made: Mapping[int, Step], share: Callable[[Wanted, Step], float]
) -> list[int | None]:
    from scipy.optimize import linear_sum_assignment

    pairs: list[int | None] = [None] * len(wanted)
    # Any call of the right tool is a little better than none.
    table = [[1e-9 + share(one, call) if call.name == one["name"] else 0 for call in made.values()] for one in wanted]
    for row, column in zip(*linear_sum_assignment(table, maximize=True), strict=True) if wanted and made else ():
        pairs[row] = list(made)[column] if table[row][column] else None
    return pairs


def _not_called(judging: Judging, wanted: Wanted, score: float) -> Finding:
    name, shown = wanted["name"], clipped(format_call(wanted["name"], wanted.get("arguments")), SHOWN)
    feedback = judging.say(f"It should have called {shown}.", f"필요한 호출이 빠졌습니다: {shown}.")
    fix = judging.say(
        f"Call `{name}` whenever the request needs it.", f"요청에 필요하면 반드시 `{name}` 도구를 호출하세요."
    )
    return Finding(score, feedback, fix)


def _miscalled(judging: Judging, wanted: Wanted, at: int, call: Step, names: Sequence[str], score: float) -> Finding:
    given, right = ({n: own[n] for n in names if n in own} for own in (call.inputs, wanted["arguments"]))
    was, should = (clipped(as_text(arguments), SHOWN) for arguments in (given, right))
    feedback = judging.say(
        f"It calls {call.name} with {was}, where {should} was expected.",
        f"{call.name} 호출의 인자가 {was}입니다. 올바른 값: {should}.",
    )
    return Finding(score, feedback, step=at)
