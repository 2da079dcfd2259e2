"""Add what the gateway keeps, and the indexes that the console's pages need."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, Integer, Text, text

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.create_table(
        "feedback",
        Column("trace", Text, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("skill", "comment")),
        Column("good", Boolean, nullable=False),
        Column("at", Double, nullable=False),
    )
    op.create_table(
        "deliveries",
        Column("trace", Text, primary_key=True),
        Column("tries", Integer, nullable=False),
        Column("due_at", Double, nullable=False),
    )
    gated = text("status != 'imported'")
    op.drop_index("ix_traces_task", "traces")
    op.create_index("ix_traces_version", "traces", ["skill", "version", "number"])
    op.create_index("ix_traces_gated", "traces", ["skill", "number"], sqlite_where=gated, postgresql_where=gated)
    op.create_index("ix_reviews_order", "reviews", ["state", "queued_at"])
    op.create_index("ix_reviews_decided", "reviews", ["decided_at"])
    op.create_index("ix_feedback_skill", "feedback", ["skill", "good", "at"])
