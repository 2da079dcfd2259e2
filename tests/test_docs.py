"""The manual's examples work."""

import json
import re
import shutil
from pathlib import Path

import dspy
import pytest
import typer
import yaml

import burnish
from burnish import templates
from burnish.cli import app
from burnish.config import EvalSettings, PipelineSettings, WorkspaceSettings
from burnish.files.settings import validate
from burnish.traces.tracker import Tracker
from tests import manual, shop, world
from tests.manual import blocks, commands, examples
from tests.test_baselines import answering
from tests.test_dspy import reply
from tests.test_learn import WORDS, Author, conversation

SKILL = "venue-blurb"
PRICE = {"input": 0.4, "output": 1.6}
"""That of the model which the manual names, so that its caps are put to the test."""
RULE = "Name every fact that you are given, and add no praise of your own."


def reflect(request):
    return answering(request, RULE) if "Your output fields are" in request.system else world.edits(RULE)


@pytest.fixture
def reader(cli, serve, server, models, monkeypatch):
    """Every new workspace gets the stand-in model. MLflow takes seconds to start, and has tests of its own."""
    init = templates.init

    def init_on_the_stand_in(folder, *arguments, **options):
        files, path = init(folder, *arguments, **options), Path(folder, "burnish.yaml")
        roles = {
            role: {"model": f"openai/{role}", "api_base": server.url, "price": dict(PRICE)}
            for role in ("writer", "judge", "reflector")
        }
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | {"models": roles}))
        return files

    models.writer, models.reflector = manual.write_listing, reflect
    monkeypatch.setattr(templates, "init", init_on_the_stand_in)
    monkeypatch.setattr(Tracker, "sync", lambda *_, **__: {"runs": {}, "traces": 0})
    monkeypatch.setattr(Tracker, "viewer", lambda *_: None)
    return manual.Reader(cli, serve, monkeypatch)


@pytest.fixture
def venue(reader):
    templates.init(".")
    return burnish.Workspace(".")


def changes(folder="."):
    return [change.action for change in burnish.Workspace(folder).history(SKILL)]


def run_python(place, swaps=(), **names):
    text = examples("python")[place]
    for old, new in swaps:
        assert old in text
        text = text.replace(old, new)
    exec(compile(text, place, "exec"), names)
    return names


def test_the_readme_leads_from_the_demo_to_a_promotion_of_ones_own(reader):
    demo, own, _ = blocks("README.md", "sh")
    reader.follow(demo)
    assert changes("burnish-demo") == ["adopt", "promote"]
    reader.follow(own)
    assert changes() == ["adopt", "promote"]


def test_the_readme_leads_from_an_agents_logs_to_a_new_skill(reader, models, tmp_path, monkeypatch):
    (sessions := tmp_path / "hermes" / "sessions").mkdir(parents=True)
    (tmp_path / "hermes" / "skills").mkdir()
    for word in WORDS:
        said = conversation(f"Write a changelog entry for the {word} patch")
        snapshot = {"session_id": word, "session_start": "2026-03-01T10:00:00", **said}
        (sessions / f"session_{word}.json").write_text(json.dumps(snapshot))
    monkeypatch.setenv("HERMES_HOME", str(sessions.parent))
    models.reflector = Author()
    reader.follow(blocks("README.md", "sh")[-1])
    assert Path("drafts/write-changelog/SKILL.md").exists()


def test_the_korean_readme_has_the_same_commands_and_pages():
    english, korean = (
        ([commands(block) for block in blocks(page, "sh")], set(re.findall(r"\((docs/[^)#]+)", manual.read(page))))
        for page in ("README.md", "README.ko.md")
    )
    assert korean == english
    assert "(README.ko.md)" in manual.read("README.md")
    assert "(README.md)" in manual.read("README.ko.md")


def test_the_experiment_guide_ends_in_a_bundle_that_another_workspace_promotes(reader):
    reader.follow(*blocks("docs/guides/experiment.md", "sh"))
    assert (reader.answers[0]["outcome"], changes()) == ("improved", ["adopt"])
    assert {"interval", "more_cases"} <= reader.answers[0]["test"].keys()
    promote = f"burnish promote {SKILL} --bundle ../lab/{SKILL}.bundle.json"
    reader.follow("burnish init ../shop && cd ../shop", f"{promote} --canary 10%", promote)
    assert changes() == ["adopt", "canary", "promote"]


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_production_guide_reviews_promotes_and_rolls_back(reader):
    reader.follow(*blocks("docs/guides/production.md", "sh"))
    assert burnish.Workspace(".").review(reader.names["ID"]).state == "edited"
    assert changes() == ["adopt", "canary", "promote", "rollback"]


def test_the_miprov2_guide_compares_and_ships(reader):
    reader.follow(*(block.replace("--budget 200", "--budget 90") for block in blocks("docs/guides/miprov2.md", "sh")))
    assert len(Path("arms.csv").read_text().splitlines()) == 1 + 2 * 3 + 1
    assert "miprov2" in Path("comparison.html").read_text()
    assert changes() == ["adopt", "promote"]


@pytest.mark.parametrize("page", [page for page in manual.PAGES if blocks(page, "sh")])
def test_every_command_in_a_shell_block_parses(page):
    root = typer.main.get_command(app)
    for program, *words in (words for block in blocks(page, "sh") for words in commands(block)):
        if program == "burnish":
            command, words = root, re.split(r"\0[>&]", "\0".join(words))[0].split("\0")
            while words and words[0] in getattr(command, "commands", ()):
                command = command.commands[words.pop(0)]
            assert command is not root
            command.make_context("burnish", words)


@pytest.mark.parametrize("place", examples("yaml"))
def test_every_yaml_example_is_accepted(place, tmp_path):
    (tmp_path / "tools.py").write_text(f"{shop.TOOLS}\nHome = Shop\n")
    (tmp_path / "checks.py").write_text(examples("python")["docs/checks.md:1"])
    given = yaml.safe_load(examples("yaml")[place])
    given = {"checks": given} if isinstance(given, list) else given
    kinds = WorkspaceSettings, EvalSettings, PipelineSettings
    kind = next(kind for kind in kinds if given.keys() <= kind.model_fields.keys())
    given = {"checks": world.CHECKS} | given if kind is EvalSettings else given
    validate(kind, given, lambda _: place, tmp_path)


def test_every_python_example_is_run_below():
    tested = set(re.findall(r'"(docs/[\w/]+\.md:\d+)"', Path(__file__).read_text()))
    assert examples("python").keys() == tested


def test_the_workspace_example_promotes(venue):
    run_python("docs/python.md:1")
    assert changes() == ["adopt", "promote"]


def test_the_dspy_example_improves_a_program(server, models):
    def answer(request):
        if "Your output fields are" not in request.system:
            return world.edits("Use at most 20 words.")
        return reply(plan="Easy.", answer="Light scatters." if "20 words" in request.system else "Well, " * 30)

    models.writer = answer
    asked = [dspy.Example(question=f"Why {n}?").with_inputs("question") for n in range(30)]
    lm = f'"openai/writer", api_base="{server.url}", api_key="no", model_type="chat", cache=False'
    try:
        names = run_python(
            "docs/python.md:2", [('"openai/gpt-4.1-mini"', lm)], train=asked[:10], val=asked[10:20], test=asked[20:]
        )
    finally:
        dspy.configure(lm=None)
    assert (names["prediction"].gate.status, names["evolve"].report.outcome) == ("shipped", "improved")


def test_the_optimizer_example_finds_a_gain(workspace):
    (workspace.root / "climb.py").write_text(examples("python")["docs/python.md:3"])
    assert workspace.evolve(world.SKILL, 60, optimizer="climb.py:HillClimb").outcome == "improved"


def test_the_comparison_example_gives_paired_scores(make, models):
    models.reflector = reflect
    swaps = [('"venue-blurb"', repr(world.SKILL)), ("200", "50")]
    names = run_python("docs/comparing.md:1", swaps, workspace=make(cases=world.make_cases(8, 4, 6)))
    assert len(names["scores"].arms["miprov2"]) == 3


def test_the_gateway_example_is_told_of_a_held_draft(venue, serve, capsys):
    run_python("docs/gateway.md:1", [(manual.GATEWAY, serve(venue))])
    assert venue.reviews()[0].trace.id in capsys.readouterr().out


def test_the_python_check_example_judges(make):
    (check,) = yaml.safe_load(blocks("docs/checks.md", "yaml")[0])
    judge = make(checks=[check], files={"checks.py": examples("python")["docs/checks.md:1"]}).judge(world.SKILL)
    assert [judge({"input": "Hi", "audience": "legal"}, text).passed for text in ("No!", "No.")] == [False, True]


def test_the_data_file_example_reads_korean_labels(make, monkeypatch):
    monkeypatch.chdir((workspace := make()).root)
    rows = [f'"{world.venue(n)}",Venue{n},{"pass" if n % 2 else "fail"}' for n in range(4)]
    Path("labels.csv").write_text("\n".join(["input,답변,판정", *rows]), encoding="cp949")
    run_python("docs/files.md:1", [('"notice"', repr(world.SKILL))], burnish=burnish, workspace=workspace)


def test_the_pipeline_examples_go_on_after_an_approval(make):
    workspace = make(retries=0)
    for folder in ("skills", "evals"):
        for name in ("research", "draft", "polish"):
            shutil.copytree(workspace.root / folder / world.SKILL, workspace.root / folder / name)
    (workspace.root / "pipelines").mkdir()
    (workspace.root / "pipelines" / "article.yaml").write_text(blocks("docs/pipelines.md", "yaml")[0])
    names = run_python("docs/pipelines.md:1", workspace=workspace)
    assert (names["held"].step, names["result"].step) == ("research", "draft")


CLEAN = """import sys

class BadRow(ValueError):
    pass

def parse(text):
    try:
        return round(100 * float(text.strip("$€ \\n").replace(",", ".")))
    except ValueError:
        raise BadRow("not an amount") from None

if __name__ == "__main__":
    print(parse(open(sys.argv[1]).read()))
"""


def test_the_sandbox_example_passes_on_a_right_script(make, sandbox):
    workspace = make(config={"targets": {"cleaner": {"kind": "script", "skill": "blurb", "file": "scripts/clean.py"}}})
    tests = examples("python")["docs/sandbox.md:1"]
    for name, text in {"skills/blurb/scripts/clean.py": CLEAN, "evals/cleaner/test_clean.py": tests}.items():
        (workspace.root / name).parent.mkdir()
        (workspace.root / name).write_text(text)
    result = workspace.eval("cleaner", splits=["train", "val", "test"])
    assert (result.mean, result.pinned_failed) == (1, ())
