"""What happened while a draft was made. Every runner and importer gives the same record."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from burnish.records.codec import as_text, fields_as_text

STEP_CHARS = 2000


@dataclass(frozen=True)
class Step:
    """A `user` or an agent's `message`, a `tool` call with its result, or a `stage`: one predictor or pipeline step."""

    kind: Literal["user", "message", "tool", "stage"]
    actor: str = ""
    """The agent, predictor or skill, where there are several."""
    text: str = ""
    """What was said, or what the tool returned."""
    name: str = ""
    """The tool, or the agent to which a message hands over."""
    inputs: dict[str, Any] = field(default_factory=dict)
    outputs: dict[str, Any] = field(default_factory=dict)
    error: bool = False
    batches: tuple[str, ...] = field(default=(), compare=False)
    """A batch is the calls asked for together. These were still open when it was asked for, and the last is its own."""
    seconds: float = field(default=0.0, compare=False)

    @property
    def call(self) -> str:
        return format_call(self.name, self.inputs)

    def saw(self, earlier: Step) -> bool:
        """Whether an earlier call's result was there to see when this one was asked for."""
        return not (earlier.batches and earlier.batches[-1] in self.batches)

    def told(self, most: int = STEP_CHARS) -> str:
        who = "user" if self.kind == "user" else self.actor or "agent"
        if self.kind == "tool":
            ending = "which failed" if self.error else "which returned"
            return f"{who} called {clipped(self.call, most)}, {ending}: {clipped(self.text, most)}"
        said = fields_as_text(self.outputs) if self.kind == "stage" else self.text
        return f"{who}{f' to {self.name}' if self.name else ''}: {clipped(said, most)}"


def format_call(name: str, arguments: dict[str, Any] | None) -> str:
    return name if arguments is None else f"{name}({as_text(arguments) if arguments else ''})"


def clipped(text: str, most: int) -> str:
    half = most // 2
    return text if len(text) <= most else f"{text[:half]} [...] {text[-half:]}"


def transcript(steps: Sequence[Step], room: int) -> list[str]:
    """A numbered line for each step. Long ones are shortened alike to fit in about `room` characters."""
    most = max(room, 80)
    while True:
        lines = [f"{number}. {step.told(most)}" for number, step in enumerate(steps, 1)]
        if most <= 80 or sum(map(len, lines)) <= room:
            return lines
        most = max(80, most // 2)


def turn_spans(steps: Sequence[Step]) -> list[range]:
    """The positions of each turn's steps. A turn starts with what the user said, which a lone turn may leave out."""
    starts = [at for at, step in enumerate(steps) if step.kind == "user" and (not at or steps[at - 1].kind != "user")]
    starts = [0, *starts[1:]] if starts else [0]
    return [range(start, end) for start, end in zip(starts, [*starts[1:], len(steps)], strict=True)]


def last_reply(steps: Sequence[Step]) -> str:
    return next((step.text for step in reversed(steps) if step.kind == "message" and step.text.strip()), "")
