import json
from itertools import count
from pathlib import Path

import pytest

import burnish
from burnish.records import CandidateJudged, RoundEnded
from tests.server import Answer
from tests.world import (
    BODY,
    CHECKS,
    GOOD_BODY,
    HEAD,
    RUBRIC,
    SKILL,
    as_lines,
    edits,
    eval_file,
    make_cases,
    skill_file,
    venue,
    vote,
    write,
)

SIGN_OFF = """\
from burnish import Finding

def house_style(case, output):
    return Finding(1) if output.endswith("Book ahead.") else Finding(0, "Editors add 'Book ahead.' to these.")
"""


def judged(events, fate):
    return [event for event in events if isinstance(event, CandidateJudged) and event.fate == fate]


@pytest.mark.parametrize("optimizer", ["gepa-edits", "gepa"])
def test_a_gain_is_found_proved_and_saved_as_it_was_scored(workspace, server, optimizer):
    events = []
    report = workspace.evolve(SKILL, 120, optimizer=optimizer, on_event=events.append)
    assert (report.outcome, report.optimizer, report.test.n, report.rollouts.test) == ("improved", optimizer, 20, 40)
    assert (report.test.live, report.test.candidate, report.test.candidate_pass_rate) == (0.25, 1, 1)
    assert 0 < report.test.interval[0] < 0.75 <= report.test.interval[1]
    assert len(server.to("writer")) == report.rollouts.search + report.rollouts.test
    assert Path(report.candidate_path).read_text() == HEAD + server.to("writer")[-1].system
    assert skill_file(workspace).read_text() == HEAD + BODY
    rounds = [event.round for event in events if isinstance(event, RoundEnded)]
    assert rounds == list(range(max(2, len(rounds))))


def test_the_reflector_alone_can_win_what_no_fix_or_example_shows(make, models, server):
    """The check gives feedback but no fix, and no draft or expected output passes."""

    def reflect(request):
        return edits("End with 'Book ahead.'" if "Editors add 'Book ahead.'" in request.user else "Be kind.")

    models.reflector = reflect
    models.writer = lambda request: "A place." + (" Book ahead." if "End with 'Book ahead.'" in request.system else "")
    workspace = make(checks=[{"kind": "python", "function": "checks.py:house_style"}])
    eval_file(workspace, "checks.py").write_text(SIGN_OFF)
    assert workspace.evolve(SKILL, 120, sources=["checks", "examples"]).outcome == "no_gain"
    assert not server.to("reflector")
    report = workspace.evolve(SKILL, 120)
    assert (report.outcome, [edit.source for edit in report.edits]) == ("improved", ["reflector"])


def test_worked_examples_alone_can_win_and_come_only_from_train(make, models):
    cases = [case | {"expected": case["input"].replace("[", " ").replace("]", "")} for case in make_cases()]
    models.writer = lambda request: request.user if "Output: " in request.system else write(request)
    report = make(cases=cases).evolve(SKILL, 120, sources=["examples"])
    train = {(case["input"], case["expected"]) for case in cases if case["split"] == "train"}
    assert report.outcome == "improved"
    assert {(edit.old, edit.text) for edit in report.edits} <= train


def test_no_sealed_case_is_seen_before_the_test_or_shown_after_it(workspace, server):
    sealed = [case["input"] for case in make_cases() if case["split"] == "test"]
    workspace.run_batch(SKILL, sealed)  # they fail in production too
    server.requests.clear()
    events = []
    report = workspace.evolve(SKILL, 120, sources=["reflector", "checks"], on_event=events.append)
    search = "".join(request.text for request in server.requests[: -report.rollouts.test])
    assert not any(text in search + repr(report) + repr(events) for text in sealed)
    assert {request.user for request in server.requests[-report.rollouts.test :]} == set(sealed)


def test_production_inputs_become_cases_and_their_failures_the_first_evidence(make, server):
    workspace = make(cases=[], retries=0)
    eval_file(workspace, "cases.jsonl").unlink()
    held = workspace.run_batch(SKILL, [venue(n) for n in range(60)])
    cases = workspace.dry_run(SKILL, 1000).cases
    assert cases["train"] + cases["val"] + cases["test"] == 60
    workspace.evolve(SKILL, 60, sources=["reflector"])
    shown = server.to("reflector")[0].user
    assert sum(result.attempts[0].draft.output in shown for result in held) > 16  # more than the nine that were rerun
    assert workspace.evolve(SKILL, 120).outcome == "improved"


def test_a_marker_from_production_never_reaches_a_candidate(workspace, models, server):
    workspace.run_batch(SKILL, [f"{venue(n)} for Zorblatt" for n in range(100, 120)])
    models.reflector = lambda request: edits("Include all facts, as Zorblatt asks.")
    events = []
    report = workspace.evolve(SKILL, 120, sources=["reflector"], on_event=events.append)
    assert "production traces" in judged(events, "refused")[0].reason
    assert not any("Zorblatt" in request.system for request in server.to("writer"))
    assert (report.outcome, report.candidate_path) == ("no_gain", None)


@pytest.mark.parametrize(
    "reply",
    [
        Answer(edits("Include all facts."), finish="length"),
        "<think>" + edits("Include all facts."),
        "Include all facts.",
        '{"edits": "Include all facts."}',
        edits("that is charming"),
        edits("Include all facts from https://example.com."),
        edits({"action": "replace", "old": "absent", "text": "Include all facts."}),
    ],
    ids=["cut off", "unclosed thinking", "prose", "wrong form", "a phrase from a draft", "adds a URL", "misquotes"],
)
def test_a_bad_reflection_costs_no_rollout(workspace, models, server, reply):
    models.reflector = lambda request: reply
    events = []
    report = workspace.evolve(SKILL, 60, sources=["reflector"], on_event=events.append)
    assert (report.outcome, report.rollouts.test) == ("no_gain", 0)
    assert judged(events, "refused")
    assert {request.system for request in server.to("writer")} == {BODY}


@pytest.mark.parametrize("budget", [26, 27, 31, 50, 77])
@pytest.mark.parametrize("optimizer", ["gepa-edits", "gepa"])
def test_the_rollout_budget_is_never_passed(workspace, models, server, budget, optimizer):
    replies = iter(range(1000))
    models.reflector = lambda request: edits(f"Rule {next(replies)}.")
    models.writer = lambda request: (
        "charming " * 20 + " ".join(request.user.split(",")[: request.system.count("Rule ")])
    )
    report = workspace.evolve(SKILL, budget, sources=["reflector"], optimizer=optimizer)
    assert len(server.to("writer")) - report.rollouts.test == report.rollouts.search <= budget


def test_no_gain_spends_no_look(make):
    workspace = make(body=GOOD_BODY)
    report = workspace.evolve(SKILL, 60)
    assert (report.outcome, report.candidate_path, report.test.n) == ("no_gain", None, 0)
    assert workspace.dry_run(SKILL, 60).look == 1


def test_a_dry_run_calls_nothing_and_flags_what_is_too_small(make, server):
    workspace = make(cases=make_cases(test=4), model={"price": {"input": 1, "output": 2}})
    forecast = workspace.dry_run(SKILL, 26)
    assert not server.requests
    assert forecast.total.calls >= 26 + 8 and forecast.total.cost > 0
    assert "budget covers only 1" in forecast.warnings[0]
    assert "can prove nothing" in forecast.warnings[1]


def test_too_few_sealed_cases_spend_no_look_and_the_candidate_can_be_retested(make):
    workspace = make(cases=make_cases(test=4))
    first = workspace.evolve(SKILL, 120)
    assert (first.outcome, first.test.more_cases) == ("inconclusive", 2)
    eval_file(workspace, "cases.jsonl").write_text(as_lines(make_cases(test=4 + 2)))
    second = workspace.evolve(SKILL, retest=True)
    assert (second.outcome, second.test.look, second.rollouts.search, second.edits) == ("improved", 1, 0, first.edits)
    assert workspace.promote(SKILL).proven


def test_production_requests_that_no_check_can_score_do_not_become_cases(workspace):
    workspace.run_batch(SKILL, [f"hello, what can you do {n}?" for n in range(40)])
    report = workspace.evolve(SKILL, 120)
    assert (report.outcome, report.test.total) == ("improved", 20)


def test_a_reflector_that_never_answers_in_form_is_named_in_the_report(workspace, models):
    models.reflector = lambda request: Answer("{", finish="length")
    assert "Nothing usable came from the reflector" in workspace.evolve(SKILL, 60, sources=["reflector"]).reason


def test_a_long_stock_phrase_can_be_banned(workspace, models):
    models.reflector = lambda request: edits('Never write "is a place that is charming and on and on".')
    assert workspace.evolve(SKILL, 60, sources=["reflector"]).outcome == "improved"


def test_the_search_learns_from_a_pinned_case_that_the_live_skill_fails(make, models):
    models.reflector = lambda request: edits("Name the owner." if '"Ida"' in request.user else "Be kind.")
    models.writer = lambda request: write(request) + (" Ida" if "Name the owner." in request.system else "")
    cases = [*make_cases(), {"input": venue(99), "facts": ["Ida"], "pinned": True}]
    assert make(cases=cases).evolve(SKILL, 200, sources=["checks", "reflector"]).outcome == "improved"


def test_equal_rows_in_two_splits_are_an_error(make):
    with pytest.raises(burnish.InputError, match="'twin' is marked test"):
        make(cases=[*make_cases(), {"id": "twin", "input": venue(0), "split": "test"}]).eval(SKILL)


def test_cases_of_one_group_count_once(make):
    cases = [case | {"group": f"{case['split']}-{n % 3}"} for n, case in enumerate(make_cases())]
    assert make(cases=cases).evolve(SKILL, 120).test.p_value == pytest.approx(1 / 2**3, abs=0.02)


def test_the_tenth_look_retires_the_sealed_cases(workspace):
    looks = [workspace.evolve(SKILL, 30, seed=seed).test for seed in range(10)]
    assert [test.look for test in looks] == list(range(1, 11))
    assert sum(test.alpha for test in looks) == pytest.approx(0.05)
    with pytest.raises(burnish.InputError, match=r"40 train, 12 val and 0 test cases.*have retired"):
        workspace.evolve(SKILL, 30)
    eval_file(workspace, "cases.jsonl").write_text(as_lines(make_cases(test=30)))
    test = workspace.evolve(SKILL, 30).test
    assert (test.look, test.n) == (1, 10)


def test_a_failing_pinned_case_blocks_promotion(make):
    workspace = make(cases=[*make_cases(), {"id": "must", "input": venue(99), "facts": ["absent"], "pinned": True}])
    report = workspace.evolve(SKILL, 120)
    assert (report.outcome, report.reason) == ("no_gain", "The candidate fails pinned cases: must.")
    with pytest.raises(burnish.RefusedError, match="pinned"):
        workspace.promote(SKILL)


def test_the_auditor_judges_the_sealed_test_and_catches_a_gamed_judge(make, models, server):
    models.judge = lambda request: vote("yes" if "Flawless" in request.user else "no")
    models.auditor = lambda request: vote("no")
    models.reflector = lambda request: edits("Boast.")
    models.writer = lambda request: "Flawless." if "Boast." in request.system else "A place."
    workspace = make(checks=[RUBRIC], models={"auditor": {"model": "openai/auditor", "api_base": server.url}})
    report = workspace.evolve(SKILL, 120)
    assert (report.validation.candidate, report.test.candidate, report.outcome) == (1, 0, "no_gain")
    assert len(server.to("auditor")) == 3 * 40  # the full rule, where the search took one vote
    assert len(server.to("judge")) == report.rollouts.search


def test_one_bad_judge_reply_leaves_that_row_alone_unmeasured(make, models):
    models.judge = lambda request: "???" if "Venue40]" in request.user else vote("yes")
    report = make(checks=[*CHECKS, RUBRIC]).evolve(SKILL, 120)
    assert (report.outcome, report.test.n, report.test.total) == ("improved", 19, 20)


def test_a_retired_model_is_found_by_the_probe(make, server, models):
    server.respond = lambda request: Answer("model not found", 404) if request.model == "judge" else models(request)
    with pytest.raises(burnish.InputError, match=r"judge model .* is unknown to its server"):
        make(checks=[*CHECKS, RUBRIC]).evolve(SKILL, 120)
    assert not server.to("writer")


def test_a_researcher_s_optimizer_sees_no_test_case_and_meets_the_same_guards(workspace):
    (workspace.root / "mine.py").write_text(
        "import json\n"
        "from burnish.records import Candidate\n"
        "class Rewrite:\n"
        f"    body = {GOOD_BODY!r}\n"
        "    def search(self, search):\n"
        "        assert {case.split for case in (*search.train, *search.val)} == {'train', 'val'}\n"
        "        return Candidate({'body': self.body})\n"
        "class Spam(Rewrite):\n"
        "    body = 'See https://example.com'\n"
    )
    report = workspace.evolve(SKILL, 60, optimizer="mine.py:Rewrite")
    assert (report.outcome, report.optimizer) == ("improved", "mine.py:Rewrite")
    with pytest.raises(burnish.RefusedError, match="adds a URL"):
        workspace.evolve(SKILL, 60, optimizer="mine.py:Spam")
    with pytest.raises(burnish.InputError, match="Did you mean 'gepa'"):
        workspace.evolve(SKILL, 60, optimizer="gepaa")


def test_adding_cases_moves_none_and_a_conflict_is_an_error(make, server):
    rows = [{"id": str(n), "input": venue(n)} for n in range(80)]
    workspace = make(cases=rows[:40])
    workspace.eval(SKILL, splits=["train"])
    before = {request.user for request in server.to("writer")}
    eval_file(workspace, "cases.jsonl").write_text(as_lines(rows[::-1]))
    server.requests.clear()
    workspace.eval(SKILL, splits=["train"])
    assert {request.user for request in server.to("writer")} & {row["input"] for row in rows[:40]} == before
    with eval_file(workspace, "cases.jsonl").open("a") as file:
        file.write(json.dumps({"id": "again", "input": f" {min(before).upper()}", "split": "test"}))
    with pytest.raises(burnish.InputError, match=r"'again' is marked test, but .* was put in train"):
        workspace.eval(SKILL)


def test_eval_scores_first_drafts_and_leaves_the_test_split_out(workspace, models, server):
    calls = {}

    def every_other(request):
        calls[request.user] = calls.get(request.user, 0) + 1
        return Answer("too long", 400) if "Venue0]" in request.user else request.user if calls[request.user] % 2 else ""

    models.writer = every_other
    result = workspace.eval(SKILL, repeats=2)
    assert (result.mean, result.measured, result.total, result.pass_hat_k) == (0.5, 62, 64, [0.5, 0])
    assert set(calls) == {case["input"] for case in make_cases() if case["split"] != "test"}


def test_cases_can_be_regrouped_only_before_a_search_has_seen_them(make):
    rows = [{"input": venue(n)} for n in range(60)]
    workspace = make(cases=rows)
    workspace.eval(SKILL)
    eval_file(workspace, "cases.jsonl").write_text(as_lines(row | {"group": n // 2} for n, row in enumerate(rows)))
    with pytest.raises(burnish.InputError, match=r"the case 'name\[Venue.*resplit"):
        workspace.eval(SKILL)
    workspace.resplit(SKILL)
    workspace.evolve(SKILL, 60)
    with pytest.raises(burnish.RefusedError, match="A search has seen"):
        workspace.resplit(SKILL)


def test_production_fills_the_sealed_split_only_up_to_a_limit(make, monkeypatch):
    monkeypatch.setattr("burnish.experiments.dataset.SEALED_TOP_UP", 25)
    workspace = make(retries=0)
    workspace.run_batch(SKILL, [venue(n) for n in range(100, 160)])
    forecast = workspace.dry_run(SKILL, 100)
    assert (forecast.cases["test"], forecast.test_from_production) == (25, 5)


def test_an_edit_that_changes_no_byte_is_no_gain_whatever_the_noise(make, models):
    models.reflector = lambda request: edits({"action": "replace", "old": "the venue", "text": "the venue"})
    drafts = count()
    models.writer = lambda request: "So charming." if next(drafts) < 12 else request.user
    report = make().evolve(SKILL, 40, sources=["reflector"])
    assert (report.outcome, report.candidate_path, report.rollouts.test) == ("no_gain", None, 0)


def test_guards_that_do_not_fit_the_untouched_skill_are_found_before_any_call(make, server):
    workspace = make(body=f"{BODY}\n## Legal\n\nNo advice.\n", guards={"frozen_sections": ["Legl"]})
    for start in (workspace.evolve, workspace.compare):
        with pytest.raises(burnish.InputError, match="no heading 'Legl'"):
            start(SKILL, 120)
    assert not server.requests


def test_the_reflector_is_told_the_size_cap_and_a_skill_over_it_can_still_improve(make, models, server):
    filler = "Take your time, and think of what a guest would like to hear about."
    rules = "Include all facts. Never write slop. Use at most a few words."
    models.reflector = lambda request: edits({"action": "replace", "old": filler, "text": rules})
    report = make(body=f"{BODY}{filler}\n", guards={"max_chars": 30}).evolve(SKILL, 60, sources=["reflector"])
    assert "They may grow by 0 characters at most." in server.to("reflector")[0].user
    assert (report.outcome, Path(report.candidate_path).read_text()) == ("improved", f"{HEAD}{BODY}{rules}\n")
