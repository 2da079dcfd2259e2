from collections import Counter
from math import sqrt

import pytest
from numpy.random import default_rng

import burnish
from burnish.stats.retries import Reviewed, verifier_rates
from tests import chain
from tests.server import Answer
from tests.world import SKILL

TABLE = {
    (0, 0, 0): (53.1, 46.9, 0, 6.00),
    (0.8, 0.05, 0): (39.1, 5.8, 55.1, 4.41),
    (0.8, 0.05, 2): (86.0, 12.8, 1.2, 6.81),
    (0.8, 0.05, 5): (87.0, 13.0, 0.0, 6.86),
    (0.95, 0.05, 2): (95.0, 3.4, 1.6, 6.91),
    (0.8, 0.2, 2): (76.3, 13.6, 10.1, 7.62),
}


@pytest.mark.parametrize(("given", "expected"), TABLE.items())
def test_six_steps_at_ninety_percent(cli, given, expected):
    recall, false_alarm, retries = given
    found = cli(
        "plan",
        "--steps",
        6,
        "--success",
        "90%",
        "--recall",
        recall,
        "--false-alarm",
        false_alarm,
        "--retries",
        retries,
        "--json",
    ).json
    shares = [round(100 * found[name], 1) for name in ("correct", "silent_error", "escalated")]
    assert (*shares, round(found["generations"], 2)) == expected


def test_the_real_pipeline_agrees_with_the_plan(tmp_path, server, models):
    models.writer = chain.writer(0.7, 0.8, 0.2)
    workspace = burnish.Workspace(chain.build(tmp_path, server.url, 3, 1, config={"concurrency": 1}))
    *shares, generations = chain.shares(workspace.run_batch(chain.NAME, ["Go."] * 300))
    plan = burnish.plan(3, 0.7, 0.8, 0.2, 1)
    for share, chance in zip(shares, (plan.correct, plan.silent_error, plan.escalated), strict=True):
        assert abs(share - chance) < 3 * sqrt(chance * (1 - chance) / 300)
    assert generations == pytest.approx(plan.generations, abs=0.2)


def test_it_says_which_investment_pays_most_and_where(cli):
    assert burnish.plan(6, 0.9, 0.99, 0.05, 0).investments[0].change == "allow one more retry"
    assert burnish.plan(6, 0.99, 0.99, 0.4, 1).investments[0].change == "halve the false alarms"
    uneven = burnish.plan(success=[0.95, 0.6, 0.95], recall=0.5, false_alarm=0, retries=2)
    assert (len(uneven.steps), uneven.investments[0].best_step) == (3, 2)
    assert "It pays most to halve" in cli("plan", "--success", "0.95,0.6", "--recall", 0.5, "--retries", 3).out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--steps 6", "Give --success"),
        ("--success 90", "Write 90% as 0.9"),
        ("--success nan", "from 0 to 1"),
        ("--success high", "takes numbers"),
        ("--success 0.9,0.8 --steps 3", "2 values for 3 steps"),
        ("--success 0.9 --retries -1", "from 0 to 100"),
        ("--success 0.9 --steps 0", "from 1 to 100 steps"),
    ],
)
def test_wrong_terms_are_named(cli, words, cause):
    finished = cli("plan", *words.split())
    assert finished.status == 2
    assert cause in finished.err


def test_measured_rates_fill_the_plan_and_the_rest_is_unknown(tmp_path, server, models, cli):
    models.writer = chain.writer(0.6, 0.8, 0.1, retry_success=0.2)
    root = chain.build(tmp_path / "workspace", server.url, 1, 1, config={"concurrency": 1}, review={"sample": 1})
    workspace = burnish.Workspace(root)
    assert "no judged request" in cli("plan", "--from-traces", SKILL).err
    results = workspace.run_batch(SKILL, [f"Case {n}." for n in range(500)])
    held = sum(result.status == "held" for result in results) / 500
    blind = workspace.plan(SKILL)
    measured = blind.steps[0].measured
    assert (blind.correct, blind.silent_error, blind.steps[0].recall, blind.investments) == (None, None, None, [])
    assert blind.escalated == pytest.approx(held)
    assert blind.escalated_if_independent == pytest.approx(measured.block_rate**2)
    assert measured.retry_lift.interval[0] < 0.34 - 0.62 < measured.retry_lift.interval[1] < 0
    assert "Recall unknown" in cli("plan", "--from-traces", SKILL).out
    silent = sum(result.status == "shipped" and "wrong" in result.output for result in results) / 500
    assert workspace.plan(SKILL, recall=0.8, false_alarm=0.1).silent_error == pytest.approx(silent, abs=0.04)
    for review in workspace.reviews():
        workspace.decide(review.trace.id, "approve" if "right" in review.trace.last_draft else "reject")
    labelled = workspace.plan(SKILL)
    assert (labelled.steps[0].recall, labelled.steps[0].false_alarm) == pytest.approx((0.8, 0.1), abs=0.08)
    assert labelled.silent_error == pytest.approx(silent, abs=0.04)


def test_the_verifiers_intervals_hold_where_retries_differ_from_first_drafts():
    random, covered = default_rng(0), Counter()
    for _ in range(40):
        reviews, drafts = Counter(), 1000
        for last, success in ((False, 0.6), (True, 0.2)):
            kept, alarms, missed, caught = random.multinomial(
                drafts, [success * 0.9, success * 0.1, (1 - success) * 0.2, (1 - success) * 0.8]
            )
            seen = {(True, True): random.binomial(kept, 0.3), (True, False): random.binomial(missed, 0.3)}
            seen |= {(False, True): alarms, (False, False): caught} if last else {}
            reviews += {Reviewed((alarms + caught, drafts), *cell): count for cell, count in seen.items()}
            drafts = alarms + caught
        for truth, estimate in zip((0.8, 0.1), verifier_rates(reviews), strict=True):
            covered[truth] += estimate.interval[0] <= truth <= estimate.interval[1] < truth + 0.2
    assert min(covered.values()) >= 35


def test_each_step_is_measured_apart_with_every_kind_of_hold(tmp_path, server, models):
    def write(request):
        number = int(request.messages[1]["content"].split()[0])
        return Answer("refused", 400) if number % 5 == 0 else f"{number} {'even' * (1 - number % 2)} looks fine"

    models.writer = write
    workspace = burnish.Workspace(chain.build(tmp_path, server.url, 1, 1))
    workspace.define_pipeline(
        "twice", [SKILL, {"skill": SKILL, "name": "strict", "checks": [{"kind": "regex", "pattern": "even"}]}]
    )
    workspace.run_batch("twice", [f"{number} go" for number in range(100)])
    plan = workspace.plan("twice")
    assert ([step.measured.block_rate for step in plan.steps], plan.escalated) == ([0, 0.5], pytest.approx(0.6))
    assert workspace.plan("twice", recall=0.8, false_alarm=0).escalated == pytest.approx(0.6)
    with pytest.raises(burnish.InputError, match="No verifier does that"):
        workspace.plan("twice", recall=0.2, false_alarm=0)
