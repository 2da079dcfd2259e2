import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import burnish
from tests.world import BODY, GOOD_BODY, HEAD, INPUT, SKILL, as_lines, change, edits, eval_file, make_cases, skill_file


@pytest.fixture
def report(workspace):
    return workspace.evolve(SKILL, 120)


def actions(workspace):
    return [(change.action, change.version, change.proven) for change in workspace.history(SKILL)]


def test_the_next_request_follows_a_promotion_and_a_rollback(workspace, report, server):
    serving, scored = burnish.Workspace(workspace.root), server.requests[-1].system

    def served():
        result = serving.run(SKILL, INPUT)
        return serving.trace(result.trace_id).version, server.requests[-1].system

    assert served() == (1, BODY)
    workspace.promote(SKILL, by="operator")
    assert served() == (2, scored)
    assert skill_file(workspace).read_bytes() == Path(report.candidate_path).read_bytes()
    workspace.rollback(SKILL, reason="complaints")
    assert served() == (1, BODY)
    assert skill_file(workspace).read_bytes() == (HEAD + BODY).encode()
    assert actions(workspace) == [("adopt", 1, False), ("promote", 2, True), ("rollback", 1, False)]
    _, promoted, undone = workspace.history(SKILL)
    assert (promoted.actor, promoted.run, promoted.evidence["test"]["n"]) == ("operator", report.run, 20)
    assert undone.reason == "complaints"


def test_the_diff_labels_each_edit_before_and_after_promotion(workspace, report):
    waiting = workspace.diff(SKILL)
    workspace.promote(SKILL)
    assert waiting.lines[2:] == workspace.diff(SKILL).lines[2:]
    labelled = {line.text: line.source for line in waiting.lines if line.source}
    assert labelled == {f"+- {edit.text}": "checks" for edit in report.edits}


@pytest.mark.parametrize(
    ("name", "old", "new", "told"),
    [
        ("skills/blurb/SKILL.md", "Describe the", "Describe a", "the live skill"),
        ("evals/blurb/eval.yaml", "threshold: 0.9", "threshold: 0.8", "the threshold"),
        ("evals/blurb/cases.jsonl", "Venue40]", "Other]", "1 of the run's cases"),
        ("burnish.yaml", "model: openai/writer", "model: openai/writer\n    temperature: 1", "temperature"),
    ],
)
def test_evidence_whose_fingerprint_changed_is_refused(workspace, report, name, old, new, told):
    change(workspace.root / name, old, new)
    before = skill_file(workspace).read_bytes()
    with pytest.raises(burnish.RefusedError, match=f"because these changed: .*{told}"):
        workspace.promote(SKILL)
    assert skill_file(workspace).read_bytes() == before


def test_cases_added_since_the_run_do_not_matter(workspace, report):
    eval_file(workspace, "cases.jsonl").write_text(as_lines(make_cases(test=30)))
    assert workspace.promote(SKILL).proven


def test_a_candidate_file_edited_after_scoring_is_refused(workspace, report):
    change(Path(report.candidate_path), "Describe", "Praise")
    with pytest.raises(burnish.RefusedError, match="edited after it was scored"):
        workspace.promote(SKILL)


def test_promotion_without_evidence_needs_a_recorded_reason(make):
    workspace = make(cases=make_cases(test=3))
    assert workspace.evolve(SKILL, 120).outcome == "inconclusive"
    with pytest.raises(burnish.RefusedError, match="ended inconclusive"):
        workspace.promote(SKILL)
    with pytest.raises(burnish.InputError, match="needs a --reason"):
        workspace.promote(SKILL, force=True)
    assert not workspace.promote(SKILL, force=True, reason="urgent").proven
    assert (workspace.history(SKILL)[-1].action, workspace.history(SKILL)[-1].reason) == ("force", "urgent")


def test_of_several_promotions_at_once_one_wins(workspace, report):
    def promote(own):
        try:
            return own.promote(SKILL).number
        except burnish.RefusedError:
            return None

    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(promote, [burnish.Workspace(workspace.root) for _ in range(6)]))
    assert [number for number in results if number] == [2]
    assert actions(workspace) == [("adopt", 1, False), ("promote", 2, True)]


def test_a_hand_edit_is_adopted_as_unproven_and_can_be_undone(workspace):
    workspace.live(SKILL)
    skill_file(workspace).write_text(HEAD + GOOD_BODY)
    assert actions(workspace) == [("adopt", 1, False), ("edit", 2, False)]
    assert workspace.rollback(SKILL).content == skill_file(workspace).read_bytes() == (HEAD + BODY).encode()
    assert workspace.rollback(SKILL, to=2).content == (HEAD + GOOD_BODY).encode()


def test_a_rollback_works_while_the_files_are_broken_and_keeps_the_broken_text(workspace):
    workspace.live(SKILL)
    skill_file(workspace).write_text("half an edit")
    eval_file(workspace).write_text("checks: [")
    assert workspace.rollback(SKILL).number == 1
    assert skill_file(workspace).read_text() == HEAD + BODY
    assert "+half an edit" in workspace.diff(SKILL, new=2).text


def test_require_promotion_serves_no_hand_edit_until_it_is_forced(make, server):
    workspace = make(config={"require_promotion": True})
    workspace.live(SKILL)
    skill_file(workspace).write_text(HEAD + GOOD_BODY)
    workspace.run(SKILL, INPUT)
    assert server.requests[-1].system == BODY
    assert "+Never write" in workspace.diff(SKILL).text
    with pytest.raises(burnish.RefusedError, match="no evidence"):
        workspace.promote(SKILL, hand_edit=True)
    workspace.promote(SKILL, hand_edit=True, force=True, reason="legal asked")
    workspace.run(SKILL, INPUT)
    assert server.requests[-1].system == GOOD_BODY


def test_a_bundle_carries_the_candidate_and_its_evidence(workspace, report, make, tmp_path):
    bundle, production = tmp_path / "gain.json", make("production")
    eval_file(production, "cases.jsonl").unlink()
    workspace.export(report.run, bundle)
    assert "Venue" not in bundle.read_text()
    assert str(tmp_path) not in bundle.read_text()
    assert production.promote(SKILL, bundle=bundle).proven
    assert skill_file(production).read_bytes() == Path(report.candidate_path).read_bytes()
    with pytest.raises(burnish.RefusedError, match="the checks or the threshold"):
        make("stricter", threshold=1).promote(SKILL, bundle=bundle)


def test_a_changed_bundle_is_refused(workspace, report, tmp_path):
    bundle = tmp_path / "gain.json"
    workspace.export(report.run, bundle)
    bundle.write_text(json.dumps(json.loads(bundle.read_text()) | {"content": HEAD + "Praise."}))
    with pytest.raises(burnish.InputError, match="changed after it was exported"):
        workspace.promote(SKILL, bundle=bundle)
    bundle.write_text(bundle.read_text()[:100])
    with pytest.raises(burnish.InputError, match="not a whole bundle"):
        workspace.promote(SKILL, bundle=bundle)


def test_the_fingerprint_covers_which_function_runs_and_which_server_answers(make, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_BASE", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    workspace = make(config={"models": {"writer": "openai/writer"}})
    change(eval_file(workspace, "prepare.py"), "import re", "import re\nother = lambda case: {'facts': 'x'}")
    workspace.evolve(SKILL, 120)
    change(eval_file(workspace), "prepare.py:facts", "prepare.py:other")
    monkeypatch.setenv("OPENAI_API_BASE", f"{server.url}/other")
    with pytest.raises(burnish.RefusedError, match=r"the writer model's api_base .*; the checks"):
        workspace.promote(SKILL)


def test_a_bundle_holds_none_of_the_reflector_s_diagnosis(workspace, models, tmp_path):
    models.reflector = lambda request: edits("Include all facts.").replace("The skill", "Zorblatt's draft")
    workspace.export(workspace.evolve(SKILL, 60, sources=["reflector"]).run, tmp_path / "gain.json")
    bundle = (tmp_path / "gain.json").read_text()
    assert ("Include all facts." in bundle, "Zorblatt" in bundle) == (True, False)


def test_what_was_rolled_back_is_promoted_again_only_by_name(workspace, report):
    workspace.promote(SKILL)
    workspace.rollback(SKILL, reason="harmful")
    assert "-- Use at most 12 words." in workspace.diff(SKILL).text
    with pytest.raises(burnish.RefusedError, match=r"rolled this candidate back \(harmful\)"):
        workspace.promote(SKILL)
    assert workspace.promote(SKILL, report.run).number == 3


def test_a_refusal_points_to_an_earlier_proven_candidate(workspace, report):
    workspace.evolve(SKILL, 30, sources=["reflector"])
    with pytest.raises(burnish.RefusedError, match=f"--run {report.run}"):
        workspace.promote(SKILL)


def test_a_deleted_skill_can_be_restored(workspace):
    workspace.live(SKILL)
    skill_file(workspace).unlink()
    with pytest.raises(burnish.InputError, match="rollback blurb` restores it"):
        workspace.run(SKILL, INPUT)
    workspace.rollback(SKILL)
    assert skill_file(workspace).read_text() == HEAD + BODY


def test_what_a_killed_write_left_in_the_skills_folder_goes_with_the_next(workspace):
    workspace.live(SKILL)
    file = skill_file(workspace)
    file.write_text(file.read_text() + "Be brief.\n")
    for name in (".SKILL.md.0123abcd.tmp", ".SKILL.md.mine.tmp"):
        file.with_name(name).touch()
    workspace.rollback(SKILL)
    assert sorted(path.name for path in file.parent.iterdir()) == [".SKILL.md.mine.tmp", "SKILL.md"]
