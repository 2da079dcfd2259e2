"""Connections, transactions and locks, as each kind of database gives them."""

import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    Executable,
    Row,
    create_engine,
    event,
    func,
    inspect,
    select,
    text,
    update,
)
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from burnish.errors import InputError, StoppedError
from burnish.ledger import schema
from burnish.ledger.redaction import redact, remember_environment
from burnish.records import digest


class Database(ABC):
    """`folder` is this machine's place for candidates, reports and, with SQLite, the ledger itself."""

    is_shared: ClassVar[bool]
    """Other machines use it, each with its own copy of the workspace's files."""

    def __init__(self, folder: Path, name: str, engine: Engine) -> None:
        remember_environment()
        self.folder, self.name, self._engine = folder, name, engine
        weakref.finalize(self, engine.dispose)
        try:
            if not folder.is_dir():
                folder.mkdir(exist_ok=True, mode=0o700)  # it holds what users typed
            if not (ignore := folder / ".gitignore").exists():
                ignore.write_text("*\n", encoding="utf-8")
        except OSError as error:
            raise InputError(f"{folder}: the ledger cannot be kept here: {error.strerror}.") from None
        with self._explained():
            if self._revision() != schema.REVISION:
                with self.lock("ledger"), engine.begin() as connection:
                    self._migrate(connection)

    @property
    def id(self) -> str:
        """Tells this workspace from others that share an MLflow server."""
        return str(self.rows(select(schema.identity))[0].id)

    def rows(self, query: Executable, parameters: dict[str, Any] | None = None) -> Sequence[Row[Any]]:
        with self._explained(), self._reader.connect() as connection:
            return connection.execute(query, parameters).all()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._explained(), self._turn, self._engine.begin() as connection:
            yield connection

    @contextmanager
    def exclusive(self) -> Iterator[Connection]:
        """A transaction that reads and then writes, with no other such transaction between, in any process."""
        with self.write() as connection:
            connection.execute(update(schema.identity).values(id=schema.identity.c.id))
            yield connection

    @abstractmethod
    def lock(self, name: str, timeout: float = -1) -> AbstractContextManager[object]:
        """Among all who use this ledger, and for no longer than its process lives. Raises `TimeoutError`."""

    def last_trace(self) -> int:
        """No trace with this number or a lower one is still to come."""
        return int(self.rows(select(func.max(schema.traces.c.number)))[0][0] or 0)

    def reclaim(self) -> None:  # noqa: B027  (PostgreSQL does it by itself)
        """Give back the room of what was deleted."""

    @cached_property
    def _reader(self) -> Engine:
        return self._engine

    @cached_property
    def _turn(self) -> AbstractContextManager[object]:
        return nullcontext()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, PoolTimeout) as error:
            cause = redact(str(getattr(error, "orig", "every connection is busy"))).partition("\n")[0]
            raise StoppedError(f"{self.name}: the ledger cannot be used: {cause}.") from error

    def _revision(self) -> str | None:
        if not inspect(self._engine).has_table("alembic_version"):
            return None
        return next((row[0] for row in self.rows(text("SELECT version_num FROM alembic_version"))), None)

    def _migrate(self, connection: Connection) -> None:
        from alembic import command, config, util

        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", "burnish.ledger:migrations")
        try:
            command.upgrade(settings, schema.REVISION)
        except util.CommandError:
            raise InputError(f"{self.name}: a newer Burnish wrote this ledger. Upgrade Burnish.") from None


class Sqlite(Database):
    is_shared = False

    def __init__(self, path: Path) -> None:
        url = URL.create("sqlite", database=str(path))
        engine = create_engine(url, connect_args={"timeout": 60}, max_overflow=-1, hide_parameters=True)
        # A commit survives a killed process without waiting for the disk. A power cut may lose the last few.
        event.listen(engine, "connect", lambda raw, _: raw.execute("PRAGMA synchronous=NORMAL"))
        self._path = path
        self._turn = threading.Lock()  # threads queue here; SQLite would have them sleep and poll
        super().__init__(path.parent, str(path), engine)

    @contextmanager
    def lock(self, name: str, timeout: float = -1) -> Iterator[None]:
        from filelock import FileLock

        path = self.folder / "locks" / digest(name)
        with FileLock(path, timeout):
            try:
                yield
            finally:
                path.unlink(missing_ok=True)

    def reclaim(self) -> None:
        with self._explained(), self._turn, self._engine.connect() as connection:
            connection.exec_driver_sql("VACUUM")
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def _revision(self) -> str | None:
        return super()._revision() if self._path.exists() else None

    def _migrate(self, connection: Connection) -> None:
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        connection.exec_driver_sql("BEGIN IMMEDIATE")  # the driver would commit each CREATE by itself
        super()._migrate(connection)
