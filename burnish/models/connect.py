"""From a model's settings to a `dspy.LM`, refusing what cannot work before anything is spent."""

import os
import socket
import warnings
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import dspy
from dspy._vendor.lm15.registry import lookup
from dspy.clients.backend_selection import select_backend

from burnish.errors import InputError
from burnish.ledger.redaction import remember
from burnish.models.spec import DEFAULT_MAX_TOKENS, ModelSpec

LOCAL_MAX_TOKENS = 1024
THINKING_MAX_TOKENS = 8192
OPENAI_REASONING_MAX_TOKENS = 16_000


def describe_lm(spec: ModelSpec) -> Any:
    """The LM without its key or, for a local model, its server: enough to build and price a request."""
    if not spec.model:
        raise InputError("none is set. Add one, such as `models: {writer: openai/gpt-4.1-mini}`.")
    settings: dict[str, Any] = {
        "temperature": spec.temperature,
        "timeout": spec.timeout or (900 if spec.is_local else 120),
    }
    name = "openai/embedded" if spec.is_local else spec.model
    if spec.is_local or spec.server:
        settings["model_type"] = "chat"  # such servers rarely have OpenAI's newer /responses
    if spec.api_base:
        settings["api_base"] = spec.api_base
    try:
        lm = dspy.LM(name, cache=False, num_retries=0, max_tokens=spec.max_tokens, **settings | spec.options)
        if not select_backend(lm).native:
            _known_to_litellm(spec)
        return limited(lm, LOCAL_MAX_TOKENS if spec.is_local else None)
    except (ValueError, TypeError, dspy.LMError) as error:
        raise InputError(str(error)) from None


def limited(lm: Any, limit: int | None = None) -> Any:
    """Every call needs a token limit, or its worst case could not be reserved."""
    if max_tokens_of(lm):
        return lm
    if "max_completion_tokens" in lm.kwargs:
        return lm.copy(max_completion_tokens=OPENAI_REASONING_MAX_TOKENS)
    return lm.copy(max_tokens=limit or (THINKING_MAX_TOKENS if lm.supports_reasoning else DEFAULT_MAX_TOKENS))


def max_tokens_of(lm: Any) -> int:
    return int(lm.kwargs.get("max_tokens") or lm.kwargs.get("max_completion_tokens") or 0)


def connect_lm(lm: Any, spec: ModelSpec, root: Path) -> Any:
    if spec.is_local:
        from burnish.models.embedded import serve
        from burnish.models.weights import find_weights

        embedded = serve(find_weights(spec.model.removeprefix("local/"), spec.quantization, root), spec.context)
        return lm.copy(api_base=embedded.api_base, api_key=embedded.api_key)
    key = _key(lm, spec)
    if server := spec.server:
        _knock(server)
    return lm.copy(api_key=key) if key else lm


def _key(lm: Any, spec: ModelSpec) -> str | None:
    if spec.api_key_env:
        names = [spec.api_key_env]
    elif spec.api_base and spec.model.startswith("openai/"):
        return "none"  # OPENAI_API_KEY is for OpenAI, and goes to no other server unless `api_key_env` says so
    elif (route := select_backend(lm)).native and route.resolution.credential_policy == "key":
        names = list(lookup(route.resolution.provider).env_keys)
    else:
        return None  # the provider has its own chain of credentials
    key = next(filter(None, (os.getenv(name, "").strip() for name in names)), None)
    if names and not key:
        raise InputError(f"its key is missing. Set {' or '.join(names)} in the environment.")
    remember(key or "")
    return key


def _known_to_litellm(spec: ModelSpec) -> None:
    warnings.filterwarnings("ignore", ".*`ReadOnly` qualifier")  # a dozen of these would greet its first call
    import litellm

    litellm.suppress_debug_info = True  # it would print to stdout
    if spec.model.partition("/")[0] not in {*litellm.provider_list, "openai"} and spec.model not in litellm.model_cost:
        raise InputError("neither DSPy nor LiteLLM knows this provider. Write PROVIDER/MODEL, such as openai/gpt-4.1.")


def _knock(url: str) -> None:
    parts = urlsplit(url)
    if parts.scheme in getproxies() and not proxy_bypass(parts.hostname or ""):
        return
    try:
        socket.create_connection((parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)), 10).close()
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"cannot reach {url} ({cause}). Start the server, or correct `api_base`.") from None
