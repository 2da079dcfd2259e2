"""One input to a skill, with whatever is known about it."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from burnish.records.codec import digest

Split = Literal["train", "val", "test"]
ANSWERS = ("expected", "expected_tools", "expected_agents")
"""Production has none of these."""
GENERATED_BY = "generated_by"
SYSTEM_MESSAGE = "system_message"
"""What an application put before the user's own words in the first turn."""


@dataclass(frozen=True)
class Turn:
    role: Literal["user", "assistant"]
    content: str


def turns_as_text(turns: Sequence[Turn]) -> str:
    return turns[0].content if len(turns) == 1 else "\n".join(f"{turn.role}: {turn.content}" for turn in turns)


@dataclass(frozen=True)
class Source:
    text: str
    date: str | None = None


@dataclass(frozen=True)
class Case:
    """Read any field as `case["facts"]` or `case.get("facts")`; the names ignore letter case."""

    input: str | tuple[Turn, ...]
    id: str = ""
    expected: Any = None
    sources: tuple[Source, ...] = ()
    split: Split | None = None
    group: str | None = None
    pinned: bool = False
    fields: dict[str, Any] = field(default_factory=dict)
    origin: Literal["file", "production"] = "file"

    def get(self, name: str, default: Any = None) -> Any:
        wanted = name.casefold()
        if wanted in ("input", "id", "expected", "sources", "group"):
            value = getattr(self, wanted)
        elif name in self.fields:
            value = self.fields[name]
        else:
            value = next((value for key, value in self.fields.items() if key.casefold() == wanted), None)
        return default if value is None or value == () else value

    def __getitem__(self, name: str) -> Any:
        if (value := self.get(name)) is None:
            raise KeyError(name)
        return value

    def __contains__(self, name: str) -> bool:
        return self.get(name) is not None

    @property
    def turns(self) -> tuple[Turn, ...]:
        return (Turn("user", self.input),) if isinstance(self.input, str) else self.input

    @property
    def prompt(self) -> tuple[Turn, ...]:
        """What a writer is given: the turns and the sources, and none of the other fields."""
        if not self.sources:
            return self.turns
        listed = (f"[{n}] {f'({s.date}) ' if s.date else ''}{s.text}" for n, s in enumerate(self.sources, 1))
        return *self.turns[:-1], Turn("user", "\n".join([self.turns[-1].content, "", "Sources:", *listed]))

    @property
    def text(self) -> str:
        """The input as one text, a conversation included."""
        return turns_as_text(self.turns)

    @cached_property
    def key(self) -> str:
        """The same for inputs that differ only in letter case, spacing, Unicode form or the system message."""
        later = [turn["input"] for turn in self.fields.get("user_turns", ())[1:]]
        return _key(" ".join([turns_as_text(self._own_turns), *later, self.fields.get("simulated_user", "")]))

    @cached_property
    def turn_keys(self) -> list[str]:
        """The `key` that each of the user's turns would have alone, but for those as short as a greeting."""
        return [_key(turn.content) for turn in self._own_turns if turn.role == "user" and len(turn.content) > 15]

    @property
    def _own_turns(self) -> Sequence[Turn]:
        told = self.fields.get(SYSTEM_MESSAGE)
        return (
            [Turn(turn.role, turn.content.removeprefix(f"{told}\n\n")) for turn in self.turns] if told else self.turns
        )

    @property
    def is_generated(self) -> bool:
        """Whether a model made it up."""
        return GENERATED_BY in self

    @property
    def is_conversation(self) -> bool:
        """Whether the user speaks again after the first reply."""
        return len(self.fields.get("user_turns", ())) > 1 or "simulated_user" in self.fields

    @cached_property
    def script(self) -> tuple[Case, ...]:
        """A case for each of the `user_turns`, with that turn's own fields on top of those that hold throughout."""
        turns = self.fields.get("user_turns", ())
        return tuple(self.for_turn(turn["input"], turn) for turn in turns)

    def for_turn(self, said: str | tuple[Turn, ...], own: dict[str, Any]) -> Case:
        fields = {name: value for name, value in self.fields.items() if name not in ("user_turns", *ANSWERS)}
        fields |= {name: value for name, value in own.items() if name not in ("input", "expected")}
        return replace(self, input=said, expected=own.get("expected"), fields=fields)

    @property
    def content_digest(self) -> str:
        """Covers all that a runner or a check can act on."""
        return digest([self.input, self.expected, self.sources, self.fields])


def _key(text: str) -> str:
    return digest(" ".join(unicodedata.normalize("NFKC", text).casefold().split()).encode())
