import json
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from urllib.request import urlopen

import burnish
from burnish.records import CandidateJudged, RoundEnded
from tests.server import ModelServer
from tests.world import BODY, GOOD_BODY, INPUT, SKILL, edits, venue

TRACKED = {"tracking": {"enabled": True}}


def client_of(workspace):
    from mlflow import MlflowClient

    return MlflowClient(workspace.tracker.uri, workspace.tracker.uri)


def production(client, name=SKILL):
    return client.get_prompt_version_by_alias(name, "production").template


def traces(client):
    return client.search_traces(locations=[client.get_experiment_by_name(SKILL).experiment_id], max_results=500)


def table(client, run, name, folder):
    with open(client.download_artifacts(run.info.run_id, name, str(folder))) as file:  # noqa: PTH123
        found = json.load(file)
    return [dict(zip(found["columns"], row, strict=True)) for row in found["data"]]


def test_every_round_candidate_trace_and_version_is_in_mlflow(make, models, tmp_path, monkeypatch):
    replies = iter(["See https://example.com.", "Be kind.", "Include all facts.", "Never write slop. Use at most ten."])
    models.reflector = lambda request: edits(next(replies))
    workspace, events = make("a folder #1?", config=TRACKED), []
    served = workspace.run(SKILL, INPUT)
    with monkeypatch.context() as application:
        application.setenv("OTEL_SDK_DISABLED", "true")
        application.setenv("MLFLOW_TRACE_SAMPLING_RATIO", "0")
        report = workspace.evolve(SKILL, 200, optimizer="gepa", sources=["reflector"], on_event=events.append)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", workspace.tracker.uri)
    client = client_of(workspace)

    (run,) = client.search_runs([client.get_experiment_by_name(SKILL).experiment_id])
    assert (run.info.run_name, run.info.status, run.data.params["optimizer"]) == (report.run, "FINISHED", "gepa")
    assert (run.data.metrics["test_candidate"], "total_cost" in run.data.metrics) == (1, False)
    rounds = [event for event in events if isinstance(event, RoundEnded)]
    history = sorted((point.step, point.value) for point in client.get_metric_history(run.info.run_id, "best_score"))
    assert history == [(event.round, event.best) for event in rounds]
    spent = [(tuple(row["frontier"]), row["rollouts"]) for row in table(client, run, "rounds.json", tmp_path)]
    assert spent == [(event.frontier, event.rollouts) for event in rounds]

    rows = table(client, run, "candidates.json", tmp_path)
    judged = [event for event in events if isinstance(event, CandidateJudged)]
    assert [row["fate"] for row in rows] == ["seed", "refused", "rejected", "accepted", "accepted"]
    assert [(row["id"], row["parent"]) for row in rows] == [(e.candidate.id, e.candidate.parent) for e in judged]
    texts = [client.download_artifacts(run.info.run_id, row["text"], str(tmp_path)) for row in rows]
    assert [(tmp_path / text).read_text() for text in texts] == [e.candidate.components["body"] for e in judged]

    (trace,) = traces(client)
    assert (trace.info.tags["burnish.trace"], len(trace.data.spans)) == (served.trace_id, 3)
    lengths = {(a.value, a.rationale) for a in trace.info.assessments if a.name == "length"}
    assert lengths == {(0, "It has 28 words. Use at most 12 words."), (1, None)}

    assert production(client) == BODY
    workspace.promote(SKILL)
    assert production(client) == judged[-1].candidate.components["body"]
    workspace.rollback(SKILL)
    assert production(client) == BODY
    assert len(traces(client)) == 1

    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 3 * 86_400)
    workspace.run(SKILL, venue(1))
    workspace.prune(1, SKILL)
    assert ["Venue1" in trace.info.request_preview for trace in traces(client)] == [True]
    assert b"The Mill" not in (workspace.root / ".burnish" / "mlflow.db").read_bytes()


def test_past_the_rate_cap_only_failures_are_kept_and_a_crashed_export_adds_none_twice(make, models, monkeypatch):
    workspace = make(body=GOOD_BODY, retries=0, config={"tracking": {"traces_per_minute": 0, "sample": 0}})
    workspace.run_batch(SKILL, [venue(n) for n in range(10)])
    held = workspace.run(SKILL, INPUT, {"facts": ["absent"]})
    assert workspace.tracker.sync()["traces"] == 1
    with closing(sqlite3.connect(workspace.root / ".burnish" / "ledger.db")) as connection, connection:
        connection.execute("DELETE FROM exports")  # as if it had died before writing down its progress
    workspace.tracker.sync()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", workspace.tracker.uri)
    client = client_of(workspace)
    assert [trace.info.tags["burnish.trace"] for trace in traces(client)] == [held.trace_id]
    assert len(client.search_prompt_versions(SKILL)) == 1


def test_a_dead_mlflow_fails_nothing_and_a_moved_workspace_catches_up(make, monkeypatch, caplog, tmp_path):
    gone = ModelServer(None)
    gone.close()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", gone.url.replace("//", "//user:hunter2@"))
    workspace = make(config=TRACKED)
    report = workspace.evolve(SKILL, 120)
    assert (report.outcome, "MLflow is behind" in caplog.text, "hunter2" in caplog.text) == ("improved", True, False)
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert list(workspace.tracker.sync()["runs"]) == [report.run]
    moved = burnish.Workspace(shutil.move(workspace.root, tmp_path / "moved"))
    moved.evolve(SKILL, 120)
    assert not workspace.root.exists()
    client = client_of(moved)
    assert len(client.search_runs([client.get_experiment_by_name(SKILL).experiment_id])) == 2


@contextmanager
def viewing(workspace):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    command = [sys.executable, "-m", "burnish", "ui", "--json", "--port", port, "--workspace", workspace.root]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = json.loads(process.stdout.readline())["url"]
            for _ in range(240):
                with socket.socket() as knock:
                    if knock.connect_ex(("127.0.0.1", int(port))) == 0:
                        break
                time.sleep(0.5)
            yield url
        finally:
            process.terminate()


def test_ui_serves_the_run_and_a_second_workspace_cannot_move_its_alias(make, monkeypatch):
    first = make(config=TRACKED)
    report = first.evolve(SKILL, 120)
    with viewing(first) as url:
        site, run = url.partition("/#")[0], url.rpartition("/")[2]
        with urlopen(f"{site}/api/2.0/mlflow/runs/get?run_id={run}") as reply:
            assert json.load(reply)["run"]["info"]["run_name"] == report.run
        with urlopen(f"{site}/get-artifact?path=report.json&run_uuid={run}") as reply:
            assert json.load(reply)["outcome"] == "improved"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", site)
        second = make("second", body=GOOD_BODY, config=TRACKED)
        second.run(SKILL, INPUT)
        assert second.tracker.sync()["traces"] == 1
        client = client_of(second)
        assert {production(client, prompt.name) for prompt in client.search_prompts()} == {BODY, GOOD_BODY}
        assert production(client) == BODY


def test_a_long_lived_process_exports_off_the_request_path(make, monkeypatch):
    monkeypatch.setattr("burnish.traces.tracker.BACKGROUND_SECONDS", 0.2)
    workspace = make(body=GOOD_BODY, config=TRACKED)
    workspace.run(SKILL, INPUT)
    with closing(sqlite3.connect(workspace.root / ".burnish" / "ledger.db")) as connection:
        for _ in range(600):
            if connection.execute("SELECT 1 FROM exports WHERE key LIKE '%/traces'").fetchall():
                break
            time.sleep(0.2)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", workspace.tracker.uri)
    assert len(traces(client_of(workspace))) == 1
