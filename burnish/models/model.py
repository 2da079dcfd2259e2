"""One model in one role: how to word a request for it, send it once, and price the reply."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from burnish.errors import InputError
from burnish.files.settings import validate
from burnish.ledger.redaction import remember, remember_environment
from burnish.models.backoff import Backoff
from burnish.models.reply import Reply, as_sent
from burnish.models.spec import ModelSpec
from burnish.records import Turn, Usage
from burnish.records.drafts import MOST_TOKENS

DEFAULT_CONCURRENCY = 16
VOTING_TEMPERATURE = 0.7
_TEMPLATE_TOKENS = 200
"""Allows for what a server adds around the messages, such as a default system prompt."""


def as_messages(turns: Sequence[Turn]) -> list[Any]:
    from dspy.lm15 import Message

    return [(Message.user if turn.role == "user" else Message.assistant)(turn.content) for turn in turns]


class Model:
    """Importing DSPy takes a while, so it waits until a model is used."""

    def __init__(
        self,
        role: str,
        spec: ModelSpec,
        *,
        root: Path = Path(),
        place: str = "",
        shared_slots: threading.Semaphore | None = None,
    ) -> None:
        self.role = role
        self.spec = spec
        named = f"{role} model ({spec.model})" if spec.model else f"{role} model"
        self.label = f"{place}: the {named}" if place else f"The {named}"
        self.concurrency = 1 if spec.is_local else spec.concurrency
        self.backoff = Backoff(spec.patience)
        self._root = root
        self._own_slots = threading.Semaphore(self.concurrency) if self.concurrency else nullcontext()
        self._shared_slots = shared_slots or nullcontext()
        self._samples_work = not spec.is_local  # the embedded server keeps a prompt that it has read
        self._connected: Any = None
        self._connecting = threading.Lock()

    @classmethod
    def of(cls, role: str, model: Any) -> Model:
        """From a name, a mapping of settings, or a user's own `dspy.LM`."""
        remember_environment()
        if isinstance(model, str | dict | ModelSpec):
            return cls(role, validate(ModelSpec, model, lambda _: f"The {role} model"))
        from burnish.models.connect import limited

        made = cls(role, ModelSpec.model_construct(model=model.model, api_base=model.kwargs.get("api_base")))
        remember(key if isinstance(key := model.kwargs.get("api_key"), str) else "")
        made.lm = made._connected = limited(model.copy(cache=False, num_retries=0))
        return made

    @cached_property
    def lm(self) -> Any:
        from burnish.models.connect import describe_lm

        with self._labelled():
            return describe_lm(self.spec)

    @property
    def max_tokens(self) -> int:
        from burnish.models.connect import max_tokens_of

        return max_tokens_of(self.lm)

    @cached_property
    def _reasons(self) -> bool:
        return "max_completion_tokens" in self.lm.kwargs or bool(self.lm.supports_reasoning)

    def connect(self) -> None:
        """Find the key, and start or reach the server. This costs nothing."""
        from burnish.models.connect import connect_lm

        with self._connecting:
            if self._connected is None:
                lm = self.lm
                with self._labelled():
                    self._connected = connect_lm(lm, self.spec, self._root)
                self.backoff.reached = bool(self.spec.server)

    def request(
        self, system: str | None, turns: Sequence[Turn], schema: dict[str, Any] | None = None, *, sampled: bool = False
    ) -> Any:
        """A small model is held to `schema`. Others are only asked for it, as servers differ in what they take."""
        options: dict[str, Any] = {}
        # Votes at temperature 0 would be one vote. A reasoning model samples by itself, and may refuse the setting.
        temperature = self.lm.kwargs.get("temperature")
        if sampled and not temperature and (temperature == 0 or not self._reasons):
            options["temperature"] = VOTING_TEMPERATURE
        if schema and self.spec.is_small:
            options["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
        return self.request_of(system, as_messages(turns), **options)

    def request_of(self, system: str | None, messages: Sequence[Any], **options: Any) -> Any:
        from dspy.adapters.base import Prompt
        from dspy.clients.requests import build_request

        return build_request(self.lm, Prompt(tuple(messages), system or None), options)

    @contextmanager
    def slot(self) -> Iterator[None]:
        with self._own_slots, self._shared_slots:
            yield

    def send(self, request: Any, samples: int = 1) -> Any:
        """One try. A server that refuses several samples, or sends one, is asked for one from then on."""
        import dspy

        from burnish.models.deadline import within
        from burnish.models.sampling import may_be_about_n

        if self._connected is None:
            self.connect()
        quiet = {"disable_history": True, "usage_tracker": None, "send_stream": None}
        with (
            dspy.context(**quiet, burnish_metered=True, burnish_samples=samples),
            within(self.lm.kwargs.get("timeout")),
        ):
            try:
                response = as_sent((self._sampler if samples > 1 else self._connected)(request))
            except dspy.LMError as error:
                if samples == 1 or not may_be_about_n(error):
                    raise
                response = as_sent(self._connected(request))
        if samples > 1 and len(Reply.each_of(response)) == 1:
            self._samples_work = False
        return response

    @property
    def takes_samples(self) -> bool:
        """Whether one request may get several independent replies."""
        return self._samples_work and self._sampler is not None

    @cached_property
    def _sampler(self) -> Any:
        from burnish.models.sampling import sampler_for

        self.connect()
        return sampler_for(self._connected)

    def worst_case(self, prompt_bytes: int, max_tokens: int | None = None) -> Usage:
        """No tokenizer makes more tokens than there are bytes."""
        return self.priced(prompt_bytes + _TEMPLATE_TOKENS, max_tokens or self.max_tokens)

    def priced(self, input_tokens: int, output_tokens: int) -> Usage:
        from dspy import lm15

        usage = lm15.Usage(input_tokens=input_tokens, output_tokens=output_tokens)
        name = self.spec.model.partition("/")[2] or self.spec.model
        return self.usage_of(lm15.Response(None, name, lm15.Message.assistant("."), "stop", usage), 0)

    def usage_of(self, response: Any, prompt_bytes: int) -> Usage:
        from dspy import lm15

        from burnish.models.prices import cost_of

        counts = response.usage.input_tokens, response.usage.output_tokens
        # LiteLLM puts zeros in place of counts that the server left out.
        if counts == (0, 0) or any(count is None or count > MOST_TOKENS for count in counts):
            others = Reply.each_of(response)[1:]
            written = sum(
                min(len(text.encode()), self.max_tokens) for text in (str(response.message), *(r.text for r in others))
            )
            bound = self.worst_case(prompt_bytes, written)  # the server did not count, so assume the most
            response = replace(response, usage=lm15.Usage(input_tokens=bound.input_tokens, output_tokens=written))
        cost = cost_of(response, self.lm, self.spec)
        return Usage(1, response.usage.input_tokens, response.usage.output_tokens, cost)

    @contextmanager
    def _labelled(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.label}: {error}") from None
