"""One workspace on several machines: real PostgreSQL, a real MLflow server, and a Ray cluster of two nodes."""

import os
import secrets
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from unittest.mock import Mock

import httpx
import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import burnish
from burnish.cluster import Cluster, _work
from burnish.errors import StoppedError
from burnish.ledger import Ledger, schema
from tests import machines, world
from tests.test_learn import bring, conversation
from tests.test_prune import later, prune_a_pipeline  # noqa: F401
from tests.world import BODY, GOOD_BODY, HEAD, INPUT, SKILL, skill_file

pytestmark = pytest.mark.machines
PASSWORD, RAY_TOKEN = secrets.token_hex(12), secrets.token_hex(16)
WHO = """import os, pathlib

def who(case, output):
    import ray
    if ray.is_initialized() and (node := ray.get_runtime_context().get_node_id()) and os.getenv("ON_A_WORKER"):
        pathlib.Path(FOLDER, f"{node}-{os.getpid()}").touch()
    return True
"""


@pytest.fixture(scope="module")
def postgres():
    if not machines.postgres_programs() and not os.getenv("CI"):
        pytest.skip("needs PostgreSQL's initdb")
    with machines.postgres(PASSWORD) as address:
        yield address


@pytest.fixture
def url(postgres, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    with psycopg.connect(f"{postgres}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {(name := 'w' + secrets.token_hex(6))}")
    return f"{postgres}/{name}"


@pytest.fixture
def shared(make, url):
    return lambda folder="workspace", config=(), **settings: make(
        folder, config={"ledger": url, **dict(config)}, **settings
    )


def test_the_migrations_build_the_schema_on_postgresql(url, tmp_path):
    with Ledger(tmp_path / "ledger.db", url).database.write() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_a_workspace_moves_by_changing_two_urls_and_keeps_all_that_it_had(make, url, cli, monkeypatch, tmp_path, serve):
    local = make(retries=0, config={"tracking": {"enabled": False}})
    held = local.run(SKILL, INPUT)
    local.decide(local.run(SKILL, INPUT).trace_id, "edit", "With a \0 in it.")
    first = local.evolve(SKILL, 100)
    before = local.status(SKILL).traces, local.history(SKILL), local.trace(held.trace_id)
    world.change(local.root / "burnish.yaml", "enabled: false", "enabled: true")
    with machines.mlflow_server(tmp_path) as mlflow:
        monkeypatch.setenv("BURNISH_LEDGER_URL", url.replace("burnish@", f"burnish:{PASSWORD}@"))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow)
        monkeypatch.delenv("PGPASSWORD")
        moved = burnish.Workspace(local.root)
        assert (moved.status(SKILL).traces, moved.history(SKILL), moved.trace(held.trace_id)) == before
        moved.tracker.enabled = False
        assert moved.evolve(SKILL, retest=True).test.look == first.test.look + 1
        assert cli("promote", SKILL, "--json").json["version"] == 2
        alias = httpx.get(
            f"{mlflow}/api/2.0/mlflow/registered-models/alias", params={"name": SKILL, "alias": "production"}
        )
        assert alias.json()["model_version"]["version"] == "2"
        assert cli("ui", "--json").json["url"].startswith(f"{mlflow}/#/experiments/")
    assert moved.run(SKILL, INPUT).status == "shipped"
    assert bring(moved, [conversation("Hi", "Charming.", "No, that's wrong.", "Sorry.")], SKILL).imported == 2
    assert (moved.watch().judged, moved.prune(1).traces, moved.plan(SKILL).escalated) == (2, 0, 0)
    address, paths = (
        serve(moved),
        ["/", "/review", f"/review/{held.trace_id}", "/runs", f"/runs/{first.run}", f"/promotion/{SKILL}"],
    )
    assert {httpx.get(address + path).status_code for path in paths} == {200}
    assert (local.live(SKILL).proven, PASSWORD.encode() in world.stored_bytes(local)) == (False, False)


def test_gateways_share_one_queue_and_one_live_version(shared, serve):
    one, other = (shared(folder, retries=0) for folder in ("one", "other"))
    addresses = [serve(one), serve(other)]

    def ask(number):
        asked = {"model": SKILL, "messages": [{"role": "user", "content": world.venue(number)}]}
        return httpx.post(f"{addresses[number % 2]}/v1/chat/completions", json=asked, timeout=60)

    with ThreadPoolExecutor(16) as pool:
        held = [answer.json()["error"]["trace_id"] for answer in pool.map(ask, range(40))]
        assert (len(one.reviews()), other.status(SKILL).traces) == (40, 40)
        decided = pool.map(
            lambda address: httpx.post(f"{address}/review/{held[0]}", data={"decision": "approve"}), addresses
        )
        assert sorted(answer.status_code for answer in decided) == [303, 409]
    run = one.evolve(SKILL, 100).run
    one.start_canary(SKILL, 0.5, run)
    other.promote(SKILL)
    assert [ask(0).status_code, ask(1).status_code] == [200, 200]
    assert skill_file(one).read_text() == skill_file(other).read_text() != HEAD + BODY
    one.rollback(SKILL)
    assert [ask(1).status_code, ask(0).status_code] == [422, 422]
    skill_file(other).write_text(HEAD + GOOD_BODY)
    assert [ask(1).status_code, ask(0).status_code, skill_file(one).read_text()] == [200, 200, HEAD + GOOD_BODY]
    assert [change.action for change in one.history(SKILL)] == ["adopt", "canary", "promote", "rollback", "edit"]


@pytest.mark.parametrize("stale", [HEAD + BODY + "Be brief.\n", (HEAD + BODY).replace("\n", "\r\n")])
def test_an_edit_in_a_stale_checkout_does_not_undo_a_promotion(shared, caplog, stale):
    one, laptop = shared("one", config={"require_promotion": True}), shared("laptop")
    one.live(SKILL)
    skill_file(one).write_text(HEAD + GOOD_BODY)
    one.promote(SKILL, hand_edit=True, force=True, reason="Better.")
    skill_file(laptop).write_bytes(stale.encode())
    assert (laptop.live(SKILL).number, skill_file(laptop).read_bytes()) == (2, stale.encode())
    assert "like an edit of version 1" in caplog.text
    skill_file(laptop).write_text(HEAD + BODY)
    assert (laptop.live(SKILL).number, skill_file(laptop).read_text()) == (2, HEAD + GOOD_BODY)
    assert f"rollback {SKILL} --to 1" in caplog.text
    skill_file(laptop).write_text(HEAD + GOOD_BODY.replace("12", "10"))
    assert laptop.live(SKILL).number == 3
    skill_file(laptop).write_bytes(stale.encode())
    assert laptop.promote(SKILL, hand_edit=True, force=True, reason="Meant.").content == stale.encode()


def test_a_history_that_was_not_taken_along_is_pointed_out(make, shared, url, monkeypatch, caplog):
    (local := make("local")).live(SKILL)
    shared("first").live(SKILL)
    monkeypatch.setenv("BURNISH_LEDGER_URL", url)
    burnish.Workspace(local.root).live(SKILL)
    assert "knows nothing of the versions, sealed cases" in caplog.text


def test_the_export_waits_for_a_trace_in_flight_and_holds_up_no_request(shared, url):
    workspace = shared(body=GOOD_BODY)
    workspace.run(SKILL, INPUT)
    with ThreadPoolExecutor(2) as pool, psycopg.connect(url) as slow:
        slow.execute("LOCK TABLE traces IN ROW EXCLUSIVE MODE")
        last = pool.submit(workspace._ledger.database.last_trace)
        assert wait([last], 0.3).not_done
        assert pool.submit(workspace.run, SKILL, INPUT).result(30).status == "shipped"
    assert last.result() in (1, 2)


def test_pruning_works_alike_on_postgresql(shared, later, models):  # noqa: F811
    prune_a_pipeline(shared(body=GOOD_BODY, retries=0), later, models)


def test_a_machine_that_cannot_write_its_files_can_promote(shared, monkeypatch):
    one, other = shared("one"), shared("other")
    one.live(SKILL)
    skill_file(one).write_text(f"{HEAD}{BODY}Be brief.\n")
    run = one.evolve(SKILL, 100).run
    monkeypatch.setattr("burnish.skills.versions.write_atomically", Mock(side_effect=PermissionError))
    assert (other.promote(SKILL).run, skill_file(other).read_text()) == (run, HEAD + BODY)


def test_two_machines_cannot_evolve_one_skill_at_once(shared, models):
    one, other, started, go_on = shared("one"), shared("other"), threading.Event(), threading.Event()
    models.writer = lambda request: started.set() or (go_on.wait(60) and world.write(request))
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(one.evolve, SKILL, 60)
        started.wait(60)
        try:
            with pytest.raises(burnish.RefusedError, match="by another process"):
                other.evolve(SKILL, 60)
        finally:
            go_on.set()
    assert other.promote(SKILL).run == running.result().run


def test_several_processes_can_set_up_one_database_at_once(url, tmp_path, server):
    roots = [world.build(tmp_path / str(n), server.url, config={"ledger": url}) for n in range(4)]
    command = [sys.executable, "-m", "burnish", "history", SKILL, "--workspace"]
    processes = [subprocess.Popen([*command, root], stdout=subprocess.DEVNULL) for root in roots]
    assert [process.wait(120) for process in processes] == [0] * 4
    assert len(burnish.Workspace(roots[0]).history(SKILL)) == 1


def test_a_gateway_goes_on_after_its_connections_were_cut(shared, url):
    workspace = shared(body=GOOD_BODY)
    workspace.define_pipeline("chain", [SKILL])
    workspace.run("chain", INPUT)
    with psycopg.connect(url, autocommit=True) as connection:
        others = "FROM pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()"
        connection.execute(f"SELECT pg_terminate_backend(pid, 5000) {others}")
    assert workspace.run("chain", INPUT).status == "shipped"


def test_a_wrong_address_is_explained_without_its_password(workspace, postgres, cli, monkeypatch):
    monkeypatch.setenv("BURNISH_LEDGER_URL", postgres.replace("burnish@", "burnish:hunter2@"))
    refused = cli("status")
    assert (refused.status, "authentication failed" in refused.err, "hunter2" in refused.err) == (1, True, False)
    monkeypatch.setenv("BURNISH_LEDGER_URL", postgres.replace("burnish@", "burnish:my@hunter2@"))
    refused = cli("status")
    assert (refused.status, "%40" in refused.err, "hunter2" in refused.err) == (2, True, False)
    monkeypatch.delenv("BURNISH_LEDGER_URL")
    assert "Put it on PostgreSQL" in cli("eval", SKILL, "--ray", "auto").err
    world.change(workspace.root / "burnish.yaml", "tracking:", "ledger: postgresql://a:hunter2@db/x\ntracking:")
    refused = cli("status")
    assert (refused.status, "PGPASSWORD" in refused.err, "hunter2" in refused.err) == (2, True, False)


def test_stopping_interrupts_a_part_that_runs_and_keeps_the_others_from_starting(shared):
    """With a stand-in for Ray that only queues, so that the parts can run on this thread as they do on a worker."""
    workspace, queued, steps = shared(), [], []
    subject = workspace._wiring.subject(SKILL)
    ray = Mock(put=lambda parcel: parcel, exceptions=Mock(RayError=OSError))
    ray.remote()().remote = lambda *task: queued.append(task)
    spread = Cluster(ray, Mock(subject=lambda key: subject), subject.ledger)
    stopper = threading.Thread(target=lambda: (spread.stop(), steps.append("stopped")))

    def job(subject):
        stopper.start()
        try:
            for _ in range(600):
                time.sleep(0.05)
        finally:
            steps.append("recorded")

    next(results := spread.each(job, [(), (), ()]))
    assert [type(_work(*task)) for task in queued[1:]] == [StoppedError, StoppedError]
    stopper.join()
    results.close()
    assert steps == ["recorded", "stopped"]


@pytest.fixture(scope="module")
def cluster(postgres):
    token = {"RAY_AUTH_TOKEN": RAY_TOKEN}
    with (
        machines.ray_cluster({"PGPASSWORD": PASSWORD, "ON_A_WORKER": "1", **token}) as address,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in (machines.RAY_QUIET | token).items():
            patch.setenv(name, value)
        yield address


@pytest.fixture
def spread(shared, tmp_path):
    """A workspace whose workers each leave a file that is named for their node and process."""
    (seen := tmp_path / "seen").mkdir()
    checks = [*world.CHECKS, {"kind": "python", "function": "who.py:who", "weight": 0}, world.RUBRIC | {"votes": 1}]
    files = {"who.py": WHO.replace("FOLDER", repr(str(seen)))}
    return shared(checks=checks, files=files, config={"concurrency": 2}, model={"max_tokens": 100}), seen


def kill_a_worker_at(count, models, seen):
    """Kills the processes of one node, while they wait for a reply."""
    judge, calls, killed = models.judge, iter(range(10**6)), []

    def judge_or_kill(request):
        if next(calls) == count:
            killed.append(int(max(seen.iterdir(), key=lambda path: path.stat().st_mtime).name.partition("-")[2]))
            os.kill(killed[0], signal.SIGKILL)
        return judge(request)

    models.judge = judge_or_kill
    return killed


def test_eval_and_score_are_spread_over_both_nodes_and_survive_a_killed_worker(spread, cluster, models, server):
    workspace, seen = spread
    alone = workspace.eval(SKILL, repeats=2)
    server.requests.clear()
    killed = kill_a_worker_at(30, models, seen)
    together = workspace.eval(SKILL, repeats=2, ray=cluster)
    assert killed
    assert (together.mean, together.measured, together.faults) == (alone.mean, 64, alone.faults)
    assert 128 <= len(server.to("writer") + server.to("judge")) <= 128 + 2  # at most those in flight
    assert len({path.name.partition("-")[0] for path in seen.iterdir()}) == 2
    rows = [{"input": world.venue(n), "output": "Charming." if n % 3 else world.venue(n)} for n in range(30)]
    assert list(workspace.score(SKILL, rows, ray=cluster)) == list(workspace.score(SKILL, rows))


def test_a_comparison_on_the_cluster_keeps_to_one_cap_and_ends_as_on_one_machine(spread, cluster, models, server):
    workspace, seen = spread
    terms = {"optimizers": ["gepa-edits", "no-search"], "seeds": 2, "sources": ["checks"]}
    with pytest.raises(burnish.BurnishError, match="cap of 20,000 tokens"):
        workspace.compare(SKILL, 60, max_tokens=20_000, ray=cluster, **terms)
    assert 15_000 < server.tokens <= 20_000
    killed = kill_a_worker_at(20, models, seen)
    together = workspace.compare(SKILL, resume=True, max_tokens=10**7, ray=cluster)
    paid = len(server.to("writer") + server.to("judge"))
    server.requests.clear()
    alone = workspace.compare(SKILL, 60, **terms)
    assert killed
    assert paid - len(server.to("writer") + server.to("judge")) in (0, 1, 2)
    for name, arm in alone.arms.items():
        assert [(run.candidate, run.test) for run in together.arms[name].runs] == [
            (r.candidate, r.test) for r in arm.runs
        ]
