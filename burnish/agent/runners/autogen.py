"""An AutoGen AgentChat team. Each agent's system message is a component of the skill."""

import asyncio
import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any, Literal

from burnish.agent.runners.base import AgentRunner, Surroundings, assigned, with_case
from burnish.agent.runners.episode import Agent, Episode, WatchedLimits
from burnish.agent.runners.threads import in_background
from burnish.errors import InputError, RunnerError, suggestion
from burnish.files.trajectories import read_arguments
from burnish.records import Case, Components, Step, Turn
from burnish.records.cases import turns_as_text


class AutogenSettings(WatchedLimits):
    kind: Literal["autogen"] = "autogen"
    team: str
    """A function that takes the model client, and returns a new team or agent."""
    output: str | None = None
    """The agent whose last message is the answer. By default, whichever spoke last."""
    stop_word: str = "TERMINATE"


class AutogenRunner(AgentRunner[AutogenSettings]):
    def __init__(self, settings: AutogenSettings, around: Surroundings) -> None:
        if not find_spec("autogen_agentchat"):
            raise InputError("this runner needs AutoGen: install Burnish with its `autogen` extra.")
        super().__init__(settings, around)
        self._build = self.load(settings.team)

    @contextmanager
    def session(self, components: Components, case: Case, episode: Episode) -> Iterator[Agent]:
        with asyncio.Runner() as loop:
            loop.get_loop().set_default_executor(_Abandonable())
            team = loop.run(self._assemble(components, case, episode))
            yield lambda turns: loop.run(team.reply(turns))

    async def _assemble(self, components: Components, case: Case, episode: Episode) -> _Team:
        from autogen_core.models import SystemMessage

        from burnish.agent.runners.autogen_parts import BoundedWorkbench, Client

        client = Client(self.model, episode)
        team = with_case(self._build, case, client)
        team = await team if inspect.isawaitable(team) else team
        if not hasattr(team, "run_stream"):
            raise RunnerError(f"{self.settings.team} gives {type(team).__name__}, and must give a team or an agent.")
        members = list({id(member): member for member in _members(team)}.values())
        for member in members:
            if getattr(member, "_model_client", client) not in (client, None):
                raise RunnerError(f"'{member.name}' has a model client of its own. Give it the one that it is passed.")
            if benches := getattr(member, "_workbench", None):
                member._workbench = [BoundedWorkbench(bench, member.name, client, episode) for bench in benches]
                episode.tools += tuple([tool["name"] for bench in benches for tool in await bench.list_tools()])
        agents = {member.name: member for member in members if hasattr(member, "_system_messages")}
        for name, text in assigned(components, agents, "agent").items():
            agents[name]._system_messages = [SystemMessage(content=text)]
        names = [member.name for member in members]
        if (output := self.settings.output) and output not in names:
            raise RunnerError(f"`output` names no agent of the team. {suggestion(output, names)}")
        handoffs = {tool for member in members for tool in getattr(member, "_handoffs", ())}
        return _Team(team, handoffs, self.settings, episode)


class _Team:
    def __init__(self, team: Any, handoffs: set[str], settings: AutogenSettings, episode: Episode) -> None:
        self._team, self._handoffs, self._settings, self._episode = team, handoffs, settings, episode
        self._last: Step | None = None
        self._asked: dict[str, str] = {}
        self._ending = re.compile(rf"[*`]*{re.escape(settings.stop_word)}[*`.!\s]*\Z" if settings.stop_word else r"\Z")

    async def reply(self, turns: Sequence[Turn]) -> str:
        from autogen_agentchat.messages import HandoffMessage
        from autogen_core import CancellationToken

        task: Any = turns[-1].content if self._last else turns_as_text(turns)
        if self._last and self._last.name == "user":  # a swarm goes on only if the user hands back
            task = HandoffMessage(source="user", target=self._last.actor, content=task)
        answer, token = "", CancellationToken()
        try:
            async for event in self._team.run_stream(task=task, cancellation_token=token, output_task_messages=False):
                for step in self._steps(event):
                    self._episode.add(step)
                    self._last = step
                    if step.kind == "message" and not step.name and self._settings.output in (None, step.actor):
                        answer = self._ending.sub("", step.text).strip() or answer
        finally:
            token.cancel()
        return answer

    def _steps(self, event: Any) -> Iterator[Step]:
        from autogen_agentchat import messages

        if isinstance(event, messages.ToolCallRequestEvent):
            self._asked = {call.id: call.arguments for call in event.content}
        elif isinstance(event, messages.ToolCallExecutionEvent):
            for result in event.content:  # the workbench records the calls that reach a tool
                if (
                    result.name not in self._handoffs
                    and result.content == f"Error: tool '{result.name}' not found in any workbench"
                ):
                    arguments = read_arguments(self._asked.get(result.call_id))
                    yield Step("tool", event.source, result.content, result.name, arguments, error=True)
        elif isinstance(event, messages.BaseChatMessage | messages.ThoughtEvent):
            yield Step("message", event.source, event.to_text(), getattr(event, "target", ""))


def _members(team: Any) -> Iterator[Any]:
    """Teams may hold teams, and an agent's tool may be either."""
    yield team
    tools = (tool for bench in getattr(team, "_workbench", None) or () for tool in getattr(bench, "_tools", ()))
    inner = [*getattr(team, "_participants", ()), getattr(team, "_team", None)]
    for member in filter(None, [*inner, *(getattr(tool, "_task_runner", None) for tool in tools)]):
        yield from _members(member)


class _Abandonable(ThreadPoolExecutor):
    """AutoGen runs blocking tools on the loop's pool, which would wait for ever for one that hangs."""

    def submit(self, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return in_background(partial(work, *args, **kwargs))
