"""The one path of every model call: journal, concurrency limit, budget, backoff and usage."""

import json
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import count
from typing import Any

from burnish.errors import InputError, ModelError, StoppedError
from burnish.ledger.calls import ACTED, NO_MODEL, Call, Calls
from burnish.ledger.redaction import redact_json
from burnish.models.budget import Budget
from burnish.models.failures import explained, may_be_billed, may_pass, never_left
from burnish.models.model import Model
from burnish.models.reply import Reply
from burnish.records import Turn, Usage, digest

_log = logging.getLogger("burnish")


class Operation:
    """A request or a run: calls that share a journal and a budget.

    With `halts`, a lasting failure of any model stops every call, since a search on errors would only mislead.
    With `resume`, calls that the journal holds are replayed instead of sent.
    """

    def __init__(
        self,
        name: str = "",
        journal: Calls | None = None,
        budget: Budget | None = None,
        *,
        halts: bool = False,
        resume: bool = False,
        stopping: threading.Event | None = None,
    ) -> None:
        self.name = name
        self.budget = budget or Budget()
        self.stopping = stopping or threading.Event()
        self.usage: dict[str, Usage] = {}
        """By role, of the replies used so far, replayed ones included."""
        self.misconfiguration: str | None = None
        self.outage = False
        """A model was given up on for a cause that is not in the request."""
        self._journal = journal
        self._halts = halts
        self._cause = "Interrupted."
        self._lock = threading.Lock()
        self._resumable = resume
        self._acted = False
        self._recorded: dict[str, Call] = {}
        for call in journal.of(name) if journal and resume else ():
            self.budget.charge(call.usage)
            if call.reply is not None:
                self._recorded[call.place] = call

    def at(self, *place: object) -> Caller:
        return Caller(self, "/".join(map(str, place)))

    def require_prices(self, models: Sequence[Model]) -> None:
        for model in models if self.budget.max_cost is not None else ():
            if model.worst_case(0).cost is None:
                raise InputError(f"{model.label} has no known price, so --max-cost cannot hold. Give it a `price`.")

    def probe(self, models: Sequence[Model]) -> None:
        """Check every model for free, then with one tiny call each, so that none fails after others were paid."""
        self.require_prices(models)
        for model in sorted(models, key=lambda model: model.spec.is_local):  # a download can wait for the quick checks
            model.connect()
        hosted = {digest(model.spec): model for model in reversed(models) if not model.spec.is_local}
        for model in reversed(hosted.values()):
            try:
                self.at("probe", model.role).ask(model, None, [Turn("user", "Reply with OK.")])
            except (ModelError, StoppedError) as error:
                if self.misconfiguration or isinstance(error, ModelError):
                    raise InputError(str(error)) from None
                raise

    def complete(self, model: Model, request: Any, place: str, prompt_bytes: int, samples: int) -> Call:
        return self._used(self._recorded.get(place) or self._buy(model, request, place, prompt_bytes, samples))

    def recall(self, place: str) -> tuple[Any, list[Call]] | None:
        """What `keep` was given."""
        if (kept := self._recorded.get(place)) is None or kept.reply is None:
            return None
        return kept.reply["result"], [self._used(self._recorded[at]) for at in kept.reply["calls"]]

    def keep(self, place: str, result: Any, calls: Sequence[Call]) -> None:
        if self._journal and self._resumable:
            kept = {"result": result, "calls": [call.place for call in calls]}
            self._journal.add(self.name, Call(place, NO_MODEL, "", Usage(), kept))

    def will_act(self) -> None:
        """Before a tool or an outside command runs, so that after a crash it is known that one may have."""
        if self._journal and not self._acted:
            self._journal.add(self.name, Call(ACTED, NO_MODEL, "", Usage()))
            self._acted = True

    def _used(self, call: Call) -> Call:
        with self._lock:
            self.usage[call.role] = self.usage.get(call.role, Usage()) + call.usage
        return call

    def check_running(self) -> None:
        if self.stopping.is_set():
            raise StoppedError(self._cause)

    def _buy(self, model: Model, request: Any, place: str, prompt_bytes: int, samples: int) -> Call:
        import dspy

        since = None
        for tries in count(1):
            try:
                call = self._try(model, request, place, prompt_bytes, samples)
            except dspy.LMError as error:
                since = model.backoff.clock() if since is None else since
                pause = None
                if may_pass(error):
                    pause = model.backoff.wait(tries, since, error.retry_after, connected=not never_left(error))
                if pause is None:
                    waited = model.backoff.clock() - since
                    raise self._give_up(explained(error, model.label, model.spec, waited)) from None
                if tries == 3 and model.backoff.newly_down():
                    failure = explained(error, model.label, model.spec, 0)
                    _log.warning("%s Retrying for up to %.0f s.", failure, model.spec.patience)
                model.backoff.sleep(pause, self.stopping)
            else:
                break
        model.backoff.succeeded()
        return call

    def _give_up(self, error: ModelError) -> Exception:
        self.outage |= error.lasting
        if error.misconfigured:
            self.misconfiguration = str(error)
        if not (error.lasting and self._halts):
            return error
        if not self.stopping.is_set():
            self._cause = str(error)
            self.stopping.set()
        return StoppedError(self._cause)

    def _try(self, model: Model, request: Any, place: str, prompt_bytes: int, samples: int) -> Call:
        import dspy
        from dspy._vendor.lm15.serde import response_to_dict

        self.check_running()
        capped = self.budget.capped
        worst = (
            model.worst_case(prompt_bytes, (request.config.max_tokens or model.max_tokens) * samples)
            if capped
            else Usage()
        )
        with self.budget.reserve(worst) if capped else nullcontext(), model.slot():
            self.check_running()
            # Under a cap the call is written down first, so that a resume counts it even if its reply is lost.
            lost = Call(place, model.role, model.spec.model, worst)
            pending = self._journal.add(self.name, lost) if self._journal and capped else None
            started = time.perf_counter()
            try:
                response = model.send(request, samples)
            except dspy.LMError as error:
                if may_be_billed(error):
                    self.budget.charge(worst)
                elif self._journal and pending:
                    self._journal.withdraw(pending)
                raise
            seconds = round(time.perf_counter() - started, 4)
            usage = replace(model.usage_of(response, prompt_bytes), seconds=seconds)
            self.budget.charge(usage)
            reply = redact_json(response_to_dict(response, include_provider_data=samples > 1))
            call = Call(place, model.role, model.spec.model, usage, reply)
            if self._journal and pending:
                self._journal.settle(pending, call)
            elif self._journal:
                self._journal.add(self.name, call)
            return call


class Caller:
    """Makes the calls of one place in an operation, such as one check of one attempt."""

    def __init__(self, operation: Operation, place: str, tabs: Sequence[list[Call]] = ()) -> None:
        self.operation = operation
        self._tabs = tabs
        self._place = place
        self._sent: Counter[str] = Counter()
        self._lock = threading.Lock()

    def at(self, *place: object, tab: list[Call] | None = None) -> Caller:
        """`tab` collects each call made there, or further in."""
        tabs = self._tabs if tab is None else (*self._tabs, tab)
        return Caller(self.operation, "/".join(map(str, (self._place, *place))), tabs)

    def once(self, work: Callable[[Caller], Any]) -> Any:
        """For work that acts on the world, such as an agent's run. A resume gets its JSON result from the journal."""
        place, calls = digest(f"{self._place}/once".encode()), list[Call]()
        if recalled := self.operation.recall(place):
            for tab in self._tabs:
                tab.extend(recalled[1])
            return recalled[0]
        result = redact_json(work(self.at(tab=calls)))
        self.operation.keep(place, result, calls)
        return result

    def ask(self, model: Model, system: str | None, turns: Sequence[Turn], schema: Any = None) -> Reply:
        return Reply.of(self.complete(model, model.request(system, turns, schema)))

    def sample(self, model: Model, system: str, turns: Sequence[Turn], schema: Any, most: int) -> list[Reply]:
        """From one call, at a temperature above 0: at least one reply, and up to `most` if the server can."""
        request = model.request(system, turns, schema, sampled=True)
        return Reply.each_of(self.complete(model, request, most if model.takes_samples else 1))[:most]

    def complete(self, model: Model, request: Any, samples: int = 1) -> Any:
        """The request's digest is part of its place, so a replay never answers a question that was not asked."""
        from dspy._vendor.lm15.serde import request_to_dict, response_from_dict

        wire = json.dumps(request_to_dict(request), ensure_ascii=False, sort_keys=True).encode()
        name = digest(wire)
        with self._lock:
            self._sent[name] += 1
            place = f"{self._place}/{name}#{self._sent[name]}"
        call = self.operation.complete(model, request, digest(place.encode()), len(wire), samples)
        for tab in self._tabs:
            tab.append(call)
        return response_from_dict(call.reply)
