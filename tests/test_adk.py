import json
import re
import shutil
from pathlib import Path

import pytest

from benchmarks.harness import read_lines
from burnish import InputError, Judge
from burnish.files.cases import as_case, read_cases
from burnish.judges.adk import _invocation
from burnish.judges.adk_config import METRICS, REPORTED
from burnish.records import Draft, Step
from tests import shop, world
from tests.server import Answer
from tests.world import SKILL

RUBRICS = {"rubrics": [{"rubricId": "polite", "rubricContent": {"textProperty": "It is polite."}}]}
TURN = {
    "input": "Cancel order 1.",
    "expected": "Done: order 1 cancelled",
    "expected_tools": [{"name": "cancel", "args": {"order": 1}}],
}
STEPS = (
    Step("user", text=TURN["input"]),
    Step("tool", "", "order 1 cancelled", "cancel", {"order": 1}),
    Step("message", text=TURN["expected"]),
)
DRAFT = Draft(TURN["expected"], STEPS)


@pytest.fixture
def adk(reference_data):
    return reference_data.parent / "adk"


def configured(tmp_path, criteria, **options):
    path = tmp_path / "test_config.json"
    path.write_text(json.dumps({"criteria": criteria}))
    return Judge([{"kind": "adk_config", "file": str(path)}], **options)


def test_every_trajectory_vector_matches(adk, tmp_path):
    vectors = read_lines(adk / "parity_trajectory.jsonl")
    assert len(vectors) == 65
    for vector in vectors:
        options = {name: vector[name] for name in ("threshold", "match_type", "ignore_args")}
        turns = [{"input": "Go.", "expected_tools": calls} for calls in vector["expected_calls_per_turn"]]
        steps = [
            step
            for calls in vector["actual_calls_per_turn"]
            for step in (
                Step("user", text="Go."),
                *(Step("tool", name=c["name"], inputs=c["args"] or {}) for c in calls),
                Step("message", text="Done."),
            )
        ]
        judge = configured(tmp_path, {vector["metric"]: options})
        verdict = judge({"user_turns": turns} if turns else "Go.", Draft("Done.", tuple(steps)))
        status = {"PASSED": "pass", "FAILED": "fail"}.get(vector["adk_status"], "unmeasured")
        assert (verdict.findings[0].score, verdict.status) == (pytest.approx(vector["adk_score"]), status), vector["id"]


def test_every_english_rouge_vector_matches(adk):
    vectors = [vector for vector in read_lines(adk / "parity_rouge.jsonl") if vector["language"] == "en"]
    assert len(vectors) == 30
    judge = Judge([{"kind": "rouge"}], threshold=0.8)
    for vector in vectors:
        verdict = judge({"input": "Go.", "expected": vector["reference"] or " "}, vector["response"])
        assert (verdict.score, verdict.passed) == (
            pytest.approx(vector["adk_score"]),
            vector["adk_status"] == "PASSED",
        ), vector["id"]


def test_every_sample_loads_and_runs(adk, make, models):
    paths = sorted((adk / "samples").glob("*.json"))
    assert len(paths) == 5
    assert all(
        turn["input"] and "expected_tools" in turn
        for path in paths
        for case in read_cases(path)
        for turn in case.script
    )
    models.writer = lambda request: "I do not know."
    workspace = make(**shop.settings({"kind": "react", "tools": "tools.py:raises"}, checks=[{"kind": "adk_config"}]))
    world.eval_file(workspace, "cases.jsonl").unlink()
    for path in paths:
        shutil.copy(path, world.eval_file(workspace, path.name))
    result = workspace.eval(SKILL, splits=["train", "val", "test"])
    assert (result.measured, result.mean) == (len(read_cases(*paths)), 0)
    assert set(result.faults) == {"tool_trajectory_avg_score", "response_match_score"}


def test_the_eighteen_metrics_are_mapped_and_documented():
    manual = (Path(__file__).parents[1] / "docs" / "adk.md").read_text()
    assert len({*METRICS, *REPORTED}) == 18
    assert [name for name in (*METRICS, *REPORTED) if f"`{name}`" not in manual] == []


@pytest.mark.parametrize("metric", METRICS)
def test_no_native_metric_passes_with_its_judge_down(metric, tmp_path, server, models):
    options = {"threshold": 4 if metric == "response_evaluation_score" else 0.8} | (
        RUBRICS if "rubric" in metric else {}
    )
    judge = configured(
        tmp_path, {metric: options}, model={"model": "openai/judge", "api_base": server.url, "patience": 0}
    )
    case = TURN | {"expected": "Done: order 1 is cancelled", "simulated_user": "Cancel it."}
    models.judge = lambda request: Answer("down", 500)
    assert judge(case, DRAFT).status == ("unmeasured" if judge.panel else "pass")


def test_a_rubric_metric_keeps_the_reasons_and_sees_the_calls(tmp_path, server, models):
    models.judge = lambda request: world.vote("no", "It cancels without a word.")
    judge = configured(
        tmp_path,
        {"rubric_based_tool_use_quality_v1": {"threshold": 0.8, **RUBRICS}},
        model={"model": "openai/judge", "api_base": server.url},
    )
    verdict = judge(TURN, DRAFT)
    assert (verdict.status, verdict.faults[0].dimension) == ("fail", "tool_use")
    assert "It cancels without a word." in verdict.feedback
    assert "called cancel" in server.to("judge")[0].text


@pytest.mark.parametrize(
    ("criteria", "cause"),
    [({"response_match": 1}, "Did you mean"), ({"safety_v1": {}}, "'threshold' is missing"), ([], "not the form")],
)
def test_a_wrong_config_names_the_cause(tmp_path, criteria, cause):
    with pytest.raises(InputError, match=cause):
        configured(tmp_path, criteria)


def test_adks_own_evaluators_run_and_its_judge_being_down_is_unmeasured(server, models, monkeypatch):
    pytest.importorskip("google.adk")
    judge = Judge([{"kind": "adk", "metric": "tool_trajectory_avg_score", "criterion": {"threshold": 1}}])
    assert [judge(TURN, draft).status for draft in (DRAFT, Draft("Done.", STEPS[::2]))] == ["pass", "fail"]
    monkeypatch.setenv("OPENAI_API_BASE", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    criterion = {"threshold": 0.5, "judge_model_options": {"judge_model": "openai/judge", "num_samples": 1}}
    judge = Judge([{"kind": "adk", "metric": "final_response_match_v2", "criterion": criterion}])
    case, twice = (
        {"user_turns": [TURN, TURN | {"input": "Once more."}]},
        Draft(DRAFT.output, (*STEPS, Step("user", text="Once more."), *STEPS[1:])),
    )
    valid = '{"is_the_agent_response_valid": "valid"}'
    models.judge = lambda request: valid
    assert judge(case, twice).status == "pass"
    models.judge = lambda request: "I cannot say." if "Once more" in json.dumps(request.messages) else valid
    assert judge(case, twice).status == "unmeasured"  # ADK takes the mean of the turns that it could score


def test_one_file_imports_adk():
    package = Path(__file__).parents[1] / "burnish"
    importing = [path.name for path in package.rglob("*.py") if re.search(r"(import|from) google", path.read_text())]
    assert importing == ["adk.py"]


def test_adks_threshold_alone_decides(tmp_path):
    verdict = configured(tmp_path, {"response_match_score": 0.5})(
        {"input": "Go.", "expected": "a b c d e"}, "a b c x y"
    )
    assert (verdict.score, verdict.status) == (pytest.approx(0.6), "pass")


def test_a_config_of_any_name_is_read_again_when_it_changes(make):
    config = '{"criteria": {"response_match_score": 0.1}}'
    workspace = make(checks=[{"kind": "adk_config", "file": "mine.json"}], threshold=0.5, files={"mine.json": config})
    case = {"input": "Say it.", "expected": "The Mill has Thai food."}
    assert workspace.judge(SKILL)(case, "Thai food.").passed
    (workspace.root / "evals" / SKILL / "mine.json").write_text(config.replace("0.1", "0.9"))
    assert not workspace.judge(SKILL)(case, "Thai food.").passed


def test_adk_sees_the_sources_and_is_not_asked_about_arguments_that_nobody_gave():
    case = as_case({"input": "Look.", "sources": ["It opened in May."], "expected_tools": ["look"]}, "The case")
    assert "It opened in May." in _invocation(case, "", {}).user_content.parts[0].text
    check = {"kind": "adk", "metric": "tool_trajectory_avg_score", "criterion": {"threshold": 1}}
    assert "arguments" in Judge([check]).obstacle(case)
