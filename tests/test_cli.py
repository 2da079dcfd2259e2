import json
import subprocess
import sys

import pytest

from tests.world import GOOD_BODY, INPUT, SKILL, as_lines, change, eval_file, venue


def test_the_whole_loop(cli, workspace):
    served = cli("run", SKILL, "--input", INPUT, "--json")
    assert served.status == 0
    assert served.json.items() >= {"status": "shipped", "score": 1, "attempts": 2}.items()
    assert served.json["output"] in cli("traces", SKILL, "--id", served.json["trace_id"]).out
    measured = cli("eval", SKILL, "--repeats", 2, "--json").json
    assert (measured["mean"], measured["measured"], measured["pass_hat_k"]) == (0.25, measured["total"], [0, 0])
    assert cli("promote", SKILL).status == 3
    assert "No model was called" in cli("evolve", SKILL, "--budget", 120, "--dry-run").out
    evolved = cli("evolve", SKILL, "--budget", 120, "--json")
    assert (evolved.json["outcome"], evolved.json["test"]["candidate"]) == ("improved", 1)
    assert "round 1" in evolved.err
    assert "+- Use at most 12 words.  [checks]" in cli("diff", SKILL).out
    path = cli("export", evolved.json["run"], "--json").json["path"]
    assert cli("promote", SKILL, "--bundle", path, "--json").json["version"] == 2
    assert cli("run", SKILL, "--input", INPUT).out == "The Mill is a place with Thai food.\n"
    assert "proven; 0.25 -> 1.00 on" in cli("history", SKILL).out
    assert cli("diff", SKILL, "--json").json["version"] == 2
    assert cli("rollback", SKILL, "--json").json["version"] == 1
    assert cli("rollback", SKILL).status == 3
    assert [change["action"] for change in cli("history", SKILL, "--json").json["changes"]] == [
        "adopt",
        "promote",
        "rollback",
    ]
    assert "pass rate  0% -> 100%" in cli("evolve", SKILL, "--budget", 120).out
    assert cli("retire", SKILL).status == 2
    assert len(cli("retire", SKILL, "--yes", "--json").json["retired"]) >= 20


def test_a_held_output_exits_3_prints_no_draft_and_can_be_reviewed(cli, workspace, models):
    models.writer = lambda request: "Sesame is charming."
    held = cli("run", SKILL, "--input", INPUT)
    assert (held.status, held.out) == (3, "")
    row = cli("run", SKILL, "--input", INPUT, "--json").json
    assert (row["status"], row["output"]) == ("held", None)
    first, second = (item["trace_id"] for item in cli("review", "--json").json)
    assert second == row["trace_id"]
    assert first in held.err and first in cli("review").out
    assert "Sesame is charming." in cli("review", "show", first).out
    assert cli("review", "approve", first).out == "Sesame is charming.\n"
    assert cli("review", "reject", first).status == 3
    assert cli("review", "--json", "edit", second, "--output", "Mine.").json["output"] == "Mine."
    assert [item["state"] for item in cli("review", "export").rows] == ["approved", "edited"]
    assert cli("review", "list", SKILL, "--json").json == []


def test_a_batch_prints_a_line_for_each_case_in_order(cli, make):
    make(body=GOOD_BODY).root.joinpath("in.csv").write_text(f'id,input,facts\na,"{venue(1)}",\nb,"{venue(2)}",absent\n')
    done = cli("run", SKILL, "--cases", "in.csv", "--json")
    assert (done.status, [(row["id"], row["status"]) for row in done.rows]) == (3, [("a", "shipped"), ("b", "held")])


def test_fields_arrive_as_text_or_json(cli, make):
    make(body=GOOD_BODY, retries=0)
    assert cli("run", SKILL, "--input", INPUT, "--field", 'facts=["Mill", "a=b"]', "--json").json["score"] == 0.75


def test_score_needs_no_model(cli, make):
    rows = [{"input": INPUT, "output": "The Mill, Thai."}, {"input": INPUT, "output": ""}, {"output": "No facts."}]
    make(config={"models": {}}).root.joinpath("rows.jsonl").write_text(as_lines(rows))
    scored = cli("score", SKILL, "rows.jsonl", "--json").rows
    assert [(row["verdict"], row["score"]) for row in scored] == [("pass", 1), ("fail", 0), ("unmeasured", None)]


def test_a_model_s_text_is_no_markup_and_no_terminal_control(cli, workspace, models):
    models.writer = lambda request: "[bold]charming[/nope] :smile: \x1b]0;title\x07"
    trace = cli("run", SKILL, "--input", INPUT, "--json").json["trace_id"]
    assert r"[bold]charming[/nope] :smile: \x1b]0;title\x07" in cli("review", "show", trace).out


def test_a_print_in_a_user_s_code_stays_out_of_the_json(cli, workspace):
    change(eval_file(workspace, "prepare.py"), "    return", "    print('debugging')\n    return")
    done = cli("run", SKILL, "--input", INPUT, "--json")
    assert (done.json["status"], "debugging" in done.err) == ("shipped", True)


def test_the_workspace_option_goes_before_or_after_the_command(cli, make):
    root = make("elsewhere").root
    assert cli("--workspace", root, "history", SKILL).status == cli("history", SKILL, "--workspace", root).status == 0
    assert cli("review", "--workspace", root, "list").status == 0
    assert "has no burnish.yaml" in cli("history", SKILL).err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "blrub", "--input", "x"], "Did you mean 'blurb'?"),
        (["run", "../blurb", "--input", "x"], "There is no skill '../blurb'"),
        (["run", SKILL], "Give either --input"),
        (["run", SKILL, "--input", " "], "it is empty"),
        (["run", SKILL, "--input", "x", "--field", "facts"], "NAME=VALUE"),
        (["run", SKILL, "--cases", "missing.jsonl"], "missing.jsonl: No such file"),
        (["eval", SKILL, "--repeats", 0], "at least 1"),
        (["eval", SKILL, "--split", "trian"], "Did you mean 'train'?"),
        (["evolve", SKILL], "--budget"),
        (["evolve", SKILL, "--budget", 5], "Give it at least 26"),
        (["evolve", SKILL, "--budget", 50, "--max-cost", "nan"], "--max-cost must be a number"),
        (["evolve", SKILL, "--budget", 50, "--sources", "check"], "Did you mean 'checks'?"),
        (["evolve", SKILL, "--resume"], "no unfinished run"),
        (["export", "nope"], "There is no run 'nope'"),
        (["rollback", SKILL, "--to", 7], "no version 7"),
        (["review", "show", "nope"], "No held output has the id 'nope'"),
        (["init"], "exists already"),
        (["init", "new", "--template", "writeing"], "Did you mean 'writing'?"),
    ],
)
def test_a_mistake_gets_one_line_and_costs_nothing(cli, workspace, server, words, message):
    done = cli(*words)
    assert (done.status, done.out, len(done.err.splitlines()), server.requests) == (2, "", 1, [])
    assert message in done.err


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("burnish.yaml", "models:\n  writer: [\n", "burnish.yaml, line 3: not valid YAML"),
        ("burnish.yaml", "\nconcurency: 4\n", "line 2: unknown key 'concurency'. Did you mean 'concurrency'?"),
        (
            "evals/blurb/eval.yaml",
            "checks:\n- kind: length\n  max_words: many\n",
            "eval.yaml, line 3: checks[0].max_words",
        ),
        ("evals/blurb/eval.yaml", "checks: []\nchecks: []\n", "line 2: 'checks' is given twice"),
        ("evals/blurb/prepare.py", "def facts(:", "prepare.py: importing it raised SyntaxError"),
        ("evals/blurb/cases.jsonl", '{"input": "a"}\n{"input": }\n', "cases.jsonl, line 2, column 11: not valid JSON"),
        ("evals/blurb/cases.jsonl", '{"input": "a"}\n\n{"id": 1}\n', "cases.jsonl, line 3: the case has no 'input'"),
        ("evals/blurb/cases.jsonl", '{"input": "a", "split": "tset"}', "line 1: 'tset' is not a split"),
        ("skills/blurb/SKILL.md", "Describe.", "SKILL.md, line 1: a skill starts with YAML frontmatter"),
    ],
)
def test_a_broken_file_is_named_with_its_line_before_anything_is_spent(cli, workspace, server, name, text, message):
    (workspace.root / name).write_text(text)
    done = cli("evolve", SKILL, "--budget", 100)
    assert (done.status, len(done.err.splitlines()), server.requests) == (2, 1, [])
    assert message in done.err


@pytest.mark.parametrize(("template", "reply"), [("writing", "The Mill, Thai."), ("classifier", "request_refund")])
def test_each_template_is_a_working_workspace(cli, server, models, template, reply):
    models.writer = lambda request: reply
    skill = cli("init", "--template", template, "--model", "openai/writer", "--api-base", server.url, "--json").json[
        "skill"
    ]
    assert cli("run", skill, "--input", INPUT).out == f"{reply}\n"
    assert cli("evolve", skill, "--budget", 200, "--dry-run", "--json").json["cases"]["test"] >= 40
    measured = cli("eval", skill, "--json").json
    assert measured["measured"] == measured["total"] > 0


def test_help_imports_none_of_the_heavy_libraries():
    script = "import sys, json, burnish.cli; print(json.dumps(list(sys.modules)))"
    loaded = set(json.loads(subprocess.check_output([sys.executable, "-c", script])))
    assert not loaded & {"dspy", "gepa", "litellm", "mlflow", "numpy", "pydantic", "sqlalchemy"}
