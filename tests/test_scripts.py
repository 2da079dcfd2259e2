"""A skill's script, repaired against its tests."""

import json
import socket
from dataclasses import replace
from itertools import count

import pytest

import burnish
from burnish.records import Edit
from burnish.skills.targets.script import CodeGuards
from tests.test_targets import add_target
from tests.world import SKILL, edits

BUGGY = """def total(prices):
    sum_ = 0
    for price in prices:
        sum_ += price
        return sum_
"""
REPAIR = {"action": "replace", "old": "        return sum_", "text": "    return sum_", "for": [1]}
TESTS = """import pytest
from money import total

def cases(mark, numbers):
    return [pytest.param([n, 1], n + 1, marks=getattr(pytest.mark, mark)) for n in numbers]

CASES = cases("train", [1, 2]) + cases("val", [3]) + cases("sealed", range(7001, 7007))

@pytest.mark.parametrize(("prices", "right"), CASES)
def test_several(prices, right):
    assert total(prices) == right

@pytest.mark.train
def test_one():
    assert total([5]) == 5
"""


@pytest.fixture
def buggy(workspace, sandbox):
    target = {"kind": "script", "skill": SKILL, "file": "scripts/money.py", "timeout": 2, "max_memory_mb": 128}
    add_target(
        workspace, "money", target, [], {f"skills/{SKILL}/scripts/money.py": BUGGY, "evals/money/test_money.py": TESTS}
    )
    return workspace


def rewrite(body):
    return {"action": "rewrite", "text": f"def total(prices):\n    {body}\n    return sum(prices)\n", "for": [1]}


def test_a_buggy_script_is_repaired_and_the_sealed_tests_stay_unseen(buggy, models, server, cli):
    models.reflector = lambda request: edits(REPAIR)
    report = cli("evolve", "money", "--budget", 30, "--json").json
    assert (report["outcome"], report["test"]["n"], report["test"]["live"]) == ("improved", 6, 0)
    assert "assert 1 == 2" in server.to("reflector")[0].user
    assert "700" not in "".join(request.text for request in server.requests) + json.dumps(report["edits"])
    script = buggy.root / "skills" / SKILL / "scripts/money.py"
    assert script.read_text() == BUGGY
    assert cli("promote", "money").status == 0
    assert script.read_text() == BUGGY.replace("        return", "    return")
    buggy.rollback("money")
    assert script.read_text() == BUGGY


def test_a_search_goes_on_past_candidates_that_misbehave(buggy, models, server, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as port:
        port.setblocking(False)
        # Named in two parts, to get past the guard on imports and meet the sandbox.
        connect = f"__builtins__['__imp' 'ort__']('socket').create_connection({port.getsockname()})"
        bodies = ["while True: pass", "hoard = bytearray(10**9)", f"open({str(tmp_path / 'out')!r}, 'w')", connect]
        asked = count()
        changes = [*map(rewrite, bodies), REPAIR]
        models.reflector = lambda request: edits(changes[min(next(asked), 4)])
        report = buggy.evolve("money", 150, optimizer="tests.test_scripts:OneByOne")
        with pytest.raises(BlockingIOError):
            port.accept()
    assert not (tmp_path / "out").exists()
    assert (report.outcome, len(server.to("reflector"))) == ("improved", 5)
    assert [edit.action for edit in report.edits] == ["replace"]


class OneByOne:
    """Validates each proposal, so that every one of them is run."""

    def search(self, search):
        rollouts = search.evaluate(search.seed, search.train)
        for _ in range(5):
            evidence = replace(search.evidence(search.seed, rollouts, "code"), may_rewrite=True)
            (proposal,) = search.proposer.propose(evidence, search.refusal)
            (rollout,) = search.validate(proposal.candidate)
            assert rollout.verdict.status == ("pass" if proposal.candidate.edits[0].action == "replace" else "fail")
            search.end_round([proposal.candidate])
        return search.leader()


def test_a_repair_that_breaks_a_passing_test_is_not_promoted(buggy, models):
    models.reflector = lambda request: edits(rewrite("prices = prices[:2] * (len(prices) > 1)"))
    report = buggy.evolve("money", 30)
    assert (report.outcome, report.test.n) == ("no_gain", 0)
    assert "breaks what passes now: test_money.py::test_one" in report.reason


def test_with_no_sandbox_nothing_is_run_or_paid_for(buggy, server, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(burnish.InputError, match="bubblewrap"):
        buggy.evolve("money", 30)
    assert not server.requests


@pytest.mark.parametrize(
    ("new", "refusal"),
    [
        ("def total(prices:", "it is not valid Python"),
        ("def total(items):\n    return 0", "it drops `total`, or changes its parameters"),
        ("from urllib import request\ndef total(prices): ...", "it starts to use `urllib.request`"),
        ("import os\ndef total(prices): os.system('x')", "it starts to use `os.system`"),
        ("import math, os.path\ndef _new(): ...\ndef total(prices): return {1: math.fsum(prices)}", None),
    ],
)
def test_the_guards_keep_a_scripts_interface_and_its_reach(new, refusal):
    guards = CodeGuards()
    edited = guards.apply(BUGGY, [Edit("rewrite", "code", "reflector", new)])
    assert guards.refusal({"code": BUGGY}, {"code": edited}) == refusal
