"""Lists the tests or runs one, and writes the report."""

import ctypes
import json
import os
import signal
import sys
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import pytest
from _pytest.assertion import util as assertions
from _pytest.skipping import evaluate_skip_marks, evaluate_xfail_marks

from burnish.agent.scripts.job import Job
from burnish.agent.scripts.outside.box import Misuse
from burnish.agent.scripts.outside.candidate import Candidate
from burnish.agent.scripts.outside.imports import Importer
from burnish.agent.scripts.outside.wording import error_text, failure_text, source_of, steady

SPLITS = {"train": "train", "val": "val", "sealed": "test"}
_PR_SET_PDEATHSIG = 1
_SETTINGS = f"""[pytest]
python_files = test_*.py
addopts = --strict-markers --tb=no -q -p no:cacheprovider -p no:faulthandler -p no:junitxml -p no:pastebin
verbosity_assertions = 2
markers =
    {"\n    ".join([*SPLITS, "pinned"])}
"""


class Plugin:
    def __init__(self, job: Job, candidate: Candidate) -> None:
        self._job = job
        self._candidate = candidate
        self._listed: list[dict[str, Any]] = []
        self._uncollected: tuple[str, BaseException] | None = None
        self._other_cases = self._found = self._passed = False
        self._failure: str | None = None

    @pytest.fixture
    def tmp_path(self) -> Path:
        return self._job.tmp_path

    @pytest.fixture(scope="session")
    def script(self) -> Callable[..., Any]:
        return self._candidate.run

    def pytest_sessionstart(self) -> None:
        os.chdir(self._job.tmp_path)

    def pytest_exception_interact(self, node: pytest.Item | pytest.Collector, call: pytest.CallInfo[Any]) -> None:
        if isinstance(node, pytest.Collector) and call.excinfo:
            error = call.excinfo.value
            self.cannot_collect(node.nodeid, error.__cause__ or error)

    def cannot_collect(self, place: str, error: BaseException) -> None:
        self._uncollected = self._uncollected or (place, error)
        if isinstance(error, Misuse):
            self._candidate.refuse(str(error))

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if (wanted := self._job.test_id) is None:
            kept = [item for item in items if not (evaluate_skip_marks(item) or evaluate_xfail_marks(item))]
            self._listed = [self._describe(item) for item in kept if isinstance(item, pytest.Function)]
        self._other_cases = any(item.nodeid.partition("[")[0] == str(wanted).partition("[")[0] for item in items)
        items[:] = [item for item in items if item.nodeid == wanted][:1]
        self._found = bool(items)
        self._candidate.collecting = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        assertions._reprcompare = None  # pytest's diffs can take minutes, and cut temporary paths in two

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Function, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.excinfo:
            self._failure = self._failure or failure_text(item, call.excinfo.value)
            if isinstance(call.excinfo.value, Misuse):
                self._candidate.refuse(str(call.excinfo.value))
            elif isinstance(call.excinfo.value, pytest.FixtureLookupError):
                self._candidate.refuse(f"There is no fixture '{call.excinfo.value.argname}'. Add it to conftest.py.")
        self._passed |= call.when == "call" and report.passed
        return report

    def _describe(self, item: pytest.Function) -> dict[str, Any]:
        marks = {mark.name for mark in item.iter_markers()}
        if len(splits := sorted(marks & SPLITS.keys())) > 1:
            self._candidate.refuse(f"{item.nodeid.partition('[')[0]} is marked {' and '.join(splits)}. Keep one.")
        split = SPLITS[splits[0]] if splits else None
        return {"id": item.nodeid, "source": source_of(item), "split": split, "pinned": "pinned" in marks}

    def report(self) -> dict[str, Any]:
        """`error` is never the candidate's doing. `failure` is, provided that the candidate ran."""
        candidate = self._candidate
        if candidate.misuse:
            return {"error": candidate.misuse}
        if self._job.test_id is None and not self._uncollected:
            return {"tests": self._listed}
        if self._job.test_id is None and self._uncollected:
            return {"error": steady(f"{self._uncollected[0]}: {error_text(self._uncollected[1])}", self._job)}
        if candidate.fault:
            failure = candidate.fault
        elif self._uncollected:  # the code that failed serves every test of the file, so its values are left out
            failure = f"The test's file cannot be loaded.\n{error_text(self._uncollected[1], values=False)}"
        elif not self._found and self._other_cases and candidate.shaped_collection:
            failure = "The test takes its parameters from the script, and this case is no longer among them."
        elif not self._found:
            return {"error": "There is no such test any more. Start a new run."}
        elif self._passed and not self._failure:
            return {"failure": None}
        else:
            failure = self._failure or "The test did not run to its end."
            if candidate.complaint:
                failure += f"\nThe script's standard error:\n{candidate.complaint.rstrip()}"
        return {"failure": steady(failure, self._job)}


def main() -> None:
    job = Job(**json.loads(Path(sys.argv[1]).read_bytes()))
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != job.parent:
        return
    sys.dont_write_bytecode = True  # only now, because pytest itself takes a second to import without its bytecode
    (settings := Path(job.scratch, "pytest.ini")).write_text(_SETTINGS)
    candidate = Candidate(job)
    plugin = Plugin(job, candidate)
    Importer(candidate).install()
    target = (job.test_id or ".").partition("::")[0]
    try:
        status = pytest.main(["-c", str(settings), "--rootdir=.", "--confcutdir=.", f"./{target}"], [plugin])
    except BaseException as error:  # pytest lets `SystemExit` through while it collects
        plugin.cannot_collect(target, error)
    else:
        if status in (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.INTERNAL_ERROR) and candidate.collecting:
            plugin.cannot_collect(target, RuntimeError(Path(job.scratch, "log").read_text(errors="replace").strip()))
    job.report.write_text(json.dumps(plugin.report()))
    candidate.close()
    os._exit(0)  # a thread that a test left running would keep the process alive
