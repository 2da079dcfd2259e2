"""Faults that need a process of their own: `kill -9` and a full disk. Each is forked from one that is warm."""

import ctypes
import errno
import multiprocessing
import os
import resource
import shutil
import signal
import sys
import threading
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path

import pytest
from sqlalchemy import Engine, Pool, event

import burnish
from burnish.skills import versions
from tests.faults.operations import perform
from tests.world import SKILL

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["tests.faults.rehearsal"])
DISK_BYTES = 32 << 20


def in_child(work, *args):
    """Calls `work(tell, *args)`. Returns what it told, and whether it was killed."""
    ours, theirs = FORKS.Pipe(duplex=False)
    child = FORKS.Process(target=_telling, args=(theirs, work, *args))
    child.start()
    theirs.close()
    told = []
    try:
        with ours, suppress(EOFError, OSError):
            while ours.poll(120):
                told.append(ours.recv())
            pytest.fail("It hangs.")
    except BaseException:
        child.kill()
        raise
    child.join()
    assert child.exitcode in (0, -signal.SIGKILL)
    return told, child.exitcode != 0


def _telling(pipe, work, *args):
    one_at_a_time = threading.Lock()

    def tell(what):
        with one_at_a_time:
            pipe.send(what)

    work(tell, *args)


def at_moment(number, act):
    """A moment is just before a write to the ledger or a commit, just after a commit, or before a file's rename.

    Returns a function that stops the count, and gives it.
    """
    moments, counting = count(), [True]

    def tick(*_):
        if counting and next(moments) == number:
            act()

    def before_statement(connection, cursor, statement, *_):
        if statement.lstrip().startswith(("INSERT", "UPDATE", "DELETE")):
            connection.info["wrote"] = True
            tick()

    event.listen(Engine, "before_cursor_execute", before_statement)
    event.listen(Engine, "commit", tick)
    event.listen(Pool, "checkin", lambda _, record: record.info.pop("wrote", False) and tick())
    sys.addaudithook(lambda name, args: name == "os.rename" and not str(args[1]).endswith(".pyc") and tick())
    return lambda: counting.clear() or next(moments)


def killed(tell, operation, root, moment):
    """If it outlives its last moment, it tells how many there were."""
    stop = at_moment(moment, lambda: os.kill(os.getpid(), signal.SIGKILL))
    perform(operation, root, tell)
    tell(stop())


def out_of_space(tell, operation, root, folder, moment, meanwhile):
    """The disk of `folder` fills at a moment. When it has room again, the same `Workspace` goes on."""
    with small_disk(root / folder) as (fill, free):
        workspace, stop = root, at_moment(moment, fill)
        with suppress(burnish.BurnishError):
            workspace = burnish.Workspace(root)
        perform(operation, workspace, tell)
        stop()
        if meanwhile:
            perform(meanwhile, workspace, tell)
        free()
        tell("freed")
        perform(operation, workspace, tell, again=True)


@contextmanager
def small_disk(folder):
    """A tmpfs that only this process sees. Where the system allows none, a limit on the size of files stands in."""
    folder.mkdir(exist_ok=True)
    beneath, user, group = os.open(folder, os.O_RDONLY), os.getuid(), os.getgid()
    try:
        os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNS)
        for name, text in {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}.items():
            Path("/proc/self", name).write_text(text)
        mounted = ctypes.CDLL(None).mount(b"tmpfs", bytes(folder), b"tmpfs", 0, b"size=%d" % DISK_BYTES) == 0
    except AttributeError, OSError:
        mounted = False
    if not mounted:
        yield _size_limit(whole_process=folder.name == ".burnish")
        return
    real, filler = Path(f"/proc/self/fd/{beneath}"), folder / ".filler"
    shutil.copytree(real, folder, dirs_exist_ok=True)

    def fill():
        with filler.open("wb", buffering=0) as file, pytest.raises(OSError, check=lambda e: e.errno == errno.ENOSPC):
            while True:
                file.write(bytes(1 << 20))

    yield fill, filler.unlink
    for path in real.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    shutil.copytree(folder, real, dirs_exist_ok=True)


def _size_limit(*, whole_process):
    """The limit knows no folders, so for the skill's file it lasts only while that is written."""
    usual, write = resource.getrlimit(resource.RLIMIT_FSIZE), versions.write_atomically
    fill, free = (partial(resource.setrlimit, resource.RLIMIT_FSIZE, limit) for limit in ((0, usual[1]), usual))

    def limited(*args):
        fill()
        try:
            write(*args)
        finally:
            free()

    use = partial(setattr, versions, "write_atomically")
    return (fill, free) if whole_process else (partial(use, limited), partial(use, write))


def open_together(root, barrier):
    barrier.wait(120)
    burnish.Workspace(root).history(SKILL)
