"""Add what imports, canaries and `watch` keep."""

from alembic import op
from sqlalchemy import Column, Double, Integer, Text, text

revision = "2"
down_revision = "1"

_COUNTS = ("drawn", "passed", "missed", "unmeasured")


def upgrade() -> None:
    op.add_column("traces", Column("digest", Text))
    op.add_column("traces", Column("judged_by", Text))
    # A benchmark's reward is part of the record, which a later judge must keep.
    old, new = (f'"dimension":"{name}","step":null,"check":"reward"' for name in ("task", "recorded"))
    change = text("UPDATE traces SET attempts = replace(attempts, :old, :new) WHERE status = 'imported'")
    op.execute(change.bindparams(old=old, new=new))
    op.create_table(
        "canaries",
        Column("skill", Text, primary_key=True),
        Column("version", Integer, primary_key=True),
        Column("share", Double, nullable=False),
        Column("state", Text, nullable=False),
        Column("base", Integer, nullable=False),
        *(Column(side + name, Integer, nullable=False) for side in ("", "live_") for name in _COUNTS),
    )
    op.create_table(
        "shifts",
        *(Column(name, Text, primary_key=True) for name in ("operation", "day")),
        Column("skill", Text, nullable=False),
        *(Column(name, Integer, nullable=False) for name in ("rollouts", "judged")),
    )
