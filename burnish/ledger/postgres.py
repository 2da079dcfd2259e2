"""A ledger that several machines share."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, delete, func, insert, inspect, make_url, select, text
from sqlalchemy.exc import ArgumentError, DBAPIError

from burnish.errors import InputError
from burnish.ledger import schema
from burnish.ledger.database import Database, Sqlite
from burnish.ledger.redaction import remember
from burnish.records import digest

CONNECTIONS = 8
POLL_SECONDS = 0.05
BATCH = 2000
_WRITERS = text(
    "SELECT virtualtransaction FROM pg_locks WHERE relation = 'traces'::regclass AND mode = 'RowExclusiveLock' "
    "AND granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)
_log = logging.getLogger("burnish")


def parse_url(url: str) -> URL:
    """Its message never repeats the text, which may hold a password."""
    with suppress(ArgumentError, ValueError):
        if (parsed := make_url(url)).drivername in ("postgres", "postgresql", "postgresql+psycopg"):
            if "@" in f"{parsed.host}{parsed.database}":  # the rest of the password, which errors would show
                raise InputError("The ledger's URL has a second @. In a password write it as %40, or use PGPASSWORD.")
            return parsed.set(drivername="postgresql")
    raise InputError("The ledger's URL must look like postgresql://USER@HOST:5432/DATABASE.")


class Postgres(Database):
    is_shared = True

    def __init__(self, url: str, local: Path) -> None:
        """A database that is new takes in all that the `local` ledger holds."""
        parsed = parse_url(url)
        hidden = [name for name in parsed.query if name.endswith(("password", "secret"))]
        for secret in (parsed.password, *(parsed.query[name] for name in hidden)):
            remember(str(secret or ""))
        try:
            engine = create_engine(
                parsed.set(drivername="postgresql+psycopg"),
                connect_args={"connect_timeout": 10, "client_encoding": "utf8"},
                pool_size=CONNECTIONS,
                max_overflow=2,
                pool_timeout=60,
                pool_pre_ping=True,
                hide_parameters=True,
            )
        except ImportError:
            raise InputError('PostgreSQL needs the extra: pip install ".[postgres]" in a clone of Burnish.') from None
        self._local, self._held, self._guard = local, set[int](), threading.Lock()
        self._locker: Connection | None = None
        public = parsed._replace(password=None).difference_update_query(hidden)
        super().__init__(local.parent, public.render_as_string(), engine)
        if local.exists():
            self._warn_if_passed_over(Sqlite(local))

    @contextmanager
    def lock(self, name: str, timeout: float = -1) -> Iterator[None]:
        key, ends = int(digest(name)[:15], 16), time.monotonic() + timeout
        while not self._take(key):
            if timeout >= 0 and time.monotonic() >= ends:
                raise TimeoutError(name)
            time.sleep(POLL_SECONDS)
        try:
            yield
        finally:
            with self._guard, suppress(DBAPIError):  # a lost connection has let go already
                self._held.remove(key)
                self._session().execute(select(func.pg_advisory_unlock(key)))

    def last_trace(self) -> int:
        """Numbers are drawn before the commit, so this waits for the transactions that may have drawn one.

        Locking the table would do that too, but every request would queue behind the lock while a vacuum runs.
        """
        last, writers = super().last_trace(), set(self.rows(_WRITERS))
        while writers and (writers := writers.intersection(self.rows(_WRITERS))):
            time.sleep(POLL_SECONDS)
        return last

    def _warn_if_passed_over(self, local: Sqlite) -> None:
        if local.id != self.id and local.rows(select(schema.live.c.skill).limit(1)):
            _log.warning(
                f"{self.name} was set up without {local.name}, so it knows nothing of the versions, sealed cases and "
                "looks there. To bring those along, name an empty database and open it from this workspace first. "
                "To do without them, move that file away."
            )

    @cached_property
    def _reader(self) -> Engine:
        return self._engine.execution_options(isolation_level="AUTOCOMMIT")

    def _take(self, key: int) -> bool:
        """One connection holds all of this process's locks, and would be granted the same one twice."""
        with self._explained(), self._guard:
            if key in self._held:
                return False
            with suppress(DBAPIError):  # after a restart of the server, this finds the connection dead
                self._session().execute(select(1))
            if taken := bool(self._session().scalar(select(func.pg_try_advisory_lock(key)))):
                self._held.add(key)
            return taken

    def _session(self) -> Connection:
        if self._locker is None or self._locker.invalidated:
            self._locker = self._reader.connect()
        return self._locker

    def _migrate(self, connection: Connection) -> None:
        """Starting empty would forget which cases are sealed, and how often they were looked at."""
        is_new = not inspect(connection).has_table("alembic_version")
        super()._migrate(connection)
        if is_new and self._local.exists():
            _log.warning(
                "Copying %s into %s. The file stays as a backup, which `prune` leaves alone.", self._local, self.name
            )
            _copy(Sqlite(self._local), connection)


def _copy(source: Sqlite, target: Connection) -> None:
    with source.exclusive() as reading:
        for table in schema.metadata.sorted_tables:
            target.execute(delete(table))
            for rows in reading.execute(select(table)).mappings().partitions(BATCH):
                target.execute(insert(table), list(map(dict, rows)))
            if (number := table.autoincrement_column) is not None:
                sequence = func.pg_get_serial_sequence(table.name, number.name)
                target.execute(select(func.setval(sequence, func.coalesce(func.max(number), 0) + 1, False)))
