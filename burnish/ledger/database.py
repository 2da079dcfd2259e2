"""Connections, transactions and migrations."""

import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Executable, Row, create_engine, event, inspect, select, text, update
from sqlalchemy.exc import DBAPIError

from burnish.errors import InputError, StoppedError
from burnish.ledger import schema
from burnish.ledger.redaction import remember_environment


class Database:
    def __init__(self, path: Path) -> None:
        remember_environment()
        self.path = path
        url = URL.create("sqlite", database=str(path))
        self._engine = create_engine(url, connect_args={"timeout": 60}, max_overflow=-1, hide_parameters=True)
        # A commit survives a killed process without waiting for the disk. A power cut may lose the last few.
        event.listen(self._engine, "connect", lambda raw, _: raw.execute("PRAGMA synchronous=NORMAL"))
        weakref.finalize(self, self._engine.dispose)
        self._writer = threading.Lock()  # threads queue here; SQLite would have them sleep and poll
        with self._explained():
            if not path.exists() or self._revision() != schema.REVISION:
                self._migrate()

    @property
    def id(self) -> str:
        """Tells this workspace from others that share an MLflow server."""
        return str(self.rows(select(schema.identity))[0].id)

    def rows(self, query: Executable, parameters: dict[str, Any] | None = None) -> Sequence[Row[Any]]:
        with self._explained(), self._engine.connect() as connection:
            return connection.execute(query, parameters).all()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._explained(), self._writer, self._engine.begin() as connection:
            yield connection

    @contextmanager
    def exclusive(self) -> Iterator[Connection]:
        """A transaction that reads and then writes, with no other such transaction between, in any process."""
        with self.write() as connection:
            connection.execute(update(schema.identity).values(id=schema.identity.c.id))
            yield connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            raise StoppedError(f"{self.path}: the ledger cannot be used: {error.orig}.") from error

    def _revision(self) -> str | None:
        if not inspect(self._engine).has_table("alembic_version"):
            return None
        return next((row[0] for row in self.rows(text("SELECT version_num FROM alembic_version"))), None)

    def _migrate(self) -> None:
        from alembic import command, config, util
        from filelock import FileLock

        try:
            self.path.parent.mkdir(exist_ok=True, mode=0o700)  # it holds what users typed
            self.path.with_name(".gitignore").write_text("*\n", encoding="utf-8")
        except OSError as error:
            raise InputError(f"{self.path.parent}: the ledger cannot be kept here: {error.strerror}.") from None
        settings = config.Config()
        settings.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with FileLock(self.path.with_suffix(".lock")), self._engine.begin() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            connection.exec_driver_sql("BEGIN IMMEDIATE")  # the driver would commit each CREATE by itself
            settings.attributes["connection"] = connection
            try:
                command.upgrade(settings, schema.REVISION)
            except util.CommandError:
                raise InputError(f"{self.path}: a newer Burnish wrote this ledger. Upgrade Burnish.") from None
