"""A DSPy program's tools, held to an episode's limits and recorded as its steps."""

from typing import Any

import dspy

from burnish.agent.runners.episode import Episode
from burnish.records import to_json


class _Guarded(dspy.Tool):  # type: ignore[misc]
    def __call__(self, **arguments: Any) -> Any:
        """The tool inside checks the arguments, so that a call with wrong ones is recorded too."""
        return self.func(**arguments)


def guard_tools(program: Any, episode: Episode) -> None:
    def guarded(tool: Any) -> Any:
        if not isinstance(tool, dspy.Tool) or tool.name == "submit":
            return tool

        def call(**arguments: Any) -> Any:
            with dspy.context(allow_tool_async_sync_conversion=True):
                step, value = episode.use(tool.name, to_json(arguments), lambda: tool(**arguments))
            if step.error:
                raise RuntimeError(step.text)
            return value

        return _Guarded(call, tool.name, tool.desc or "", tool.args, tool.arg_types)

    for _, module in program.named_sub_modules():
        for name, value in list(vars(module).items()):
            if isinstance(value, dspy.Tool):
                setattr(module, name, guarded(value))
            elif isinstance(value, dict) and any(isinstance(item, dspy.Tool) for item in value.values()):
                setattr(module, name, {key: guarded(item) for key, item in value.items()})
            elif isinstance(value, list) and any(isinstance(item, dspy.Tool) for item in value):
                setattr(module, name, [guarded(item) for item in value])
