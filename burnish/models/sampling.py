"""Several samples from one request, with the chat protocol's `n`, so that their shared prompt is paid for once.

DSPy would send a request for each. This engine lets it build the request and read the errors, and only adds `n`.
"""

import json
from dataclasses import replace
from typing import Any

import dspy
from dspy.clients.backend_selection import select_backend
from dspy.clients.engines.lm15_engine import LM15Engine, timeouts_for
from dspy.lm15 import RouterConfig


class _Sampler(LM15Engine):  # type: ignore[misc]
    def complete(self, request: Any) -> Any:
        provider, routed = self._target(request)
        one = provider.build_request(routed, stream=False)
        body = json.dumps(json.loads(one.body) | {"n": dspy.settings.burnish_samples}).encode()
        answer = provider._send_ok(replace(one, body=body)).json()
        # The response keeps the whole body, and so every choice, in its `provider_data`.
        return provider.response_from_openai_chat(
            answer, model=routed.model, choice=0 if answer.get("choices") else None
        )


def sampler_for(lm: Any) -> Any:
    """None unless the model is OpenAI's, or on a server that speaks its protocol."""
    if not (lm.model.startswith(("openai/", "hosted_vllm/")) and isinstance(lm.engine, str)):
        return None
    route = select_backend(lm.copy(model_type="chat"))
    if not route.native:
        return None
    provider, given = route.resolution.provider, route.clients
    url = given.get("api_base") or given.get("base_url")
    config = RouterConfig(
        api_keys={provider: given["api_key"]} if "api_key" in given else None,
        base_urls={provider: url} if url else None,
        timeouts=timeouts_for(given.get("timeout")),
    )
    return dspy.BaseLM(lm.model, engine=_Sampler(config), cache=False, num_retries=0)


def may_be_about_n(error: Any) -> bool:
    return error.status in (400, 404, 422, 501) and not isinstance(error, dspy.ContextWindowExceededError)
