"""Brings scattered records together on disk, since a log may be larger than memory."""

import pickle
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import groupby
from operator import itemgetter
from typing import Any

from burnish.errors import StoppedError


@contextmanager
def scratch_database() -> Iterator[sqlite3.Connection]:
    """SQLite unlinks a nameless database's file as it creates it, so not even a killed process leaves it behind."""
    try:
        with closing(sqlite3.connect("")) as database:
            database.executescript("PRAGMA temp_store=FILE; PRAGMA journal_mode=OFF; PRAGMA page_size=16384")
            yield database
    except sqlite3.OperationalError as error:
        raise StoppedError(f"A temporary file cannot be written: {error}. Set TMPDIR to a folder with room.") from None


class Spool:
    """Values are pickled, which is safe here: the file has no name, and only this object ever reads or writes it."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute("CREATE TABLE spool (key TEXT, rank REAL, place REAL, body BLOB)")

    def add(self, key: str, rank: float, value: Any, place: float = 0) -> None:
        key = key.encode(errors="replace").decode()  # SQLite refuses half a surrogate pair
        self._database.execute("INSERT INTO spool VALUES (?, ?, ?, ?)", (key, rank, place, pickle.dumps(value)))

    def groups(self) -> Iterator[tuple[str, Iterator[Any]]]:
        """Each key's values by rank, then by place, and then in the order added."""
        self._database.execute("CREATE INDEX sorted ON spool (key, rank, place)")
        rows = self._database.execute("SELECT key, body FROM spool ORDER BY key, rank, place, rowid")
        for key, group in groupby(rows, itemgetter(0)):
            yield key, (pickle.loads(body) for _, body in group)


@contextmanager
def spooling() -> Iterator[Spool]:
    with scratch_database() as database:
        yield Spool(database)
