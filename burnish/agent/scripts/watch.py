"""Watches a pytest process and its sandboxes from outside, where no candidate can stall the watch."""

import os
import select
import signal
import socket
import struct
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

from burnish.agent.scripts.inside.wire import MOST_FILE_BYTES
from burnish.errors import RunnerError, StoppedError

MOST_FOLDER_BYTES = 64_000_000
MOST_FILES = 2000
MOST_THREADS = 64
START_SECONDS = 60
POLL_SECONDS = 0.01

_CREDENTIALS = struct.Struct("3i")


class Watch:
    def __init__(self, tmp_path: Path, timeout: float) -> None:
        self._tmp_path = tmp_path
        self._timeout = timeout
        self._listener, self.roll_call = socket.socketpair(type=socket.SOCK_DGRAM)
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)  # the kernel names each sender
        self._deadline = time.monotonic() + START_SECONDS
        self._guests: list[Path] = []
        self.candidate_ran = False

    def until_done(self, process: subprocess.Popen[bytes], stopping: threading.Event | None) -> str | None:
        """The limit that the candidate broke, if any. No process is left when this returns."""
        try:
            while True:
                # Not reaped yet, so that its number still names its group below.
                done = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
                self._listen(0 if done else POLL_SECONDS)
                if stopping and stopping.is_set():
                    raise StoppedError("The test was stopped.")
                if (broken := self._excess()) or done:
                    return broken
                if time.monotonic() > self._deadline:
                    if not self.candidate_ran:
                        raise RunnerError(f"pytest did not reach the script in {START_SECONDS} seconds.")
                    return f"The script was stopped at the time limit of {self._timeout:g} seconds."
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            self._listen(0)
            patience = time.monotonic() + 5
            while any(guest.exists() for guest in self._guests) and time.monotonic() < patience:
                time.sleep(0.001)

    def close(self) -> None:
        self._listener.close()
        self.roll_call.close()

    def _listen(self, seconds: float) -> None:
        waiting = select.poll()
        waiting.register(self._listener, select.POLLIN)
        self._guests = [guest for guest in self._guests if guest.exists()]
        while waiting.poll(seconds * 1000):
            sender = self._listener.recvmsg(1, socket.CMSG_SPACE(_CREDENTIALS.size))[1][0][2]
            self._guests.append(Path("/proc", str(_CREDENTIALS.unpack(sender)[0])))
            if not self.candidate_ran:
                self.candidate_ran, self._deadline = True, time.monotonic() + self._timeout
            seconds = 0

    def _excess(self) -> str | None:
        if not self.candidate_ran:
            return None
        size = 0
        for guest in self._guests:
            with suppress(OSError, IndexError):  # it has just ended
                threads = list((guest / "task").iterdir())
                if len(threads) > MOST_THREADS:
                    return f"The script was stopped for starting more than {MOST_THREADS} threads."
                size += self._deleted_bytes(threads[-1])
        count, folders = 0, [str(self._tmp_path)]
        while folders:
            try:
                with os.scandir(folders.pop()) as entries:
                    for entry in entries:
                        if (count := count + 1) > MOST_FILES:
                            return f"The script was stopped for making more than {MOST_FILES:,} files."
                        with suppress(FileNotFoundError):
                            size += entry.stat(follow_symlinks=False).st_size
                        if entry.is_dir(follow_symlinks=False):
                            folders.append(entry.path)
            except FileNotFoundError, NotADirectoryError:
                continue
            except OSError:
                return "The script was stopped for making a folder that cannot be read."
        if size > MOST_FOLDER_BYTES:
            return f"The script was stopped for writing more than {MOST_FOLDER_BYTES:,} bytes of files."
        return None

    def _deleted_bytes(self, thread: Path) -> int:
        """A deleted file takes space for as long as it is open or mapped. A mapped one's size cannot be read."""
        lines = (thread / "maps").read_bytes().splitlines()
        mapped = {line.split()[4] for line in lines if line.endswith(b"(deleted)") and bytes(self._tmp_path) in line}
        size = len(mapped) * MOST_FILE_BYTES
        for descriptor in (thread / "fd").iterdir():
            with suppress(FileNotFoundError):
                status = descriptor.stat()
                size += 0 if status.st_nlink else status.st_size
        return size
