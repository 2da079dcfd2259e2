import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.command import upgrade
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import create_engine

import burnish
from burnish.ledger import Ledger, schema
from tests.world import INPUT, SKILL


def test_the_migrations_build_the_schema_that_the_code_uses(tmp_path):
    with Ledger(tmp_path / "ledger.db").database.write() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_a_ledger_from_a_newer_release_is_left_alone(workspace):
    with closing(sqlite3.connect(workspace.root / ".burnish" / "ledger.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(burnish.InputError, match="a newer Burnish wrote this ledger"):
        burnish.Workspace(workspace.root)


def test_a_ledger_of_the_first_format_opens_whole(workspace):
    held = workspace.run(SKILL, INPUT)
    with closing(sqlite3.connect(workspace.root / ".burnish" / "ledger.db")) as now:
        path = workspace.root / "first.db"
        with create_engine(f"sqlite:///{path}").begin() as connection:
            settings = Config(attributes={"connection": connection})
            settings.set_main_option("script_location", "burnish.ledger:migrations")
            upgrade(settings, "1")
        now.execute("ATTACH ? AS first", [str(path)])
        for table in ("traces", "tallies", "versions", "live", "changes"):
            columns = ", ".join(f'"{row[1]}"' for row in now.execute(f"PRAGMA first.table_info({table})"))
            now.execute(f"INSERT INTO first.{table} SELECT {columns} FROM main.{table}")
        now.commit()
    ledger = Ledger(path)
    assert ledger.traces.get(held.trace_id) == workspace.trace(held.trace_id)
    assert ledger.versions.live(SKILL) == workspace.live(SKILL)
    assert ledger.imports.count(SKILL) == 0
