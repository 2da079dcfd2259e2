"""Retention."""

import time

import pytest

from tests import world
from tests.test_learn import bring, conversation
from tests.world import GOOD_BODY, INPUT, SKILL


@pytest.fixture
def later(monkeypatch):
    """Moves the clock on by 100 days."""
    return lambda now=time.time: monkeypatch.setattr(time, "time", lambda: now() + 100 * 86_400)


def test_old_traces_leave_no_text_behind_and_reviews_keep_theirs(make, cli, later):
    workspace = make(body=GOOD_BODY, retries=0)
    workspace.define_pipeline("chain", [SKILL])
    gone = [workspace.run(name, "name[Zorbatron], food[Thai]").trace_id for name in (SKILL, "chain")]
    workspace.feedback(gone[0], False, "Zorbatron is closed.")
    bring(workspace, [conversation("Where is Zorbatron?")], SKILL)
    waiting, decided = (workspace.run(name, INPUT, {"facts": ["x"]}).trace_id for name in ("chain", SKILL))
    workspace.decide(decided, "reject")
    later()
    fresh, before = workspace.run(SKILL, INPUT).trace_id, workspace.status(SKILL).traces
    assert cli("prune", "--older-than", 90, "--json").json == {"traces": 4, "kept": 3, "done": False}
    assert b"Zorbatron" in world.stored_bytes(workspace)
    assert cli("prune", "--older-than", 90, "--yes", "--json").json["traces"] == 4
    assert b"Zorbatron" not in world.stored_bytes(workspace)
    assert {trace.id for trace in workspace.traces(SKILL)} == {waiting, decided, fresh}
    assert workspace.status(SKILL).traces == before
    assert workspace.import_traces(workspace.root / "log.jsonl", SKILL).imported == 0
    assert workspace.prune(90, reviewed=True).traces == 1
    workspace.decide(waiting, "edit", "Mine.")
    assert workspace.resume(waiting).output == "Mine."
