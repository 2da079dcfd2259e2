import json
import os
import re
import shutil
import signal
import socket
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest
import uvicorn

import burnish
from burnish.cli import main
from burnish.web.app import create_app
from tests import world
from tests.server import ModelServer


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_model") and not (os.getenv("CI") or os.getenv("BURNISH_REAL_MODEL")):
        pytest.skip("downloads a 0.7 GB model; set BURNISH_REAL_MODEL=1 to run it")


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    """No test may reach a developer's own servers, or use their keys."""
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL")) or re.fullmatch(
            "MLFLOW_TRACKING_URI|BURNISH_(.*_TOKEN|LEDGER_URL)", name
        ):
            monkeypatch.delenv(name)
    monkeypatch.delenv("UV_RUN_RECURSION_DEPTH", raising=False)
    monkeypatch.setattr("burnish.traces.tracker.BACKGROUND_SECONDS", 86_400)


@pytest.fixture
def models():
    return world.Models()


@pytest.fixture
def server(models):
    running = ModelServer(models)
    yield running
    running.close()


@pytest.fixture
def make(tmp_path, server):
    def make(folder="workspace", **settings):
        return burnish.Workspace(world.build(tmp_path / folder, server.url, **settings))

    return make


@pytest.fixture
def workspace(make):
    return make()


@pytest.fixture
def reference_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir() and not os.getenv("CI"):
        pytest.skip("needs the reference data in ../shared/data")
    return folder


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs the command line in this process, from the folder of the `workspace` fixture."""
    (tmp_path / "workspace").mkdir(exist_ok=True)
    monkeypatch.chdir(tmp_path / "workspace")

    def cli(*words):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "argv", ["burnish", *map(str, words)])
            patch.setattr(sys, "stdout", sys.stdout)
            patch.setattr(signal, "signal", lambda *_: None)
            patch.setenv("BURNISH_WORKSPACE", ".")
            with pytest.raises(SystemExit) as leaving:
                main()
        return Finished(leaving.value.code or 0, *capsys.readouterr())

    return cli


@pytest.fixture
def sandbox():
    if not shutil.which("bwrap") and not os.getenv("CI"):
        pytest.skip("needs bubblewrap: sudo apt-get install bubblewrap")


@pytest.fixture
def serve():
    """Starts the console and the gateway for a workspace, on a port of their own, and returns the address."""
    running = []

    def serve(workspace, host="127.0.0.1"):
        listening = socket.create_server(("127.0.0.1", 0))
        server = uvicorn.Server(uvicorn.Config(create_app(workspace, host), log_level="warning"))
        running.append((server, thread := threading.Thread(target=server.run, args=([listening],))))
        thread.start()
        return f"http://127.0.0.1:{listening.getsockname()[1]}"

    yield serve
    for server, thread in running:
        server.should_exit = True
        thread.join()
