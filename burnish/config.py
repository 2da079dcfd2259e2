"""What `burnish.yaml` and `eval.yaml` may say."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from burnish.agent.chat import ChatSettings
from burnish.files.settings import Settings
from burnish.judges.judge import JudgeSettings
from burnish.models import ModelSpec
from burnish.models.model import DEFAULT_CONCURRENCY
from burnish.models.spec import DEFAULT_MAX_TOKENS
from burnish.records import EDIT_SOURCES, EditSource
from burnish.skills.guards import Guards
from burnish.traces import TrackingSettings

Panel = Annotated[
    tuple[ModelSpec, ...],
    Field(min_length=1),
    BeforeValidator(lambda given: given if isinstance(given, list) else [given]),
]
"""One model, or several that take turns to vote."""


class Models(Settings):
    writer: ModelSpec | None = None
    judge: Panel | None = None
    reflector: ModelSpec | None = None
    auditor: Panel | None = None


class WorkspaceSettings(Settings):
    models: Models = Models()
    concurrency: int = Field(DEFAULT_CONCURRENCY, ge=1, le=1024)
    skill_dirs: tuple[str, ...] = Field(("skills",), min_length=1)
    require_promotion: bool = False
    tracking: TrackingSettings = TrackingSettings()


class EvalSettings(JudgeSettings):
    retries: int = Field(2, ge=0, le=100)
    runner: ChatSettings = ChatSettings()
    models: Models = Models()
    prepare: str | None = None
    guards: Guards = Guards()
    edit_sources: tuple[EditSource, ...] = Field(EDIT_SOURCES, min_length=1)


def stand_in(writer: ModelSpec) -> ModelSpec:
    """The writer as judge or reflector. A token limit that suits short drafts would cut off their replies."""
    return writer if (writer.max_tokens or 0) > DEFAULT_MAX_TOKENS else writer.model_copy(update={"max_tokens": None})
