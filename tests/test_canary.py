"""A candidate's way into production: as a canary, or on a git branch."""

import subprocess
import threading
from random import Random

import numpy as np
import pytest

import burnish
from benchmarks.canary import requests_until_rollback
from tests import world
from tests.server import Answer
from tests.world import BODY, GOOD_BODY, HEAD, INPUT, SKILL, skill_file


@pytest.fixture
def proven(workspace, monkeypatch):
    monkeypatch.setattr("burnish.agent.canary.CHANCE", Random(0))
    assert workspace.evolve(SKILL, 100, sources=["checks"]).outcome == "improved"
    return workspace


def versions_serving(workspace, count):
    return [workspace.trace(workspace.run(SKILL, INPUT).trace_id).version for _ in range(count)]


def test_a_canary_serves_its_share_until_it_is_promoted(proven, cli):
    assert cli("promote", SKILL, "--canary", "25%", "--json").json["version"] == 2
    served = versions_serving(proven, 80)
    assert 10 <= served.count(2) <= 30
    assert skill_file(proven).read_text() == HEAD + BODY
    canary = proven.status(SKILL).canary
    assert (canary.state, canary.at_best) == ("running", (served.count(2), 0, 0, served.count(1)))
    assert "for 25% of requests, is running" in cli("status").out
    assert cli("promote", SKILL, "--json").json["version"] == 2
    assert (proven.canary(SKILL).state, set(versions_serving(proven, 10))) == ("promoted", {2})
    assert [change.action for change in proven.history(SKILL)] == ["adopt", "canary", "promote"]
    assert proven.rollback(SKILL).number == 1


@pytest.mark.parametrize("reply", ["A charming place.", Answer("too long for the context", 400)])
def test_a_canary_that_does_worse_rolls_itself_back(proven, models, reply):
    models.writer = lambda request: reply if "Rules" in request.system else "The Mill serves Thai."
    proven.start_canary(SKILL, 0.5)
    served = versions_serving(proven, 60)
    assert 2 in served[:20]
    assert 2 not in served[30:]
    last = proven.history(SKILL)[-1]
    assert (last.action, last.actor, proven.live(SKILL).number) == ("withdraw", "canary", 1)
    with pytest.raises(burnish.RefusedError, match=r"canary rolled this candidate back \(0 of its"):
        proven.promote(SKILL)


def test_a_rollback_withdraws_the_canary_and_leaves_the_live_version(proven):
    proven.start_canary(SKILL, 0.5)
    with pytest.raises(burnish.RefusedError, match="is a canary"):
        proven.start_canary(SKILL, 0.2)
    assert proven.rollback(SKILL).number == 1
    assert (proven.canary(SKILL).state, set(versions_serving(proven, 10))) == ("withdrawn", {1})


def test_a_canary_ends_with_the_version_that_it_was_tried_against(proven):
    proven.start_canary(SKILL, 0.9)
    skill_file(proven).write_text(HEAD + GOOD_BODY)
    assert set(versions_serving(proven, 5)) == {3}
    proven.rollback(SKILL)
    assert (proven.canary(SKILL).state, set(versions_serving(proven, 5))) == ("superseded", {1})


@pytest.mark.parametrize(
    ("words", "status"), [(["--canary", "10"], 2), (["--canary", "some"], 2), (["--canary", "0.1"], 3)]
)
def test_a_canary_needs_a_share_and_evidence(workspace, cli, words, status):
    assert cli("promote", SKILL, *words).status == status


def test_the_sequential_test_finds_ten_points_and_spares_an_equal():
    worse, equal = (
        np.array([requests_until_rollback(seed, 0.5, 0.8, rate, 1000) for seed in range(300)]) for rate in (0.7, 0.8)
    )
    assert np.mean(worse <= 1000) >= 0.9
    assert np.mean(equal <= 1000) <= 0.064


@pytest.fixture
def git(proven, monkeypatch):
    for name, value in {"NAME": "A", "EMAIL": "a@example.com"}.items():
        monkeypatch.setenv(f"GIT_AUTHOR_{name}", value)
        monkeypatch.setenv(f"GIT_COMMITTER_{name}", value)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")

    def git(*words):
        return subprocess.run(["git", *words], cwd=proven.root, check=True, capture_output=True, text=True).stdout

    git("init", "-qb", "main")
    git("add", ".")
    git("commit", "-qm", "Start")
    return git


def test_a_branch_holds_the_candidate_and_its_evidence_and_nothing_else_changes(proven, git, cli):
    (proven.root / "notes.txt").write_text("Mine.")
    git("add", "notes.txt")
    made = cli("promote", SKILL, "--branch", "--json").json
    assert git("diff", "--name-only", "main", made["branch"]).split() == ["skills/blurb/SKILL.md"]
    message = git("log", "-1", "--format=%B", made["branch"])
    assert message.startswith("Improve blurb from 0.")
    assert "20 of 20 cases measured, at look 1" in message
    assert "95% interval +0." in message
    assert (git("status", "--short"), git("branch", "--show-current")) == ("A  notes.txt\n", "main\n")
    assert proven.live(SKILL).number == 1
    assert cli("promote", SKILL, "--branch").status == 3


@pytest.mark.parametrize("strict", [False, True])
def test_a_merged_branch_goes_live_as_proven(proven, git, strict):
    made = proven.branch(SKILL)
    git("merge", "-q", made.branch)
    if strict:
        world.change(proven.root / "burnish.yaml", "tracking:", "require_promotion: true\ntracking:")
        assert proven.live(SKILL).number == 1
        proven.promote(SKILL)
    live = proven.live(SKILL)
    assert (live.number, live.proven, live.content) == (made.version, True, skill_file(proven).read_bytes())
    assert proven.history(SKILL)[-1].evidence["test"]["n"] == 20


def test_a_branch_needs_a_repository(proven, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(proven.root.parent))
    with pytest.raises(burnish.InputError, match="to be in a git repository"):
        proven.branch(SKILL)
    assert len(proven.history(SKILL)) == 1


def test_a_branch_keeps_its_proof_through_a_review_on_it(proven, git):
    made = proven.branch(SKILL)
    for words in (["checkout", made.branch], ["checkout", "main"], ["merge", made.branch]):
        git(*words)
        live = proven.live(SKILL)
    assert (live.number, live.proven) == (made.version, True)


def test_a_branch_takes_in_no_uncommitted_edit(proven, git):
    skill_file(proven).write_text(HEAD + BODY + "Mine.\n")
    proven.evolve(SKILL, 100, sources=["checks"])
    with pytest.raises(burnish.RefusedError, match="not committed"):
        proven.branch(SKILL)


def test_a_canary_is_not_withdrawn_for_answering_sooner(proven, models):
    """Both sides always fail, and all that the live version was asked is still in flight when the canary is done."""
    world.change(proven.root / "burnish.yaml", "tracking:", "concurrency: 64\ntracking:")
    proven.start_canary(SKILL, 0.5)
    released = threading.Event()
    models.writer = lambda request: ("Rules" in request.system or released.wait(60)) and "A charming place."
    batch = threading.Thread(target=proven.run_batch, args=(SKILL, [INPUT] * 60))
    batch.start()
    while (canary := proven.canary(SKILL)).state == "running" and canary.missed + canary.live_drawn < 60:
        released.wait(0.01)
    released.set()
    batch.join()
    assert (proven.canary(SKILL).state, canary.live_missed) == ("running", 0)
