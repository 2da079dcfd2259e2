"""The `watch` block of burnish.yaml."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from burnish.files.settings import Settings


class Source(Settings):
    path: str = Field(min_length=1)
    skill: str | None = None
    format: str | None = None
    scripted: bool = False


class Daily(Settings):
    rollouts: int = Field(800, ge=0)
    """Those of the sealed tests count too."""
    judged: int = Field(200, ge=0)
    """Imported traces that are put to a model."""
    max_tokens: int | None = Field(None, ge=0)
    max_cost: float | None = Field(None, ge=0)


class WatchSettings(Settings):
    sources: tuple[Annotated[Source, BeforeValidator(lambda s: {"path": s} if isinstance(s, str) else s)], ...] = ()
    skills: tuple[str, ...] | None = None
    """By default, all that have traces."""
    every_minutes: float = Field(60, gt=0)
    budget: int = Field(300, ge=1)
    daily: Daily = Daily()
    min_failures: int = Field(3, ge=1)
    min_sealed: int = Field(10, ge=1)
    promote: Literal["never", "canary", "live"] = "never"
    canary_share: float = Field(0.5, gt=0, lt=1)
    canary_requests: int = Field(1000, ge=1)
