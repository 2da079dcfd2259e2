"""A conversation, cut at each of the user's requests."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from burnish.errors import InputError
from burnish.files.streams import Record
from burnish.files.trajectories import read_steps
from burnish.records import Step
from burnish.records.steps import last_reply
from burnish.traces.importers.conversations import UNFIT, Asked, Conversation, Gap, Skipped, Used
from burnish.traces.importers.evidence import tells_of_error
from burnish.traces.importers.messages import call
from burnish.traces.importers.skills import folder_name, loaded_by, unwrapped

_JOINED_CHARS = 20_000
"""Messages in a row are one request, up to this size."""


@dataclass(eq=False)
class Exchange:
    asked: Asked
    steps: tuple[Step, ...]
    """What the agent did about it."""
    skills: list[str]
    """Those in force. It belongs to the first."""
    next: Asked | None
    """The message that follows it directly."""
    opens: bool
    """Nothing before it is part of its context."""

    @cached_property
    def reply(self) -> str:
        return last_reply(self.steps)


def exchanges_of(conversation: Conversation) -> Iterator[Exchange | Skipped]:
    asked: Asked | None = None
    answer: list[Record] = []
    invoked: list[str] = []
    in_force: list[str] = []
    opens = True
    for event in _closed(conversation):
        if isinstance(event, dict):
            answer += [event] if asked else []
        elif isinstance(event, Skipped):
            yield event
        elif isinstance(event, Used):
            in_force = [name] if (name := folder_name(event.skill)) else in_force
        else:
            following, named = _request(event) if isinstance(event, Asked) else (None, [])
            if asked and following and not (answer or following.key) and len(asked.text) < _JOINED_CHARS:
                asked, invoked = replace(asked, text=f"{asked.text}\n\n{following.text}"), named + invoked
                continue
            if asked:
                try:
                    steps = _steps(answer, conversation)
                    in_force = invoked + loaded_by(steps) or in_force
                    yield Exchange(asked, steps, in_force, following, opens)
                    opens = False
                except InputError:
                    yield UNFIT
            asked, answer, invoked = following, [], named
            if isinstance(event, Gap) and event.forgets:
                in_force, opens = [], True


def _closed(conversation: Conversation) -> Iterator[Asked | Used | Gap | Skipped | Record]:
    yield from conversation.events
    yield Gap()


def _request(asked: Asked) -> tuple[Asked | None, list[str]]:
    text, skills = unwrapped(asked.text)
    if name := asked.skill and folder_name(asked.skill):
        skills = [name, *skills]
    if not text.strip():
        return None, skills
    return asked if text is asked.text else replace(asked, text=text), skills


def _steps(answer: list[Record], conversation: Conversation) -> tuple[Step, ...]:
    if conversation.task:
        return read_steps(answer, "")
    steps = read_steps(list(_with_calls(answer)), "")
    return tuple(replace(step, error=True) if step.kind == "tool" and tells_of_error(step) else step for step in steps)


def _with_calls(answer: list[Record]) -> Iterator[Record]:
    """Some logs keep a tool's result without its call, or without the call's id."""
    waiting: list[str] = []
    for message in answer:
        waiting += [asked["id"] for asked in message.get("tool_calls") or ()]
        if message["role"] == "tool":
            if (known := message["tool_call_id"]) in waiting:
                waiting.remove(known)
            elif waiting and not (known and waiting[0]):
                message = message | {"tool_call_id": waiting.pop(0)}
            else:
                yield {"role": "assistant", "tool_calls": [call(known, message.get("name"), None)]}
        yield message
