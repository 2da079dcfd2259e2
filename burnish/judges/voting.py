"""How votes on one question become an answer, and when no further vote can change it."""

from dataclasses import dataclass
from typing import Literal

RuleName = Literal["majority", "lead_of_two"]


@dataclass(frozen=True)
class Rule:
    """`majority` gives the answer that all the votes would. `lead_of_two` stops sooner, and now and then differs."""

    votes: int
    name: RuleName = "majority"

    @property
    def quorum(self) -> int:
        """With fewer valid votes than this, the question is unmeasured."""
        return self.votes // 2 + 1 if self.name == "majority" else min(2, self.votes)

    def outcome(self, passes: int, fails: int) -> bool | None:
        """A tie fails."""
        return passes > fails if passes + fails >= self.quorum else None

    def still_needed(self, passes: int, fails: int, cast: int) -> int:
        """The fewest further votes that could settle it. They can be asked for together, and none is wasted."""
        left = self.votes - cast
        leader = [(passes + more, fails) if passes > fails else (passes, fails + more) for more in range(left + 1)]
        return next(more for more, tally in enumerate(leader) if self._settled(*tally, left - more))

    def _settled(self, passes: int, fails: int, left: int) -> bool:
        if passes + fails < self.quorum:
            return passes + fails + left < self.quorum
        return passes > fails + left or fails >= passes + left or (self.name != "majority" and abs(passes - fails) >= 2)
