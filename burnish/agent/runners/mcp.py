"""The tools of an MCP server, for blocking code."""

import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import model_validator

from burnish.agent.runners.programs import Command, environment, executable, last_words
from burnish.errors import RunnerError, describe
from burnish.files.settings import Settings
from burnish.judges.tools import Names, is_among
from burnish.ledger.redaction import redact
from burnish.records.codec import as_text

START_SECONDS = 60


class Tool(NamedTuple):
    schema: Any
    call: Callable[[dict[str, Any]], Any]


class ToolError(Exception):
    """The server says that the call failed."""


class McpSettings(Settings):
    command: Command | None = None
    url: str | None = None
    env: Names = ()
    only: Names = ("*",)
    keep_open: bool = False
    """Drafts share one connection. That is faster, and right only for a server that keeps no state."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("give either a `command` or a `url`")
        return self


class McpServer:
    def __init__(self, settings: McpSettings, folder: Path, timeout: float) -> None:
        self._settings, self._folder, self._timeout = settings, folder, timeout
        self._name = settings.url or " ".join(settings.command or ())
        self._kept: list[Tool] | None = None
        self._open = ExitStack()
        self._lock = threading.Lock()
        weakref.finalize(self, self._open.close)

    @contextmanager
    def tools(self) -> Iterator[list[Tool]]:
        if not self._settings.keep_open:
            with ExitStack() as stack:
                yield self._connect(stack)
            return
        with self._lock:
            if (tools := self._kept) is None:
                self._open.close()
                tools = self._kept = self._connect(self._open)
        yield tools

    def _connect(self, stack: ExitStack) -> list[Tool]:
        from anyio.from_thread import start_blocking_portal
        from dspy.lm15 import FunctionTool
        from mcp import Client, StdioServerParameters, stdio_client

        server: Any = self._settings.url
        log = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        if command := self._settings.command:
            program, given = executable(command[0], self._folder), environment(self._settings.env)
            launch = StdioServerParameters(command=program, args=list(command[1:]), env=given, cwd=self._folder)
            server = stdio_client(launch, errlog=log)
        portal = stack.enter_context(start_blocking_portal())
        try:
            client = Client(server, read_timeout_seconds=START_SECONDS)
            stack.enter_context(portal.wrap_async_context_manager(client))
            pages = [portal.call(client.list_tools)]
            while cursor := pages[-1].next_cursor:
                pages.append(portal.call(partial(client.list_tools, cursor=cursor)))
        except Exception as error:
            cause = f"{describe(error).rstrip('.')}. {last_words(log)}"
            raise RunnerError(redact(f"The MCP server `{self._name}` did not start: {cause}".strip())) from None
        return [
            Tool(
                FunctionTool(tool.name, tool.description, tool.input_schema),
                partial(self._call, portal, client, tool.name),
            )
            for page in pages
            for tool in page.tools
            if is_among(tool.name, self._settings.only)
        ]

    def _call(self, portal: Any, client: Any, name: str, arguments: dict[str, Any]) -> str:
        from mcp import MCPError
        from mcp.types import CONNECTION_CLOSED

        try:
            result = portal.call(client.call_tool, name, arguments, self._timeout + 1)
        except Exception as error:
            if isinstance(error, MCPError) and error.code != CONNECTION_CLOSED:
                raise
            self._kept = None
            raise RunnerError(redact(f"The MCP server `{self._name}` broke down: {describe(error)}")) from None
        parts = (getattr(getattr(part, "resource", part), "text", f"[{part.type}]") for part in result.content)
        text = "\n".join(parts) or as_text(result.structured_content)
        if result.is_error:
            raise ToolError(text)
        return text
