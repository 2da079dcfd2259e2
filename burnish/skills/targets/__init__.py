"""What can be evolved besides a skill's body: a file for each kind, with its settings, its text and its guards."""

from typing import Annotated, Any

from pydantic import PlainValidator

from burnish.errors import suggestion
from burnish.skills.targets.base import TargetSettings
from burnish.skills.targets.description import DescriptionSettings
from burnish.skills.targets.prompt import PromptSettings
from burnish.skills.targets.script import ScriptSettings
from burnish.skills.targets.tools import ToolsSettings

_KINDS: dict[str, type[TargetSettings]] = {
    kind.model_fields["kind"].default: kind
    for kind in (DescriptionSettings, PromptSettings, ScriptSettings, ToolsSettings)
}


def _settings(given: Any) -> TargetSettings:
    if not isinstance(given, dict) or "kind" not in given:
        raise ValueError("a target needs a `kind`, as in {kind: tools, file: tools.json}")
    if (kind := str(given["kind"])) not in _KINDS:
        raise ValueError(f"unknown kind '{kind}'. {suggestion(kind, _KINDS)}")
    return _KINDS[kind].model_validate(given)


AnyTarget = Annotated[TargetSettings, PlainValidator(_settings)]
