"""A DSPy program's tools, held to an episode's limits and recorded as its steps."""

from typing import Any

import dspy

from burnish.agent.runners.base import call_tool
from burnish.agent.runners.episode import Episode
from burnish.records import Step, to_json


class _Guarded(dspy.Tool):  # type: ignore[misc]
    def __call__(self, **arguments: Any) -> Any:
        """The tool inside checks the arguments, so that a call with wrong ones is recorded too."""
        return self.func(**arguments)

    async def acall(self, **arguments: Any) -> Any:
        return self.func(**arguments)


def guard_tools(program: Any, episode: Episode) -> None:
    def guarded(held: Any, batches: bool) -> Any:
        if type(held) is dict and any(isinstance(item, dspy.Tool) for item in held.values()):
            return {key: guarded(item, batches) for key, item in held.items()}
        if type(held) in (list, tuple) and any(isinstance(item, dspy.Tool) for item in held):
            return type(held)(guarded(item, batches) for item in held)
        if not isinstance(held, dspy.Tool) or held.name == "submit":
            return held

        def call(**arguments: Any) -> Any:
            batch = str(sum(step.kind != "tool" for step in episode.steps))
            asked = Step("tool", name=held.name, inputs=to_json(arguments), batches=(batch,) if batches else ())
            step, value = episode.use(asked, lambda: call_tool(held, arguments))
            if step.error:
                raise RuntimeError(step.text)
            return value

        episode.tools += (held.name,)
        return _Guarded(call, held.name, held.desc or "", held.args, held.arg_types)

    for _, module in program.named_sub_modules():
        vars(module).update(
            {name: guarded(held, isinstance(module, dspy.ReAct)) for name, held in vars(module).items()}
        )
