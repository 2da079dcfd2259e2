import json
import re
from pathlib import Path

import pytest

from tests.world import HEAD, SKILL

GEPAS = ["gepa-stock", "gepa-tuned"]
ARMS = [*GEPAS]
RULES = ["Include all facts.", "Never write slop.", "Use at most a few words."]


def reflect(request):
    """Answers each arm in its own form, with one rule more than the instructions have."""
    shown = re.search(r"Describe the venue\.(?: (?:Include all|Never write|Use at most)[a-z ]*\.)*", request.user)[0]
    text = " ".join([shown, *[rule for rule in RULES if rule not in shown][:1]])
    return json.dumps({"new_instruction": text})


@pytest.fixture(autouse=True)
def reflector(models):
    models.reflector = reflect


@pytest.mark.parametrize("arm", ARMS)
def test_each_arm_improves_the_skill_within_its_budget_and_prints_nothing(workspace, server, capfd, arm):
    report = workspace.evolve(SKILL, 130, optimizer=arm)
    assert report.outcome == "improved"
    assert len(server.to("writer")) - report.rollouts.test == report.rollouts.search <= 130
    assert Path(report.candidate_path).read_text().startswith(HEAD + "Describe the venue.")
    assert Path(report.candidate_path).read_text().endswith(".\n")
    assert capfd.readouterr() == ("", "")
