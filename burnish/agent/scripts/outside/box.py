"""One sandboxed process, and the pipes to it. Burnish keeps the time, so nothing here has a deadline."""

import codecs
import os
import select
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from burnish.agent.scripts.job import Job

MOST_REPLY_BYTES = 16_000_000
MOST_PRINTED_BYTES = 1_000_000


class Fault(BaseException):
    """The candidate broke a limit or crashed. No `except Exception` in a test should hide that."""


class Misuse(PermissionError):
    """The test cannot be run as it is written, whatever the candidate."""


class Box:
    def __init__(self, job: Job, stdin: str = "") -> None:
        incoming, self._requests = os.pipe()
        self._replies, outgoing = os.pipe()
        with Path(job.scratch, "filter").open("rb") as rules, tempfile.TemporaryFile(dir=job.scratch) as said:
            said.write(stdin.encode())
            said.seek(0)
            numbers = [job.roll_call, incoming, outgoing]
            guest = [job.python, "-P", "-m", "inside.guest", *map(str, [*numbers, job.max_memory_mb])]
            self._process = subprocess.Popen(
                [*job.sandbox, "--seccomp", str(rules.fileno()), *guest],
                stdin=said,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={},
                pass_fds=[*numbers, rules.fileno()],
            )
        os.close(incoming)
        os.close(outgoing)
        assert self._process.stdout and self._process.stderr
        self._streams = (self._process.stdout.fileno(), self._process.stderr.fileno())
        self._read = {number: bytearray() for number in (self._replies, *self._streams)}
        self._open = set(self._read)
        self._decoders = {number: codecs.getincrementaldecoder("utf-8")("replace") for number in self._streams}
        self._replied = self._printed = 0
        try:
            self._reply()
        except Fault:
            raise Misuse(f"The sandbox did not start. {self.printed()[1].strip()[-400:]}") from None

    def ask(self, request: bytes) -> bytes:
        self._send(request)
        return self._reply()

    def run(self, request: bytes) -> int:
        """The exit status of a program."""
        self._send(request)
        return self._wait()

    def printed(self) -> tuple[str, str]:
        """Standard output and standard error, since the last call."""
        out, err = (self._decoders[number].decode(self._read[number]) for number in self._streams)
        for number in self._streams:
            self._read[number].clear()
        return out, err

    def close(self) -> None:
        self._process.kill()
        with self._process:
            os.close(self._requests)
            os.close(self._replies)

    def _send(self, request: bytes) -> None:
        with suppress(BrokenPipeError), open(self._requests, "wb", closefd=False) as pipe:
            pipe.write(request)

    def _reply(self) -> bytes:
        received = self._read[self._replies]
        while not received.endswith(b"\n"):
            if self._replies not in self._open:
                status = self._wait()
                killed = status - 128 in set(signal.Signals)
                cause = signal.Signals(status - 128).name if killed else f"exit status {status}"
                raise Fault(f"The script's process ended with {cause} before it answered.")
            self._pump(None)
        while self._pump(0):
            pass
        line = bytes(received)
        received.clear()
        return line

    def _wait(self) -> int:
        while self._open:
            self._pump(None)
        return self._process.wait()

    def _pump(self, seconds: float | None) -> bool:
        ready = select.select(list(self._open), [], [], seconds)[0]
        for number in ready:
            if not (chunk := os.read(number, 65_536)):
                self._open.remove(number)
            self._read[number] += chunk
            if number == self._replies:
                self._replied += len(chunk)
            else:
                self._printed += len(chunk)
        if self._replied > MOST_REPLY_BYTES:
            raise Fault(f"The script was stopped after returning {MOST_REPLY_BYTES:,} bytes.")
        if self._printed > MOST_PRINTED_BYTES:
            raise Fault(f"The script was stopped after printing {MOST_PRINTED_BYTES:,} bytes.")
        return bool(ready)
