"""What `burnish.yaml`, `eval.yaml` and a pipeline's file may say."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from burnish.agent.pipeline.steps import PLACEHOLDER
from burnish.agent.runners import AnyRunner, ChatSettings
from burnish.agent.webhook import WebhookSettings
from burnish.errors import suggestion
from burnish.experiments.watching import WatchSettings
from burnish.files.layout import Layout
from burnish.files.settings import Settings
from burnish.judges.judge import JudgeSettings
from burnish.judges.kinds import AnyCheck
from burnish.judges.tools import Names
from burnish.ledger.redaction import Address
from burnish.models import ModelSpec
from burnish.models.model import DEFAULT_CONCURRENCY
from burnish.models.spec import DEFAULT_MAX_TOKENS
from burnish.records import EDIT_SOURCES, EditSource
from burnish.skills.guards import Guards
from burnish.skills.targets import AnyTarget
from burnish.traces import TrackingSettings

NAME = r"^\w[\w.-]*$"
"""Of a pipeline or a target, which is also that of a folder."""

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
    user: ModelSpec | None = None


class ServeSettings(Settings):
    hosts: tuple[str, ...] = ()
    """The names by which it may be reached, besides localhost and any IP address."""
    system_messages: Literal["context", "ignore", "refuse"] = "context"
    webhook: WebhookSettings | None = None


class WorkspaceSettings(Settings):
    models: Models = Models()
    concurrency: int = Field(DEFAULT_CONCURRENCY, ge=1, le=1024)
    skill_dirs: tuple[str, ...] = Field(("skills",), min_length=1)
    require_promotion: bool = False
    ledger: Address | None = None
    targets: dict[Annotated[str, Field(pattern=NAME)], AnyTarget] = Field(default_factory=dict)
    tracking: TrackingSettings = TrackingSettings()
    serve: ServeSettings = ServeSettings()
    watch: WatchSettings = WatchSettings()


class SearchSettings(Settings):
    """All that the eval.yaml of a description, tools or a script may say. Their checks are built in."""

    models: Models = Models()
    guards: Guards = Guards()
    cases: Layout = Layout()
    edit_sources: tuple[EditSource, ...] = Field(EDIT_SOURCES, min_length=1)


class EvalSettings(JudgeSettings, SearchSettings):
    retries: int | None = Field(None, ge=0, le=100)
    """By default 2, and 0 for an agent, whose tools would act again."""
    runner: AnyRunner = ChatSettings()
    replay_requests: bool | None = None
    """Whether production's requests are run again as cases. By default not for an agent, whose tools would act."""
    prepare: str | None = None


class StepSettings(Settings):
    skill: str
    name: str | None = Field(None, pattern=r"^[\w-]+$")
    input: str | None = None
    sources: Names = ()
    checks: tuple[AnyCheck, ...] = ()
    retries: int | None = Field(None, ge=0, le=100)

    @property
    def label(self) -> str:
        return self.name or self.skill


class PipelineSettings(Settings):
    steps: tuple[Annotated[StepSettings, BeforeValidator(lambda s: {"skill": s} if isinstance(s, str) else s)], ...] = (
        Field(min_length=1)
    )
    prepare: str | Callable[..., Any] | None = None
    cases: Layout = Layout()

    @field_validator("steps")
    @classmethod
    def _use_only_earlier_ones(cls, steps: tuple[StepSettings, ...]) -> tuple[StepSettings, ...]:
        known = ["input"]
        for step in steps:
            for name in (*PLACEHOLDER.findall(step.input or ""), *step.sources):
                if name not in known:
                    raise ValueError(
                        f"'{step.label}' uses '{name}', which is no earlier step. {suggestion(name, known)}"
                    )
            if step.label in known:
                raise ValueError(f"the name '{step.label}' is taken. Give that step another `name`")
            known.append(step.label)
        return steps


def stand_in(writer: ModelSpec) -> ModelSpec:
    """The writer as judge or reflector. A token limit that suits short drafts would cut off their replies."""
    return writer if (writer.max_tokens or 0) > DEFAULT_MAX_TOKENS else writer.model_copy(update={"max_tokens": None})
