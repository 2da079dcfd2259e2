"""Retention."""

import time
from unittest.mock import patch

import pytest

from burnish.experiments.labels import review_labels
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


def test_the_newest_trace_goes_too_and_the_export_skips_none_after_it(make, later):
    workspace = make(body=GOOD_BODY)
    ledger = workspace._ledger
    workspace.run(SKILL, "name[Zorbatron], food[Thai]")
    ledger.exports.set_mark("server/traces", {"number": 1})
    later()
    assert workspace.prune(90).traces == 1
    assert b"Zorbatron" not in world.stored_bytes(workspace)
    fresh = workspace.run(SKILL, INPUT).trace_id
    to_export = ledger.traces.after(SKILL, ledger.exports.mark("server/traces")["number"], 10)
    assert [trace.id for _, trace in to_export] == [fresh]


def test_a_request_to_a_pipeline_goes_whole_or_not_at_all(make, later, models):
    prune_a_pipeline(make(body=GOOD_BODY, retries=0), later, models)


def prune_a_pipeline(workspace, later, models):
    workspace.define_pipeline("chain", [{"name": "one", "skill": SKILL}, {"name": "two", "skill": SKILL}])
    models.writer = lambda request: "name[Mill], food[Thai]"
    finished = workspace.run("chain", "name[Mill], food[Thai]").trace_id
    cut_short = patch("burnish.agent.pipeline.serving.PipelineGate._sum_up", side_effect=KeyboardInterrupt)
    with cut_short, pytest.raises(KeyboardInterrupt):
        workspace.run("chain", "name[Mill], food[Thai]")
    later()
    assert vars(workspace.prune(90, SKILL)) == {"traces": 0, "kept": 4, "done": True}
    assert workspace.prune(90, "chain").traces == 3
    assert vars(workspace.prune(90)) == {"traces": 0, "kept": 2, "done": True}
    assert [trace.id.startswith(finished) for trace in workspace.traces(SKILL)] == [False, False]


def test_a_review_stands_for_as_many_drafts_after_the_others_are_pruned(make, later):
    workspace = make(body=GOOD_BODY, retries=0, review={"sample": 1})
    workspace.decide(workspace.run(SKILL, INPUT).trace_id, "approve")
    world.change(world.eval_file(workspace), "sample: 1", "sample: 0")
    for number in range(4):
        workspace.run(SKILL, world.venue(number))
    workspace.decide(workspace.run(SKILL, INPUT, {"facts": ["x"]}).trace_id, "reject")
    later()
    assert workspace.prune(90).traces == 4
    assert [label.weight for label in review_labels(workspace._ledger, SKILL)] == [5, 1]


def test_naming_the_skill_later_moves_imported_requests_and_brings_no_pruned_one_back(workspace, later):
    rows = [conversation("Where is it?"), conversation("When is it?")]
    assert [bring(workspace, rows, skill).imported for skill in (None, SKILL, SKILL, None)] == [2, 2, 0, 0]
    assert [(health.skill, health.traces) for health in workspace.status().skills] == [(SKILL, 2)]
    assert bring(workspace, rows, "another").imported == 2
    later()
    assert workspace.prune(90).traces == 4
    assert [bring(workspace, rows, skill).imported for skill in (None, SKILL, "another")] == [0, 0, 0]
