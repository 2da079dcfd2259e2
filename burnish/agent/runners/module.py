"""The user's own DSPy program. The skill's components are its predictors' instructions."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from burnish.agent.runners.base import AgentRunner, Surroundings, assigned, with_case
from burnish.agent.runners.episode import Agent, Episode, FaultError, WatchedLimits
from burnish.errors import InputError, RunnerError, suggestion
from burnish.files.code import parameters_of
from burnish.records import Case, Components, Step, Turn
from burnish.records.cases import ANSWERS, turns_as_text

if TYPE_CHECKING:
    from burnish.agent.program import Routes


class ModuleSettings(WatchedLimits):
    kind: Literal["module"] = "module"
    program: str
    """A `dspy.Module`, or a class or function that makes one."""
    input: str | None = None
    """The parameter that takes the case's input. By default the first."""
    output: str | None = None


class ModuleRunner(AgentRunner[ModuleSettings]):
    def __init__(self, settings: ModuleSettings, around: Surroundings) -> None:
        from burnish.agent.program import Writers

        super().__init__(settings, around)
        self._build = self.load(settings.program)
        self._writers = Writers()

    @contextmanager
    def session(self, components: Components, case: Case, episode: Episode) -> Iterator[Agent]:
        import dspy

        from burnish.agent.program import Routes
        from burnish.agent.runners.guarded import guard_tools

        program: Any = self._build
        if isinstance(program, dspy.Module):
            program = program.deepcopy()
        elif not isinstance(program := episode.beside_tools(partial(with_case, program, case)), dspy.Module):
            raise RunnerError(f"{self.settings.program} gives {type(program).__name__}, and must give a dspy.Module.")
        predictors = dict(program.named_predictors())
        # ReAct appends how to use its tools to the instructions, and cannot work without that.
        agents = [module for _, module in program.named_sub_modules() if isinstance(module, dspy.ReAct)]
        added = {id(a.react): a.react.signature.instructions.removeprefix(a.signature.instructions) for a in agents}
        for name, text in assigned(components, predictors, "predictor").items():
            predictor = predictors[name]
            predictor.signature = predictor.signature.with_instructions(text + added.get(id(predictor), ""))
        guard_tools(program, episode)
        yield partial(self._reply, program, Routes(episode.complete, self._writers, self.model), case, episode)

    def _reply(self, program: Any, routes: Routes, case: Case, episode: Episode, turns: Sequence[Turn]) -> str:
        from burnish.agent.program import run_program

        def note(stage: Step) -> None:
            kept = {name: value for name, value in stage.inputs.items() if name not in ("history", "tools")}
            episode.add(Step("stage", stage.actor, inputs=kept, outputs=stage.outputs))

        inputs = self._inputs(program, case, turns)
        try:
            draft = run_program(program, partial(_call, program, inputs), routes, self.settings.output, note)
        except InputError as error:
            raise RunnerError(str(error).replace("Judge(..., output=...)", "the runner's `output`")) from None
        if draft.fault:
            raise FaultError(draft.fault)
        episode.add(Step("message", text=draft.output))
        return draft.output

    def _inputs(self, program: Any, case: Case, turns: Sequence[Turn]) -> dict[str, Any]:
        """A parameter that is named after a field of the case gets that field."""
        parameters = parameters_of(getattr(type(program), "forward", None) or type(program).aforward).values()
        names = [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)][1:]
        names = names or list(getattr(program, "signature", program.predictors()[0].signature).input_fields)
        if (first := self.settings.input or names[0]) not in names:
            raise RunnerError(f"The program takes no '{first}'. {suggestion(first, names)}")
        inputs = {name: case[name] for name in names if name in case and name.casefold() not in ANSWERS}
        if "sources" in inputs:
            inputs["sources"] = [source.text for source in case.sources]
            turns = [*case.turns, *turns[len(case.turns) :]]
        return inputs | {first: turns_as_text(turns)}


def _call(program: Any, inputs: dict[str, Any]) -> Any:
    return program(**inputs) if hasattr(type(program), "forward") else asyncio.run(program.acall(**inputs))
