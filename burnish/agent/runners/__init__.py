"""The runners that a configuration can name."""

from typing import Annotated, Any

from pydantic import PlainValidator

from burnish.agent.runners.autogen import AutogenRunner, AutogenSettings
from burnish.agent.runners.base import AgentRunner, Surroundings
from burnish.agent.runners.chat import ChatRunner, ChatSettings
from burnish.agent.runners.command import CommandRunner, CommandSettings
from burnish.agent.runners.episode import TurnLimit
from burnish.agent.runners.module import ModuleRunner, ModuleSettings
from burnish.agent.runners.react import ReactRunner, ReactSettings
from burnish.errors import suggestion

__all__ = ["AgentRunner", "AnyRunner", "ChatSettings", "Surroundings", "build_runner"]

_RUNNERS: dict[type[TurnLimit], type[AgentRunner[Any]]] = {
    ChatSettings: ChatRunner,
    ReactSettings: ReactRunner,
    ModuleSettings: ModuleRunner,
    CommandSettings: CommandRunner,
    AutogenSettings: AutogenRunner,
}
_KINDS = {settings.model_fields["kind"].default: settings for settings in _RUNNERS}


def _settings(given: Any) -> TurnLimit:
    if (kind := str(given.get("kind", "chat")) if isinstance(given, dict) else "chat") not in _KINDS:
        raise ValueError(f"unknown kind '{kind}'. {suggestion(kind, _KINDS)}")
    return _KINDS[kind].model_validate(given)


AnyRunner = Annotated[TurnLimit, PlainValidator(_settings)]


def build_runner(settings: TurnLimit, around: Surroundings) -> AgentRunner[Any]:
    return _RUNNERS[type(settings)](settings, around)
