"""Run a user's DSPy program as a runner, with its model calls on Burnish's path."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import dspy

from burnish.agent.routing import routed_lm
from burnish.agent.runner import CUT_OFF, with_retry_note
from burnish.errors import BurnishError, InputError, RunnerError, describe
from burnish.judges.interop import draft_of
from burnish.ledger.redaction import redact
from burnish.models import Caller, Model, Reply
from burnish.records import Attempt, Case, Components, Draft, Step, to_json


def instructions_of(program: Any) -> dict[str, str]:
    return {name: predictor.signature.instructions for name, predictor in program.named_predictors()}


def with_instructions(program: Any, components: Components) -> Any:
    """A copy. The program itself is never changed."""
    copy = program.deepcopy()
    for name, predictor in copy.named_predictors():
        if name in components and components[name] != predictor.signature.instructions:
            predictor.signature = predictor.signature.with_instructions(components[name])
    return copy


class Writers:
    """One `Model` for each `dspy.LM` that programs use, so that its connections and health are kept."""

    def __init__(self) -> None:
        self._models: dict[int, tuple[Any, dict[str, Any], Model]] = {}
        self._lock = threading.Lock()

    def __deepcopy__(self, memo: object) -> Writers:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Writers, ()

    def of(self, lm: Any) -> Model:
        with self._lock:
            known = self._models.pop(id(lm), None)
            if known is None or known[1] != lm.kwargs:
                known = lm, dict(lm.kwargs), Model.of("writer", lm)
            self._models[id(lm)] = known
            if len(self._models) > 32:  # some applications make an LM for every request
                del self._models[next(iter(self._models))]
            return known[2]

    def used_by(self, program: Any) -> list[Model]:
        lms = [predictor.lm or dspy.settings.lm for predictor in program.predictors()]
        if any(lm is None for lm in lms):
            raise InputError("The program has no LM. Call dspy.configure(lm=...), or program.set_lm(...).")
        return list(dict.fromkeys(self.of(lm) for lm in lms))


class ProgramRunner:
    """Each predictor's instructions are a component. `call(program, case)` runs a copy of the program."""

    def __init__(self, program: Any, call: Callable[[Any, Case], Any], output: str | None, writers: Writers) -> None:
        self._program = program
        self._call = call
        self._output = output
        self._writers = writers

    def draft(self, components: Components, case: Case, caller: Caller, failed: Attempt | None) -> Draft:
        program, stages = with_instructions(self._program, with_retry_note(components, failed)), list[Step]()
        for (_, own), (_, copied) in zip(self._program.named_predictors(), program.named_predictors(), strict=True):
            copied.lm = own.lm
        routes = Routes(caller.complete, self._writers)
        draft = run_program(program, lambda: self._call(program, case), routes, self._output, stages.append)
        return replace(draft, steps=(*stages, *draft.calls.values()))


class Routes:
    """The model calls of one draft. `default` stands in for DSPy's configured LM."""

    def __init__(self, complete: Callable[[Model, Any], Any], writers: Writers, default: Model | None = None) -> None:
        self.failure: Exception | None = None
        self.cut_off = False
        self._routed: list[Any] = []
        self._send, self._writers, self._default = complete, writers, default

    @property
    def default(self) -> Any:
        return self._route(self._default) if self._default else self.of(dspy.settings.lm)

    def of(self, lm: Any) -> Any:
        return lm if lm is None or any(lm is own for own in self._routed) else self._route(self._writers.of(lm))

    def _route(self, model: Model) -> Any:
        self._routed.append(routed_lm(model, partial(self._complete, model)))
        return self._routed[-1]

    def _complete(self, model: Model, request: Any) -> Any:
        try:
            response = self._send(model, request)
        except BurnishError as error:
            self.failure = error
            raise
        self.cut_off |= Reply.of(response).cut_off  # DSPy would repair such a reply and accept it
        return response


def run_program(
    program: Any, call: Callable[[], Any], routes: Routes, output: str | None, note: Callable[[Step], None]
) -> Draft:
    """`program` is a copy, whose LMs are replaced. `note` is told of each predictor's work as it ends."""
    names = {id(predictor): name for name, predictor in program.named_predictors()}
    for predictor in program.predictors():
        predictor.lm = routes.of(predictor.lm)

    class Trace(list[Any]):
        def append(self, entry: Any) -> None:
            by, given, made = entry
            note(Step("stage", names.get(id(by), ""), inputs=to_json(given), outputs=to_json(dict(made.items()))))
            super().append(entry)

    try:
        with dspy.context(lm=routes.default, trace=Trace(), disable_history=True):
            prediction = call()
    except dspy.AdapterParseError:
        draft = Draft("", fault="It is not in the form that the program reads.")
    except Exception as error:
        if not str(error).startswith("ReAct failed to produce"):
            raise routes.failure or RunnerError(redact(f"The program raised {describe(error)}")) from error
        draft = Draft("", fault="It never submitted an answer.")
    else:
        draft = draft_of(prediction, output)
    if routes.failure:  # programs such as ReAct swallow errors, and go on to a poor answer
        raise routes.failure
    return replace(draft, fault=CUT_OFF if routes.cut_off else draft.fault)
