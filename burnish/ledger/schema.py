"""The tables. A change here needs a migration in `migrations/versions`, and a new `REVISION`."""

import json
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    text,
)

from burnish.ledger.redaction import redact, redact_json
from burnish.records import to_json

REVISION = "4"


class Prose(TypeDecorator[str]):
    """Free text. It and `Document` are the only doors for text from users and models, and both redact."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        safe = None if value is None else redact(value)
        return safe.replace("\0", "\ufffd") if safe and dialect.name == "postgresql" else safe  # it can hold no NUL


class Document(TypeDecorator[Any]):
    """A record, as JSON."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else json.dumps(redact_json(to_json(value)), separators=(",", ":"))

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value)


Serial = BigInteger().with_variant(Integer, "sqlite")
"""SQLite numbers rows only for a key of that very type, which has 64 bits there."""
metadata = MetaData()
GATED = text("status != 'imported'")
"""A query must say it in these very words for SQLite to use the index."""

identity = Table("identity", metadata, Column("id", Text, primary_key=True))

calls = Table(
    "calls",
    metadata,
    Column("number", Serial, primary_key=True),
    Column("operation", Text, nullable=False, index=True),
    Column("place", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("model", Prose, nullable=False),
    Column("usage", Document, nullable=False),
    Column("reply", Document),  # null while in flight, and for ever if the reply was lost
    Column("at", Double, nullable=False),
)

traces = Table(
    "traces",
    metadata,
    Column("number", Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("skill", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("status", Text, nullable=False),
    Column("reason", Text),
    Column("first_verdict", Text, nullable=False),
    Column("task", Text, nullable=False),  # the same for requests that ask the same
    Column("within", Document),
    Column("case", Document, nullable=False),
    Column("attempts", Document, nullable=False),
    Column("usage", Document, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("digest", Text),  # of an imported one's record, which changes while its conversation goes on
    Column("judged_by", Text),  # the digest of the checks that judged an imported one
    Index("ix_traces_skill", "skill", "number"),
    Index("ix_traces_version", "skill", "version", "number"),
    Index("ix_traces_gated", "skill", "number", sqlite_where=GATED, postgresql_where=GATED),
)

# Counted as each trace is stored, so that `status` never reads them all.
tallies = Table(
    "tallies",
    metadata,
    Column("skill", Text, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("day", Integer, primary_key=True),  # since 1970, in UTC
    Column("step", Text, primary_key=True),  # of a pipeline
    Column("check", Prose, primary_key=True),  # empty for the whole request
    Column("course", Text, primary_key=True),  # for each attempt a letter: passed, failed or unmeasured
    Column("status", Text, primary_key=True),
    Column("traces", Integer, nullable=False),
    Column("tokens", BigInteger, nullable=False),
    Column("cost", Double),
)

reviews = Table(
    "reviews",
    metadata,
    Column("trace", Text, primary_key=True),
    Column("skill", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("queued_at", Double, nullable=False),
    Column("state", Text, nullable=False),
    Column("output", Prose),
    Column("reviewer", Prose),
    Column("note", Prose),
    Column("decided_at", Double),
    Column("pipeline", Text),
    Column("pipeline_version", Integer),
    Index("ix_reviews_queue", "skill", "state", "version", "queued_at"),
    Index("ix_reviews_pipeline", "pipeline", "state", "pipeline_version", "queued_at"),
    Index("ix_reviews_order", "state", "queued_at"),
    Index("ix_reviews_decided", "decided_at"),
)

feedback = Table(
    "feedback",
    metadata,
    Column("trace", Text, primary_key=True),
    Column("skill", Text, nullable=False),
    Column("good", Boolean, nullable=False),
    Column("comment", Prose, nullable=False),
    Column("at", Double, nullable=False),
    Index("ix_feedback_skill", "skill", "good", "at"),
)

# Held requests whose callers are to be told by webhook how they ended.
deliveries = Table(
    "deliveries",
    metadata,
    Column("trace", Text, primary_key=True),
    Column("tries", Integer, nullable=False),
    Column("due_at", Double, nullable=False),
)

# Stored before a pipeline's first step, so that a request outlives a crash.
requests = Table(
    "requests",
    metadata,
    Column("id", Text, primary_key=True),
    Column("request", Document, nullable=False),
)

versions = Table(
    "versions",
    metadata,
    Column("skill", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("content", LargeBinary, nullable=False),
    Column("previous", Integer),
    Column("proven", Boolean, nullable=False),
    Column("run", Text),
)

live = Table(
    "live",
    metadata,
    Column("skill", Text, primary_key=True),
    Column("version", Integer, nullable=False),
    Column("stale_file", Text),  # the digest of the file that a move has yet to overwrite
)

canaries = Table(
    "canaries",
    metadata,
    Column("skill", Text, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("base", Integer, nullable=False),  # the live version that it is tried against
    Column("share", Double, nullable=False),
    Column("state", Text, nullable=False),
    *(Column(name, Integer, nullable=False) for name in ("drawn", "passed", "missed", "unmeasured")),
    *(Column(f"live_{name}", Integer, nullable=False) for name in ("drawn", "passed", "missed", "unmeasured")),
)

changes = Table(
    "changes",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("skill", Text, nullable=False, index=True),
    Column("action", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("actor", Prose, nullable=False),
    Column("reason", Prose, nullable=False),
    Column("evidence", Document),
    Column("at", Double, nullable=False),
)

splits = Table(
    "splits",
    metadata,
    Column("skill", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("split", Text, nullable=False),
)

seals = Table(
    "seals",
    metadata,
    Column("skill", Text, primary_key=True),
    Column("generation", Integer, nullable=False),
)

looks = Table(
    "looks",
    metadata,
    Column("run", Text, primary_key=True),
    Column("skill", Text, nullable=False),
    Column("generation", Integer, nullable=False),
    Column("number", Integer, nullable=False),
    UniqueConstraint("skill", "generation", "number"),
)

runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("skill", Text, nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("parent", Text, index=True),  # an arm's comparison
    Column("status", Text, nullable=False),
    Column("plan", Document, nullable=False),
    Column("cases", Document, nullable=False),
    Column("choice", Document),
    Column("report", Document),
    Column("started_at", Double, nullable=False),
)

attachments = Table(
    "attachments",
    metadata,
    Column("run", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("content", Document, nullable=False),
)

events = Table(
    "events",
    metadata,
    Column("run", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("event", Document, nullable=False),
)

# What `watch` has set out to spend. The tokens and money are in `calls`, under the same operation.
shifts = Table(
    "shifts",
    metadata,
    Column("operation", Text, primary_key=True),
    Column("day", Text, primary_key=True),
    Column("skill", Text, nullable=False),
    Column("rollouts", Integer, nullable=False),
    Column("judged", Integer, nullable=False),
)

# A cap that several machines spend from. A call in flight counts at its worst case.
budgets = Table(
    "budgets",
    metadata,
    Column("name", Text, primary_key=True),
    Column("tokens", BigInteger, nullable=False),
    Column("cost", Double, nullable=False),
    Column("in_flight", Integer, nullable=False),
)

# Imported traces that were deleted for their age, and must not be imported again.
pruned = Table("pruned", metadata, Column("id", Text, primary_key=True))

exports = Table(
    "exports",
    metadata,
    Column("key", Text, primary_key=True),
    Column("mark", Document, nullable=False),
)
