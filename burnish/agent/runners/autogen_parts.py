"""A model client and a workbench for AutoGen, which put its calls on Burnish's path."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Sequence
from contextvars import ContextVar
from copy import deepcopy
from itertools import count
from typing import Any

from autogen_core import FunctionCall
from autogen_core.models import ChatCompletionClient, CreateResult, RequestUsage
from autogen_core.tools import TextResultContent, ToolResult
from dspy.lm15 import FunctionTool, Message
from pydantic import BaseModel, ValidationError

from burnish.agent.runners.episode import Episode, FaultError
from burnish.models import Model, Reply
from burnish.records import Step

logging.getLogger("autogen_core").addHandler(logging.NullHandler())  # it logs each stop that the draft reports

_OPEN = ContextVar[tuple[str, ...]]("burnish_batches", default=())
_INFO = {"vision": False, "function_calling": True, "json_output": True, "structured_output": True, "family": "unknown"}


class Client(ChatCompletionClient):  # type: ignore[misc]
    capabilities = model_info = _INFO

    def __init__(self, model: Model, episode: Episode) -> None:
        self._model, self._episode = model, episode
        self._read = self._written = 0
        self.batches: dict[str, str] = {}
        """By a tool call's id."""
        self._numbers = count()
        self._replies: dict[str, Any] = {}
        """By their tool calls. Some providers want such a message back just as they sent it."""

    async def create(
        self, messages: Sequence[Any], *, tools: Sequence[Any] = (), json_output: Any = None, **others: Any
    ) -> Any:
        system = "\n\n".join(message.content for message in messages if message.type == "SystemMessage")
        said = [self._message(message) for message in messages if message.type != "SystemMessage"]
        schemas = [getattr(tool, "schema", tool) for tool in tools]
        options = (
            {"response_format": {"type": "json_object"} if json_output is True else json_output} if json_output else {}
        )
        offered = [
            FunctionTool(s["name"], s.get("description"), dict(s.get("parameters") or {"type": "object"}))
            for s in schemas
        ]
        request = self._model.request_of(system, said, **options, **({"tools": offered} if offered else {}))
        response = await asyncio.to_thread(self._episode.complete, self._model, request)
        usage = RequestUsage(response.usage.input_tokens or 0, response.usage.output_tokens or 0)
        self._read, self._written = self._read + usage.prompt_tokens, self._written + usage.completion_tokens
        text = Reply.of(response).text
        if not (calls := [FunctionCall(c.id, json.dumps(c.input), c.name) for c in response.tool_calls]):
            try:
                if isinstance(json_output, type) and issubclass(json_output, BaseModel):
                    json_output.model_validate_json(text)
            except ValidationError:
                raise self._episode.end(FaultError("It is not in the form that the team reads.")) from None
            return CreateResult(finish_reason="stop", content=text, usage=usage, cached=False)
        self.batches |= dict.fromkeys((call.id for call in calls), str(next(self._numbers)))
        self._replies[repr(calls)] = response.message
        return CreateResult(
            finish_reason="function_calls", content=calls, usage=usage, cached=False, thought=text or None
        )

    async def create_stream(self, messages: Sequence[Any], **options: Any) -> AsyncIterator[Any]:
        yield await self.create(messages, **options)

    def _message(self, message: Any) -> Any:
        from dspy._vendor.lm15.types import tool_call, tool_result

        content = message.content
        if message.type == "FunctionExecutionResultMessage":
            return Message.tool(
                [tool_result(r.call_id, r.content or "(no output)", is_error=bool(r.is_error)) for r in content]
            )
        if message.type == "UserMessage":
            return Message.user(content if message.source == "user" else f"{message.source}: {content}")
        if isinstance(content, str):
            return Message.assistant(content or "(no answer)")
        return self._replies.get(repr(content)) or Message.assistant(
            [tool_call(c.id, c.name, json.loads(c.arguments)) for c in content]
        )

    async def close(self) -> None:
        """The connection is the workspace's."""

    def total_usage(self) -> Any:
        return RequestUsage(self._read, self._written)

    actual_usage = total_usage

    def count_tokens(self, messages: Sequence[Any], *, tools: Sequence[Any] = ()) -> int:
        """An estimate, at four characters a token."""
        return sum(len(str(part)) for part in (*(message.content for message in messages), *tools)) // 4

    def remaining_tokens(self, messages: Sequence[Any], *, tools: Sequence[Any] = ()) -> int:
        return self._episode.limits.max_tokens - self._read - self._written - self.count_tokens(messages, tools=tools)


class BoundedWorkbench:
    def __init__(self, inner: Any, actor: str, client: Client, episode: Episode) -> None:
        self._inner, self._actor, self._client, self._episode = inner, actor, client, episode
        self._agents = {tool.name for tool in getattr(inner, "_tools", ()) if hasattr(tool, "_task_runner")}
        self.list_tools = inner.list_tools

    async def call_tool(self, name: str, arguments: dict[str, Any], call_id: str, **others: Any) -> Any:
        _OPEN.set(batches := (*_OPEN.get(), self._client.batches.get(call_id, call_id)))  # each call is a task
        asked = Step("tool", self._actor, name=name, inputs=deepcopy(arguments), batches=batches)
        timeout = None if name in self._agents else self._episode.limits.tool_timeout
        with self._episode.calling(asked) as answer:
            try:
                result = await asyncio.wait_for(
                    self._inner.call_tool(name, arguments, call_id=call_id, **others), timeout
                )
                step = answer(result.to_text(replace_image="[image]"), result.is_error)
            except TimeoutError:
                step = answer(f"Error: {self._episode.no_result}", True)
        return ToolResult(name=name, result=[TextResultContent(content=step.text)], is_error=step.error)
