import json
from itertools import count
from pathlib import Path
from random import Random

import numpy as np
import pytest
import yaml
from sklearn.metrics import cohen_kappa_score

import burnish
from burnish.stats.agreement import Confusion
from tests.server import Answer
from tests.world import RUBRIC, SKILL, as_lines, edits, eval_file, venue, vote

RECORDED = "def recorded(case, output):\n    assert 'label' not in case\n    return case['score']\n"


@pytest.fixture
def scored(make):
    """A judge whose score is given in each row."""
    workspace = make(checks=[{"kind": "python", "function": "checks.py:recorded", "min_score": 0.5}], threshold=0.5)
    eval_file(workspace, "checks.py").write_text(RECORDED)
    return workspace


def rows(*counts):
    """Each count is (how many, label, score)."""
    listed = [
        {"label": label, "score": score, "output": "Text."} for times, label, score in counts for _ in range(times)
    ]
    return [row | {"input": f"Request {number}"} for number, row in enumerate(listed)]


def test_the_figures_are_those_of_the_confusion_table(scored):
    labels = rows((30, "fail", 0), (10, "fail", 1), (6, "pass", 0), (54, "pass", 1))
    result = scored.calibrate(SKILL, labels, pass_rate=0.77)
    judge = result.judge
    figures = [estimate.value for estimate in (judge.agreement, judge.recall, judge.false_alarm_rate)]
    assert figures == pytest.approx([0.84, 0.75, 0.1])
    assert judge.kappa.value == pytest.approx(
        cohen_kappa_score(*zip(*((r["label"] == "pass", r["score"]) for r in labels), strict=True))
    )
    assert judge.recall.interval == pytest.approx((0.60, 0.86), abs=0.015)  # Jeffreys' interval for 30 of 40
    assert result.checks == {"recorded": judge}
    assert result.pass_rate.corrected.value == pytest.approx(0.8)  # 0.8 x 0.9 + 0.2 x 0.25 = 0.77


def test_the_interval_of_recall_covers_the_truth_and_widens_for_groups():
    random, names = np.random.default_rng(0), list(map(str, range(40)))
    intervals = [
        Confusion([False] * 40, random.random(40) > 0.9, names, [1] * 40).recall().interval for _ in range(200)
    ]
    assert np.mean([low <= 0.9 <= high for low, high in intervals]) >= 0.92
    passed = [number < 10 for number in range(40)]
    apart, grouped = (
        Confusion([False] * 40, passed, [str(n // size) for n in range(40)], [1] * 40).recall() for size in (1, 10)
    )
    assert np.ptp(grouped.interval) > 1.8 * np.ptp(apart.interval)


def test_the_threshold_follows_the_costs_and_is_reported_on_held_out_labels(scored):
    labels = rows((40, "fail", 0.2), (20, "fail", 0.6), (40, "pass", 0.6), (100, "pass", 0.9))
    strict = scored.calibrate(SKILL, labels, costs=burnish.Costs(100, 0.1, 1)).threshold
    assert (strict.recommended, strict.held_out.recall.value) == (0.75, 1)
    assert 70 < strict.held_out.measured < 130
    assert strict.cost < strict.current_cost
    assert scored.calibrate(SKILL, labels, costs=burnish.Costs(0.1, 1, 10)).threshold.recommended < 0.2


def test_a_taste_for_length_shows_even_when_good_drafts_are_longer(scored):
    random = Random(0)
    lengths = [(good, random.randint(10, 100) + 100 * good) for good in [True, False] * 50]

    def bias(score):
        labels = [{"output": "x" * size, "label": good, "score": score(good, size)} for good, size in lengths]
        return scored.calibrate(SKILL, labels, repeats=1).judge.length_bias.interval

    assert bias(lambda good, size: size / 200)[0] > 0.7
    fair = bias(lambda good, size: 0.6 * good + 0.3 * random.random())
    assert fair[0] < 0 < fair[1]


def test_each_question_is_measured_against_its_own_label_and_for_consistency(make, models):
    turns = count()
    models.judge = lambda request: json.dumps({"q1": {"answer": "yes"}, "q2": {"answer": next(turns) % 2 == 0}})
    workspace = make(checks=[{"kind": "rubric", "questions": ["A?", "B?"], "votes": 1}], config={"concurrency": 1})
    checks = workspace.calibrate(SKILL, [row | {"label:rubric.q1": "pass"} for row in rows((10, "fail", 0))]).checks
    assert [(checks[name].agreement.value, checks[name].self_consistency) for name in ("rubric.q1", "rubric.q2")] == [
        (1, 1),
        (0, 0),
    ]


def test_reviews_are_labels_weighted_by_how_few_shipped_drafts_are_seen(make, models, cli):
    models.writer = lambda request: request.user
    workspace = make(checks=[{"kind": "regex", "pattern": "fine"}], retries=0, review={"sample": 1})
    shipped = workspace.run_batch(SKILL, [f"fine {n}" for n in range(40)])
    for held in workspace.run_batch(SKILL, [f"awful {n}" for n in range(10)]):
        workspace.decide(held.trace_id, "edit", "Better.")
    blind = workspace.calibrate(SKILL)
    assert (blind.judge.recall, blind.pass_rate, "review.sample" in blind.warnings[0]) == (None, None, True)
    for result, decision in zip(shipped, ["reject", "approve", "approve", "approve"], strict=False):
        workspace.decide(result.trace_id, decision)
    result = cli("calibrate", SKILL, "--json").json  # one miss in four stands for ten in forty
    assert (result["judge"]["recall"]["value"], result["pass_rate"]["observed"]) == (0.5, 0.8)
    assert result["pass_rate"]["corrected"]["value"] == pytest.approx(0.6)
    Path("labels.jsonl").write_text(cli("review", "export", SKILL, "--labels").out)
    assert cli("calibrate", SKILL, "--labels", "labels.jsonl", "--json").json["judge"] == result["judge"]
    assert "0.50 (" in cli("calibrate", SKILL).out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("output,label\nText,maybe\n", "line 2: 'maybe' is not a label"),
        ("output,label\nText,pass\nMore,\n", "line 3: the row has no 'label'"),
        ("output,label,weight\nText,pass,0\n", "the 'weight' must be a number above 0"),
        ("output,label,label:recordd\nText,pass,fail\n", "Did you mean 'recorded'"),
    ],
)
def test_a_wrong_label_is_explained(scored, tmp_path, text, message):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(burnish.InputError, match=message):
        scored.calibrate(SKILL, tmp_path / "labels.csv")


@pytest.fixture
def shouting(make, models):
    """People fail a draft that shouts. The judge does so only once the rubric says it."""
    models.judge = lambda request: vote("no" if "exclamation" in request.system and "!" in request.user else "yes")
    models.reflector = lambda request: edits(
        "An exclamation is not plain." if "Too loud." in request.user else "Be fair."
    )
    said = [{"output": "Come!", "label": "fail", "note": "Too loud."}, {"output": "Come.", "label": "pass"}]
    return make(checks=[RUBRIC]), [said[n % 2] | {"input": venue(n)} for n in range(100)]


def test_a_rubric_is_evolved_and_proved_on_sealed_labels(shouting, server, cli):
    workspace, labels = shouting
    Path("labels.jsonl").write_text(as_lines(labels))
    words = ["calibrate", SKILL, "--labels", "labels.jsonl", "--evolve", "--budget", 120]
    report = cli(*words, "--json").json
    assert (report["outcome"], report["test"]["candidate"], report["test"]["look"]) == ("improved", 1, 1)
    paid, sealed = (
        len(server.requests),
        {json.loads(r.user)["request"] for r in server.requests[-3 * report["rollouts"]["test"] :]},
    )
    assert not any(text in request.user for request in server.to("reflector") for text in sealed)
    assert "+- An exclamation is not plain.  [reflector]" in cli(*words, "--resume").out
    assert len(server.requests) == paid
    checks = yaml.safe_load(Path(report["candidate_path"]).read_text())
    eval_file(workspace).write_text(yaml.safe_dump({"checks": checks}))
    assert workspace.calibrate(SKILL, labels, repeats=1).judge.agreement.value == 1


def test_an_outage_stops_a_rubric_s_search_and_it_resumes(shouting, models):
    workspace, labels = shouting
    healthy, models.reflector = models.reflector, lambda request: Answer("expired", 401)
    with pytest.raises(burnish.BurnishError, match="refused the key"):
        workspace.evolve_rubric(SKILL, 120, labels)
    models.reflector = healthy
    assert workspace.evolve_rubric(SKILL, 120, labels, resume=True).outcome == "improved"


def test_a_rubric_that_agrees_more_by_missing_bad_drafts_is_no_gain(make, models):
    models.judge = lambda request: vote("yes" if "lenient" in request.system else "no")
    models.reflector = lambda request: edits("Be lenient.")
    labels = [{"input": venue(n), "output": "Come.", "label": n % 10 > 0} for n in range(300)]
    report = make(checks=[RUBRIC | {"votes": 1}]).evolve_rubric(SKILL, 200, labels)
    assert (report.outcome, report.reason) == ("no_gain", "The mean score rose, but it misses more bad drafts.")


def test_failures_that_a_retry_replaced_count_towards_recall(make, models):
    """Half of the drafts are good, and the check catches four in five of the rest."""
    random = Random(0)
    models.writer = lambda request: random.choice(["fine good"] * 5 + ["fine bad"] + ["bad"] * 4)
    workspace = make(checks=[{"kind": "regex", "pattern": "fine"}], review={"sample": 1}, config={"concurrency": 1})
    workspace.run_batch(SKILL, [venue(n) for n in range(400)])
    for review in workspace.reviews():
        workspace.decide(review.trace.id, "approve" if "good" in review.trace.last_draft else "reject")
    result = workspace.calibrate(SKILL, repeats=1)
    assert (result.judge.recall.value, result.pass_rate.corrected.value) == pytest.approx((0.8, 0.5), abs=0.06)


def test_the_verdict_is_the_gate_s_without_the_offline_checks(make):
    workspace = make(checks=[{"kind": "length", "max_words": 5}, {"kind": "exact_match"}])
    result = workspace.calibrate(SKILL, [{"output": "Yes indeed", "expected": "Yes", "label": "pass"}])
    assert (result.judge.agreement.value, result.checks["exact_match"].agreement.value) == (1, 0)
