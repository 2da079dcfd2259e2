import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

import burnish
from burnish import InputError, RefusedError
from burnish.agent.gate import SkillGate
from tests import shop, world
from tests.server import Answer
from tests.world import INPUT

NAME = "article"
FACTS = {"kind": "covers", "field": "facts"}
STEPS = ["research", {"skill": "draft", "input": "Notes: {research}"}, {"skill": "polish", "checks": [FACTS]}]
SHORT = {"kind": "length", "max_words": 30}
CHECKS = {"research": [SHORT], "draft": [{"kind": "banned_phrases", "phrases": ["charming"]}], "polish": [SHORT]}
GOOD = {"research": "Include all facts.", "draft": 'Never write "charming".'}


def write(request):
    given = request.messages[1]["content"]
    if request.system.startswith("research"):
        name, food = re.findall(r"\[(.*?)\]", given)
        return f"{name} serves {food}" if "Include all" in request.system else name
    if request.system.startswith("draft"):
        return given.removeprefix("Notes: ") + ("" if "Never write" in request.system else ", charming")
    return f"{given}!"


@pytest.fixture
def press(make, models):
    models.writer = write

    def press(rules=GOOD, steps=STEPS):
        root = make().root
        files = {
            f"pipelines/{NAME}.yaml": yaml.safe_dump({"steps": steps, "prepare": "prepare.py:facts"}),
            f"evals/{NAME}/prepare.py": world.PREPARE,
            f"evals/{NAME}/cases.jsonl": world.as_lines(world.make_cases()),
        }
        for skill, checks in CHECKS.items():
            files[f"skills/{skill}/SKILL.md"] = f"---\nname: {skill}\n---\n{skill} it. {rules.get(skill, '')}\n"
            files[f"evals/{skill}/eval.yaml"] = yaml.safe_dump({"checks": checks, "threshold": 0.9, "retries": 1})
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        return burnish.Workspace(root)

    return press


def text_of(workspace, skill):
    return (workspace.root / "skills" / skill / "SKILL.md").read_text()


def test_a_pipeline_ships_with_a_trace_for_each_step(press):
    workspace = press()
    result = workspace.run(NAME, INPUT)
    assert (result.output, len(result.attempts)) == ("The Mill serves Thai!", 3)
    assert [step.actor for step in workspace.trace(result.trace_id).attempts[0].draft.stages] == list(CHECKS)
    assert workspace.traces("draft")[0].case.input == "Notes: The Mill serves Thai"
    assert [workspace.status(name).traces for name in (NAME, *CHECKS)] == [1] * 4


def test_it_is_held_at_a_named_step_and_goes_on_from_there_once(press, server):
    held = press({"research": GOOD["research"]}).run(NAME, INPUT)
    workspace = burnish.Workspace(press({"research": GOOD["research"]}).root)
    assert (held.step, len(held.attempts), workspace.resume(held.trace_id).step) == ("draft", 3, "draft")
    assert [review.trace.id for review in workspace.reviews(NAME)] == [held.trace_id]
    workspace.decide(held.trace_id, "edit", "The Mill has Thai food")
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(workspace.resume, [held.trace_id] * 4))
    assert {result.output for result in results} == {"The Mill has Thai food!"}
    assert [request.system.split()[0] for request in server.to("writer")] == ["research", "draft", "draft", "polish"]


def test_approval_on_the_command_line_goes_on_to_the_next_hold_and_then_ships(press, cli):
    press({})
    first = cli("run", NAME, "--input", INPUT, "--json")
    assert (first.status, first.json["step"], first.json["output"]) == (3, "draft", None)
    second = cli("review", "approve", first.json["trace_id"], "--json")
    assert (second.status, second.json["pipeline"]["step"]) == (3, "polish")
    last = cli("review", "edit", second.json["pipeline"]["trace_id"], "--output", "The Mill, Thai.")
    assert (last.status, last.out) == (0, "The Mill, Thai.\n")
    assert cli("resume", first.json["trace_id"]).out == last.out


def test_a_rejection_or_changed_steps_end_the_request(press):
    workspace = press({})
    rejected, outdated = workspace.run_batch(NAME, [INPUT] * 2)
    workspace.decide(rejected.trace_id, "reject", by="Ana")
    with pytest.raises(RefusedError, match="Ana rejected the step 'draft'"):
        workspace.resume(rejected.trace_id)
    with pytest.raises(RefusedError, match="have changed"):
        press({}, ["research", "polish"]).resume(outdated.trace_id)
    with pytest.raises(InputError, match="not a pipeline's request"):
        workspace.resume(workspace.run("polish", "Hello").trace_id)


def test_an_outage_holds_the_step_and_ships_nothing(press, models):
    workspace = press()
    models.writer = lambda request: Answer("too long", 400) if request.system.startswith("draft") else write(request)
    held = workspace.run(NAME, INPUT)
    assert (held.reason, held.step) == ("unmeasured", "draft")


def test_a_fact_gate_between_steps_in_python(press, models):
    workspace = press()
    models.writer = lambda r: "Sales were $4 billion." if r.system.startswith("draft") else "Sales were $4 million."
    gated = {"skill": "draft", "input": "{input}", "sources": "research", "checks": [{"kind": "facts"}], "retries": 0}
    workspace.define_pipeline("report", ["research", gated, "polish"])
    held = workspace.run("report", "How were sales?")
    assert (held.step, len(held.attempts), held.verdict.faults[0].flags[0].label) == ("draft", 2, "scale")


def test_evolution_sends_each_failure_to_the_step_that_caused_it(press):
    workspace = press({})
    before = {skill: text_of(workspace, skill) for skill in CHECKS}
    report = workspace.evolve(NAME, 200, sources=["checks"])
    assert (report.outcome, report.test.candidate_pass_rate) == ("improved", 1)
    # The last step's check finds the missing fact, and the first step dropped it.
    assert {(edit.component, edit.text.split()[0]) for edit in report.edits} == {
        ("research", "Include"),
        ("draft", "Never"),
    }
    assert "Include all" in workspace.diff(NAME).text
    workspace.promote(NAME)
    assert [workspace.live(skill).number for skill in CHECKS] == [2, 2, 1]
    assert "Include all" in text_of(workspace, "research")
    assert workspace.run(NAME, INPUT).status == "shipped"
    workspace.rollback(NAME)
    assert {skill: text_of(workspace, skill) for skill in CHECKS} == before
    assert [workspace.live(name).number for name in (NAME, *CHECKS)] == [1] * 4


def test_a_step_that_was_given_the_fact_is_blamed_for_dropping_it(press, models):
    workspace = press(
        {"draft": GOOD["draft"]}, ["research", {"skill": "polish", "input": "{input} {research}", "checks": [FACTS]}]
    )
    models.writer = lambda request: "The Mill"
    (trace,) = workspace.run(NAME, INPUT) and workspace.traces(NAME)
    assert [fault.actor for fault in trace.attempts[0].verdict.faults] == ["polish"]


def test_an_edit_to_one_of_its_skills_voids_a_pipelines_evidence(press):
    workspace = press({})
    workspace.evolve(NAME, 200, sources=["checks"])
    world.change(workspace.root / "skills" / "polish" / "SKILL.md", "it.", "it well.")
    with pytest.raises(RefusedError, match="the live skill"):
        workspace.promote(NAME)
    assert workspace.live("research").number == 1


@pytest.mark.parametrize("optimizer", ["gepa", "gepa-stock", "miprov2", "protegi", "no-search"])
def test_every_optimizer_takes_a_pipeline(press, server, optimizer):
    report = press({}).evolve(NAME, 120, optimizer=optimizer)
    assert report.validation.live == pytest.approx(1 / 3)
    assert report.rollouts.search > report.validation.n
    assert any("charming" in r.text for r in server.to("reflector")) or report.validation.candidate > 1 / 3


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        (["research", "darft"], "no skill 'darft'.*Did you mean 'draft'"),
        (["research", {"skill": "draft", "input": "{reserch}"}], "Did you mean 'research'"),
        (["research", "research"], "another `name`"),
        ([NAME], f"no skill '{NAME}'"),
        ([], "at least 1"),
    ],
)
def test_a_wrong_pipeline_is_refused_before_any_call(press, server, steps, cause):
    with pytest.raises(InputError, match=cause):
        press(steps=steps).run(NAME, INPUT)
    assert not server.requests


def test_a_request_outlives_a_crash_and_an_outage(press, models, server, monkeypatch):
    workspace = press()
    with monkeypatch.context() as patch:
        record = SkillGate.record
        patch.setattr(
            SkillGate, "record", lambda gate, *rest: sys.exit() if gate.skill.name == "polish" else record(gate, *rest)
        )
        with pytest.raises(SystemExit):
            workspace.run(NAME, INPUT)
    first = workspace.traces("research")[0].id
    models.writer = lambda request: Answer("wrong key", 401)
    assert workspace.resume(first).step == "polish"
    health = workspace.status(NAME)
    assert (health.waiting, health.unmeasured, {alarm.kind for alarm in health.alarms}) == (1, 1, {"unmeasured"})
    models.writer = write
    assert workspace.resume(first).output == workspace.resume(first).output == "The Mill serves Thai!"
    assert [request.system.split()[0] for request in server.to("writer")] == ["research", "draft", "polish", "polish"]
    assert (workspace.status(NAME).waiting, workspace.status(NAME).traces) == (0, 1)
    assert workspace.status(NAME).tokens == sum(workspace.status(skill).tokens for skill in CHECKS)


def test_a_request_that_cannot_be_prepared_is_held_and_the_batch_goes_on(press):
    workspace = press()
    workspace.define_pipeline("picky", ["polish"], prepare=lambda case: {"share": 1 / int(case.text)})
    assert [result.status for result in workspace.run_batch("picky", ["1", "0", "2"])] == ["shipped", "held", "shipped"]


def test_a_rejected_spot_check_ends_the_request(press):
    workspace = press({"research": GOOD["research"]})
    world.change(workspace.root / "evals" / "research" / "eval.yaml", "retries: 1", "review: {sample: 1}")
    held = workspace.run(NAME, INPUT)
    workspace.decide(workspace.reviews("research")[0].trace.id, "reject")
    workspace.decide(held.trace_id, "approve")
    with pytest.raises(RefusedError, match="rejected the step 'research'"):
        workspace.resume(held.trace_id)


def test_blame_follows_what_a_step_was_given(press):
    steps = [
        "research",
        {"skill": "draft", "input": "A title."},
        {"skill": "polish", "input": "{research}", "checks": [FACTS]},
    ]
    workspace = press({"draft": GOOD["draft"]}, steps)
    workspace.run(NAME, INPUT)
    assert [fault.actor for fault in workspace.traces(NAME)[0].attempts[0].verdict.faults] == ["research"]


def test_no_search_sees_what_is_sealed_for_the_same_text(press, server):
    workspace = press({})
    workspace.run_batch(NAME, [world.venue(number) for number in range(100, 130)])
    workspace.eval(NAME)
    rows = [{"input": world.venue(number), "split": "train"} for number in (0, 40, 41)]
    (workspace.root / "evals" / "research" / "cases.jsonl").write_text(world.as_lines(rows))
    server.requests.clear()
    assert workspace.eval("research").total == 1
    assert [request.user for request in server.to("writer")] == [world.venue(0)]


def test_a_skills_own_pins_and_rollback_hold_against_its_pipeline(press):
    workspace = press({})
    workspace.evolve(NAME, 200, sources=["checks"])
    cases = workspace.root / "evals" / "research" / "cases.jsonl"
    cases.write_text(world.as_lines([{"id": "long", "input": f"name[A], food[{'very ' * 40}]", "pinned": True}]))
    with pytest.raises(RefusedError, match="'research' does not pass its pinned case 'long'"):
        workspace.promote(NAME)
    cases.unlink()
    assert (workspace.promote(NAME).proven, workspace.live("research").proven) == (True, False)
    workspace.rollback("research")
    with pytest.raises(RefusedError, match="made to one of its skills"):
        workspace.rollback(NAME)


def test_a_step_that_was_killed_after_a_tool_acted_is_not_run_again(make, models, server, cli):
    tools = {"t.py": "import os\n\ndef cancel(order: int):\n    os._exit(9)\n"}
    workspace = make(**shop.settings({"kind": "react", "tools": "t.py:cancel"}, files=tools, checks=[SHORT]))
    (workspace.root / "pipelines").mkdir()
    (workspace.root / "pipelines" / "desk.yml").write_text("steps: [blurb]")
    models.writer = shop.agent
    assert (
        subprocess.run([sys.executable, "-m", "burnish", "run", "desk", "--input", "Cancel order 1."]).returncode == 9
    )
    (request,) = cli("resume", "--json").json
    for _ in "ab":
        assert "interrupted after a tool" in workspace.resume(request["id"]).verdict.error
    assert (len(server.to("writer")), workspace.unfinished(), len(workspace.reviews("desk"))) == (1, [], 1)


def test_an_input_that_a_skill_has_learned_from_is_not_sealed_for_its_pipeline(press):
    workspace = press({})
    rows = [{"input": world.venue(number), "split": "train"} for number in (40, 41)]
    (workspace.root / "evals" / "research" / "cases.jsonl").write_text(world.as_lines(rows))
    assert [workspace.eval("research").total, workspace.eval(NAME, splits=["test"]).total] == [2, 18]
    assert workspace.eval("research").total == 2
