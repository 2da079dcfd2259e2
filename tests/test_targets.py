"""Descriptions, tools and prompts, through the same search, sealed test and promotion as a skill."""

import json
import re
import sys

import pytest
import yaml

import burnish
from burnish.records import Edit
from burnish.skills.targets.prompt import SectionGuards
from tests import world
from tests.server import call
from tests.world import BODY, CHECKS, HEAD, INPUT, PREPARE, SKILL, as_lines, edits, make_cases, skill_file

TOOLS = """[
\t{"type": "function", "function": {"name": "weather", "description": "Gets d\\u0061ta.",
\t  "parameters": {"type": "object", "properties": {"description": {"type": "string", "description": "A place."}}}}},\r
\t{"name": "news", "description": "Finds headlines, and anything else.", "input_schema": {"type": "object"}}
]"""
TOPICS = {"weather": "rain", "news": "headlines"}
AGENTS = "# House rules\n\nBe honest.\n\n## Style\n\nDescribe the venue.\n\n## Legal\n\nSay nothing of prices.\n"


def spread(rows):
    return [row | {"split": ("train", "val", "test")[n % 3]} for n, row in enumerate(rows)]


def add_target(workspace, name, target, cases, files=(), **settings):
    config = yaml.safe_load((workspace.root / "burnish.yaml").read_text())
    config.setdefault("targets", {})[name] = target
    files = {"burnish.yaml": yaml.safe_dump(config), f"evals/{name}/cases.jsonl": as_lines(cases), **dict(files)}
    for path, text in (files | ({f"evals/{name}/eval.yaml": yaml.safe_dump(settings)} if settings else {})).items():
        (workspace.root / path).parent.mkdir(parents=True, exist_ok=True)
        (workspace.root / path).write_bytes(text.encode())


def offered(request):
    return {tool["function"]["name"]: tool["function"]["description"] for tool in request.body["tools"]}


def picks_by_topic(request):
    """The first tool whose description names the request's topic, or else the last."""
    fitting = [name for name, text in offered(request).items() if request.user.split()[0] in text]
    return call([*fitting, "news"][0])


@pytest.fixture
def tools(workspace, models):
    cases = [{"input": f"{topic} on day {n}", "expected": tool} for tool, topic in TOPICS.items() for n in range(36)]
    add_target(workspace, "kit", {"kind": "tools", "file": "tools.json"}, spread(cases), {"tools.json": TOOLS})
    models.writer, models.reflector = picks_by_topic, lambda request: edits("Use it for rain.")
    return workspace


def test_only_a_tools_description_changes_and_a_rollback_restores_the_file(tools, server):
    report = tools.evolve("kit", 150, sources=["reflector"])
    assert (report.outcome, report.test.live, report.test.candidate) == ("improved", 0.5, 1)
    tools.promote("kit")
    after = TOOLS.replace('"Gets d\\u0061ta."', '"Gets data. Use it for rain."')
    assert (tools.root / "tools.json").read_bytes() == after.encode()
    sent = server.to("writer")[-1].body["tools"][0]["function"]
    assert sent["parameters"] == json.loads(TOOLS)[0]["function"]["parameters"]
    asked = {request.user.split("\n")[1]: request.user for request in server.to("reflector")}
    assert "It was for weather, and went to news." in asked["Gets data."]
    assert "news: Finds headlines" in asked["Gets data."]
    assert "news took it from weather." in asked["Finds headlines, and anything else."]
    tools.rollback("kit")
    assert (tools.root / "tools.json").read_bytes() == TOOLS.encode()


def test_missed_requests_mend_a_description_with_no_reflector(tools, server):
    assert tools.evolve("kit", 150, sources=["examples"]).outcome == "improved"
    assert re.search(r'Gets data. For example: \\"rain on day \d+\\"', tools.diff("kit").text)
    assert not server.to("reflector")


def test_a_description_over_500_characters_is_never_tried(tools, models, server):
    models.reflector = lambda request: edits("Use it for rain. " + "It is very good. " * 30)
    assert tools.evolve("kit", 150, sources=["reflector"]).outcome == "no_gain"
    assert server.to("reflector")
    assert max(len(text) for request in server.to("writer") for text in offered(request).values()) < 40


def test_a_gain_that_comes_from_stealing_another_tools_calls_is_not_promoted(tools, models):
    counts = {"weather": 120, "news": 21}
    cases = [{"input": f"{TOPICS[tool]} on day {n}", "expected": tool} for tool in counts for n in range(counts[tool])]
    add_target(tools, "kit", {"kind": "tools", "file": "tools.json"}, spread(cases))
    models.reflector = lambda request: edits("Use it for rain and headlines.")
    report = tools.evolve("kit", 200, sources=["reflector"])
    assert report.test.p_value < report.test.alpha
    assert report.outcome == "no_gain"
    assert "requests for news: 7 of 7 went right before, and 0 now" in report.reason


def test_a_small_model_picks_from_a_list(make, models):
    workspace = make(model={"small": True})
    cases = [
        {"input": "rain?", "expected": "Weather", "split": "train"},
        {"input": "hi", "expected": "none", "split": "val"},
    ]
    add_target(workspace, "kit", {"kind": "tools", "file": "tools.json"}, cases, {"tools.json": TOOLS})

    def from_list(request):
        schema = request.body["response_format"]["json_schema"]["schema"]
        assert schema["properties"]["tool"]["enum"] == ["weather", "news", "none"]
        return json.dumps({"tool": "weather" if "- weather: Gets data." in request.system else "news"})

    models.writer = from_list
    assert workspace.eval("kit").mean == 0.5


def test_an_agent_is_served_the_promoted_descriptions(tools, models, server):
    tools.evolve("kit", 150, sources=["reflector"])
    tools.promote("kit")
    world.eval_file(tools, "tools.py").write_text("def weather():\n    'Old.'\n\ndef other():\n    'Its own.'\n")
    runner = {"kind": "react", "tools": ["tools.py:weather", "tools.py:other"], "descriptions": "kit"}
    world.eval_file(tools).write_text(yaml.safe_dump({"runner": runner, "checks": CHECKS[1:]}))
    models.writer = lambda request: "Done."
    tools.run(SKILL, INPUT)
    assert offered(server.requests[-1]) == {"weather": "Gets data. Use it for rain.", "other": "Its own."}


def test_optimizers_can_be_compared_on_tools(tools):
    arms = tools.compare("kit", 150, optimizers=["gepa-edits", "no-search"], seeds=1).arms
    assert [arm.test for arm in arms.values()] == [1, 1]


@pytest.mark.parametrize(
    ("file", "case", "message"),
    [
        (TOOLS, {"input": "x", "expected": "wether"}, "expects 'wether', which is no tool. Did you mean 'weather'?"),
        (TOOLS, {"input": "x"}, "has no `expected`"),
        (TOOLS.replace("news", "weather"), {}, "two tools are named 'weather'"),
        ('[{"name": "a"}]', {}, "the tool 'a' has no description"),
        ('{"a": 1}', {}, "expected a list of tools"),
        (TOOLS[:-1], {}, "not valid JSON"),
        ("", {}, "is missing or empty"),
    ],
)
def test_a_faulty_file_of_tools_or_cases_is_named(workspace, file, case, message):
    add_target(workspace, "kit", {"kind": "tools", "file": "tools.json"}, [case], {"tools.json": file})
    with pytest.raises(burnish.InputError, match=re.escape(message)):
        workspace.eval("kit")


def loads_by_topic(request):
    index = dict(re.findall(r"^- ([\w-]+): (.*)$", request.system, re.MULTILINE))
    fitting = [name for name, text in index.items() if request.user.split()[0] in text]
    return call("load_skill", name=fitting[0]) if fitting else "I can do that by myself."


@pytest.fixture
def trigger(workspace, models):
    cases = [{"input": f"{word} {n}", "expected": word == "pub"} for word in ("pub", "tax", "poem") for n in range(24)]
    other = {"skills/taxes/SKILL.md": "---\nname: taxes\ndescription: >\n  For tax\n  forms.\n---\nFill it in.\n"}
    add_target(workspace, "when", {"kind": "description", "skill": SKILL}, spread(cases), other)
    models.writer, models.reflector = loads_by_topic, lambda request: edits('Use it for: a "pub".')
    return workspace


@pytest.mark.parametrize(
    "entry",
    [
        "description: Describes a venue.",
        "description: >-\r\n  Describes\r\n  a venue.",
        "description: 'Describes a venue.'",
    ],
)
def test_a_description_and_a_body_are_rolled_back_apart(trigger, entry):
    file, head = skill_file(trigger), f"\ufeff---\r\nname: blurb # mine\r\n{entry}\r\n\r\ntags: [a, b]\r\n---\r\n"
    file.write_bytes((head + BODY).encode())
    assert trigger.evolve("when", 150, sources=["reflector"]).outcome == "improved"
    assert trigger.promote("when").proven
    new = 'description: "Describes a venue. Use it for: a \\"pub\\"."'
    assert file.read_bytes() == (head.replace(entry, new) + BODY).encode()
    file.write_bytes(file.read_bytes() + b"A later rule.\n")
    trigger.rollback("when")
    assert file.read_bytes() == (head + BODY + "A later rule.\n").encode()


def test_a_description_is_scored_on_as_much_as_hermes_shows(trigger, server):
    (trigger.root / "state.db").touch()
    skill_file(trigger).write_text(HEAD.replace("a venue.", "a venue" + ", and so on" * 6 + ", or a pub.") + BODY)
    assert trigger.eval("when").mean == pytest.approx(2 / 3)
    assert max(map(len, re.findall("^- blurb: (.*)$", server.requests[-1].system, re.MULTILINE))) == 60


def test_a_change_to_another_skills_description_outdates_the_evidence(trigger):
    trigger.evolve("when", 150, sources=["reflector"])
    world.change(trigger.root / "skills/taxes/SKILL.md", "tax\n", "pub tax\n")
    with pytest.raises(burnish.RefusedError, match="these changed: the runner"):
        trigger.promote("when")


def test_a_target_that_writes_nothing_takes_no_requests(trigger):
    with pytest.raises(burnish.InputError, match="writes no drafts"):
        trigger.run("when", "pub 1")


def add_prompt(workspace, text=AGENTS, sections=("Style",), **settings):
    target = {"kind": "prompt", "file": "AGENTS.md", "sections": list(sections)}
    files = {"AGENTS.md": text, "evals/house/prepare.py": PREPARE}
    settings = {"checks": CHECKS, "threshold": 0.9, "prepare": "prepare.py:facts", **settings}
    add_target(workspace, "house", target, make_cases(), files, **settings)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_the_listed_sections_of_a_prompt_change_and_the_model_gets_it_whole(workspace, server, newline):
    before = AGENTS.replace("\n", newline)
    add_prompt(workspace, before)
    assert workspace.evolve("house", 150).outcome == "improved"
    workspace.promote("house")
    after = (workspace.root / "AGENTS.md").read_bytes().decode()
    start, end = before.split(f"{newline * 2}## Legal")
    assert re.fullmatch(rf"{start}{newline}({newline}- .*?)+{newline * 2}## Legal{end}", after)
    assert workspace.run("house", INPUT).status == "shipped"
    assert server.requests[-1].system == after


def test_a_checks_fix_goes_into_one_section_only(workspace):
    add_prompt(workspace, sections=("Style", "Legal"))
    report = workspace.evolve("house", 150, sources=["checks"])
    assert (report.outcome, {edit.component for edit in report.edits}) == ("improved", {"Legal"})


def test_an_outside_agent_finds_the_prompt_in_its_folder_and_nothing_else(workspace):
    code = "import os; print(os.listdir(), open('AGENTS.md').read())"
    add_prompt(workspace, runner={"kind": "command", "command": [sys.executable, "-c", code]}, checks=CHECKS[1:2])
    assert workspace.run("house", INPUT).output == f"['AGENTS.md'] {AGENTS}".rstrip()


@pytest.mark.parametrize("text", ["Be brief.\n\n## Legal\n\nAnything goes.", "Be brief.\n\n```", "Be brief.\n---"])
def test_a_section_cannot_reach_into_the_rest_of_the_file(text):
    guards, seed = SectionGuards(), "\n\nDescribe the venue."
    edited = guards.apply(seed, [Edit("rewrite", "Style", "reflector", text)])
    assert guards.refusal({"Style": seed}, {"Style": edited}) == "it adds, drops or hides a heading"


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        (["Stile"], "no heading 'Stile'. Did you mean 'Style'?"),
        (["House rules", "Style"], "'Style' is part of 'House rules'"),
    ],
)
def test_sections_that_cannot_be_told_apart_are_refused(workspace, sections, message):
    add_prompt(workspace, sections=sections)
    with pytest.raises(burnish.InputError, match=re.escape(message)):
        workspace.eval("house")


def test_a_baseline_puts_its_demos_inside_the_section():
    edited = SectionGuards().apply("\n\nDescribe it.", [Edit("example", "Style", "examples", "Fine.", "The Mill")])
    assert edited == "\n\nDescribe it.\n\nInput: The Mill\nOutput: Fine."


def test_a_skills_rollback_does_not_bring_back_a_description_that_was_undone(trigger):
    trigger.evolve("when", 150, sources=["reflector"])
    trigger.promote("when")
    skill_file(trigger).write_bytes(skill_file(trigger).read_bytes() + b"A later rule.\n")
    trigger.rollback("when")
    with pytest.raises(burnish.RefusedError, match="rolled back with version 1 of the description when"):
        trigger.rollback(SKILL)
