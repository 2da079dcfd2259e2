"""One model in one role: how to word a request for it, send it once, and price the reply."""

import json
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from burnish.errors import InputError, ModelError
from burnish.files.rows import unique_keys
from burnish.files.settings import validate
from burnish.ledger.redaction import redact, remember, remember_environment
from burnish.models.backoff import Backoff
from burnish.models.spec import ModelSpec
from burnish.records import Turn, Usage

DEFAULT_CONCURRENCY = 16
VOTING_TEMPERATURE = 0.7
_TEMPLATE_TOKENS = 200
"""Allows for what a server adds around the messages, such as a default system prompt."""
_BROKE_OFF = re.compile("error|abort|cancel|timeout|insufficient", re.IGNORECASE)
_OBJECT = re.compile(r'\{(?=\s*")')
_DECODER = json.JSONDecoder(object_pairs_hook=unique_keys, strict=False)
_THINKING = re.compile(r"\A\s*<(think|thinking)>(?:.*?(</\1>)\s*|.*)", re.DOTALL)


@dataclass(frozen=True)
class Reply:
    text: str
    """Without any leading thinking block."""
    cut_off: bool
    filtered: bool = False

    @classmethod
    def of(cls, response: Any) -> "Reply":
        from dspy.clients.call_result import response_text

        text = response_text(response) or ""
        thinking = _THINKING.match(text)
        unclosed = thinking is not None and thinking[2] is None
        cut_off = unclosed or response.finish_reason not in ("stop", "tool_call")
        return cls(text[thinking.end() :] if thinking else text, cut_off, response.finish_reason == "content_filter")

    def json(self, besides: str = "") -> dict[str, Any]:
        """The reply's last JSON object, which may stand in a code fence or among prose. Nothing is repaired.

        An object that the text `besides` holds too is a quotation of it, and not the model's own answer.
        """
        if self.cut_off:
            raise ValueError("it was cut off")
        own, at = None, 0
        while opening := _OBJECT.search(self.text, at):
            try:
                found, at = _DECODER.raw_decode(self.text, opening.start())
            except (ValueError, RecursionError):
                at = opening.end()
                continue
            if "{" not in besides or _bare(self.text[opening.start() : at]) not in _bare(besides):
                own = found
        if own is None:
            raise ValueError("it holds no JSON object of its own")
        return dict(own)


def _bare(text: str) -> str:
    return re.sub(r"[\W_]", "", text)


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
        self._connected: Any = None
        self._connecting = threading.Lock()

    @classmethod
    def of(cls, role: str, model: Any) -> "Model":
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
        """The embedded model is held to `schema`. Others are only asked for it, as servers differ in what they take."""
        from dspy.adapters.base import Prompt
        from dspy.clients.requests import build_request
        from dspy.lm15 import Message

        messages = [(Message.user if turn.role == "user" else Message.assistant)(turn.content) for turn in turns]
        options: dict[str, Any] = {}
        # Votes at temperature 0 would be one vote. A reasoning model samples by itself, and may refuse the setting.
        temperature = self.lm.kwargs.get("temperature")
        if sampled and not temperature and (temperature == 0 or not self._reasons):
            options["temperature"] = VOTING_TEMPERATURE
        if schema and self.spec.is_local:
            options["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
        return build_request(self.lm, Prompt(tuple(messages), system or None), options)

    @contextmanager
    def slot(self) -> Iterator[None]:
        with self._own_slots, self._shared_slots:
            yield

    def send(self, request: Any) -> Any:
        """One try."""
        import dspy

        if self._connected is None:
            self.connect()
        with dspy.context(disable_history=True, usage_tracker=None, send_stream=None, burnish_metered=True):
            response = self._connected(request)
        return _as_sent(response)

    def worst_case(self, prompt_bytes: int, max_tokens: int | None = None) -> Usage:
        """No tokenizer makes more tokens than there are bytes."""
        return self.priced(prompt_bytes + _TEMPLATE_TOKENS, max_tokens or self.max_tokens)

    def priced(self, input_tokens: int, output_tokens: int) -> Usage:
        from dspy import lm15

        usage = lm15.Usage(input_tokens=input_tokens, output_tokens=output_tokens)
        name = self.spec.model.partition("/")[2] or self.spec.model
        return self.usage_of(lm15.Response(None, name, lm15.Message.assistant("."), "stop", usage), 0)

    def usage_of(self, response: Any, prompt_bytes: int) -> Usage:
        from burnish.models.prices import cost_of

        if response.usage.input_tokens is None or response.usage.output_tokens is None:
            written = min(len(str(response.message).encode()), self.max_tokens)
            bound = self.worst_case(prompt_bytes, written)  # the server did not count, so assume the most
            usage = replace(response.usage, input_tokens=bound.input_tokens, output_tokens=written, total_tokens=None)
            response = replace(response, usage=usage)
        cost = cost_of(response, self.lm, self.spec)
        return Usage(1, response.usage.input_tokens, response.usage.output_tokens, cost)

    def failure(self, error: Any, waited: float) -> ModelError:
        import dspy

        cause = " ".join(str(getattr(error, "message", None) or error).split("\n\n")[0].split())
        cause = re.sub("; this is lm15's .*", "; raise `timeout` if the model needs longer", cause).rstrip(".")
        what, lasting = "failed", True
        if isinstance(error, dspy.LMAuthError):
            variable = self.spec.api_key_env or "the provider's variable, or name one in `api_key_env`"
            what = f"refused the key (set a valid one in {variable})"
        elif isinstance(error, dspy.LMUnsupportedModelError) or error.status == 404:
            what = "is unknown to its server"
        elif isinstance(error, dspy.LMInvalidRequestError):
            what, lasting = "refused this request", False
        elif waited >= 1:
            what = f"gave no reply in {waited:.0f} s of trying"
        misconfigured = isinstance(error, dspy.LMAuthError | dspy.LMUnsupportedModelError) or error.status == 404
        return ModelError(f"{self.label} {what}: {redact(cause)[:400]}.", lasting=lasting, misconfigured=misconfigured)

    @contextmanager
    def _labelled(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.label}: {error}") from None


def _as_sent(response: Any) -> Any:
    """DSPy reads a body with no choices as an empty reply, and an unknown ending as a clean one."""
    import dspy

    body = response.provider_data
    if body == {} or (body or {}).get("choices", True) in ([], None):
        raise dspy.LMProviderError("the server's answer holds no reply")
    choice = (body or {}).get("choices", [{}])[0]
    ending = str(choice.get("finish_reason") or response.finish_reason)
    if choice.get("error") or _BROKE_OFF.search(ending):
        raise dspy.LMProviderError(f"the server broke off its reply ({choice.get('error') or ending})")
    return replace(response, finish_reason="length") if re.search("length|max_tokens", ending) else response
