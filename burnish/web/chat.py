"""OpenAI's chat protocol: a request as a case, and a shipped output as a completion."""

import json
import time
from collections.abc import Callable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from starlette.responses import Response

from burnish.errors import InputError
from burnish.files.cases import parse_case
from burnish.files.rows import Cell
from burnish.records import Case, Shipped, Usage
from burnish.records.cases import GENERATED_BY, SYSTEM_MESSAGE

TRACE_HEADER = "x-burnish-trace-id"
_NOT_FOR_CALLERS = ("input", "split", "pinned", "user_turns", "simulated_user", GENERATED_BY, SYSTEM_MESSAGE)


class Message(BaseModel):
    role: str = Field(description="system, developer, user or assistant.")
    content: str | list[dict[str, Any]] | None = Field(None, description="A text, or a list of text parts.")
    tool_calls: list[Any] | None = None

    @property
    def text(self) -> str:
        if not isinstance(self.content, list):
            return self.content or ""
        if others := [part.get("type") for part in self.content if not isinstance(part.get("text"), str)]:
            raise InputError(f"messages: the gate judges text, and a part has the type {str(others[0])[:40]!r}.")
        return "\n".join(part["text"] for part in self.content)


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    """Other settings, such as `temperature`, are passed over: the skill runs with those that it was proven with."""

    model_config = ConfigDict(extra="allow")

    model: str = Field(max_length=200, description="A skill or a pipeline.")
    messages: list[Message] = Field(min_length=1, description="The conversation. It ends with the user's turn.")
    metadata: dict[str, Any] | None = Field(None, description="The case's other fields. A text may spell a JSON list.")
    stream: bool | None = Field(None, description="Nothing is sent until the gate has passed the draft.")
    stream_options: StreamOptions | None = None
    n: Literal[1] | None = None

    def case(self, system_messages: str, is_own_text: Callable[[str], bool]) -> Case:
        extra = self.model_extra or {}
        calling = any(message.tool_calls or message.role in ("tool", "function") for message in self.messages)
        if calling or ((extra.get("tools") or extra.get("functions")) and extra.get("tool_choice") != "none"):
            raise InputError(
                "The gateway returns judged text, and no tool calls. Give the tools to the skill's runner."
            )
        said = [(message.role, text) for message in self.messages if (text := message.text).strip()]
        if self.messages[-1].role == "user" and not self.messages[-1].text.strip():
            raise InputError("messages: the user's last turn is empty.")
        turns = [{"role": role, "content": text} for role, text in said if role not in ("system", "developer")]
        told = [text for role, text in said if role in ("system", "developer") and system_messages != "ignore"]
        if (told := [text for text in told if not is_own_text(text)]) and system_messages == "refuse":
            raise InputError("messages: this gateway takes no system message. The skill is the system message.")
        fields = {
            name: Cell(value) if isinstance(value, str) else value for name, value in (self.metadata or {}).items()
        }
        if taken := [name for name in fields if name.strip().casefold() in _NOT_FOR_CALLERS]:
            raise InputError(f"metadata: '{taken[0]}' cannot be set by a request.")
        if told and (first := next((turn for turn in turns if turn["role"] == "user"), None)):
            fields[SYSTEM_MESSAGE] = "\n\n".join(told)
            first["content"] = "\n\n".join([*told, first["content"]])
        alone = len(turns) == 1 and turns[0]["role"] == "user"
        return parse_case(fields | {"input": turns[0]["content"] if alone else turns}, "The request")

    def completion(self, shipped: Shipped) -> Response:
        used = sum(shipped.usage.values(), Usage())
        usage = {
            "prompt_tokens": used.input_tokens,
            "completion_tokens": used.output_tokens,
            "total_tokens": used.tokens,
        }
        head = {"id": shipped.trace_id, "created": int(time.time()), "model": self.model}
        message, headers = {"role": "assistant", "content": shipped.output}, {TRACE_HEADER: shipped.trace_id}
        if not self.stream:
            choice = {"index": 0, "message": message, "finish_reason": "stop", "logprobs": None}
            whole = head | {"object": "chat.completion", "choices": [choice], "usage": usage}
            return Response(json.dumps(whole), headers=headers, media_type="application/json")
        chunks: list[dict[str, Any]] = [
            {"choices": [{"index": 0, "delta": delta, "finish_reason": ending}]}
            for delta, ending in ((message, None), ({}, "stop"))
        ]
        if self.stream_options and self.stream_options.include_usage:
            chunks.append({"choices": [], "usage": usage})
        events = [*(json.dumps(head | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks), "[DONE]"]
        return Response(
            "".join(f"data: {event}\n\n" for event in events), headers=headers, media_type="text/event-stream"
        )
