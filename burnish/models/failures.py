"""What a failed try means: whether to try again, whether it may have been billed, and what to tell the user."""

import re
from typing import Any

from burnish.errors import ModelError
from burnish.ledger.redaction import redact
from burnish.models.spec import ModelSpec

_TOO_LONG = re.compile("context|too (long|large|many)|exceed|maximum.*length", re.IGNORECASE)
_NOT_CONNECTED = {"ConnectError", "ConnectTimeout", "ConnectionRefusedError"}
_NOT_ANSWERED = {"ReadTimeout", "ReadError", "RemoteProtocolError"}


def may_pass(error: Any) -> bool:
    """A garbled body counts too: a proxy in front of a restarting server sends those."""
    import dspy

    garbled = type(error) in (dspy.LMProviderError, dspy.LMUnexpectedError) and (error.status or 200) == 200
    return garbled or bool(dspy.is_retryable_lm_error(error))


def never_left(error: BaseException) -> bool:
    """DSPy has one error for every transport failure, so the cause tells a failed connection from a lost reply."""
    return bool(_causes(error) & _NOT_CONNECTED)


def may_be_billed(error: Any) -> bool:
    """Sent, and not refused. LiteLLM makes up a status, 408 or 500, for a reply that never came."""
    return not never_left(error) and ((error.status or 200) == 200 or bool(_causes(error) & _NOT_ANSWERED))


def explained(error: Any, label: str, spec: ModelSpec, waited: float) -> ModelError:
    import dspy

    cause = " ".join(str(getattr(error, "message", None) or error).split("\n\n")[0].split())
    cause = re.sub("; this is lm15's .*", "; raise `timeout` if the model needs longer", cause).rstrip(".")
    what, lasting, misconfigured = "failed", True, False
    if isinstance(error, dspy.LMAuthError):
        variable = spec.api_key_env or "the provider's variable, or name one in `api_key_env`"
        what, misconfigured = f"refused the key (set a valid one in {variable})", True
    elif isinstance(error, dspy.LMUnsupportedModelError) or error.status == 404:
        what, misconfigured = "is unknown to its server", True
    elif isinstance(error, dspy.LMInvalidRequestError):
        what, lasting = "refused this request", False
    elif waited >= 1:
        what = f"gave no reply in {waited:.0f} s of trying"
    too_long = not lasting and (isinstance(error, dspy.ContextWindowExceededError) or bool(_TOO_LONG.search(cause)))
    message = f"{label} {what}: {redact(cause)[:400]}."
    return ModelError(message, lasting=lasting, misconfigured=misconfigured, too_long=too_long)


def _causes(error: BaseException | None) -> set[str]:
    """By name, as each HTTP client has its own classes. LiteLLM raises without `from`, and may raise an error again."""
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return {type(link).__name__ for link in chain}
