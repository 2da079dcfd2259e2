import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import burnish
from burnish.ledger import Ledger, schema
from tests.world import SKILL, build


def test_the_migrations_build_the_schema_that_the_code_uses(tmp_path):
    with Ledger(tmp_path / "ledger.db").database.write() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_a_ledger_from_a_newer_release_is_left_alone(workspace):
    with closing(sqlite3.connect(workspace.root / ".burnish" / "ledger.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(burnish.InputError, match="a newer Burnish wrote this ledger"):
        burnish.Workspace(workspace.root)


def test_several_processes_can_open_a_new_workspace_at_once(tmp_path, server):
    command = [sys.executable, "-m", "burnish", "history", SKILL, "--workspace", build(tmp_path, server.url)]
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(4)]
    assert [process.wait(120) for process in processes] == [0] * 4
    assert len(burnish.Workspace(tmp_path).history(SKILL)) == 1
    assert (tmp_path / ".burnish" / ".gitignore").read_text() == "*\n"
