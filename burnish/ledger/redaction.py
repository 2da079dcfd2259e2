"""Keeps the keys that are in the environment out of everything that is stored or shown."""

import os
import re
from typing import Annotated, Any

from pydantic import AfterValidator

MASK = "[redacted]"
_SECRET_NAME = re.compile(r"((API|ACCESS|SECRET|PRIVATE)_?KEY|SECRET|PASSWORD)_?\d*$", re.IGNORECASE)
_DOUBTFUL_NAME = re.compile(r"(KEY|TOKEN)_?\d*$", re.IGNORECASE)
_RANDOM = re.compile(r"(?=.*\d|.*[a-z][A-Z])(?=.*[A-Za-z])\S{16,}")
_secrets: tuple[str, ...] = ()


def remember(secret: str) -> None:
    """Local servers take stand-ins such as "EMPTY" or "password". Masking those would only damage ordinary text."""
    global _secrets
    if secret not in _secrets and len(secret) >= 8 and not (len(secret) < 16 and secret.isalpha()):
        _secrets = tuple(sorted({*_secrets, secret}, key=len, reverse=True))


def remember_environment() -> None:
    for name, value in os.environ.items():
        # SORT_KEY=created_at is no secret, and masking it would damage drafts.
        if _SECRET_NAME.search(name) or (_DOUBTFUL_NAME.search(name) and _RANDOM.match(value.strip())):
            remember(value.strip())


def redact(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, MASK)
    return text if text.isascii() else text.encode(errors="replace").decode()  # half a surrogate pair fits nowhere


def redact_json(value: Any) -> Any:
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, dict):
        return {redact_json(name): redact_json(item) for name, item in value.items()}
    return [redact_json(item) for item in value] if isinstance(value, list) else value


def _has_no_password(url: str) -> str:
    if re.search(r"://[^/@]*:[^/@]*@|[?&]password=", url):
        raise ValueError("a password lives in the environment only, as PGPASSWORD or MLFLOW_TRACKING_PASSWORD")
    return url


Address = Annotated[str, AfterValidator(_has_no_password)]
"""Of a server, in a settings file."""
