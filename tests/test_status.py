"""`status`, `import` and `eval --repeats`."""

import json
from itertools import count
from random import Random
from types import SimpleNamespace

import pytest
from scipy.stats import fisher_exact

from burnish import InputError
from burnish.ledger.tallies import Recent
from burnish.stats.intervals import rise_p_value
from burnish.traces.alarms import alarms_for
from tests import world
from tests.server import Answer
from tests.world import GOOD_BODY, INPUT, SKILL

RUN = {
    "task_id": 1,
    "trial": 0,
    "reward": 1.0,
    "traj": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}],
}


def kinds(workspace):
    return [alarm.kind for alarm in workspace.status(SKILL).alarms]


def test_tau_bench_gives_its_published_reliability(workspace, cli, reference_data):
    words = ("import", reference_data / "tau_bench", "--skill", "airline", "--json")
    assert [(done["imported"], done["skipped"]) for done in (cli(*words).json, cli(*words).json)] == [
        (200, 0),
        (0, 200),
    ]
    for status in (cli("status", "airline", "--json").json, cli("status", "--json").json):
        assert [round(chance, 3) for chance in status["pass_hat_k"]] == [0.42, 0.273, 0.22, 0.2]
        assert (status["traces"], status["rejection_rate"], status["held_share"], status["alarms"]) == (
            200,
            0.58,
            None,
            [],
        )
    assert "pass^4 0.200" in cli("status", "airline").out
    assert "agent called " in cli("traces", "airline").out
    assert workspace.reviews() == []


def test_runs_that_cannot_be_scored_are_counted_and_left_out(workspace, tmp_path):
    path = tmp_path / "runs.json"
    path.write_text(
        json.dumps(
            [RUN, RUN, RUN | {"info": {"error": "429"}, "reward": 0}, RUN | {"reward": None}, RUN | {"traj": 3}, {}]
        )
    )
    done = workspace.import_traces(path, SKILL)
    assert (done.imported, done.skipped, len(done.reasons)) == (1, 5, 4)
    path.write_text('[{"input": "Hi"}]')
    with pytest.raises(InputError, match="not tau-bench's form"):
        workspace.import_traces(path, SKILL, "tau-bench")


def test_rates_by_version_check_and_day(make, models, cli):
    workspace = make(retries=1, model={"price": {"input": 1, "output": 1}})
    assert "no traces yet" in cli("status").out
    workspace.run_batch(SKILL, [INPUT] * 3)
    models.writer = lambda request: "The Mill has charming Thai food."
    workspace.run(SKILL, INPUT)
    world.change(world.skill_file(workspace), world.BODY, GOOD_BODY)
    models.writer = world.write
    workspace.run(SKILL, INPUT)
    health = workspace.status(SKILL)
    first = health.versions[1]
    assert (health.traces, health.rejection_rate, health.pass_hat_k) == (5, 0.8, [1])
    assert (first.retry_success, first.held_share, first.waiting, health.versions[2].waiting) == (0.75, 0.25, 1, 0)
    assert [(name, own.rejection_rate, own.retry_success, own.held_share) for name, own in first.checks.items()] == [
        ("banned_phrases", 1, 0.75, 0.25),
        ("covers", 0.75, 1, 0),
        ("length", 0.75, 1, 0),
    ]
    assert health.cost == pytest.approx(health.tokens / 1e6)
    assert 0 <= health.queue_age < 60
    assert sum(day.traces for day in health.days.values()) == 5
    assert "banned_phrases" in cli("status", SKILL).out


def test_each_alarm_comes_from_real_requests(make, models, cli):
    workspace = make(body=GOOD_BODY, retries=0, config={"concurrency": 1})
    workspace.run_batch(SKILL, [INPUT] * 30)
    assert (kinds(workspace), cli("status", "--check").status) == ([], 0)
    models.writer = lambda request: "Charming."
    workspace.run_batch(SKILL, [INPUT] * 20)
    assert (kinds(workspace), cli("status", "--check").status) == (["rejections_rose"], 3)
    models.writer = world.write
    workspace.run_batch(SKILL, [INPUT] * 40)
    assert kinds(workspace) == ["stopped_rejecting"]
    world.change(world.skill_file(workspace), GOOD_BODY, world.BODY)
    workspace.run_batch(SKILL, [INPUT] * 10)
    models.writer = lambda request: Answer("bad request", 400)
    workspace.run(SKILL, INPUT)
    assert kinds(workspace) == ["unmeasured", "worse_version"]
    workspace.rollback(SKILL)
    models.writer = world.write
    workspace.run(SKILL, INPUT)
    assert "worse_version" not in kinds(workspace)


def test_a_steady_gate_rarely_raises_an_alarm():
    random, raised = Random(0), 0
    for _ in range(500):
        rate = random.choice([0.02, 0.1, 0.4])
        recent = [Recent(1, "fail" if random.random() < rate else "pass", None) for _ in range(800)]
        raised += bool(alarms_for(SKILL, recent, {1: (sum(r.first_verdict == "fail" for r in recent), 800)}, None))
    assert raised <= 5


@pytest.mark.parametrize(("before", "after"), [((3, 40), (9, 20)), ((0, 50), (1, 3)), ((90_000, 900_000), (75, 500))])
def test_the_test_of_a_rise_is_fishers(before, after):
    table = [[events, trials - events] for events, trials in (after, before)]
    assert rise_p_value(before, after) == pytest.approx(fisher_exact(table, alternative="greater").pvalue, rel=1e-5)


@pytest.fixture
def unsteady(make, models):
    """The first case passes two times in four, and the other three always."""
    tries = count()
    models.writer = lambda r: "Charming." if "Venue0]" in r.text and next(tries) % 2 else world.write(r)
    checks = [world.CHECKS[0], world.CHECKS[1] | {"dimension": "safety"}, world.CHECKS[2] | {"dimension": "efficiency"}]
    return make(body=GOOD_BODY, cases=world.make_cases(4, 0, 0), checks=checks)


def test_repeats_give_both_chances_by_dimension_and_the_flaky_cases(unsteady):
    result = unsteady.eval(SKILL, repeats=4)
    assert result.pass_hat_k == pytest.approx([3.5 / 4, (3 + 1 / 6) / 4, 0.75, 0.75])
    assert result.pass_at_k == pytest.approx([3.5 / 4, (3 + 5 / 6) / 4, 1, 1])
    assert all(
        low <= chance <= high and high - low > 0.3
        for chance, (low, high) in zip(result.pass_hat_k, result.pass_hat_k_intervals, strict=True)
    )
    assert {name: part.pass_hat_k[-1] for name, part in result.dimensions.items()} == {
        "task": 0.75,
        "safety": 0.75,
        "efficiency": 1,
    }
    assert [(case.id, case.passed, case.measured) for case in result.flaky] == [("train-0", 2, 4)]
    assert (round(result.detectable_difference, 2), result.per_draft["model_calls"]) == (0.7, 1)


def test_eval_has_an_exit_status_for_ci(unsteady, cli, models):
    assert cli("eval", SKILL, "--repeats", 4, "--min-pass", 0.75).status == 0
    short = cli("eval", SKILL, "--repeats", 4, "--min-pass", 0.8, "--json")
    assert (short.status, short.json["total"]) == (3, 16)
    assert "pass^4 is 0.750, below 0.8" in short.err
    models.writer = lambda request: Answer("bad request", 400) if "Venue0]" in request.text else world.write(request)
    assert cli("eval", SKILL, "--min-score", 0.5).status == 1


def test_a_health_check_that_repeats_does_not_speak_for_the_rest(make, models):
    models.writer = lambda request: "The Mill, Thai." if "The Mill" in request.text else "Charming."
    workspace, others = make(retries=0), [world.venue(number) for number in range(9)]
    workspace.run_batch(SKILL, [INPUT] * 3 + others)
    assert workspace.status(SKILL).pass_hat_k == pytest.approx([0.1])
    workspace.run_batch(SKILL, others)
    assert workspace.status(SKILL).pass_hat_k == pytest.approx([0.1, 0.1])


def test_the_totals_keep_the_days_that_are_not_listed(make, monkeypatch):
    workspace = make(body=GOOD_BODY, model={"price": {"input": 1, "output": 1}})
    for day in (1, 2, 9):
        monkeypatch.setattr("burnish.agent.gate.time", SimpleNamespace(time=lambda day=day: day * 86_400))
        workspace.run(SKILL, INPUT)
    health = workspace.status(SKILL, days=2)
    assert (health.traces, list(health.days)) == (3, ["1970-01-03", "1970-01-10"])
    assert health.cost == pytest.approx(3 * health.days["1970-01-10"].cost)
