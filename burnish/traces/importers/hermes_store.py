"""Opens Hermes's `state.db` without writing to its folder, even while Hermes runs."""

import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from burnish.errors import InputError
from burnish.files.streams import Record


def is_database(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(16) == b"SQLite format 3\0"
    except OSError:  # whoever reads it next says why
        return False


@contextmanager
def opened(path: Path) -> Iterator[sqlite3.Connection]:
    """Even in read-only mode SQLite creates whichever of the -wal and -shm files is missing, so each case differs."""
    path = path.resolve()
    has_log, has_index, has_journal = (Path(f"{path}-{part}").exists() for part in ("wal", "shm", "journal"))
    if has_log and not has_index:  # a copy, which nothing else has open
        options = f"vfs={'win32' if sys.platform == 'win32' else 'unix'}-none"
    else:
        options = "readonly_shm=1" if has_log or has_journal else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro&{options}", uri=True, timeout=30)) as database:
            database.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE)
            database.text_factory = lambda text: text.decode(errors="replace")
            if has_log and not has_index:
                database.execute("PRAGMA locking_mode=EXCLUSIVE")  # keeps the log's index in memory
            database.execute("BEGIN")  # one snapshot for every query
            yield database
    except sqlite3.Error as error:
        raise _unreadable(path, error) from None


def select(database: sqlite3.Connection, path: Path, query: str, *values: str) -> Iterator[Record]:
    """By the columns' names, which differ between versions of Hermes."""
    try:
        rows = database.execute(query, values)
        names = [column[0] for column in rows.description]
        yield from (dict(zip(names, row, strict=True)) for row in rows)
    except sqlite3.Error as error:
        raise _unreadable(path, error) from None


def _unreadable(path: Path, error: sqlite3.Error) -> InputError:
    return InputError(
        f"{path}: it cannot be read as Hermes's session store ({error}). If Hermes just began, try again."
    )
