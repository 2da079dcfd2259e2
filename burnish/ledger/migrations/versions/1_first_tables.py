"""Create the first tables."""

import uuid
from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text, UniqueConstraint

revision = "1"
down_revision = None

_SERIAL = BigInteger().with_variant(Integer, "sqlite")


def _key(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, primary_key=True)


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind) for name in names]


def upgrade() -> None:
    op.bulk_insert(op.create_table("identity", _key("id")), [{"id": uuid.uuid4().hex[:12]}])
    op.create_table(
        "calls",
        _key("number", _SERIAL),
        *_required(Text, "operation", "place", "role", "model", "usage"),
        *_optional(Text, "reply"),
        *_required(Double, "at"),
    )
    op.create_table(
        "traces",
        _key("number", _SERIAL),
        *_required(Integer, "version"),
        *_required(Double, "started_at"),
        *_optional(Text, "reason", "within"),
        *_required(Text, "id", "skill", "status", "first_verdict", "task", "usage", "case", "attempts"),
        UniqueConstraint("id"),
    )
    op.create_table(
        "tallies",
        _key("skill"),
        *(_key(name, Integer) for name in ("version", "day")),
        *map(_key, ("step", "check", "course", "status")),
        *_required(Integer, "traces"),
        *_required(BigInteger, "tokens"),
        *_optional(Double, "cost"),
    )
    op.create_table(
        "reviews",
        _key("trace"),
        *_required(Text, "skill", "state"),
        *_required(Integer, "version"),
        *_required(Double, "queued_at"),
        *_optional(Text, "output", "reviewer", "note", "pipeline"),
        *_optional(Integer, "pipeline_version"),
        *_optional(Double, "decided_at"),
    )
    op.create_table("requests", _key("id"), *_required(Text, "request"))
    op.create_table(
        "versions",
        _key("skill"),
        _key("number", Integer),
        *_optional(Integer, "previous"),
        *_required(Boolean, "proven"),
        *_optional(Text, "run"),
        *_required(LargeBinary, "content"),
    )
    op.create_table("live", _key("skill"), *_required(Integer, "version"), *_optional(Text, "stale_file"))
    op.create_table(
        "changes",
        _key("number", Integer),
        *_required(Text, "skill", "action", "actor", "reason"),
        *_required(Integer, "version"),
        *_optional(Text, "evidence"),
        *_required(Double, "at"),
    )
    op.create_table("splits", _key("skill"), _key("key"), *_required(Text, "split"))
    op.create_table("seals", _key("skill"), *_required(Integer, "generation"))
    op.create_table(
        "looks",
        _key("run"),
        *_required(Text, "skill"),
        *_required(Integer, "generation", "number"),
        UniqueConstraint("skill", "generation", "number"),
    )
    op.create_table(
        "runs",
        _key("id"),
        *_required(Double, "started_at"),
        *_required(Text, "skill", "kind", "status", "plan"),
        *_optional(Text, "parent", "choice", "report"),
        *_required(Text, "cases"),
    )
    op.create_table("attachments", _key("run"), _key("name"), *_required(Text, "content"))
    op.create_table("events", _key("run"), _key("number", Integer), *_required(Text, "kind", "event"))
    op.create_table("exports", _key("key"), *_required(Text, "mark"))
    op.create_index("ix_traces_skill", "traces", ["skill", "number"])
    op.create_index("ix_traces_task", "traces", ["skill", "version", "task", "first_verdict"])
    op.create_index("ix_reviews_queue", "reviews", ["skill", "state", "version", "queued_at"])
    op.create_index("ix_reviews_pipeline", "reviews", ["pipeline", "state", "pipeline_version", "queued_at"])
    op.create_index("ix_runs_parent", "runs", ["parent"])
    for table, column in (("calls", "operation"), ("changes", "skill"), ("runs", "skill")):
        op.create_index(f"ix_{table}_{column}", table, [column])
