"""One run of an agent on one case: its steps, and the limits that it is held to."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any

from pydantic import Field

from burnish.agent.runner import fault_of
from burnish.agent.runners.threads import Worker, in_background
from burnish.errors import BurnishError, ModelError, RunnerError, describe
from burnish.files.settings import Settings
from burnish.ledger.calls import Call
from burnish.ledger.redaction import redact
from burnish.models import Caller, Model, Reply
from burnish.records import Draft, Step, Turn, Usage
from burnish.records.codec import as_text
from burnish.records.steps import clipped

Agent = Callable[[Sequence[Turn]], str]
"""Given the conversation so far, it records its steps and returns its reply."""

POLL_SECONDS = 0.05
CLOSING_SECONDS = 6
MOST_MESSAGE_CHARS = 1_000_000


class TurnLimit(Settings):
    max_turns: int = Field(10, ge=1, le=1000)
    """Of a simulated user."""


class Limits(TurnLimit):
    timeout: float = Field(600, gt=0)
    max_steps: int = Field(50, ge=1, le=10_000)
    """For each message of the user."""
    max_result_chars: int = Field(20_000, ge=100)


class WatchedLimits(Limits):
    """For an agent in this process, whose calls Burnish sees as they are made."""

    tool_timeout: float = Field(60, gt=0)
    max_tokens: int = Field(500_000, ge=1)


class FaultError(Exception):
    """The agent did something that fails its draft."""


class Episode:
    """An agent may swallow any error, so the first that ends its run is kept, and raised at each later move."""

    def __init__(self, limits: WatchedLimits, caller: Caller) -> None:
        self.limits = limits
        self.steps: list[Step] = []
        self.usage: Usage | None = None
        """What an outside agent says that it used."""
        self.tools: tuple[str, ...] = ()
        self._calls: list[Call] = []
        self._caller = caller.at(tab=self._calls)
        self.will_act = caller.operation.will_act
        self._ending: BaseException | None = None
        self._tools: Worker | None = None
        self._taken = 0
        self._started = False
        self._lock = threading.Lock()
        self._zero, self._waiting, self._paused_at = time.monotonic(), 0, 0.0

    @property
    def seconds(self) -> float:
        """The agent's own time and its model's. A wait for a slot, an outage or the user is not its fault."""
        with self._lock:
            own = (self._paused_at if self._waiting else time.monotonic()) - self._zero
        return own + sum(call.usage.seconds for call in self._calls)

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._lock:
            self._paused_at = self._paused_at if self._waiting else time.monotonic()
            self._waiting += 1
        try:
            yield
        finally:
            with self._lock:
                self._waiting -= 1
                self._zero += 0 if self._waiting else time.monotonic() - self._paused_at

    def play(self, session: AbstractContextManager[Agent], talk: Callable[[Agent], str]) -> Draft:
        outcome: Future[Draft] = Future()
        closed = in_background(lambda: self._act(session, talk, outcome))
        try:
            while not wait([outcome], POLL_SECONDS).done:
                self.check()
            return outcome.result()
        except BaseException as error:
            ending = self.end(error)
            if isinstance(error, KeyboardInterrupt):
                raise
            return self._ended_by(ending)
        finally:
            while self._waiting and not closed.done():  # a paid call is on its way to the journal
                wait([closed], POLL_SECONDS)
            wait([closed], CLOSING_SECONDS)
            if self._tools:
                self._tools.close()

    def end(self, error: BaseException) -> BaseException:
        """Returns what to raise."""
        with self._lock:
            self._ending = self._ending or error
            return self._ending

    def check(self) -> None:
        self._check_limits()
        try:
            self._caller.operation.check_running()
        except BurnishError as error:
            raise self.end(error) from None

    def add(self, step: Step) -> None:
        self._check_limits()
        if step.kind == "tool":
            step = replace(step, text=self.fitted(step.text))
        elif len(step.text) > MOST_MESSAGE_CHARS:
            raise self.end(FaultError(f"A message has more than {MOST_MESSAGE_CHARS:,} characters."))
        self._taken = 0 if step.kind == "user" else self._taken + 1
        self.steps.append(step)
        if self._taken > self.limits.max_steps:
            raise self.end(self._too_many_steps())

    def fitted(self, result: str) -> str:
        """A tool's result as the model and the record get it."""
        result, most = redact(result), self.limits.max_result_chars
        if len(result) <= most:
            return result
        note = f"[Cut from {len(result):,} characters.] "
        return note + clipped(result, most - len(note) - 8)

    def complete(self, model: Model, request: Any) -> Any:
        self.check()
        try:
            with self.paused():
                response = self._caller.complete(model, request)
        except ModelError as error:
            grown = error.too_long and self._taken
            raise self.end(FaultError("Its steps outgrew the model's context.") if grown else error) from None
        except BurnishError as error:
            raise self.end(error) from None
        if fault := fault_of(Reply.of(response)):
            raise self.end(FaultError(fault))
        if sum(call.usage.tokens for call in self._calls) > self.limits.max_tokens:
            raise self.end(FaultError(f"It was stopped after {self.limits.max_tokens:,} tokens."))
        return response

    def beside_tools[R](self, work: Callable[[], R]) -> R:
        """On the thread where the tools run. Raises `TimeoutError` if it hangs."""
        self._tools = self._tools or Worker()
        future, deadline = self._tools.submit(work), time.monotonic() + self.limits.tool_timeout
        while not wait([future], POLL_SECONDS).done:
            self.check()
            if time.monotonic() > deadline:
                self._tools.close()
                self._tools = None
                raise TimeoutError(self.no_result)
        return future.result()

    @property
    def no_result(self) -> str:
        return f"no result came in {self.limits.tool_timeout:g} s"

    @contextmanager
    def calling(self, call: Step) -> Iterator[Callable[[str, bool], Step]]:
        """Gives a function that takes the result, and whether it is an error.

        The call is recorded before it is made, since it may act even if the run ends first.
        """
        self.check()
        if self._taken >= self.limits.max_steps:
            raise self.end(self._too_many_steps())
        self.will_act()
        at, started = len(self.steps), time.monotonic()
        self._taken += 1
        self.steps.append(replace(call, text="Error: the run ended before a result came.", error=True))

        def answer(text: str, failed: bool) -> Step:
            seconds = round(time.monotonic() - started, 4)
            self.steps[at] = replace(call, text=self.fitted(text), error=failed, seconds=seconds)
            return self.steps[at]

        yield answer
        self._check_limits()

    def use(self, call: Step, work: Callable[[], Any]) -> tuple[Step, Any]:
        """The call with its result, whatever the tool does, and the value that it returned."""
        with self.calling(call) as answer:
            try:
                text = as_text(value := self.beside_tools(work))
            except (Exception, SystemExit) as error:
                if isinstance(error, RunnerError):
                    self.end(error)
                return answer(f"Error: {describe(error)}", True), None
            step = answer(text, False)
            return step, value if step.text == text else step.text

    def _act(
        self, session: AbstractContextManager[Agent], talk: Callable[[Agent], str], outcome: Future[Draft]
    ) -> None:
        try:
            with session as agent:
                self._zero, self._started = time.monotonic(), True
                try:
                    output = talk(agent)
                    self._check_limits()
                    outcome.set_result(self._draft(output, None))
                except BaseException as error:
                    outcome.set_exception(error)
        except BaseException as error:
            if not outcome.done():
                outcome.set_exception(error)

    def _check_limits(self) -> None:
        if self._ending is None and self.seconds > self.limits.timeout:
            late = f"{self.limits.timeout:g} s"
            self.end(FaultError(f"It was stopped after {late}.") if self._started else TimeoutError(f"over {late}"))
        if self._ending:
            raise self._ending

    def _too_many_steps(self) -> FaultError:
        return FaultError(f"It was stopped after {self.limits.max_steps} steps with no answer.")

    def _draft(self, output: str, fault: str | None) -> Draft:
        return Draft(output, tuple(self.steps), fault, self.usage, round(self.seconds, 4), self.tools)

    def _ended_by(self, ending: BaseException) -> Draft:
        if isinstance(ending, FaultError):
            return self._draft("", str(ending))
        if not isinstance(ending, BurnishError):
            ending = RunnerError(redact(f"It {'broke down' if self._started else 'did not start'}: {describe(ending)}"))
        if isinstance(ending, ModelError):
            ending.steps = tuple(self.steps)
        raise ending from None
