"""Spreads an experiment's parts over a Ray cluster that is running already.

A worker gets the workspace's files with its task, and takes keys from its own environment. All that it pays for goes
into the shared ledger as it comes.
"""

import os
import tempfile
import threading
import time
from _thread import interrupt_main
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import yaml

from burnish.errors import BurnishError, InputError, StoppedError, describe
from burnish.experiments.fingerprint import Fingerprint
from burnish.experiments.subject import Subject
from burnish.files.settings import MAX_BYTES, parse_yaml
from burnish.files.text import read_text
from burnish.ledger import Ledger
from burnish.ledger.redaction import redact
from burnish.records import digest
from burnish.skills.document import DRAFTS
from burnish.wiring import Wiring

TRIES = 5
POLL_SECONDS = 0.5
STOP_SECONDS = 150
MOST_BYTES = 500_000_000
_opened: dict[str, tuple[tempfile.TemporaryDirectory[str], Subject]] = {}


@dataclass(frozen=True)
class Parcel:
    skill: str
    files: dict[str, bytes]
    ledger: str
    fingerprint: Fingerprint
    today: date

    def subject(self, key: str) -> Subject:
        """On a worker, which unpacks each parcel once."""
        if key not in _opened:
            folder = tempfile.TemporaryDirectory(prefix="burnish-")
            for name, content in self.files.items():
                (path := Path(folder.name, name)).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
                path.chmod(0o700)  # some are programs
            subject = Wiring(Path(folder.name), lambda: self.today).subject(self.skill)
            if subject.ledger.database.id != self.ledger:
                raise InputError("A worker's BURNISH_LEDGER_URL names another ledger than this workspace's.")
            if changes := self.fingerprint.changes(Fingerprint.of(subject, subject.skill.live(), ())):
                raise InputError(
                    f"A worker would not run what this machine would, since these differ: {'; '.join(changes)}."
                )
            _opened.clear()
            _opened[key] = folder, subject
        return _opened[key][1]


class Cluster:
    def __init__(self, ray: Any, parcel: Parcel, ledger: Ledger) -> None:
        self._ray, self._parcel, self._key = ray, ray.put(parcel), f"cluster/{digest(os.urandom(16))}"
        self._ledger = ledger
        self._pending: dict[int, Any] = {}

    @property
    def workers(self) -> int:
        return max(1, int(self._ray.cluster_resources().get("CPU", 1)))

    def each[R](self, job: Callable[..., R], parts: Sequence[tuple[Any, ...]]) -> Iterator[R]:
        task = self._ray.remote(max_retries=TRIES - 1, scheduling_strategy="SPREAD")(_work)
        try:
            for number, part in enumerate(parts):
                self._pending[number] = task.remote(self._parcel, self._key, number, job, part)
            for number in range(len(parts)):
                try:
                    result = self._ray.get(self._pending[number])
                except self._ray.exceptions.RayError as error:
                    raise StoppedError(
                        f"The cluster gave a part up: {describe(error).strip().splitlines()[-1]}"
                    ) from None
                del self._pending[number]
                if isinstance(result, BurnishError):
                    raise result
                yield result
        finally:
            self.stop()

    def stop(self) -> None:
        """Waits while each worker records the calls that it has in flight.

        It goes through the ledger, because `ray.cancel` of a task that is just ending can abort this process.
        """
        pending, self._pending, ends = self._pending, {}, time.monotonic() + STOP_SECONDS
        with suppress(StoppedError, TimeoutError):  # a broken ledger stops the workers too
            if pending:
                self._ledger.exports.set_mark(self._key, {"stopped": True})
            for number in pending:
                with self._ledger.database.lock(f"{self._key}/{number}", max(0, ends - time.monotonic())):
                    pass


@contextmanager
def cluster_at(address: str | None, wiring: Wiring, subject: Subject, today: date) -> Iterator[Cluster | None]:
    if address is None:
        yield None
        return
    if not subject.ledger.database.is_shared:
        raise InputError("Workers share their budget and their journal through the ledger. Put it on PostgreSQL first.")
    if address.strip() in ("", "local"):
        raise InputError("--ray takes the address of a cluster that is running, such as 10.0.0.5:6379, or `auto`.")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
        from ray._private import ray_constants
    except ImportError:
        raise InputError('--ray needs the extra: pip install ".[ray]" in a clone of Burnish.') from None
    fingerprint = Fingerprint.of(subject, subject.skill.live(), ())
    parcel = Parcel(subject.name, _files_of(wiring, subject), subject.ledger.database.id, fingerprint, today)
    if own := not ray.is_initialized():
        # Under `uv run`, Ray would upload the whole folder, .env and all. Its variable is read only at its import.
        ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
        try:
            ray.init(address, logging_level="ERROR", log_to_driver=False)
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise InputError(
                f"The Ray cluster at {address} cannot be used: {describe(error).splitlines()[0]}"
            ) from None
    cluster = Cluster(ray, parcel, subject.ledger)
    try:
        yield cluster
    finally:
        cluster.stop()
        if own:
            ray.shutdown()


def _work(parcel: Parcel, key: str, number: int, job: Callable[..., Any], part: tuple[Any, ...]) -> Any:
    try:
        subject = parcel.subject(key)
        with subject.ledger.database.lock(f"{key}/{number}"), _until_stopped(subject.ledger, key):
            return job(subject, *part)
    except KeyboardInterrupt:
        return StoppedError("A worker was interrupted.")
    except BurnishError as error:  # returned, since Ray would wrap it in a traceback
        return error
    except Exception as error:  # only this machine knows its own keys, and so can mask them
        return StoppedError(f"A worker met {redact(describe(error))}")


@contextmanager
def _until_stopped(ledger: Ledger, key: str) -> Iterator[None]:
    """`Cluster.stop` reaches the block as Ctrl-C would. Ray runs a task on its worker's main thread."""
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(POLL_SECONDS):
            with suppress(StoppedError):
                if ledger.exports.mark(key):
                    interrupt_main()
                    return

    if ledger.exports.mark(key):
        raise KeyboardInterrupt
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()


def _files_of(wiring: Wiring, subject: Subject) -> dict[str, bytes]:
    """The subject's own, wherever they live, as a workspace by themselves. No dot file goes."""
    root, target = wiring.root, wiring.settings().targets.get(subject.name)
    names = {subject.name, *(member.name for member in getattr(subject, "members", ())), getattr(target, "skill", "")}
    skills = wiring.skill_paths()
    places = {f"skills/{name}": path.parent for name, path in skills.items() if name in names}
    places |= {f"{kind}/{name}": root / kind / name for kind in ("evals", DRAFTS) for name in names if name}
    paths = {path.name: path for path in root.glob("*.py")}  # a researcher's own optimizer
    paths |= {f"skills/{name}/{path.name}": path for name, path in skills.items()}
    for place, folder in {**places, "pipelines": root / "pipelines"}.items():
        inside = ((path.relative_to(folder), path) for path in folder.rglob("*") if path.is_file())
        paths |= {f"{place}/{name.as_posix()}": path for name, path in inside if not _is_hidden(name)}
    settings = parse_yaml(read_text(wiring.path, MAX_BYTES), wiring.path)[0] or {}
    for name, given in (settings.get("targets") or {}).items():
        if "skill" not in given and (path := wiring.skill(name).path).is_file():
            given["file"] = f"targets/{name}/{path.name}"
            paths[given["file"]] = path
    if (size := sum(path.stat().st_size for path in paths.values())) > MOST_BYTES:
        raise InputError(
            f"The files of '{subject.name}' have {size:,} bytes, and {MOST_BYTES:,} can be sent to workers."
        )
    settings |= {"skill_dirs": ["skills"], "ledger": subject.ledger.database.name, "watch": {}, "serve": {}}
    return {name: path.read_bytes() for name, path in paths.items()} | {
        "burnish.yaml": yaml.safe_dump(settings).encode()
    }


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") or part in ("__pycache__", "node_modules") for part in path.parts)
