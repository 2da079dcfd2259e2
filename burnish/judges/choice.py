"""The checks of targets that write nothing: which tool or skill a model chose, and whether a script's test passed."""

from typing import Literal

from burnish.judges.check import Check, Judging
from burnish.records import Finding

MISSED, TAKEN = "missed", "taken"
PASSED = "passed"


class Choice(Check):
    """The draft is the name that was chosen, and `expected` lists those that are right."""

    kind: Literal["choice"] = "choice"
    dimension: str = "tool_use"

    @property
    def required_fields(self) -> tuple[str, ...]:
        return ("expected",)

    def run(self, judging: Judging) -> Finding | list[Finding]:
        chosen, right = judging.output, judging.case.expected
        if chosen in right:
            return Finding(1)
        # One finding for each description at fault, so that each is mended from its own side.
        missed = Finding(0, f"It was for {right[0]}, and went to {chosen}.", check=MISSED, actor=right[0])
        taken = Finding(0, f"{chosen} took it from {right[0]}.", check=TAKEN, actor=chosen)
        options = judging.draft.tools
        return [finding for finding in (missed, taken) if finding.actor in options] or [missed]


class Trigger(Check):
    """`expected` says whether the skill should have been chosen."""

    kind: Literal["trigger"] = "trigger"
    dimension: str = "tool_use"
    skill: str

    @property
    def required_fields(self) -> tuple[str, ...]:
        return ("expected",)

    def run(self, judging: Judging) -> Finding:
        if (judging.output == self.skill) == judging.case.expected:
            return Finding(1)
        if judging.case.expected:
            return Finding(0, f"It was for {self.skill}, and went to {judging.output}.", check=MISSED)
        return Finding(0, f"{self.skill} took it, and is not for it.", check=TAKEN)


class Passes(Check):
    kind: Literal["test"] = "test"

    def run(self, judging: Judging) -> Finding:
        return Finding(1) if judging.output == PASSED else Finding(0, judging.draft.steps[-1].text)
