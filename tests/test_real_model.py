"""SmolLM2-360M-Instruct, downloaded and run in process."""

import json
import subprocess
import sys

import pytest

import burnish

pytestmark = pytest.mark.real_model
MODEL = "local/HuggingFaceTB/SmolLM2-360M-Instruct"


def test_the_demo_proves_and_promotes_a_better_skill(tmp_path):
    command = [sys.executable, "-m", "burnish", "demo", "--budget", "60", "--json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert (report["outcome"], report["version"], report["test"]["n"]) == ("improved", 2, 40)
    assert report["test"]["live_pass_rate"] < 0.3 < report["test"]["candidate_pass_rate"]
    assert all(text in done.stderr for text in ("held", "[checks]", "Before:", f"ui --run {report['run']}"))
    assert burnish.Workspace(tmp_path / "burnish-demo").live("venue-blurb").proven


def test_a_gguf_on_disk_answers_a_rubric_in_the_form_asked_for(tmp_path):
    from burnish.models.weights import find_weights

    (tmp_path / "model.gguf").symlink_to(find_weights(MODEL.removeprefix("local/"), "Q8_0", tmp_path))
    rubric = {"kind": "rubric", "questions": ["Is it English?", {"ask": "Is it clear?", "scale": "1-5"}]}
    verdict = burnish.Judge([rubric], model={"model": f"local/{tmp_path}", "temperature": 0})("Greet me.", "Hello!")
    assert [finding.score is not None for finding in verdict.findings] == [True, True]
