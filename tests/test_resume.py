import json
import signal
import subprocess
import sys
import threading
from itertools import count
from pathlib import Path

import pytest

import burnish
from tests.server import Answer
from tests.world import CHECKS, HEAD, RUBRIC, SKILL, as_lines, change, edits, eval_file, make_cases, skill_file

WORKERS = 4


@pytest.fixture
def slow_learner(make, models):
    """Each round learns one rule from the reflector, so a run has several rounds and every kind of call."""
    rules = ["Include all facts.", "Never write slop.", "Use at most a few words."]
    models.reflector = lambda request: edits(*[r for r in rules if r not in request.user.split("</ins")[0]][:1])
    settings = {"checks": [*CHECKS, RUBRIC], "edit_sources": ["reflector"], "config": {"concurrency": WORKERS}}
    return lambda folder="workspace": make(folder, **settings)


def paid(server):
    return [request for request in server.requests if not request.is_probe]


def outcome(report):
    """All that two runs of the same search share."""
    report = json.loads(json.dumps(burnish.records.to_json(report)))
    shared = {name: report[name] for name in ("outcome", "edits", "rollouts", "validation", "test")}
    return shared, Path(report["candidate_path"]).read_bytes()


def evolve_until(server, models, workspace, call, stop):
    """Starts `burnish evolve`, and sends it the signal `stop` while its paid call number `call` is in flight."""
    numbers, started = count(1), threading.Event()

    def respond(request):
        if not request.is_probe and next(numbers) == call:
            started.wait()
            process.send_signal(stop)
        return models(request)

    server.respond = respond
    command = [sys.executable, "-m", "burnish", "evolve", SKILL, "--budget", "150", "--workspace", workspace.root]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    started.set()
    _, said = process.communicate(timeout=120)
    server.respond = models
    return process.returncode, said


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_says_how_to_resume_and_nothing_is_bought_twice(slow_learner, server, models, stop):
    whole = slow_learner("whole").evolve(SKILL, 150)
    calls, workspace = len(paid(server)), slow_learner()
    server.requests.clear()
    status, said = evolve_until(server, models, workspace, 10, stop)
    assert status == 130
    assert f"burnish evolve {SKILL} --resume" in said
    assert "Traceback" not in said
    assert outcome(workspace.evolve(SKILL, resume=True)) == outcome(whole)
    assert len(paid(server)) == calls


@pytest.fixture
def stopped(slow_learner, models):
    workspace, healthy = slow_learner(), models.reflector
    models.reflector = lambda request: Answer("expired", 401)
    with pytest.raises(burnish.BurnishError):
        workspace.evolve(SKILL, 150)
    models.reflector = healthy
    return workspace


@pytest.mark.parametrize(
    ("name", "old", "new", "told"),
    [
        ("skills/blurb/SKILL.md", "Describe the", "Describe a", "the live skill"),
        ("evals/blurb/eval.yaml", "max_words: 12", "max_words: 13", "the checks"),
        ("evals/blurb/prepare.py", "import re", "import re, os", "the checks"),
        ("evals/blurb/cases.jsonl", "Venue1]", "Other]", "1 of the run's cases"),
        ("burnish.yaml", "openai/writer", "openai/other", "the writer model's model"),
        ("burnish.yaml", "openai/reflector", "openai/other", "the reflector model"),
    ],
)
def test_a_resume_refuses_changed_inputs_and_says_which(stopped, name, old, new, told):
    change(stopped.root / name, old, new)
    with pytest.raises(burnish.RefusedError, match=f"because these changed: {told}"):
        stopped.evolve(SKILL, resume=True)


def test_a_resume_keeps_the_cases_that_it_froze_and_its_options(stopped):
    eval_file(stopped, "cases.jsonl").write_text(as_lines(make_cases(test=30)))
    with pytest.raises(burnish.RefusedError, match="--budget"):
        stopped.evolve(SKILL, 200, resume=True)
    assert stopped.evolve(SKILL, 150, resume=True).test.n == 20
    with pytest.raises(burnish.InputError, match="no unfinished run"):
        stopped.evolve(SKILL, resume=True)
    assert skill_file(stopped).read_text().startswith(HEAD)
