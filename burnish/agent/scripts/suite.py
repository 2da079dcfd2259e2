"""A script's tests: list them, and run one against a candidate."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from burnish.agent.scripts import confinement, syscalls
from burnish.agent.scripts.job import Job
from burnish.agent.scripts.watch import START_SECONDS, Watch
from burnish.errors import InputError, RunnerError, describe
from burnish.files.settings import Settings

_NOT_TEST_DATA = {"eval.yaml", "cases.jsonl", "cases.csv"}
_START = "import sys; sys.path += sys.argv[2:]; from burnish.agent.scripts.outside.plugin import main; main()"


class SandboxLimits(Settings):
    timeout: float = Field(default=10, gt=0)
    """Seconds for one test, from when it first reaches the script."""
    max_memory_mb: int = Field(default=512, ge=64, le=2**30)


@dataclass(frozen=True)
class ScriptTest:
    id: str
    source: str
    """The function's own text, below a comment for each of this case's parameters."""
    split: Literal["train", "val", "test"] | None
    pinned: bool


@dataclass(frozen=True)
class Outcome:
    passed: bool
    message: str


class ScriptTests:
    def __init__(
        self, folder: Path, skill_folder: Path, script: Path, limits: SandboxLimits, hidden: Sequence[Path] = ()
    ) -> None:
        """`hidden` names places to keep out of sight, besides the home folder and the workspace around `folder`."""
        self._folder = folder.resolve()
        self._skill_folder = skill_folder.resolve()
        self._script = _within(skill_folder, script)
        self._limits = limits
        around = folder.absolute().parents
        workspace = [around[0], around[1], around[1] / ".burnish"] if around[0].name == "evals" else []
        self._hidden = [self._folder, self._skill_folder, *workspace, Path.home(), *hidden]

    def require_sandbox(self) -> None:
        if self._obstacle:
            raise InputError(f"A script's candidates run only in a sandbox, and {self._obstacle}")

    @property
    def digest(self) -> str:
        tests = [path for path in _files(self._folder) if str(path) not in _NOT_TEST_DATA]
        listing = [
            [(str(path), hashlib.sha256((folder / path).read_bytes()).hexdigest()) for path in paths]
            for folder, paths in ((self._folder, tests), (self._skill_folder, self._skill_files()))
        ]
        return hashlib.sha256(json.dumps(listing).encode()).hexdigest()

    def collect(self, source: str) -> list[ScriptTest]:
        self.require_sandbox()
        try:
            report = self._pytest(None, source) if self._folder.is_dir() else {"tests": []}
            if "failure" in report:  # the script broke a limit while it loaded, and its tests will each say so
                report = self._pytest(None, "")
        except RunnerError as error:
            report = {"error": str(error)}
        if "tests" not in report:
            cause = report.get("error") or report["failure"]
            raise InputError(f"{self._folder}: the tests cannot be collected. {cause}")
        if not report["tests"]:
            raise InputError(f"{self._folder}: there are no tests of {self._script}. Add a pytest file, test_*.py.")
        return [ScriptTest(**test) for test in report["tests"]]

    def run(self, test_id: str, source: str, stopping: threading.Event | None = None) -> Outcome:
        if self._obstacle:
            raise RunnerError(f"A script's candidates run only in a sandbox, and {self._obstacle}")
        report = self._pytest(test_id, source, stopping)
        if "error" in report:
            raise RunnerError(f"{self._folder}/{test_id.partition('[')[0]}: {report['error']}")
        return Outcome(report["failure"] is None, report["failure"] or "")

    @cached_property
    def _obstacle(self) -> str | None:
        if not syscalls.supported():
            return "that needs Linux on x86-64 or ARM64. Use such a machine, or a virtual one."
        if not shutil.which("bwrap"):
            return "bubblewrap is not installed. Install it, as with `sudo apt-get install bubblewrap`."
        try:
            with self._scratch() as (scratch, sandbox), (scratch / "filter").open("rb") as rules:
                words = [*sandbox, "--seccomp", str(rules.fileno()), confinement.PYTHON, "-c", "import inside.guest"]
                tried = subprocess.run(
                    words, input=b"", capture_output=True, env={}, pass_fds=[rules.fileno()], timeout=START_SECONDS
                )
        except subprocess.TimeoutExpired:
            cause = "no answer"
        except OSError as error:
            cause = describe(error)
        else:
            if not tried.returncode:
                return None
            cause = tried.stderr.decode(errors="replace").strip()[-300:] or f"exit status {tried.returncode}"
        return (
            f"bubblewrap cannot start ({cause}). Install your system's own, as with `sudo apt-get install bubblewrap`, "
            "and allow it to make user namespaces, which a container or AppArmor may forbid."
        )

    def _pytest(self, test_id: str | None, source: str, stopping: threading.Event | None = None) -> dict[str, Any]:
        try:
            with self._scratch() as (scratch, sandbox), closing(Watch(scratch / "tmp", self._limits.timeout)) as watch:
                self._copy_skill(scratch / "skill", source)
                job = Job(
                    test_id=test_id,
                    folder=str(self._folder),
                    skill_folder=str(self._skill_folder),
                    script=str(self._script),
                    scratch=str(scratch),
                    sandbox=sandbox,
                    python=confinement.PYTHON,
                    max_memory_mb=self._limits.max_memory_mb,
                    roll_call=watch.roll_call.fileno(),
                    parent=os.getpid(),
                )
                if broken := watch.until_done(_start(job), stopping):
                    return {"failure": broken}
                if not job.report.exists():
                    said = (scratch / "log").read_text(errors="replace").strip()[-400:]
                    return {"error": f"pytest ended without a result. {said}".strip()}
                report: dict[str, Any] = json.loads(job.report.read_bytes())
        except OSError as error:
            raise RunnerError(f"The tests in {self._folder} could not be started. {describe(error)}") from None
        if "failure" in report and not watch.candidate_ran:
            advice = f"Import {self._script.stem}, or use the `script` fixture."
            return {"error": f"The test never used {self._script}. {report['failure'] or advice}"}
        return report

    @contextmanager
    def _scratch(self) -> Iterator[tuple[Path, list[str]]]:
        scratch = Path(tempfile.mkdtemp(prefix="burnish-")).resolve()
        try:
            for name in ("skill", "tmp"):
                (scratch / name).mkdir()
            (scratch / "filter").write_bytes(syscalls.program())
            options = confinement.options(scratch / "skill", scratch / "tmp", [*self._hidden, scratch.parent])
            yield scratch, [str(Path(shutil.which("bwrap") or "bwrap").absolute()), *options]
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            if scratch.exists():  # folders that are unreadable, or nested deeper than Python can follow
                for words in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
                    subprocess.run([*words, scratch], capture_output=True)

    def _skill_files(self) -> list[Path]:
        """A link is left out, because it may lead to the tests or to a key."""
        return [
            path
            for path in _files(self._skill_folder)
            if path != self._script
            and not (self._skill_folder / path).is_symlink()
            and not (self._skill_folder / path).is_relative_to(self._folder)
        ]

    def _copy_skill(self, copy: Path, source: str) -> None:
        for path in self._skill_files():
            (copy / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self._skill_folder / path, copy / path)
        (copy / self._script).parent.mkdir(parents=True, exist_ok=True)
        (copy / self._script).write_bytes(source.encode(errors="surrogatepass"))


def _start(job: Job) -> subprocess.Popen[bytes]:
    (order := Path(job.scratch, "job.json")).write_text(json.dumps(asdict(job)))
    environment = {"HOME": job.scratch, "TMPDIR": str(job.tmp_path), "PYTHONHASHSEED": "0", "PYTHONUTF8": "1"}
    with Path(job.scratch, "log").open("wb") as log:
        return subprocess.Popen(
            [sys.executable, "-Psu", "-c", _START, order, *confinement.package_folders(), Path(__file__).parents[3]],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=job.folder,
            env=environment | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            pass_fds=[job.roll_call],
            start_new_session=True,
        )


def _within(skill_folder: Path, script: Path) -> Path:
    for folder, path in ((skill_folder, script), (skill_folder.resolve(), (skill_folder / script).resolve())):
        if path.is_relative_to(folder) and ".." not in path.relative_to(folder).parts:
            return path.relative_to(folder)
    raise InputError(f"{script} is not in {skill_folder}. Name a file in the skill's scripts folder.")


def _files(folder: Path) -> list[Path]:
    found = []
    for parent, folders, names in folder.walk():
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__pycache__"]
        found += [parent / name for name in names if not name.startswith(".") and (parent / name).is_file()]
    return sorted(path.relative_to(folder) for path in found)
