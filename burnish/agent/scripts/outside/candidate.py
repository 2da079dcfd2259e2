"""The candidate as the tests reach it, and the record of what went wrong with it."""

import builtins
import os
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PosixPath
from typing import Any

from burnish.agent.scripts.inside import wire
from burnish.agent.scripts.job import Job
from burnish.agent.scripts.outside import raised
from burnish.agent.scripts.outside.box import Box, Fault, Misuse
from burnish.agent.scripts.outside.handles import Handle, Missing, subclass_instance, tied
from burnish.agent.scripts.outside.surroundings import Surroundings
from burnish.agent.scripts.outside.wording import error_text


class Candidate:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.collecting = True
        self.shaped_collection = False
        """Whether its values may have decided which tests there are."""
        self.fault: str | None = None
        """Kept here, so that it counts even if the test catches the exception. So is `misuse`."""
        self.misuse: str | None = None
        self.complaint = ""
        """The standard error of its last run as a program, if that failed."""
        self.named_paths: set[str] = set()
        """Its answers that, as paths, may lead out of `tmp_path`."""
        self.module: Any = None
        self._path = f"{wire.SKILL}/{job.script}"
        self._box: Box | None = None
        self._known: dict[int, Any] = {}
        self._lock = threading.RLock()
        self._surroundings = Surroundings(job)

    def load(self) -> None:
        if self._box or self.fault:
            return
        try:
            with self._recording():
                self._box = Box(self.job)
                self.module = self.ask("load", self._path)
        except Misuse:
            raise
        except Fault:
            pass
        except (Exception, SystemExit) as error:
            self.fault = f"The script cannot be imported.\n{error_text(error)}"

    def ask(self, action: str, /, *arguments: Any, **keywords: Any) -> Any:
        with self._lock, self._recording():
            if self.fault or not self._box:
                raise Fault(self.fault)
            self._refuse_hidden([*arguments, *keywords.values()])
            line = self._box.ask(wire.dumps((action, arguments, keywords, self._surroundings.news()), self._refer))
            for stream, text in zip((sys.stdout, sys.stderr), self._box.printed(), strict=True):
                stream.write(text)
            try:
                failed, result = self._understand(line, [*arguments, *keywords.values()])
            except Exception:
                raise Fault("The script wrote something that is not an answer to the test's channel.") from None
        if self.collecting and not isinstance(result, Handle | AttributeError):
            self.shaped_collection = True
        if not failed:
            return result
        if isinstance(result, StopIteration) and action != "next":  # it would end a test's `map` early, unnoticed
            raise RuntimeError("The script raised StopIteration.")
        raise result

    def run(self, *arguments: object, stdin: str = "") -> subprocess.CompletedProcess[str]:
        words = [os.fsdecode(word) if isinstance(word, bytes) else str(word) for word in arguments]
        with self._lock, self._recording(), closing(Box(self.job, stdin)) as box:
            self._refuse_hidden(words)
            request: tuple[Any, ...] = "program", [self._path, *words], {}, self._surroundings.for_program()
            status = box.run(wire.dumps(request, self._refer))
            out, err = box.printed()
        for word in out.split():
            self._note_path(word)
        self.complaint = err if status else ""
        return subprocess.CompletedProcess([self.job.script, *words], status, out, err)

    def close(self) -> None:
        if self._box:
            self._box.close()

    def refuse(self, message: str) -> Misuse:
        self.misuse = self.misuse or message
        return Misuse(message)

    @contextmanager
    def _recording(self) -> Iterator[None]:
        try:
            yield
        except Fault as fault:
            self.fault = self.fault or str(fault)
            raise
        except Misuse as misuse:
            raise self.refuse(str(misuse)) from None

    def _refuse_hidden(self, given: Iterable[Any], depth: int = 1) -> None:
        """No candidate can open a file that lies beside the tests, so a right one would fail."""
        for value in given:
            if type(value) in (list, tuple) and depth:
                self._refuse_hidden(value, depth - 1)
            path = str(value) if type(value) in (str, PosixPath) else ""
            if path.startswith(f"{self.job.folder}/") and path not in self.named_paths and Path(path).exists():
                raise Misuse(
                    f"A test hands the script {Path(path).name}, which the sandbox cannot see. "
                    "Copy it into `tmp_path` first."
                )

    def _note_path(self, text: str) -> None:
        if text.startswith("/") or ".." in text:
            self.named_paths.add("/" + os.path.normpath(self.job.tmp_path / text).lstrip("/"))

    def _understand(self, line: bytes, given: list[Any]) -> tuple[bool, Any]:
        kind, result, changed = wire.loads(line, self._rebuild, self._note_path)
        for at, value in changed.items():
            if type(value) not in wire.MUTABLE or type(given[at]) is not type(value):
                raise ValueError("not an argument that can change")
            given[at].clear()
            (given[at].update if isinstance(value, dict | set) else given[at].extend)(value)
        match kind, result:
            case "value", _:
                return False, result
            case "argument", int(at):
                return False, given[at]
            case "raised", (BaseException() as error, list(frames)):
                vars(error)["_burnish_frames"] = [frame for frame in frames if isinstance(frame, str)]
                return True, error
            case "memory", None:
                raise Fault(f"The script ran out of memory: it may use {self.job.max_memory_mb} MB.")
        raise ValueError("not a reply")

    def _rebuild(self, tag: str, parts: list[Any]) -> Any:
        match tag, parts:
            case "copy", [value]:
                return value
            case "error", [int(number), *rest]:
                return tied(raised.error(*rest), self.ask, number)
            case "subclass", [int(number), str(name), held] if isinstance(held, wire.MUTABLE):
                return subclass_instance(name, held, self.ask, number)
            case _, [int(number), *_] if number in self._known:
                pass  # the same stand-in each time, so that `is` works
            case "subclass", [int(number), str(name), held]:
                self._known[number] = subclass_instance(name, held, self.ask, number)
            case "error class", [int(number), str(module), str(name), list(bases)]:
                self._known[number] = raised.error_class(module, name, bases)
            case "handle", [int(number)]:
                self._known[number] = tied(Handle(), self.ask, number)
            case _:
                raise ValueError("not an encoded value")
        return self._known[number]

    def _refer(self, value: Any) -> wire.Tagged:
        if isinstance(value, type):
            if value in vars(builtins).values():
                return "built-in", [value.__name__]
            if numbers := [number for number, known in self._known.items() if known is value]:
                return "handle", numbers[:1]
        elif hasattr(value, "_burnish_number"):
            held = getattr(type(value), "_burnish_held", None)
            if not isinstance(held, wire.MUTABLE) or held == value:
                return "handle", [value._burnish_number]
        if (held := wire.plain(value)) is not None:
            return "copy", [held]
        if isinstance(value, Missing):
            value()
        raise Misuse(
            f"A test hands the script a {type(value).__name__}, which cannot enter the sandbox. "
            "Pass plain values, or a file in `tmp_path`."
        )
