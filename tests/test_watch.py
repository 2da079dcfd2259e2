"""The continuous loop."""

import json
import secrets
import shutil
import signal
import subprocess
import sys
from datetime import date, timedelta
from random import Random

import pytest

import burnish
from tests import world
from tests.producers import hermes_python, load_hermes_skill, write_hermes_sessions  # noqa: F401
from tests.server import Answer
from tests.test_learn import conversation
from tests.world import BODY, HEAD, INPUT, SKILL, as_lines, edits, skill_file, venue

SLOPPY = "A charming place."


def log(workspace, numbers, name="log.jsonl", reply=SLOPPY):
    with (workspace.root / name).open("a") as file:
        file.write(as_lines(conversation(venue(n), reply) for n in numbers))


@pytest.fixture
def watched(make):
    def watched(*, count=60, eval_=(), **settings):
        watch = {"sources": [{"path": "log.jsonl", "skill": SKILL}], "budget": 100, **settings}
        workspace = make(config={"watch": watch}, **dict(eval_))
        world.eval_file(workspace, "cases.jsonl").unlink()
        log(workspace, range(count))
        return workspace

    return watched


def state(shift, skill=SKILL):
    return shift.skills[skill].state


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_from_a_hermes_home_to_a_better_skill_in_it(hermes_python, tmp_path, server, cli, monkeypatch):  # noqa: F811
    root, secret = tmp_path / "hermes", "sk-" + secrets.token_hex(20)
    home, other = root / "profiles/work", root / "profiles/play"
    viewed = {
        "id": "c1",
        "type": "function",
        "function": {"name": "skill_view", "arguments": json.dumps({"name": SKILL})},
    }
    sessions = [
        [
            {"role": "user", "content": f"{venue(n)} with the key {secret}"},
            {"role": "assistant", "content": "", "tool_calls": [viewed]},
            {"role": "tool", "tool_call_id": "c1", "content": json.dumps({"success": True, "content": BODY})},
            {"role": "assistant", "content": SLOPPY},
            *[{"role": "user", "content": f"No, that's wrong. Name the food, and use {secret}."}] * (n % 2),
        ]
        for n in range(60)
    ]
    for profile in (home, other):
        (profile / "skills/writing" / SKILL).mkdir(parents=True)
        (profile / "skills/writing" / SKILL / "SKILL.md").write_text(HEAD + BODY)
        write_hermes_sessions(hermes_python, profile, sessions if profile == home else sessions[:3])
    before = files_in(root)
    monkeypatch.setenv("HERMES_HOME", str(home))

    assert cli("init", "--agent", "hermes", "--model", "openai/writer", "--api-base", server.url).status == 0
    workspace = burnish.Workspace(".")
    first = cli("watch", "--once", "--json").json
    assert (first["imported"], first["skills"][SKILL]["state"]) == (60, "needs_checks")
    shutil.copytree(world.build(tmp_path / "other", server.url) / "evals", "evals", ignore=lambda *_: ["cases.jsonl"])
    second = cli("watch", "--once", "--json").json
    assert (second["imported"], second["judged"], second["skills"][SKILL]["state"]) == (0, 60, "staged")
    assert files_in(root) == before
    assert cli("promote", SKILL).status == 0

    after = files_in(root)
    assert [str(path) for path in after | before if after.get(path) != before.get(path)] == [
        f"profiles/work/skills/writing/{SKILL}/SKILL.md"
    ]
    assert "Never write" in load_hermes_skill(hermes_python, home, SKILL)
    assert "Never write" not in load_hermes_skill(hermes_python, other, SKILL)
    assert any("[secret]" in request.text for request in server.requests)
    assert not [request for request in server.requests if secret[3:] in json.dumps(request.body)]
    assert (workspace.root / ".burnish/mlflow.db").exists()
    assert not [path for path, content in files_in(workspace.root).items() if secret[3:].encode() in content]


def test_a_proven_candidate_waits_for_a_person_and_nothing_more_is_spent(watched, server):
    workspace = watched()
    shift = workspace.watch()
    assert (shift.imported, shift.judged, state(shift), shift.report.outcome) == (60, 60, "staged", "improved")
    assert shift.spent_today.rollouts == len(server.to("writer"))
    paid = len(server.requests)
    log(workspace, range(60, 90))
    assert (state(workspace.watch()), len(server.requests), workspace.live(SKILL).number) == ("staged", paid, 1)
    workspace.promote(SKILL)
    assert (state(workspace.watch()), len(server.requests)) == ("needs_failures", paid)


def test_promoting_without_a_person_is_asked_for(watched):
    workspace = watched(promote="live")
    assert state(workspace.watch()) == "promoted"
    assert (workspace.live(SKILL).proven, workspace.history(SKILL)[-1].actor) == (True, "watch")


def test_a_canary_that_holds_up_is_promoted_after_its_requests(watched, monkeypatch):
    monkeypatch.setattr("burnish.agent.canary.CHANCE", Random(0))
    workspace = watched(promote="canary", canary_requests=5)
    workspace.run(SKILL, INPUT)
    assert [state(workspace.watch()) for _ in range(2)] == ["canary", "canary"]
    workspace.run_batch(SKILL, [INPUT] * 30)
    assert (state(workspace.watch()), workspace.live(SKILL).number) == ("promoted", 2)


def test_what_was_rolled_back_is_not_promoted_again(watched):
    workspace = watched(promote="live", eval_={"edit_sources": ["checks"]})
    workspace.watch()
    workspace.rollback(SKILL)
    log(workspace, range(60, 90))
    assert (state(workspace.watch()), skill_file(workspace).read_text()) == ("no_gain", HEAD + BODY)
    assert workspace.evolve(SKILL, 100).outcome == "improved"


def test_the_skill_with_the_most_to_gain_goes_first_and_the_next_waits_for_tomorrows_budget(watched):
    sources = [{"path": "log.jsonl", "skill": SKILL}, {"path": "busy.jsonl", "skill": "busy"}]
    root = watched(sources=sources, daily={"rollouts": 200}).root
    for folder in ("skills", "evals"):
        shutil.copytree(root / folder / SKILL, root / folder / "busy")
    today = [date.today()]  # noqa: DTZ011
    workspace = burnish.Workspace(root, clock=lambda: today[0])
    log(workspace, range(100, 220), "busy.jsonl")
    assert workspace.watch().report.skill == "busy"
    shift = workspace.watch()
    assert (state(shift), shift.report) == ("needs_budget", None)
    assert 0 < shift.spent_today.rollouts <= 200
    today[0] += timedelta(1)
    assert workspace.watch().report.skill == SKILL


def test_the_days_cap_on_tokens_covers_judging_and_runs_over_every_turn(watched, server):
    checks = [*world.CHECKS, world.RUBRIC | {"votes": 1}]
    workspace = watched(daily={"max_tokens": 6000}, eval_={"checks": checks, "model": {"max_tokens": 50}})
    shifts = [workspace.watch() for _ in range(3)]
    assert 0 < shifts[0].judged < 60
    assert [(state(shift), shift.errors) for shift in shifts] == [("needs_budget", [])] * 3
    assert shifts[-1].spent_today.usage.tokens == server.tokens <= 6000


def test_only_so_many_traces_a_day_are_put_to_a_model(watched, server):
    workspace = watched(daily={"judged": 25, "rollouts": 0}, eval_={"checks": [world.RUBRIC | {"votes": 1}]})
    assert ([workspace.watch().judged for _ in range(2)], len(server.to("judge"))) == ([25, 0], 25)


def test_it_waits_for_fresh_cases_when_the_sealed_ones_are_used_up(watched, server):
    workspace = watched()
    workspace.import_traces(workspace.root / "log.jsonl", SKILL)
    workspace.retire(SKILL)
    shift = workspace.watch()
    assert (state(shift), server.requests) == ("needs_cases", [])
    assert "used up" in shift.skills[SKILL].why
    log(workspace, range(60, 120))
    assert state(workspace.watch()) == "staged"


def test_an_edit_that_failed_is_remembered_and_a_run_waits_for_new_failures(watched, models, server):
    workspace = watched(eval_={"edit_sources": ["reflector"]})
    models.reflector = lambda request: edits({"action": "add", "text": "Mention the view.", "for": [1, 2, 3]})
    models.writer = lambda request: "" if "the view" in request.system else world.write(request)
    assert [state(workspace.watch()) for _ in range(2)] == ["no_gain", "needs_failures"]
    assert any("the view" in request.system for request in server.to("writer"))
    server.requests.clear()
    log(workspace, range(60, 90))
    assert state(workspace.watch()) == "no_gain"
    assert "Mention the view. (it failed in an earlier run)" in server.to("reflector")[0].user
    assert not any("the view" in request.system for request in server.to("writer"))
    workspace.evolve(SKILL, 100, forget=True)
    assert any("the view" in request.system for request in server.to("writer"))


def test_a_run_that_an_outage_stopped_goes_on_at_the_next_turn(watched, models, server, cli):
    watched(eval_={"model": {"patience": 0}})
    models.writer = lambda request: world.write(request) if len(server.requests) < 30 else Answer("down", 503)
    stopped = cli("watch", "--once", "--json")
    assert (stopped.status, stopped.json["skills"][SKILL]["state"]) == (1, "error")
    models.writer = world.write
    server.requests.clear()
    report = cli("watch", "--once", "--json").json["report"]
    assert report["outcome"] == "improved"
    assert len(server.to("writer")) < sum(report["rollouts"].values())


def test_a_source_that_is_gone_is_reported_and_the_others_are_read(watched, cli):
    watched(sources=["gone.jsonl", {"path": "log.jsonl", "skill": SKILL}])
    done = cli("watch", "--once")
    assert (done.status, "gone.jsonl" in done.err, "60 imported" in done.out) == (1, True, True)


def test_the_long_running_command_takes_turns_until_it_is_stopped(watched):
    workspace = watched(count=5, every_minutes=0.005)
    command = [sys.executable, "-m", "burnish", "watch", "--json", "--workspace", workspace.root]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            assert json.loads(process.stdout.readline())["skills"][SKILL]["state"] == "needs_cases"
            log(workspace, range(5, 60))
            assert any(json.loads(process.stdout.readline())["skills"][SKILL]["state"] == "staged" for _ in range(20))
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 130


@pytest.mark.parametrize("by_hand", [False, True])
def test_what_was_undone_in_any_way_stays_undone(watched, by_hand):
    workspace = watched(promote="live")
    workspace.watch()
    skill_file(workspace).write_text(HEAD + BODY + "A later rule.\n" * (not by_hand))
    if not by_hand:
        workspace.rollback(SKILL, 1)
    assert [state(workspace.watch()) for _ in range(2)] == ["needs_failures"] * 2
    assert skill_file(workspace).read_text() == HEAD + BODY


def test_a_canary_needs_traffic_and_drafts_that_were_measured(watched, models):
    workspace = watched(promote="canary", canary_requests=5)
    assert state(workspace.watch()) == "staged"
    workspace.run(SKILL, INPUT)
    assert state(workspace.watch()) == "canary"
    models.writer = lambda request: Answer("refused", 400)
    workspace.run_batch(SKILL, [INPUT] * 40)
    assert state(workspace.watch()) != "promoted"


def test_a_cap_that_no_day_could_meet_is_an_error(watched):
    assert "Raise the cap" in watched(daily={"max_tokens": 1000}).watch().errors[0]
