"""Add the budgets that machines share, and the record of what was pruned."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, Text

revision = "4"
down_revision = "3"


def upgrade() -> None:
    op.create_table(
        "budgets",
        Column("name", Text, primary_key=True),
        Column("tokens", BigInteger, nullable=False),
        Column("cost", Double, nullable=False),
        Column("in_flight", Integer, nullable=False),
    )
    op.create_table("pruned", Column("id", Text, primary_key=True))
