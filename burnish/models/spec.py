"""A model as the configuration names it."""

import os
import re
from collections.abc import Sequence
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from burnish.files.settings import Settings

DEFAULT_MAX_TOKENS = 4096
_NO_KEYS = "Keys live in the environment only: name the variable in `api_key_env`."
_SECRET_OPTION = re.compile(r"(^|[_-])(key|token|secret|password|authorization)$", re.IGNORECASE)


class Price(Settings):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class ModelSpec(Settings):
    model: str = Field(min_length=1)
    temperature: float | None = Field(None, ge=0)
    max_tokens: int | None = Field(None, ge=1)
    api_base: str | None = None
    api_key_env: str | None = None
    options: dict[str, Any] = Field(default_factory=dict)
    """Passed to `dspy.LM`, such as `top_p` or `reasoning_effort`."""
    price: Price | None = None
    timeout: float | None = Field(None, gt=0)
    """Seconds for one try, up to the last byte of its reply."""
    patience: float = Field(120, ge=0)
    """How many seconds of outage a call waits out."""
    concurrency: int | None = Field(None, ge=1)
    context: int = Field(8192, ge=256)
    quantization: Literal["Q8_0", "Q4_0", "F16"] = "Q8_0"
    small: bool = False
    """For a small model on your own server, which must take a JSON schema as `response_format`."""

    @property
    def is_local(self) -> bool:
        return self.model.startswith("local/")

    @property
    def is_small(self) -> bool:
        """Such a model gets shorter requests, and its replies are held to a schema."""
        return self.small or self.is_local

    @property
    def server(self) -> str | None:
        """The address that the user gave for this model, in its settings or in the variables that DSPy reads."""
        prefix = self.model.partition("/")[0].upper()
        return self.api_base or os.getenv(f"{prefix}_API_BASE") or os.getenv(f"{prefix}_BASE_URL")

    @property
    def behaviour(self) -> dict[str, Any]:
        """The settings that can change a reply."""
        plumbing = {"api_key_env", "price", "timeout", "patience", "concurrency"}
        server = {"api_base": re.sub("://[^/]*@", "://", self.server)} if self.server else {}
        return self.model_dump(exclude=plumbing, exclude_defaults=True) | server

    @model_validator(mode="wrap")
    @classmethod
    def _name_alone(cls, data: Any, handler: Any) -> Any:
        return handler({"model": data} if isinstance(data, str) else data)

    @classmethod
    def hint_for(cls, key: str, known: Sequence[str]) -> str:
        return _NO_KEYS if _SECRET_OPTION.search(key) else super().hint_for(key, known)

    @field_validator("api_base")
    @classmethod
    def _plain_url(cls, url: str | None) -> str | None:
        parts = urlsplit(url or "http://unset")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("must be a URL, such as http://127.0.0.1:8000/v1")
        if parts.password:
            raise ValueError(_NO_KEYS)
        return url

    @field_validator("api_key_env")
    @classmethod
    def _variable_name(cls, name: str | None) -> str | None:
        if name is not None and not name.isidentifier():
            raise ValueError("must be the name of an environment variable, not the key itself")
        return name

    @field_validator("options")
    @classmethod
    def _no_keys_or_controls(cls, options: dict[str, Any]) -> dict[str, Any]:
        nested = [name for value in options.values() if isinstance(value, dict) for name in value]
        if any(_SECRET_OPTION.search(str(name)) for name in [*options, *nested]):
            raise ValueError(_NO_KEYS)
        if taken := {*cls.model_fields, "max_completion_tokens", "cache", "num_retries", "n"} & set(options):
            raise ValueError(f"'{min(taken)}' cannot be set here")
        return options


UNSET = ModelSpec.model_construct(model="")
"""An error only when it is called, so that a workspace which only scores outputs with code needs no model."""
