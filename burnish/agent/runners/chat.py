"""The default runner: the skill's body is the system message, and the case is the conversation."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import inf
from typing import ClassVar, Literal

from burnish.agent.runner import fault_of, retry_request
from burnish.agent.runners.base import AgentRunner, Surroundings, body_of
from burnish.agent.runners.episode import Agent, Episode, TurnLimit
from burnish.models import Caller, Reply
from burnish.records import Attempt, Case, Components, Draft, Step, Turn
from burnish.skills.examples import split_examples


class ChatSettings(TurnLimit):
    kind: Literal["chat"] = "chat"
    examples: Literal["inline", "turns"] = "inline"
    """`turns` sends the skill's worked examples as earlier turns of the conversation."""


class ChatRunner(AgentRunner[ChatSettings]):
    acts: ClassVar[bool] = False

    def __init__(self, settings: ChatSettings, around: Surroundings) -> None:
        super().__init__(settings, around)
        self.limits = self.limits.model_copy(update={"timeout": inf, "max_steps": 1})

    def write(self, components: Components, case: Case, caller: Caller, failed: Attempt | None) -> Draft:
        if case.is_conversation:
            return super().write(components, case, caller, failed)
        system, turns = self._opening(components)
        turns += case.prompt
        if failed:
            previous = failed.draft.output if failed.draft.output.strip() else "(no answer)"
            turns += [Turn("assistant", previous), Turn("user", retry_request(failed))]
        reply = caller.ask(self.model, system, turns)
        return Draft(reply.text, fault=fault_of(reply))

    @contextmanager
    def session(self, components: Components, case: Case, episode: Episode) -> Iterator[Agent]:
        system, examples = self._opening(components)

        def reply(turns: Sequence[Turn]) -> str:
            text = Reply.of(episode.complete(self.model, self.model.request(system, [*examples, *turns]))).text
            episode.add(Step("message", text=text))
            return text

        yield reply

    def _opening(self, components: Components) -> tuple[str, list[Turn]]:
        if self.settings.examples == "inline":
            return body_of(components), []
        system, examples = split_examples(body_of(components))
        return system, [turn for given, output in examples for turn in (Turn("user", given), Turn("assistant", output))]
