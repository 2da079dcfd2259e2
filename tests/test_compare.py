import csv
import json
import re
import signal
import subprocess
import sys
import time
from html.parser import HTMLParser
from itertools import count
from pathlib import Path

import pytest

import burnish
from burnish.optimizers import DEFAULT_OPTIMIZER, OPTIMIZERS
from burnish.records import RoundEnded, RunEnded, RunStarted
from burnish.stats import seeded_difference
from tests.server import Answer
from tests.world import BODY, CHECKS, GOOD_BODY, RUBRIC, SKILL, change, eval_file, make_cases, vote, write

WITH_DEMO = f"{BODY}\n## Examples\n\nInput: name[A], food[B]\nOutput: A has B food.\n"
ARMS = f"""
from burnish.records import Candidate

class Knows:
    text = {GOOD_BODY!r}
    def search(self, search):
        return Candidate({{"body": self.text}})

class Shows(Knows):
    text = {WITH_DEMO!r}

class Idles:
    def search(self, search):
        search.refuse(search.seed, "it is the same")
        return search.seed

class Spends:
    def search(self, search):
        while True:
            search.sample([(search.seed, case) for case in search.train[:2]])
            search.end_round([search.seed])

class Swallows:
    def search(self, search):
        try:
            Spends().search(search)
        except Exception:
            return search.seed

class Fails:
    def search(self, search):
        return None
"""
KNOWS, SHOWS, IDLES, SPENDS, SWALLOWS, FAILS = (f"arms.py:{name}" for name in re.findall(r"class (\w+)", ARMS))
WORKERS = 2


@pytest.fixture
def make(make):
    def with_arms(folder="workspace", config=None, **settings):
        workspace = make(folder, config={"concurrency": WORKERS, **(config or {})}, **settings)
        (workspace.root / "arms.py").write_text(ARMS)
        return workspace

    return with_arms


def paid(server):
    return [request for request in server.requests if not request.is_probe]


def is_sealed(request):
    return int(re.search(r"Venue(\d+)", request.user)[1]) >= 32


def figures(comparison):
    """All that two comparisons on the same terms share."""
    runs = [run for arm in comparison.arms.values() for run in arm.runs]
    return [(run.optimizer, run.seed, run.text, run.test, run.rollouts, run.usage, run.curve) for run in runs]


def rows(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_command_gives_the_contract_as_json(workspace, cli):
    done = cli("compare", SKILL, "--optimizers", f"{IDLES},gepa,{SHOWS}", "--budget", 40, "--seeds", 2, "--json")
    arms = done.json["arms"]
    assert (done.status, list(arms), done.json["reference"]) == (0, [IDLES, "gepa", SHOWS], IDLES)
    assert all({"test", "interval", "rollouts", "tokens", "seconds"} <= set(arm) for arm in arms.values())
    assert (done.json["live"]["test"], arms["gepa"]["test"], arms["gepa"]["difference"]["mean"]) == (0.25, 1, 0.75)
    assert [(arm["demos"], arm["cost"]) for arm in arms.values()] == [(0, None), (0, None), (1, None)]
    assert [(run["seed"], run["text"], run["refused"]) for run in arms[IDLES]["runs"]] == [(0, BODY, 1), (1, BODY, 1)]
    assert "gepa, seed 1 (5 of 6)" in done.err
    assert cli("compare", SKILL, "--show", "--json").json == done.json
    table = cli("compare", SKILL, "--show", "--run", done.json["run"]).out
    assert re.search(r"gepa +1.00 .* 100% +40/40 +\+0.75 \(.*\n.*\nlive skill +0.25", table)
    assert "unknown" in table


def test_arms_run_seed_by_seed_on_one_budget_and_a_text_is_tested_once(workspace, server):
    events = []
    result = workspace.compare(SKILL, 30, optimizers=[SPENDS, KNOWS], seeds=[7, 3], on_event=events.append)
    order = [(event.optimizer, event.seed) for event in events if isinstance(event, RunStarted)]
    assert order == [(SPENDS, 7), (KNOWS, 7), (SPENDS, 3), (KNOWS, 3)]
    assert [run.rollouts for run in result.arms[SPENDS].runs] == [30, 30]
    sealed = [request.system for request in paid(server) if is_sealed(request)]
    assert sealed == [BODY] * 20 + [GOOD_BODY] * 20
    runs = [run for arm in result.arms.values() for run in arm.runs]
    assert sum(run.usage["writer"].calls for run in runs) == len(paid(server)) - len(sealed)
    assert all(run.curve[-1].tokens == run.spent.tokens for run in result.arms[SPENDS].runs)
    assert sum(usage.tokens for usage in result.usage.values()) == server.tokens


def test_by_default_every_optimizer_gets_three_seeds(workspace, server, cli):
    forecast = cli("compare", SKILL, "--budget", 400, "--dry-run", "--json").json
    assert (forecast["optimizers"][0], set(forecast["optimizers"])) == (DEFAULT_OPTIMIZER, set(OPTIMIZERS))
    assert (forecast["seeds"], forecast["rollouts"]["search"]) == ([0, 1, 2], 1200 * len(OPTIMIZERS))
    assert "likely to stop" in cli("compare", SKILL, "--budget", 400, "--dry-run", "--max-tokens", 99).out
    assert not server.requests


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--optimizers", "gepa,gpea"], "no optimizer 'gpea'"),
        (["--optimizers", "gepa,gepa"], "named twice"),
        (["--optimizers", "gepa,"], "List the optimizers"),
        (["--optimizers", "gepa", "--budget", 5], "gepa: A budget of 5"),
        (["--seeds", 0], "--seeds"),
        (["--max-cost", 1], "no known price"),
        (["--csv", "skills"], "cannot be written"),
        (["--report", "burnish.yaml/report.html"], "cannot be written"),
        (["--csv", "a.csv", "--scores-csv", "a.csv"], "two outputs"),
        (["--resume"], "no unfinished comparison"),
        (["--show"], "takes no --budget"),
    ],
)
def test_wrong_input_is_refused_before_any_call(workspace, server, cli, words, said):
    done = cli("compare", SKILL, "--budget", 400, *words)
    assert (done.status, server.requests) == (2, [])
    assert said in done.err


def test_a_refused_key_is_found_before_any_rollout(make, server, models):
    workspace = make(checks=[*CHECKS, RUBRIC])
    server.respond = lambda request: Answer("expired", 401) if request.model == "judge" else models(request)
    with pytest.raises(burnish.InputError, match="refused the key"):
        workspace.compare(SKILL, 30, optimizers=[IDLES])
    assert not paid(server)


def test_the_auditor_judges_the_test_and_what_it_cannot_measure_is_no_zero(make, server, models):
    workspace = make(checks=[RUBRIC])
    auditor = f"models:\n  auditor: {{model: openai/auditor, api_base: '{server.url}'}}\n"
    change(workspace.root / "burnish.yaml", "models:\n", auditor)
    models.auditor = lambda request: "Who knows?"
    with pytest.raises(burnish.BurnishError, match="No sealed case could be measured"):
        workspace.compare(SKILL, 30, optimizers=[IDLES], seeds=1)
    assert not server.to("judge")
    models.auditor = lambda request: "Who knows?" if "Thai" in request.text else vote("yes")
    result = workspace.compare(SKILL, 30, optimizers=[IDLES], seeds=1)
    assert (result.arms[IDLES].test, result.arms[IDLES].measured, result.arms[IDLES].total) == (1, 16, 20)
    assert workspace.sealed_scores(SKILL).arms[IDLES][0].count(None) == 4
    assert all(said in " ".join(result.warnings) for said in ("only 16 of 20", "With one seed"))


def test_a_comparison_spends_no_look_and_cannot_promote(workspace, cli):
    result = workspace.compare(SKILL, 30, optimizers=[KNOWS], seeds=1)
    for run in (result.run, result.arms[KNOWS].runs[0].run):
        forced = ["promote", SKILL, "--run", run, "--force", "--reason", "it won"]
        for words in (forced, ["diff", SKILL, "--run", run], ["export", run], ["promote", SKILL]):
            done = cli(*words)
            assert (done.status, "proves no candidate" in done.err) == (3, True)
    assert "burnish compare --resume" in cli("evolve", SKILL, "--resume").err
    assert (workspace.diff(SKILL).lines, workspace.dry_run(SKILL, 100).look) == ((), 1)
    with pytest.raises(burnish.RefusedError, match="has seen the cases"):
        workspace.resplit(SKILL)


def test_single_test_scores_are_anonymous_and_for_python_alone(make, models, tmp_path):
    models.writer = lambda request: "Thai." if "Thai" in request.user else write(request)
    cases = [case | {"group": f"{case['split']}{n // 2}"} for n, case in enumerate(make_cases())]
    files = {name: tmp_path / name for name in ("report", "csv", "scores_csv")}
    workspace, shuffled = make(cases=cases), make("shuffled", cases=cases[::-1])
    result = workspace.compare(SKILL, 30, optimizers=[IDLES, KNOWS], seeds=2, **files)
    shuffled.compare(SKILL, 30, optimizers=[IDLES, KNOWS], seeds=2)
    scores = workspace.sealed_scores(SKILL, result.run)
    assert scores == shuffled.sealed_scores(SKILL)
    assert sorted(scores.groups) == sorted([*range(10)] * 2)
    assert seeded_difference(scores.arms[KNOWS], scores.arms[IDLES], scores.groups) == result.arms[KNOWS].difference
    shown = json.dumps(burnish.records.to_json(result)) + "".join(path.read_text() for path in files.values())
    assert not re.search(r"\btest-\d|Venue[345]\d", shown)
    assert json.dumps(scores.live) not in shown


@pytest.mark.parametrize("arm", [SPENDS, SWALLOWS])
def test_a_cap_stops_the_comparison_instead_of_shortening_an_arm(make, server, arm):
    whole = make("whole", model={"max_tokens": 50}).compare(SKILL, 40, optimizers=[arm], seeds=3)
    calls, tokens, workspace = len(paid(server)), server.tokens, make(model={"max_tokens": 50})
    server.requests.clear()
    server.tokens = 0
    for resume, cap in ((False, tokens * 2 // 3), (True, tokens * 2 // 3), (True, tokens * 9 // 10)):
        with pytest.raises(burnish.BurnishError, match="Raise the cap"):
            workspace.compare(SKILL, 40, optimizers=[arm], seeds=3, max_tokens=cap, resume=resume)
        assert server.tokens <= cap
    assert {run.rollouts for run in workspace.comparison(SKILL).arms[arm].runs} == {40}
    assert figures(workspace.compare(SKILL, resume=True, max_tokens=2 * tokens)) == figures(whole)
    assert len(paid(server)) == calls


def test_an_outage_that_an_arm_swallows_still_stops_the_comparison(workspace, models):
    numbers = count()
    models.writer = lambda request: write(request) if next(numbers) < 35 else Answer("expired", 401)
    with pytest.raises(burnish.BurnishError, match="refused the key"):
        workspace.compare(SKILL, 40, optimizers=[SWALLOWS], seeds=1)
    models.writer = write
    assert workspace.compare(SKILL, resume=True).arms[SWALLOWS].rollouts == 40


def test_an_arm_that_fails_is_named_and_not_replaced(workspace, cli):
    done = cli("compare", SKILL, "--optimizers", f"{IDLES},{FAILS}", "--budget", 30)
    assert (done.status != 0, done.out) == (True, "")
    assert f"stopped in {FAILS}, seed 0" in done.err
    assert "has not finished its first seed" in cli("compare", SKILL, "--show").err


@pytest.mark.parametrize(("stop", "status", "lost"), [(signal.SIGKILL, -9, WORKERS), (signal.SIGINT, 130, 0)])
def test_a_resume_keeps_what_was_bought_and_ends_the_same(make, server, models, stop, status, lost):
    whole = make("whole").compare(SKILL, 40, optimizers=["gepa", SPENDS], seeds=2)
    calls, workspace, numbers = len(paid(server)), make(), count(1)
    server.requests.clear()

    def interrupt(request):
        if next(numbers) == calls - 10:
            time.sleep(1.3)
            process.send_signal(stop)
        return write(request)

    models.writer = interrupt
    words = ["compare", SKILL, "--optimizers", f"gepa,{SPENDS}", "--budget", "40", "--seeds", "2", "-w", workspace.root]
    process = subprocess.Popen([sys.executable, "-m", "burnish", *words], stderr=subprocess.PIPE, text=True)
    _, said = process.communicate(timeout=120)
    assert (process.returncode, "Traceback" in said, f"compare {SKILL} --resume" in said) == (status, False, not lost)
    so_far = workspace.comparison(SKILL)
    assert (so_far.seeds, so_far.seeds_left, [len(arm.runs) for arm in so_far.arms.values()]) == ((0,), (1,), [1, 1])
    events = []
    result = workspace.compare(SKILL, resume=True, on_event=events.append)
    assert figures(result) == figures(whole)
    assert calls <= len(paid(server)) <= calls + lost
    assert [(event.optimizer, event.seed) for event in events if isinstance(event, RunEnded)] == [(SPENDS, 1)]
    assert [run.resumed for run in result.arms[SPENDS].runs] == [False, True]
    assert result.arms[SPENDS].runs[1].seconds >= 1


def stop_at_round(number):
    def listen(event):
        if isinstance(event, RoundEnded) and event.round == number:
            raise KeyboardInterrupt

    return listen


def test_the_seconds_of_a_resumed_run_leave_out_the_pause_and_the_replay(workspace, monkeypatch):
    clock = [0]

    def a_second_a_round(event):
        clock[0] += isinstance(event, RoundEnded)

    monkeypatch.setattr("burnish.experiments.comparison.meters.monotonic", lambda: clock[0])
    whole = workspace.compare(SKILL, 30, optimizers=[SPENDS], seeds=1, on_event=a_second_a_round)
    with pytest.raises(KeyboardInterrupt):
        workspace.compare(
            SKILL, 30, optimizers=[SPENDS], seeds=1, on_event=lambda e: (a_second_a_round(e), stop_at_round(8)(e))
        )
    clock[0] += 1000
    resumed = workspace.compare(SKILL, resume=True, on_event=a_second_a_round)
    assert resumed.arms[SPENDS].seconds == whole.arms[SPENDS].seconds == 13


def test_a_resume_refuses_changed_terms_and_says_which(workspace):
    with pytest.raises(KeyboardInterrupt):
        workspace.compare(SKILL, 30, optimizers=[SPENDS], on_event=stop_at_round(1))
    with pytest.raises(burnish.InputError, match="no unfinished run"):
        workspace.evolve(SKILL, resume=True)
    change(eval_file(workspace), "max_words: 12", "max_words: 13")
    with pytest.raises(burnish.RefusedError, match="--optimizers; --seeds; the checks"):
        workspace.compare(SKILL, 30, optimizers=[IDLES], seeds=2, resume=True)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= dict(attributes).keys()

    def handle_data(self, data):
        self.text += data


def test_the_report_loads_nothing_and_text_stays_text(make):
    body = "Describe the <mark>venue</mark> & its food. </pre><script>1</script> {{ 1 + 1 }}\n"
    workspace = make(body=body)
    result = workspace.compare(SKILL, 40, optimizers=["gepa", IDLES], seeds=2)
    page = Page(result.report_path)
    assert Path(result.report_path).parent == workspace.root / ".burnish" / "reports"
    assert all(text in page.text for text in (body, result.arms["gepa"].runs[0].text, "flattering", "unknown", "40/40"))
    assert "svg" in page.tags
    assert not (page.tags & {"mark", "script", "link", "img"} or page.attributes & {"src", "href"})
    assert not re.search(r"url\(|@import|\$0|None", page.text)


def test_both_tables_export_as_csv_in_which_no_text_is_a_formula(make, cli):
    cases = [case | {"id": f"{'=+-@'[n % 4]}{n}, 한"} for n, case in enumerate(make_cases())]
    make(cases=cases, model={"price": {"input": 1, "output": 2}})
    cli("compare", SKILL, "--optimizers", f"{SPENDS},{KNOWS}", "--budget", 30, "--seeds", 2, "--csv", "runs.csv")
    cli("compare", SKILL, "--show", "--scores-csv", "out/scores.csv")
    runs, scores = rows("runs.csv"), rows("out/scores.csv")
    assert [(row["arm"], row["seed"], row["test"]) for row in runs[2:]] == [
        (KNOWS, "0", "1.0"),
        (KNOWS, "1", "1.0"),
        ("live", "", "0.25"),
    ]
    assert list(scores[0]) == ["arm", "seed", "candidate", "case", "split", "repeat", "score", "tokens", "seconds"]
    for run in runs[:-1]:
        own = [row for row in scores if (row["arm"], row["seed"]) == (run["arm"], run["seed"])]
        assert (len(own), sum(int(row["tokens"]) for row in own)) == (int(run["rollouts"]), int(run["tokens_writer"]))
        assert float(run["cost"]) > 0
    assert {row["split"] for row in scores} == {"train", "val"}
    assert all(re.fullmatch(r"'[-=+@]\d+, 한", row["case"]) for row in scores)


def test_mlflow_gets_a_parent_with_a_child_for_each_arm_and_seed(make):
    from mlflow import MlflowClient

    workspace = make(config={"tracking": {"enabled": True}})
    result = workspace.compare(SKILL, 40, optimizers=["gepa", IDLES], seeds=2)
    client = MlflowClient(workspace.tracker.uri, workspace.tracker.uri)
    runs = {run.info.run_name: run for run in client.search_runs([client.get_experiment_by_name(SKILL).experiment_id])}
    parent = runs.pop(result.run)
    assert set(runs) == {f"{arm}, seed {seed}" for arm in result.arms for seed in (0, 1)}
    assert {run.data.tags["mlflow.parentRunId"] for run in runs.values()} == {parent.info.run_id}
    assert {run.info.status for run in (parent, *runs.values())} == {"FINISHED"}
    assert (parent.data.metrics["gepa/test"], parent.data.metrics["arms_py_Idles/difference"]) == (1, -0.75)
    child = runs["gepa, seed 1"]
    assert (child.data.params["seed"], child.data.metrics["test_candidate"]) == ("1", 1)
    history = client.get_metric_history(child.info.run_id, "best_score")
    assert sorted(point.value for point in history) == [point.estimate for point in result.arms["gepa"].runs[1].curve]
    assert len(client.list_artifacts(child.info.run_id, "candidates")) == 2


def test_an_arm_that_needs_the_reflector_is_refused_without_it_before_any_call(workspace, server):
    with pytest.raises(burnish.InputError, match="gepa-stock: This optimizer needs the reflector"):
        workspace.compare(SKILL, 60, optimizers=["gepa-edits", "gepa-stock"], sources=["checks"])
    assert not server.requests


@pytest.mark.parametrize("name", ["evals/blurb/cases.jsonl", "skills/blurb/SKILL.md", "burnish.yaml"])
def test_no_output_overwrites_a_file_of_the_workspace(workspace, name):
    path = workspace.root / name
    before = path.read_bytes()
    for write_there in (lambda: workspace.compare(SKILL, 60, csv=path), lambda: workspace.export("run", path)):
        with pytest.raises(burnish.InputError, match="one of the workspace's own files"):
            write_there()
    assert path.read_bytes() == before


def test_an_arm_whose_every_reflection_was_unusable_does_not_lose_in_silence(workspace, models):
    models.reflector = lambda request: "???"
    result = workspace.compare(SKILL, 60, optimizers=["gepa-stock"], seeds=1)
    assert any(warning.startswith("gepa-stock kept the live skill with seed 0. ") for warning in result.warnings)
