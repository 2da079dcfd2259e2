"""What the runners of a workspace share."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from burnish.agent.runner import Costs, with_retry_note
from burnish.agent.runners import user
from burnish.agent.runners.episode import Agent, Episode, TurnLimit, WatchedLimits
from burnish.errors import RunnerError, suggestion
from burnish.files.code import load_code, parameters_of, source_of
from burnish.judges import Check
from burnish.models import Caller, Model
from burnish.records import Attempt, Case, Components, Draft, digest, from_json, to_json
from burnish.skills.document import BODY
from burnish.skills.versions import VersionedSkill

TYPICAL_CALLS = 4
TYPICAL_TOOL_BYTES = 4000


@dataclass(frozen=True)
class Surroundings:
    skill: VersionedSkill
    writer: Model
    user: Model
    user_is_named: bool
    """Otherwise the writer stands in for it."""
    eval_folder: Path
    root: Path
    target: Callable[[str], VersionedSkill]
    """Any other skill or target, by its name."""


class AgentRunner[S: TurnLimit](ABC):
    """A subclass starts its agent. The conversation, the limits and the journal are the same for all."""

    acts: ClassVar[bool] = True
    """It has tools, whose effects a retry would repeat."""
    unmetered: ClassVar[bool] = False

    def __init__(self, settings: S, around: Surroundings) -> None:
        self.settings = settings
        self.around = around
        self.model = around.writer
        self.limits = WatchedLimits.model_construct(**dict(settings))
        self._sources: list[str] = []

    @abstractmethod
    def session(self, components: Components, case: Case, episode: Episode) -> AbstractContextManager[Agent]:
        """A fresh agent for one draft."""

    def draft(self, components: Components, case: Case, caller: Caller, failed: Attempt | None) -> Draft:
        return self.write(self.around.skill.served(components), case, caller, failed)

    def write(self, components: Components, case: Case, caller: Caller, failed: Attempt | None) -> Draft:
        def run(caller: Caller) -> Any:
            episode = Episode(self.limits, caller.at("agent"))
            talk = partial(user.converse, case, episode, self.around.user, caller.at("user"))
            return to_json(episode.play(self.session(with_retry_note(components, failed), case, episode), talk))

        return from_json(Draft, caller.once(run))

    @property
    def models(self) -> list[Model]:
        return [*[self.model] * (not self.unmetered), *[self.around.user] * self.around.user_is_named]

    @property
    def draft_tokens(self) -> int:
        return self.model.max_tokens

    def turns(self, case: Case) -> int:
        return self.limits.max_turns if "simulated_user" in case.fields else max(1, len(case.script))

    def costs(self, skill_bytes: int, case: Case, *, typical: bool = False) -> Costs:
        """The worst case of one draft, or with `typical` the worst case of a run of usual length."""
        turns, costs = min(self.turns(case), TYPICAL_CALLS) if typical else self.turns(case), Costs()
        if "simulated_user" in case.fields:
            seen = TYPICAL_TOOL_BYTES if typical else 3 * user.ROOM
            size = len((user.PROMPT + case["simulated_user"]).encode()) + seen
            costs.append((self.around.user, self.around.user.worst_case(size) * turns))
        said = [{"role": turn.role, "parts": [{"type": "text", "text": turn.content}]} for turn in case.prompt]
        size = skill_bytes + len(json.dumps(said, ensure_ascii=False).encode()) + 200
        if self.unmetered:
            return costs
        if not (self.acts or case.is_conversation):
            return [*costs, (self.model, self.model.worst_case(size))]
        if typical:
            calls = turns * (TYPICAL_CALLS if self.acts else 1)
            return [*costs, (self.model, self.model.worst_case(size + TYPICAL_TOOL_BYTES) * calls)]
        written = min(self.limits.max_tokens, turns * self.limits.max_steps * self.model.max_tokens)
        return [*costs, (self.model, self.model.worst_case(self.limits.max_tokens + size, written))]

    def describe(self) -> dict[str, Any]:
        """All that decides its drafts besides the models, for the fingerprint of evidence."""
        named = (self.around.eval_folder / word.removeprefix("{evals}/") for word in self.command_words)
        own = [path for path in named if path.is_relative_to(self.around.root) and os.path.isfile(path)]  # noqa: PTH113
        files = [digest(source_of(path).encode() if path.suffix == ".py" else path.read_bytes()) for path in own]
        return {**to_json(self.settings.model_dump()), "code": self._sources + files}

    @property
    def command_words(self) -> list[str]:
        """Of the programs that it starts. Some may name the user's files."""
        return []

    def require_fit(self, checks: Iterable[Check]) -> None:  # noqa: B027  (most have nothing to refuse)
        """Refuses a check that could never fail with this runner."""

    def load(self, reference: str) -> Callable[..., Any]:
        code = load_code(reference, self.around.eval_folder)
        self._sources.append(code.digest)
        return code.call


def call_tool(tool: Any, arguments: dict[str, Any]) -> Any:
    """A `dspy.Tool`'s result, or the coroutine that gives it."""
    return tool.func(**tool._validate_and_parse_args(**arguments))


def with_case(build: Callable[..., Any], case: Case, *given: Any) -> Any:
    return build(*given, **({"case": case} if "case" in parameters_of(build) else {}))


def body_of(components: Components) -> str:
    if set(components) != {BODY}:
        raise RunnerError("The skill has `burnish:component` lines, which only `module` and `autogen` can run.")
    return components[BODY]


def assigned(components: Components, names: Collection[str], what: str) -> Components:
    """By the name of the agent or predictor that gets each. A skill with no components fits a lone one."""
    if set(components) == {BODY} and BODY not in names:
        if len(names) != 1:
            raise RunnerError(
                f"Say which {what} gets the skill, with a line such as <!-- burnish:component NAME --> above its text. "
                + suggestion("", names)
            )
        return dict.fromkeys(names, components[BODY])
    if unknown := next((name for name in components if name not in names), None):
        raise RunnerError(
            f"The skill has a component '{unknown}', and no {what} has that name. {suggestion(unknown, names)}"
        )
    return components
