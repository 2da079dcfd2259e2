"""An agent that reasons and calls tools until it has an answer.

`dspy.ReAct` would wrap the skill in its own prompt, so this drives `dspy.LM` and `dspy.Tool` itself.
"""

import inspect
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

from pydantic import model_validator

from burnish.agent.runners.base import AgentRunner, Surroundings, body_of, call_tool, with_case
from burnish.agent.runners.episode import Agent, Episode, WatchedLimits
from burnish.agent.runners.mcp import McpServer, McpSettings, Tool
from burnish.errors import InputError, RunnerError, suggestion
from burnish.judges.tools import Names
from burnish.models import Reply
from burnish.models.model import as_messages
from burnish.records import Case, Components, Step, Turn
from burnish.skills.targets.tools import Tools


class ReactSettings(WatchedLimits):
    kind: Literal["react"] = "react"
    tools: Names = ()
    """Functions, or classes whose public methods are tools. Each draft gets an instance of its own."""
    mcp: tuple[McpSettings, ...] = ()
    descriptions: str | None = None
    """A `tools` target, whose live descriptions take the place of the tools' own."""

    @model_validator(mode="after")
    def _has_tools(self) -> Self:
        if not (self.tools or self.mcp):
            raise ValueError("give it `tools`, as in [tools.py:search], or an `mcp` server")
        return self


class ReactRunner(AgentRunner[ReactSettings]):
    def __init__(self, settings: ReactSettings, around: Surroundings) -> None:
        super().__init__(settings, around)
        self._python = [self.load(reference) for reference in settings.tools]
        self._servers = [McpServer(server, around.eval_folder, settings.tool_timeout) for server in settings.mcp]
        self._described = around.target(settings.descriptions) if settings.descriptions else None
        if self._described and not isinstance(self._described, Tools):
            raise InputError(f"`descriptions` takes a target of the kind `tools`, unlike '{settings.descriptions}'.")

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"descriptions": self._descriptions()}

    def _descriptions(self) -> Components:
        return self._described.parse(self._described.live().content).components if self._described else {}

    @property
    def command_words(self) -> list[str]:
        return [word for server in self.settings.mcp for word in server.command or ()]

    @contextmanager
    def session(self, components: Components, case: Case, episode: Episode) -> Iterator[Agent]:
        with ExitStack() as stack:
            tools = [tool for code in self._python for tool in episode.beside_tools(partial(_tools_of, code, case))]
            tools += [tool for server in self._servers for tool in stack.enter_context(server.tools())]
            if twice := [name for name, count in Counter(tool.schema.name for tool in tools).items() if count > 1]:
                raise RunnerError(f"Two tools are named '{twice[0]}'.")
            described = self._descriptions()
            tools = [
                Tool(replace(schema, description=described.get(schema.name, schema.description)), call)
                for schema, call in tools
            ]
            episode.tools = tuple(tool.schema.name for tool in tools)
            yield partial(self._reply, body_of(components), {tool.schema.name: tool for tool in tools}, episode, [])

    def _reply(
        self, system: str, tools: dict[str, Tool], episode: Episode, messages: list[Any], turns: Sequence[Turn]
    ) -> str:
        from dspy.lm15 import Message

        messages += as_messages(turns[-1:] if messages else turns)
        while True:
            request = self.model.request_of(system, messages, tools=[tool.schema for tool in tools.values()])
            response = episode.complete(self.model, request)
            messages.append(response.message)
            if (text := Reply.of(response).text).strip():
                episode.add(Step("message", text=text))
            if not response.tool_calls:
                return text
            results = []
            for call in response.tool_calls:
                asked = Step("tool", name=call.name, inputs=dict(call.input), batches=(str(len(messages)),))
                step, _ = episode.use(asked, partial(_call, tools, call.name, deepcopy(asked.inputs)))
                results += Message.tool(call.id, step.text or "(no output)", is_error=step.error).parts
            messages.append(Message.tool(results))


def _call(tools: dict[str, Tool], name: str, arguments: dict[str, Any]) -> Any:
    if name not in tools:
        raise LookupError(f"there is no tool '{name}'. {suggestion(name, tools)}")
    return tools[name].call(arguments)


def _tools_of(code: Callable[..., Any], case: Case) -> list[Tool]:
    import dspy

    functions = [code]
    if inspect.isclass(code):
        owner = with_case(code, case)
        functions = [getattr(owner, name) for name, _ in inspect.getmembers(code, inspect.isroutine) if name[0] != "_"]
    tools = [function if isinstance(function, dspy.Tool) else dspy.Tool(function) for function in functions]
    return [Tool(tool.as_function_tool(), partial(call_tool, tool)) for tool in tools]
