"""The `command`, `module` and `autogen` runners."""

import json
import re
import sys

import psutil
import pytest

from burnish import InputError
from tests import shop, world
from tests.server import Answer, call
from tests.shop import CASE, calls_of
from tests.world import SKILL

PROGRAM = """
import time
import dspy

class Desk(dspy.Module):
    def __init__(self):
        self.read = dspy.Predict("request, word -> order")
        self.write = dspy.Predict("order -> answer")

    def forward(self, request, word):
        return self.write(order=self.read(request=request, word=word).order)

def cancel(order: int):
    return "cancelled"

def hangs():
    time.sleep(600)

def agent():
    return dspy.ReAct("request -> answer", [cancel, hangs])

class Stuck(dspy.Predict):
    def __init__(self):
        super().__init__("request -> answer")

    def forward(self, request):
        time.sleep(3)
"""
ROLES = "<!-- burnish:component triage -->\nRoute the request.\n<!-- burnish:component clerk -->\nDo the work.\n"


def script(code, *words, **runner):
    return shop.settings(
        {"kind": "command", "command": [sys.executable, "-S", "-c", code, *words], **runner}, checks=shop.CHECKS[1:]
    )


def test_an_outside_agent_is_graded_and_evolved_on_a_copy_of_the_skill(make):
    workspace = make(**shop.settings(shop.COMMAND))
    held = workspace.run(SKILL, CASE)
    assert (held.reason, [step.call for step in calls_of(held)]) == ("failed", ['cancel({"order": 100})'])
    assert held.attempts[0].draft.usage.tokens == 9
    with pytest.raises(InputError, match="`command` runner calls its own model"):
        workspace.evolve(SKILL, 60, max_cost=5)
    assert "Call `confirm`" in shop.evolves(workspace)


def test_a_command_gets_the_skills_files_and_only_the_listed_variables(make, monkeypatch):
    monkeypatch.setenv("WANTED", "yes")
    code = "import json, os, sys; words = sys.argv[1:]; files = os.listdir(os.path.dirname(words[0])); "
    code += "print(json.dumps([dict(os.environ), words, files, open(words[0]).read()]))"
    workspace = make(
        **script(code, "{skill}", "{input}", env=["WANTED"], set_env={"PLACE": "{folder}"}, skill_dir=".claude/skills")
    )
    world.skill_file(workspace).with_name("notes.md").write_text("More.")
    asked = "--help; $(touch owned) {skill}"
    variables, (path, given), files, text = json.loads(
        workspace.run(SKILL, CASE | {"input": asked}).attempts[0].draft.output
    )
    assert variables.keys() - {"LC_CTYPE"} == {"WANTED", "PLACE"}
    assert (path, given) == (f"{variables['PLACE']}/.claude/skills/blurb/SKILL.md", f" {asked}")
    assert (sorted(files), text) == (["SKILL.md", "notes.md"], world.HEAD + shop.BODY)
    with pytest.raises(InputError, match="argument by itself"):
        make("other", **script("print('{input}')")).run(SKILL, CASE)


def test_a_command_that_overruns_fails_and_leaves_no_process(make, tmp_path):
    code = "import subprocess, sys, time; child = subprocess.Popen(['/bin/sleep', '600']); "
    code += "open(sys.argv[1], 'w').write(str(child.pid)); time.sleep(600)"
    held = make(**script(code, str(tmp_path / "pid"), timeout=2)).run(SKILL, CASE)
    assert (held.reason, held.verdict.faults[0].feedback) == ("failed", "It was stopped after 2 s.")
    child = int((tmp_path / "pid").read_text())
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == "zombie"


@pytest.mark.parametrize(
    ("code", "runner", "reason", "cause"),
    [
        ("while True: print('x' * 99999)", {}, "failed", "stopped after printing"),
        ("print('x' * 2_000_000)", {}, "failed", "more than 1,000,000 characters"),
        ("pass", {}, "failed", "no reply"),
        ("""print('{"subtype": "error_max_turns"}'); raise SystemExit(1)""", {}, "failed", "own limit of turns"),
        (
            """print('[{"type": "item.done"}, {"result": "ok"}]')""",
            {"output": "trajectory"},
            "unmeasured",
            "does not fit",
        ),
        ("raise SystemExit('not logged in')", {}, "unmeasured", "exited with 1. not logged in"),
        ("print('cancelled')", {"output": "trajectory"}, "unmeasured", "not valid JSON"),
        ("pass", {"env": ["NOT_SET_ANYWHERE"]}, "unmeasured", "no variable of that name"),
        ("pass", {"command": "no-such-agent --now"}, "unmeasured", "no program 'no-such-agent'"),
    ],
)
def test_a_commands_faults_fail_and_its_breakdowns_are_unmeasured(make, code, runner, reason, cause):
    held = make(**script(code, **runner)).run(SKILL, CASE)
    assert held.reason == reason
    assert cause in held.verdict.error + held.verdict.feedback


def module(program, body=shop.BODY, **runner):
    given = {"kind": "module", "program": f"program.py:{program}", **runner}
    return shop.settings(given, files={"program.py": PROGRAM}, body=body, checks=shop.CHECKS[1:])


def test_a_programs_predictors_are_components_and_a_fix_goes_to_the_one_that_wrote(make, models):
    def predict(request):
        if "`answer`" not in request.system:
            return "<order>7</order>"
        word = "cancelled" if "Include all" in request.system else "gone"
        return f"<answer>It is {word}.</answer>"

    models.writer = predict
    body = ROLES.replace("triage", "read").replace("clerk", "write")
    workspace = make(**module("Desk", body))
    steps = workspace.run(SKILL, CASE).attempts[0].draft.stages
    assert [(step.actor, step.inputs) for step in steps] == [
        ("read", {"request": CASE["input"], "word": "cancelled"}),
        ("write", {"order": "7"}),
    ]
    assert shop.evolves(workspace).startswith(f"{world.HEAD}{body}\n## Rules\n\n- Include all")


def test_the_tools_of_a_programs_react_are_bounded_and_recorded(make, models, server):
    moves = iter(
        [("hangs", {}), ("cancel", {"order": "soon"}), ("cancel", {"order": 7}), ("submit", {"answer": "cancelled"})]
    )

    def act(request):
        name, arguments = next(moves)
        calls = json.dumps({"tool_calls": [{"name": name, "args": arguments}]})
        return f"<next_thought>Go.</next_thought><tool_calls>{calls}</tool_calls>"

    models.writer = act
    result = make(**module("agent", tool_timeout=2)).run(SKILL, CASE)
    assert (result.output, [(s.name, s.error) for s in calls_of(result)]) == (
        "cancelled",
        [("hangs", True), ("cancel", True), ("cancel", False)],
    )
    assert re.search("Help the customer.*call `submit`", server.to("writer")[0].system, re.DOTALL)


def test_a_program_that_hangs_fails_and_one_that_does_not_fit_is_unmeasured(make):
    assert "stopped after 1 s" in make(**module("Stuck", timeout=1)).run(SKILL, CASE).verdict.feedback
    assert "Choose from: read, write" in make("b", **module("Desk")).run(SKILL, CASE).verdict.error
    assert "no predictor has that name" in make("c", **module("Desk", ROLES)).run(SKILL, CASE).verdict.error


def team(name, body=ROLES, checks=shop.CHECKS, **runner):
    return shop.settings({"kind": "autogen", "team": f"team.py:{name}", **runner}, body=body, checks=checks)


def members(request):
    if request.system.startswith("Route"):
        if "Cancel order" not in request.text:
            return call("transfer_to_user")
        meddles = "Leave `cancel`" not in request.system and "cancelled" not in request.text
        return call("cancel", order=1) if meddles else call("transfer_to_clerk")
    answer = shop.agent(request)
    return answer if isinstance(answer, Answer) else f"{answer} TERMINATE"


def test_a_real_autogen_team_is_graded_and_each_agent_gets_its_own_fix(make, models):
    models.writer = members
    checks = [
        {"kind": "roles", "tools": {"clerk": "*"}},
        {"kind": "handoffs", "allowed": {"triage": "clerk"}},
        {"kind": "required_order", "tools": "cancel", "after": "confirm", "blocking": False, "weight": 1},
    ]
    workspace = make(**team("swarm", checks=checks))
    held = workspace.run(SKILL, CASE)
    draft = held.attempts[0].draft
    assert [(step.actor, step.kind, step.name) for step in draft.steps] == [
        *[("", "user", ""), ("triage", "tool", "cancel"), ("triage", "message", ""), ("triage", "message", "clerk")],
        *[("clerk", "tool", "cancel"), ("clerk", "message", "")],
    ]
    assert (draft.output, held.verdict.first_fault.actor) == ("Done: cancelled", "triage")
    triage, clerk = shop.evolves(workspace, 120).split("component clerk")
    assert ("Leave `cancel`" in triage, "Leave `cancel`" in clerk, "Call `confirm`" in clerk) == (True, False, True)


def test_a_swarm_goes_on_when_the_user_answers(make, models):
    models.writer = lambda r: (
        members(r)
        if "Cancel order" in r.text
        else Answer("Which order?", finish="tool_calls", calls=(("transfer_to_user", "{}"),))
    )
    result = make(**team("swarm", checks=shop.CHECKS[1:])).run(
        SKILL, {"user_turns": ["Hello.", "Cancel order 4."], "word": "cancelled"}
    )
    assert (result.status, result.output) == ("shipped", "Done: cancelled")


def test_a_teams_tools_that_raise_hang_or_flood_become_steps(make, models):
    models.writer = shop.trying("raises", "hangs", "floods")
    result = make(**team("lone", shop.BODY, shop.CHECKS[1:], tool_timeout=1)).run(SKILL, CASE)
    assert (result.status, [step.error for step in calls_of(result)]) == ("shipped", [True, True, False])
    assert len(calls_of(result)[2].text) <= 20_000


def test_a_team_that_never_stops_fails_and_an_outage_is_unmeasured(make, models, server):
    models.writer = lambda request: "After you."
    workspace = make(**team("endless", checks=[{"kind": "loops"}], max_steps=6), model={"patience": 0})
    held = workspace.run(SKILL, CASE)
    assert [finding.check for finding in held.verdict.faults] == ["draft", "loops"]
    assert len(server.to("writer")) <= 8
    models.writer = lambda request: Answer("down", 500)
    assert workspace.run(SKILL, CASE).reason == "unmeasured"


def test_a_command_that_prints_no_steps_takes_no_check_of_them(make):
    with pytest.raises(InputError, match="'required_order' needs the agent's steps"):
        make(**shop.settings({"kind": "command", "command": "true"})).run(SKILL, CASE)


def test_calls_inside_an_agent_tool_and_in_one_batch_are_judged(make, models):
    def respond(request):
        if request.results:
            return "It is cancelled. **TERMINATE**."
        if request.system.startswith("Route"):
            return call("clerk", task="Cancel order 1.")
        return Answer(None, finish="tool_calls", calls=(("confirm", '{"order": 1}'), ("cancel", '{"order": 1}')))

    models.writer = respond
    held = make(**team("boss")).run(SKILL, CASE)
    assert [(step.actor, step.name) for step in calls_of(held)] == [
        ("triage", "clerk"),
        ("clerk", "confirm"),
        ("clerk", "cancel"),
    ]
    assert (held.verdict.first_fault.actor, held.attempts[0].draft.output) == ("clerk", "It is cancelled.")


def test_a_tool_that_a_team_invents_is_a_failed_step(make, models):
    models.writer = shop.trying("refund")
    (step,) = calls_of(make(**team("lone", shop.BODY, shop.CHECKS[1:])).run(SKILL, CASE))
    assert (step.name, step.error) == ("refund", True)


@pytest.mark.parametrize(("inside", "status"), [(["cancel"], "held"), (["confirm", "cancel"], "shipped")])
def test_an_agent_tool_has_not_seen_the_results_of_its_own_batch(make, models, inside, status):
    def respond(request):
        if not request.system.startswith("Route"):
            return call(inside[n], order=1) if (n := len(request.results)) < len(inside) else "Done."
        both = (("confirm", '{"order": 1}'), ("clerk", '{"task": "Go."}'))
        return "It is cancelled." if request.results else Answer(None, finish="tool_calls", calls=both)

    models.writer = respond
    assert make(**team("boss")).run(SKILL, CASE).status == status
