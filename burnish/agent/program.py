"""Run a user's DSPy program as a runner, with its model calls on Burnish's path."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import dspy

from burnish.agent.chat import CUT_OFF
from burnish.agent.routing import routed_lm
from burnish.agent.runner import retry_request
from burnish.errors import BurnishError, InputError, ModelError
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

    def __deepcopy__(self, memo: object) -> "Writers":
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
        if failed:
            note = f"An earlier draft of the final output was:\n{failed.draft.output}\n\n{retry_request(failed)}"
            components = {name: f"{text}\n\n{note}" for name, text in components.items()}
        program, calls = with_instructions(self._program, components), _Calls(caller, self._writers)
        for (_, own), (_, copied) in zip(self._program.named_predictors(), program.named_predictors(), strict=True):
            copied.lm = calls.route(own.lm)
        trace: list[Any] = []
        try:
            with dspy.context(lm=calls.route(dspy.settings.lm), trace=trace, disable_history=True):
                prediction = self._call(program, case)
        except dspy.AdapterParseError:
            draft = Draft("", fault="It is not in the form that the program reads.")
        except Exception as error:
            cause = redact(f"The program raised {type(error).__name__}: {error}")
            raise calls.failure or ModelError(cause, lasting=False) from error
        else:
            draft = draft_of(prediction, self._output)
        if calls.failure:  # programs such as ReAct swallow errors, and go on to a poor answer
            raise calls.failure
        names = {id(predictor): name for name, predictor in program.named_predictors()}
        steps = tuple(Step(names.get(id(by), ""), to_json(given), _fields(made)) for by, given, made in trace)
        return replace(draft, steps=steps, fault=CUT_OFF if calls.cut_off else draft.fault)


def _fields(prediction: Mapping[str, Any]) -> dict[str, Any]:
    return dict(to_json(dict(prediction.items())))


class _Calls:
    """The model calls of one draft."""

    def __init__(self, caller: Caller, writers: Writers) -> None:
        self.caller = caller
        self.writers = writers
        self.failure: BurnishError | None = None
        self.cut_off = False

    def route(self, lm: Any) -> Any:
        if lm is None:
            return None
        model = self.writers.of(lm)
        return routed_lm(model, partial(self._complete, model))

    def _complete(self, model: Model, request: Any) -> Any:
        try:
            response = self.caller.complete(model, request)
        except BurnishError as error:
            self.failure = error
            raise
        self.cut_off |= Reply.of(response).cut_off  # DSPy would repair such a reply and accept it
        return response
