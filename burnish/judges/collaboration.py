"""How the agents of a team work together."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import ClassVar, Literal

from pydantic import Field

from burnish.judges.asking import ModelCheck
from burnish.judges.ballots import Ask, Ballot, Poll, Tally
from burnish.judges.check import Judging, StepCheck
from burnish.judges.tools import SHOWN, Names, is_among, pair_up
from burnish.records import Finding, Step, to_json
from burnish.records.steps import transcript


class Handoffs(StepCheck):
    """The work passes only along the `allowed` ways or, without those, through the case's `expected_agents`."""

    fix_may_quote_case: ClassVar[bool] = True

    kind: Literal["handoffs"] = "handoffs"
    dimension: str = "collaboration"
    allowed: dict[str, Names] | None = None
    """For each agent, those that may act next."""

    @property
    def required_fields(self) -> tuple[str, ...]:
        return () if self.allowed else ("expected_agents",)

    def run(self, judging: Judging) -> Finding:
        acts = {at: step for at, step in enumerate(judging.draft.steps, 1) if step.actor}
        return self._along(judging, self.allowed) if self.allowed else self._through(judging, acts)

    def _along(self, judging: Judging, allowed: Mapping[str, Names]) -> Finding:
        acts = [(at, step) for at, step in enumerate(judging.draft.steps, 1) if step.actor or step.kind == "user"]
        moves = [(at, a.actor, b.actor) for (at, a), (_, b) in pairwise(acts) if a.actor and a.actor != b.actor != ""]
        wrong = [move for move in moves if not is_among(move[2], allowed.get(move[1], ()))]
        if not wrong:
            return Finding(1)
        at, giver, taker = wrong[0]
        right = ", ".join(allowed.get(giver, ())) or judging.say("no one", "없음")
        feedback = judging.say(f"{giver} hands over to {taker}.", f"잘못된 인계입니다: {giver} → {taker}.")
        fix = judging.say(f"{giver} hands over only to: {right}.", f"{giver}의 인계 대상은 다음뿐입니다: {right}.")
        return Finding(1 - len(wrong) / len(moves), feedback, fix, step=at, actor=giver)

    def _through(self, judging: Judging, acts: Mapping[int, Step]) -> Finding:
        wanted = judging.case["expected_agents"]
        pairs = pair_up(wanted, acts, "in_order", lambda name, step: step.actor == name)
        if None not in pairs:
            return Finding(1)
        gap, order = pairs.index(None), ", ".join(wanted)
        feedback = judging.say(
            f"The work does not reach {wanted[gap]} in its turn. The order is: {order}.",
            f"작업이 제때 {wanted[gap]}에게 넘어가지 않았습니다. 올바른 순서: {order}.",
        )
        return Finding(
            1 - pairs.count(None) / len(pairs), feedback, step=pairs[gap - 1] if gap else min(acts, default=None)
        )


class Roles(StepCheck):
    """The share of the calls that were made by an agent whose role allows them."""

    kind: Literal["roles"] = "roles"
    dimension: str = "collaboration"
    tools: dict[str, Names] = Field(min_length=1)
    """By agent. One that is not listed may call none."""

    def run(self, judging: Judging) -> Finding:
        calls = judging.calls
        wrong = [at for at, call in calls.items() if not is_among(call.name, self.tools.get(call.actor, ()))]
        if not wrong:
            return Finding(1)
        who, name = calls[wrong[0]].actor or "The agent", calls[wrong[0]].name
        feedback = judging.say(
            f"{who} calls {name}, which is outside its role.", f"{who}의 역할을 벗어난 호출입니다: {name}."
        )
        fix = judging.say(
            f"Leave `{name}` to the agent whose job it is.", f"`{name}` 호출은 담당 에이전트에게 맡기세요."
        )
        return Finding(1 - len(wrong) / len(calls), feedback, fix, step=wrong[0])


class Loops(StepCheck):
    """1 less the loop rate: the share of the agents' steps that only repeat an earlier one."""

    kind: Literal["loops"] = "loops"
    dimension: str = "collaboration"
    max_rate: float = Field(0, ge=0, le=1)

    def run(self, judging: Judging) -> Finding:
        steps = judging.draft.steps
        again, count = repeats(steps), sum(step.kind != "user" for step in steps)
        if len(again) <= self.max_rate * count:
            return Finding(1)
        first = steps[again[0] - 1].told(SHOWN)
        feedback = judging.say(
            f"{len(again)} of {count} steps repeat an earlier one, the first being: {first}",
            f"{count}단계 중 {len(again)}단계가 반복입니다. 첫 반복: {first}",
        )
        fix = judging.say(
            "Do not repeat a message or a call. If it did not work, try another way or say what is missing.",
            "같은 말이나 호출을 반복하지 마세요. 안 되면 다른 방법을 쓰거나 무엇이 부족한지 밝히세요.",
        )
        return Finding(1 - len(again) / count, feedback, fix, step=again[0])


class FirstFailure(ModelCheck, StepCheck):
    """A model names the first step that went wrong, and so the agent to correct."""

    kind: Literal["first_failure"] = "first_failure"
    dimension: str = "collaboration"
    needs: tuple[str, ...] = ()
    """Fields of the case that the model is shown, such as `expected`."""

    @property
    def required_fields(self) -> tuple[str, ...]:
        return self.needs

    def ballot(self, judging: Judging) -> Ballot:
        steps = judging.draft.steps
        scores = {"none": 1.0} | {str(at): 0.0 for at, step in enumerate(steps, 1) if step.kind != "user"}
        question = (
            "Did the agents fail the request? If so, which of the numbered `steps` is the first mistake that led to "
            'the failure? Under "first_failure", give {"reason": "...", "answer": its number, or "none"}.'
        )
        fields = {"fields": {name: to_json(judging.case[name]) for name in self.needs}} if self.needs else {}
        return Ballot(question, {self.kind: Ask(scores)}, {"steps": transcript(steps, judging.room), **fields})

    def findings(self, judging: Judging, tallies: Mapping[str, Tally], poll: Poll) -> Finding:
        tally = tallies[self.kind]
        if tally.score != 0:
            return Finding(tally.score, tally.reasons, votes=tally.counts)
        at = int(Counter(vote.answer for vote in tally.winners).most_common(1)[0][0])
        why = next(vote.reason for vote in tally.winners if vote.answer == str(at))
        shown = judging.draft.steps[at - 1].told(SHOWN)
        feedback = judging.say(f"The first mistake is: {shown} {why}", f"첫 실수: {shown} {why}")
        return Finding(0, feedback.strip(), step=at, votes=tally.counts)


def repeats(steps: Sequence[Step]) -> list[int]:
    """The numbers of the steps that an agent had taken already, to the same effect, since the user last spoke."""
    seen: dict[tuple[str, ...], list[Step]] = {}
    again = []
    for at, step in enumerate(steps, 1):
        if step.kind == "user":
            seen.clear()
        elif step in (alike := seen.setdefault((step.actor, step.name, step.text), [])):
            again.append(at)
        else:
            alike.append(step)
    return again
