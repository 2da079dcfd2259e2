import pytest

from tests.world import BODY, GOOD_BODY, SKILL

ARMS = f"""
from burnish.records import Candidate

class Knows:
    def search(self, search):
        return Candidate({{name: {GOOD_BODY!r} for name in search.seed.components}})

class Idles:
    def search(self, search):
        return search.seed
"""
KNOWS, IDLES = "arms.py:Knows", "arms.py:Idles"


@pytest.fixture
def workspace(make):
    made = make()
    (made.root / "arms.py").write_text(ARMS)
    return made


def test_the_command_gives_the_contract_as_json(workspace, cli):
    done = cli("compare", SKILL, "--optimizers", f"gepa,{KNOWS},{IDLES}", "--budget", 40, "--seeds", 2, "--json")
    arms = done.json["arms"]
    assert (done.status, list(arms)) == (0, ["gepa", KNOWS, IDLES])
    assert all({"test", "interval", "rollouts", "tokens", "seconds"} <= set(arm) for arm in arms.values())
    assert arms[KNOWS]["test"] == 1
    assert arms[IDLES]["runs"][0]["text"] == BODY
    assert len(workspace.sealed_scores(SKILL).arms["gepa"]) == 2
