"""One call in which a model picks a tool or a skill by its description. Nothing that it picks is run."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from burnish.agent.runner import Costs, fault_of
from burnish.models import Caller, Model, Reply
from burnish.models.model import as_messages
from burnish.records import Attempt, Case, Components, Draft
from burnish.skills.targets.description import DESCRIPTION
from burnish.skills.targets.tools import NONE, ToolsSettings

LOAD = "load_skill"


class Chooser(ABC):
    """A model gets the options as tools, as in service. A small one cannot call tools, and picks from a list."""

    unmetered = False
    noun: str

    def __init__(self, model: Model, system: str = "", *, must_choose: bool = False) -> None:
        self.model, self.models = model, [model]
        self._system, self._must_choose = system, must_choose

    @abstractmethod
    def options(self, components: Components) -> Mapping[str, str]:
        """The descriptions, by name."""

    @abstractmethod
    def as_tools(self, options: Mapping[str, str]) -> tuple[str, list[Any]]:
        """A system prompt and tools."""

    @abstractmethod
    def describe(self) -> dict[str, Any]: ...

    def chosen(self, call: Any) -> str:
        return str(call.name)

    def draft(self, components: Components, case: Case, caller: Caller, failed: Attempt | None) -> Draft:
        options = self.options(components)
        name, reply = (self._from_list if self.model.spec.is_small else self._by_calling)(options, case, caller)
        return Draft(name, fault=None if name else fault_of(reply), tools=tuple(options))

    @property
    def draft_tokens(self) -> int:
        return self.model.max_tokens

    def turns(self, case: Case) -> int:
        return 1

    def costs(self, skill_bytes: int, case: Case, *, typical: bool = False) -> Costs:
        fixed = json.dumps([self.describe(), [vars(turn) for turn in case.prompt]], ensure_ascii=False)
        return [(self.model, self.model.worst_case(2 * (skill_bytes + len(fixed.encode())) + 1000))]

    def _by_calling(self, options: Mapping[str, str], case: Case, caller: Caller) -> tuple[str, Reply]:
        system, tools = self.as_tools(options)
        more = {"tool_choice": "required"} if self._must_choose else {}
        request = self.model.request_of(system, as_messages(case.prompt), tools=tools, **more)
        reply = Reply.of(response := caller.complete(self.model, request))
        if response.tool_calls:
            return self.chosen(response.tool_calls[0]), reply
        return NONE if reply.text.strip() else "", reply  # an answer that is cut off has still called nothing

    def _from_list(self, options: Mapping[str, str], case: Case, caller: Caller) -> tuple[str, Reply]:
        names = [*options, *[NONE] * (not self._must_choose)]
        otherwise = "" if self._must_choose else f', or "{NONE}" if none does'
        task = f'Pick the {self.noun} that fits the user\'s request{otherwise}. Reply as {{"{self.noun}": "NAME"}}.'
        schema = {"type": "object", "properties": {self.noun: {"enum": names}}, "required": [self.noun]}
        system = "\n\n".join(filter(None, [self._system, _listed(options), task]))
        reply = caller.ask(self.model, system, case.prompt, schema | {"additionalProperties": False})
        try:
            return str(reply.json().get(self.noun, "")), reply
        except ValueError:
            return "", reply


class ToolChooser(Chooser):
    noun = "tool"

    def __init__(self, model: Model, settings: ToolsSettings, schemas: Mapping[str, dict[str, Any]]) -> None:
        super().__init__(model, settings.system, must_choose=settings.must_call)
        self._schemas = schemas

    def options(self, components: Components) -> Mapping[str, str]:
        return components

    def as_tools(self, options: Mapping[str, str]) -> tuple[str, list[Any]]:
        from dspy.lm15 import FunctionTool

        empty = {"type": "object", "properties": {}}
        return self._system, [
            FunctionTool(name, text, self._schemas.get(name, empty)) for name, text in options.items()
        ]

    def describe(self) -> dict[str, Any]:
        return {"kind": "tools", "system": self._system, "must_call": self._must_choose, "schemas": dict(self._schemas)}


class SkillChooser(Chooser):
    """The index is the workspace's skills, each cut to what the agent would show of it."""

    noun = "skill"

    def __init__(self, model: Model, skill: str, others: Mapping[str, str], shown: int) -> None:
        super().__init__(model)
        self.skill, self._others, self._shown = skill, others, shown

    def options(self, components: Components) -> Mapping[str, str]:
        index = sorted({**self._others, self.skill: components[DESCRIPTION]}.items())
        return {name: text if len(text) <= self._shown else f"{text[: self._shown - 3]}..." for name, text in index}

    def as_tools(self, options: Mapping[str, str]) -> tuple[str, list[Any]]:
        from dspy.lm15 import FunctionTool

        schema = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
        system = f"If one of these skills fits the request, load it before you answer.\n\n{_listed(options)}"
        return system, [FunctionTool(LOAD, "Read a skill's instructions.", schema)]

    def chosen(self, call: Any) -> str:
        return str(call.input.get("name") or NONE)

    def describe(self) -> dict[str, Any]:
        return {"kind": "description", "index": dict(self.options({DESCRIPTION: ""}))}


def _listed(options: Mapping[str, str]) -> str:
    return "\n".join(f"- {name}: {text}" for name, text in options.items())
