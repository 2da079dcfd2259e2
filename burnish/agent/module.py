"""The gate as a DSPy module, for a program that has no workspace."""

import asyncio
from collections.abc import Callable
from typing import Any

import dspy

from burnish.agent.batch import in_thread
from burnish.agent.gate import run_gate
from burnish.agent.program import ProgramRunner, Writers, instructions_of
from burnish.errors import InputError
from burnish.judges import Judge
from burnish.judges.interop import case_from
from burnish.models import Operation
from burnish.records import Shipped


class Gate(dspy.Module):  # type: ignore[misc]
    """Returns the program's prediction only if the judge passes it, retrying with the judge's fixes.

    >>> gate = Gate(dspy.Predict("question -> answer"), Judge([{"kind": "length", "max_words": 20}]))
    >>> prediction = gate(question="Why is the sky blue?")  # doctest: +SKIP

    `prediction.gate` is `Shipped` or `Held`. A held prediction has none of the program's fields, so reading one
    raises instead of publishing it. The judge sees the inputs as fields, and `fields={...}` adds more.
    """

    def __init__(self, program: Any, judge: Judge, retries: int = 2) -> None:
        super().__init__()
        if retries < 0:
            raise InputError("Gate: retries cannot be negative.")
        judge.require_online("Gate")
        self.program = program
        self.judge = judge
        self.retries = retries
        self._writers = Writers()

    def forward(self, *, fields: dict[str, Any] | None = None, **inputs: Any) -> Any:
        return self._serve(lambda program: program(**inputs), inputs, fields)

    async def aforward(self, *, fields: dict[str, Any] | None = None, **inputs: Any) -> Any:
        loop = asyncio.get_running_loop()

        def call(program: Any) -> Any:
            if not hasattr(program, "aforward"):
                return program(**inputs)
            return asyncio.run_coroutine_threadsafe(program.acall(**inputs), loop).result()

        return await in_thread(self._serve, call, inputs, fields)

    def _serve(self, call: Callable[[Any], Any], inputs: dict[str, Any], fields: dict[str, Any] | None) -> Any:
        self._writers.used_by(self.program)
        runner = ProgramRunner(self.program, lambda program, _: call(program), self.judge.output, self._writers)
        case = case_from(inputs, fields or {}, None)
        result = run_gate(runner, self.judge, instructions_of(self.program), case, Operation(), self.retries)
        last = result.attempts[-1].draft
        shown: dict[str, Any] = {}
        if isinstance(result, Shipped):
            shown = (
                dict(last.prediction.items())
                if isinstance(last.prediction, dspy.Example)
                else {"output": last.prediction}
            )
        # DSPy's optimizers read each predictor's inputs and outputs from the trace.
        predictors = dict(self.program.named_predictors())
        for step in last.stages if dspy.settings.trace is not None else ():
            if step.actor in predictors and len(dspy.settings.trace) < dspy.settings.max_trace_size:
                dspy.settings.trace.append((predictors[step.actor], step.inputs, dspy.Prediction(**step.outputs)))
        prediction = dspy.Prediction(**shown)
        object.__setattr__(prediction, "gate", result)  # not a field: metrics take the last field for the output
        return prediction
