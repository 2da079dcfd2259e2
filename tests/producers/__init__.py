"""Drives the real programs whose files Burnish imports, each in a process of its own."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from filelock import FileLock

HERMES = "hermes-agent==0.19.0"
_HERE = Path(__file__).parent
_TOOLS = _HERE.parents[1] / ".tools"
_NEEDED = ("pyyaml", "python-dotenv", "httpx", "requests", "rich", "pydantic")
_QUIET = {"DO_NOT_TRACK": "1", "MLFLOW_DISABLE_TELEMETRY": "true"}


@pytest.fixture(scope="session")
def hermes_python():
    """Hermes installs a top-level `agent` and `tools`, so it has an environment to itself."""
    folder = _TOOLS / HERMES.replace("==", "-")
    python, done = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python"), folder / "installed"
    _TOOLS.mkdir(exist_ok=True)
    with FileLock(_TOOLS / "hermes.lock"):
        if not (python.exists() and done.exists()):
            shutil.rmtree(folder, ignore_errors=True)
            install = [python, "-m", "pip", "install", "--quiet", "--no-compile"]
            # It asks for Python below 3.14 on account of dependencies that its sessions and skills do not use.
            hermes = [*install, "--no-deps", "--ignore-requires-python", HERMES]
            for command in ([sys.executable, "-m", "venv", folder], hermes, [*install, *_NEEDED]):
                if (ran := subprocess.run(command, capture_output=True, text=True)).returncode:
                    (pytest.fail if os.getenv("CI") else pytest.skip)(f"cannot install {HERMES}: {ran.stderr[-500:]}")
            done.touch()
    return python


def produce(script, folder, *, python=sys.executable, given=None, **environment):
    """Runs one of the scripts here in `folder`, and returns what it printed."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    command = [python, "-P", _HERE / f"{script}.py"]
    environment = os.environ | _QUIET | environment
    ran = subprocess.run(command, input=json.dumps(given), cwd=folder, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


def ask_hermes(python, home, job, *arguments):
    """`job` is a function of `run_hermes.py`."""
    printed = produce("run_hermes", home, python=python, given=[job, *arguments], HERMES_HOME=str(Path(home).resolve()))
    return json.loads(printed.splitlines()[-1])


def write_hermes_sessions(python, home, sessions):
    """Through Hermes's `SessionDB`. Returns the sessions' ids.

    A session is a list of chat messages, or a dict with those as `messages`, and any of `id`, `end_reason` and
    `create_session`'s arguments. An `id` that exists is appended to. Among the messages may stand:

    - `{"skill": NAME, "content": TEXT}`, for the user's `/NAME TEXT`, which needs that skill in the home;
    - `{"view": NAME}`, for the agent's call of `skill_view` with its real result;
    - `{"undo": true}`, and `{"compact": MESSAGES}`, where a number stands for a copy of that live message and
      `"summary"` for the summary.
    """
    return ask_hermes(python, home, "write", sessions)


@contextmanager
def running_hermes(python, home):
    """Keeps the store open, so that what is appended stays in its write-ahead log."""
    command, environment = [python, "-P", _HERE / "run_hermes.py"], os.environ | _QUIET | {"HERMES_HOME": str(home)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, text=True) as hermes:

        def append(session, messages):
            print(json.dumps(["append", session, messages]), file=hermes.stdin, flush=True)
            assert hermes.stdout.readline()

        yield append


def load_hermes_skill(python, home, name):
    """The whole `SKILL.md`, as Hermes's `skill_view` gives it to the model."""
    return ask_hermes(python, home, "load", name)
