"""YAML into validated settings, with errors that name the line and the cause."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from burnish.errors import InputError, suggestion
from burnish.files.text import MAX_DEPTH, TOO_DEEP, read_text

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000
Location = Sequence[int | str]
_DECIMALS = "YAML writes decimals with a point, as in 0.7"
_UNSEEN = {
    r"^ *\t": "Indent with spaces, not tabs.",
    r"(^ *|[:-])\xa0": "There is a no-break space, as in text copied from a web page. Type a plain one.",
    r"^```": "Remove the ``` lines.",
}


class Settings(BaseModel):
    """A block of a YAML file. An unknown key is an error that suggests the nearest one."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        known = [info.alias or name for name, info in cls.model_fields.items()]
        for key in data if isinstance(data, dict) else ():
            if key not in known:
                context = {"key": str(key), "hint": cls.hint_for(str(key), known)}
                if type(key) is int and data[key] is None:  # {weight: 0,5} is two entries
                    context["hint"] = _DECIMALS
                raise PydanticCustomError("unknown_key", "unknown key '{key}'. {hint}", context)
        return data

    @classmethod
    def hint_for(cls, key: str, known: Sequence[str]) -> str:
        return suggestion(key, known)


def read_settings[S: Settings](path: Path, kind: type[S], folder: Path | None = None) -> S:
    data, root = parse_yaml(read_text(path, MAX_BYTES), path)
    data = {} if data is None else data
    return validate(kind, data, lambda location: f"{path}, line {_line(root, location)}", folder or path.parent)


def read_section[S: Settings](path: Path, key: str, kind: type[S]) -> S:
    """One block of a file, whatever the rest of it says."""
    data, root = parse_yaml(read_text(path, MAX_BYTES), path)
    block = data.get(key, {}) if isinstance(data, dict) else {}
    return validate(kind, block, lambda location: f"{path}, line {_line(root, [key, *location])}: {key}")


def validate[S: Settings](kind: type[S], data: Any, place: Callable[[Location], str], folder: Path = Path()) -> S:
    """`folder` is where files that the settings name are looked for."""
    try:
        return kind.model_validate(data, context={"folder": folder})
    except ValidationError as error:
        first = error.errors()[0]  # the value itself is never repeated: it may be a key pasted by mistake
        key = [first["ctx"]["key"]] if first["type"] == "unknown_key" else []
        name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"]).lstrip(".")
        cause = first["msg"].removeprefix("Value error, ").rstrip(".")
        if first["type"] == "model_type":
            cause = "expected `key: value` pairs"
        elif first["type"] == "float_parsing" and re.fullmatch(r"\d+,\d+", str(first["input"])):
            cause = _DECIMALS
        message = ": ".join(filter(None, [place([*first["loc"], *key]), name, cause]))
        raise InputError(message if message.endswith("?") else f"{message}.") from None


def parse_yaml(text: str, place: object) -> tuple[Any, yaml.Node | None]:
    _refuse_excess(text, place)
    try:
        root = yaml.compose(text, yaml.SafeLoader)
        for count, node in enumerate(_walk(root)):
            if count > MAX_VALUES:
                raise InputError(f"{place}: the file expands to more than {MAX_VALUES:,} values.")
            _refuse_repeated_keys(node, place)
        return yaml.safe_load(text), root
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        opened = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
        near = text.split("\n")[max(0, line - 2) : line]
        advice = next((f" {fix}" for sign, fix in _UNSEEN.items() if any(re.search(sign, one) for one in near)), "")
        raise InputError(f"{place}, line {line}: not valid YAML: {error.problem}{opened}.{advice}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{place}: not valid YAML: {str(error).splitlines()[0]}.") from None
    except LookupError, AttributeError, TypeError, OverflowError:  # PyYAML trusts a tag, such as `!!int` or `!!bool`
        raise InputError(f"{place}: not valid YAML: a value does not fit its type. Put it in quotes.") from None
    except RecursionError:
        raise InputError(f"{place}: the YAML is {TOO_DEEP}") from None


def _refuse_excess(text: str, place: object) -> None:
    """libyaml counts in a moment what takes PyYAML seconds to read. PyYAML then words any other fault."""
    depth = values = 0
    try:
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            values += isinstance(event, yaml.NodeEvent)
            if depth > MAX_DEPTH:
                line = event.start_mark.line + 1 if event.start_mark else 1
                raise InputError(f"{place}, line {line}: the YAML is {TOO_DEEP}")
            if values > MAX_VALUES:
                raise InputError(f"{place}: the file expands to more than {MAX_VALUES:,} values.")
    except (yaml.YAMLError, ValueError) as error:
        if "maximum nesting depth" in str(error):  # its scanner, which reads ahead, has a limit of its own
            raise InputError(f"{place}: the YAML is {TOO_DEEP}") from None


def _walk(node: yaml.Node | None) -> Iterator[yaml.Node]:
    if node is not None:
        yield node
    if isinstance(node, yaml.CollectionNode):
        for item in node.value:
            yield from _walk(item[1] if isinstance(node, yaml.MappingNode) else item)


def _refuse_repeated_keys(node: yaml.Node, place: object) -> None:
    """PyYAML keeps the last of two equal keys, which would silently drop, say, a first list of checks."""
    seen = set()
    for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
        if str(key.value) in seen:
            raise InputError(f"{place}, line {key.start_mark.line + 1}: '{key.value}' is given twice. Keep one.")
        seen.add(str(key.value))


def _line(node: yaml.Node | None, location: Location) -> int:
    line = node.start_mark.line if node else 0
    for part in location:
        if isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
            node = node.value[part]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == part:
                    line, node = key.start_mark.line, value
                    break
    return line + 1
