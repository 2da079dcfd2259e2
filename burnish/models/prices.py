"""What a reply cost. An unknown price is None, never zero."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

from dspy.clients import costs
from dspy.clients.backend_selection import select_backend

from burnish.models.spec import ModelSpec

# For a model that its table lacks, DSPy reads all of the table twice at every call, which doubles a request's CPU.
_model_info = lru_cache(256)(costs.model_info)
costs.model_info = lambda *names, **options: dict(_model_info(*names, **options))  # it edits what it gets


def cost_of(response: Any, lm: Any, spec: ModelSpec) -> float | None:
    usage = response.usage
    if spec.price:
        return float(usage.input_tokens * spec.price.input + usage.output_tokens * spec.price.output) / 1e6
    if spec.is_local:
        return 0.0
    if not isinstance(lm.engine, str) or (spec.server and spec.model.startswith("openai/")):
        return None  # someone else's server charges its own prices, whatever the model is called
    if (route := select_backend(lm)).native:  # DSPy ships LiteLLM's table, which spares a five-second import
        if (response.provider_data or {}).get("service_tier") == "on_demand":  # Groq's usual one, unknown to DSPy
            response = replace(response, provider_data=None)
        cost, _ = costs.estimate_cost(
            response, provider=route.resolution.provider, requested_model=route.resolution.model
        )
        return None if cost is None else float(cost)
    import litellm

    listed = (litellm.model_cost.get(name, ()) for name in (spec.model, spec.model.partition("/")[2]))
    if not any("input_cost_per_token" in entry for entry in listed):
        return None
    try:
        return float(sum(litellm.cost_per_token(spec.model, usage.input_tokens, usage.output_tokens)))
    except litellm.exceptions.ModelNotMappedError:  # the name is listed for another provider
        return None
