"""The descriptions in a JSON file of tools. Their names and schemas, and the file's layout, stay as they are."""

import json
import json.decoder
import json.scanner
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from burnish.errors import InputError
from burnish.files.rows import json_values
from burnish.records import Components
from burnish.skills.document import spliced
from burnish.skills.guards import Guards
from burnish.skills.targets.base import FileTarget, Place, TargetSettings
from burnish.skills.targets.description import DescriptionGuards
from burnish.skills.versions import VersionedSkill

MOST_CHARS = 500
NONE = "none"
"""What a model chose when it called nothing."""
_SCHEMAS = ("parameters", "input_schema", "inputSchema")


class ToolsSettings(TargetSettings):
    kind: Literal["tools"] = "tools"
    file: str
    system: str = ""
    """The system prompt that goes with the tools in service."""
    must_call: bool = False

    def open(self, place: Place) -> VersionedSkill:
        return Tools(self, place, place.root / Path(self.file).expanduser())

    def guards(self, given: Guards, target: VersionedSkill) -> Guards:
        return DescriptionGuards.like(given, MOST_CHARS)


class _Placed(str):
    span: tuple[int, int]


@dataclass(frozen=True)
class ToolsFile:
    head: bytes
    text: str
    descriptions: dict[str, _Placed]
    schemas: dict[str, dict[str, Any]]

    @classmethod
    def parse(cls, head: bytes, text: str, place: Path) -> ToolsFile:
        """OpenAI's, Anthropic's and MCP's forms: a list, or an object that has one as `tools`."""
        json_values(text, place)  # for its messages
        try:
            whole = _decoder().decode(text)
            tools = [tool.get("function", tool) for tool in (whole["tools"] if isinstance(whole, dict) else whole)]
            names = Counter(str.strip(tool["name"]) for tool in tools)
        except ValueError, KeyError, TypeError, AttributeError:
            raise InputError(
                f'{place}: expected a list of tools, as in [{{"name": ..., "description": ...}}].'
            ) from None
        for tool, (name, count) in zip(tools, names.items(), strict=False):
            if count > 1 or name.casefold() == NONE:
                raise InputError(f"{place}: {'two tools are' if count > 1 else 'no tool may be'} named '{name}'.")
            if not isinstance(tool.get("description"), str):
                raise InputError(f"{place}: the tool '{name}' has no description. Give it one, if only \"\".")
        if not tools:
            raise InputError(f"{place} lists no tool.")
        schemas = [next((tool[key] for key in _SCHEMAS if tool.get(key)), None) for tool in tools]
        for name, schema in zip(names, schemas, strict=True):
            if schema and not isinstance(schema, dict):
                raise InputError(f"{place}: the parameters of the tool '{name}' must be a JSON schema, an object.")
        return cls(
            head,
            text,
            {name: tool["description"] for name, tool in zip(names, tools, strict=True)},
            {name: json.loads(json.dumps(schema)) for name, schema in zip(names, schemas, strict=True) if schema},
        )

    @property
    def components(self) -> dict[str, str]:
        return {name: str(description) for name, description in self.descriptions.items()}

    def with_components(self, components: Components) -> bytes:
        spans = {name: old.span for name, old in self.descriptions.items() if old != components[name]}
        written = {name: json.dumps(components[name], ensure_ascii=False) for name in spans}
        return self.head + spliced(self.text, spans, written).encode()


class Tools(FileTarget[ToolsSettings]):
    takes_requests = False

    def document(self, head: bytes, text: str) -> ToolsFile:
        return ToolsFile.parse(head, text, self.path)

    def schemas(self) -> dict[str, dict[str, Any]]:
        file = self.parse(self.live().content)
        assert isinstance(file, ToolsFile)
        return file.schemas


def _decoder() -> json.JSONDecoder:
    """Its strings know where they stand in the text."""

    def parse_string(text: str, start: int, strict: bool) -> tuple[_Placed, int]:
        value, end = json.decoder.scanstring(text, start, strict)  # type: ignore[attr-defined]
        placed = _Placed(value)
        placed.span = start - 1, end
        return placed, end

    decoder: Any = json.JSONDecoder()
    decoder.parse_string = parse_string
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    return decoder  # type: ignore[no-any-return]
