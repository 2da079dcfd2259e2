"""What a runner writes, what the judge says of it, and what the gate does."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from burnish.records.cases import Case
from burnish.records.steps import Step

MOST_TOKENS = 10**10
"""A larger count from outside is damage, and could overflow the ledger's sums."""


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    """US dollars, or None when any call's price is unknown."""
    seconds: float = field(default=0.0, compare=False)
    """The time that the models took to reply, summed over calls. A replay keeps the recorded time."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
            self.seconds + other.seconds,
        )

    def __mul__(self, times: float) -> Usage:
        counts = (round(count * times) for count in (self.calls, self.input_tokens, self.output_tokens))
        calls, read, written = counts
        return Usage(calls, read, written, None if self.cost is None else self.cost * times, self.seconds * times)


def total_by_role(parts: Iterable[Mapping[str, Usage]]) -> dict[str, Usage]:
    totals: dict[str, Usage] = {}
    for part in parts:
        for role, usage in part.items():
            totals[role] = totals.get(role, Usage()) + usage
    return totals


@dataclass(frozen=True)
class Draft:
    output: str
    steps: tuple[Step, ...] = ()
    fault: str | None = None
    """What the skill did wrong in writing it, such as running past the token limit. A faulty draft fails."""
    usage: Usage | None = field(default=None, compare=False)
    """The runner's alone, where it is known."""
    seconds: float | None = field(default=None, compare=False)
    """The runner's own time and its model's, without waits for a slot or through an outage."""
    tools: tuple[str, ...] = field(default=(), compare=False)
    """The names of those that the agent had, where the runner knows them."""
    prediction: Any = field(default=None, compare=False, repr=False)
    """The `dspy.Prediction`, when a user's program wrote the draft."""

    @property
    def calls(self) -> dict[int, Step]:
        """The tool calls, by their step's number."""
        return {number: step for number, step in enumerate(self.steps, 1) if step.kind == "tool"}

    @property
    def tool_results(self) -> tuple[str, ...]:
        return tuple(f"{step.name}: {step.text}" for step in self.calls.values())

    @property
    def stages(self) -> tuple[Step, ...]:
        return tuple(step for step in self.steps if step.kind == "stage")

    @property
    def author(self) -> str:
        """The agent, predictor or skill that wrote the output, where there are several."""
        wrote = (step for step in reversed(self.steps) if step.kind == "stage" or self.output in step.text)
        return next((step.actor for step in wrote if step.actor), "")


@dataclass(frozen=True)
class Flag:
    """A passage of a draft that a check objects to."""

    text: str
    label: str
    """What is wrong, such as `unsupported`, `contradicted` or `scale`."""
    evidence: str = ""
    """The passage of the sources that shows it."""
    reason: str = ""


RECORDED = "recorded"
"""The dimension of what an imported trace's own record says: a user's correction, a tool's error, or a score."""


@dataclass(frozen=True)
class Finding:
    """What one check says of one draft. A check sets the first fields, and the judge the rest."""

    score: float | None
    """From 0 to 1, or None when the check could not measure."""
    feedback: str = ""
    """What is wrong with this draft."""
    fix: str = ""
    """An instruction that would prevent the fault on any case. It may be copied into the skill."""
    dimension: str = "task"
    step: int | None = None
    """The number of the draft's step that is at fault, from 1."""
    check: str = ""
    weight: float = 1.0
    passed: bool = False
    blocking: bool = False
    flags: tuple[Flag, ...] = ()
    votes: tuple[int, int] | None = None
    """For and against, when models voted."""
    actor: str = ""
    """The agent, predictor or pipeline step that caused the fault, where that is known."""


@dataclass(frozen=True)
class Verdict:
    status: Literal["pass", "fail", "unmeasured"]
    score: float | None
    """The weighted mean of the findings, 0 when blocked, None when unmeasured."""
    findings: tuple[Finding, ...]
    skipped: tuple[str, ...] = ()
    """Checks that the gate left out, because they could not change what it does. They are not in the score."""

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    @property
    def faults(self) -> tuple[Finding, ...]:
        """The measured findings that lost points."""
        return tuple(finding for finding in self.findings if finding.score is not None and finding.score < 1)

    @property
    def first_fault(self) -> Finding | None:
        """The fault at the earliest step. Its `actor` is the agent that failed first."""
        return min((fault for fault in self.faults if fault.step), key=lambda fault: fault.step or 0, default=None)

    @property
    def feedback(self) -> str:
        """Each fault with its fix, a line each."""
        return "\n".join(f"- {finding.feedback} {finding.fix}".rstrip() for finding in self.faults)

    @property
    def error(self) -> str:
        """Why the verdict is unmeasured."""
        causes = {finding.feedback: finding.check for finding in reversed(self.findings) if finding.score is None}
        return " ".join(f"{check}: {cause}" for cause, check in reversed(causes.items()))

    @classmethod
    def unmeasured(cls, check: str, cause: str) -> Verdict:
        return cls("unmeasured", None, (Finding(None, cause, check=check),))


@dataclass(frozen=True)
class Attempt:
    draft: Draft
    verdict: Verdict
    seconds: float = 0.0


HoldReason = Literal["failed", "unmeasured", "sources", "borderline", "split_vote"]


@dataclass(frozen=True)
class Shipped:
    output: str
    verdict: Verdict
    attempts: tuple[Attempt, ...]
    trace_id: str = ""
    status: Literal["shipped"] = "shipped"
    usage: dict[str, Usage] = field(default_factory=dict, compare=False)
    """By role."""


@dataclass(frozen=True)
class Held:
    """Has no `output`, so that a caller cannot publish it by mistake."""

    reason: HoldReason
    verdict: Verdict
    attempts: tuple[Attempt, ...]
    trace_id: str = ""
    status: Literal["held"] = "held"
    step: str | None = None
    """Where a pipeline waits."""
    usage: dict[str, Usage] = field(default_factory=dict, compare=False)
    outage: bool = False
    """The writer could not be reached, and nothing was written or done, so asking again is safe."""


@dataclass(frozen=True)
class Within:
    """A trace's place in a pipeline's request."""

    pipeline: str
    version: int
    request: str
    step: str
    """Empty on the trace of the whole request."""


@dataclass(frozen=True)
class Trace:
    id: str
    skill: str
    version: int
    """0 for an imported one."""
    status: Literal["shipped", "held", "imported"]
    case: Case
    attempts: tuple[Attempt, ...]
    usage: dict[str, Usage]
    """By role."""
    started_at: float
    reason: HoldReason | None = None
    within: Within | None = None

    @property
    def is_step(self) -> bool:
        return bool(self.within and self.within.step)

    @property
    def failure(self) -> Verdict | None:
        """The first draft's verdict, if it failed. An imported one's own record can say so before any judge has."""
        verdict = self.attempts[0].verdict
        if verdict.status == "unmeasured" and any(f.dimension == RECORDED and not f.passed for f in verdict.faults):
            return Verdict("fail", 0.0, tuple(finding for finding in verdict.findings if finding.score is not None))
        return verdict if verdict.status == "fail" and self.reason != "sources" else None

    @property
    def last_draft(self) -> str:
        """The latest text written. A retry that the model never answered does not count."""
        return next((a.draft.output for a in reversed(self.attempts) if a.draft.output.strip()), "")
