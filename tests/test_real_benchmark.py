import json
from itertools import pairwise

import pytest

import burnish
from benchmarks.harness import read_lines, read_set
from benchmarks.real.__main__ import main
from benchmarks.real.tables import ARMS, SEEDS, TUNED_ON, report
from benchmarks.real.tasks import DART, E2E, SIZES
from tests.server import Answer

FACTS = {
    "name": "The Mill",
    "eatType": "pub",
    "food": "French",
    "priceRange": "less than £20",
    "customer rating": "high",
    "area": "riverside",
    "familyFriendly": "no",
    "near": "Raja Indian Cuisine",
}
VENUE = {"input": ", ".join(f"{key}[{value}]" for key, value in FACTS.items()), "facts": FACTS}
GOOD = "The Mill is a cheap, highly rated French pub by the river, near Raja Indian Cuisine. It isn't kid friendly."
TRIPLES = {"input": "Baiti | POPULATION | 1,572", "facts": [["Baiti", "POPULATION", "1,572"]]}


def faults(task, case, draft):
    return {finding.check for finding in burnish.Judge(task.checks)(case, draft).faults}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", set()),
        ("cheap, highly rated", "low-priced, top rated", set()),
        ("isn't kid friendly", "is for adults only", set()),
        ("cheap, ", "", {"every_fact"}),
        ("French ", "", {"every_fact"}),
        ("isn't", "is", {"every_fact", "nothing_invented"}),
        ("cheap, highly rated", "high priced, low rated", {"every_fact", "nothing_invented"}),
        ("French", "French and Indian", {"nothing_invented"}),
        ("the river", "the river in the city centre", {"nothing_invented"}),
        ("friendly.", "friendly. It serves 40 dishes.", {"nothing_invented"}),
        ("Cuisine", "Cuisine and Burger King", {"no_additions"}),
        ("pub", "pub with a cozy terrace", {"no_additions"}),
    ],
)
def test_the_venue_judge_names_each_kind_of_fault(old, new, expected):
    assert faults(E2E, VENUE, GOOD.replace(old, new)) == expected


@pytest.mark.parametrize(
    ("draft", "expected"),
    [
        ("Baiti has a population of 1572.", set()),
        ("It has a population of 1,572.", {"every_fact"}),
        ("Baiti has a population of 1,752.", {"every_fact", "nothing_invented"}),
        ("Baiti, in Nauru, has a population of 1,572.", {"nothing_invented"}),
        ("Baiti is a lovely village with a population of 1,572.", {"no_additions"}),
        (TRIPLES["input"], {"prose"}),
        ("Baiti, 1,572", {"prose"}),
    ],
)
def test_the_triples_judge_names_each_kind_of_fault(draft, expected):
    assert faults(DART, TRIPLES, draft) == expected


def test_people_can_pass_the_venue_judge_but_not_with_another_venues_text(reference_data):
    rows, judge = (
        [r for r in read_set(reference_data, "e2e_nlg") if r["split"] == "val"][:60],
        burnish.Judge(E2E.checks),
    )

    def passes(row, texts):
        return any(judge({"input": row["input"], "facts": row["facts"]}, text).score == 1 for text in texts)

    assert sum(passes(row, row["references"]) for row in rows) >= 0.8 * len(rows)
    assert not any(passes(row, other["references"]) for row, other in pairwise(rows))


def test_a_run_that_stopped_goes_on_and_is_recorded_once_without_unlicensed_text(tmp_path, models, server, capsys):
    rows = [
        {"id": f"{split}{n}", "group": f"{split}{n}", "split": split, "input": f"Who is {split} {n}?", "label": "human"}
        for split, size in SIZES.items()
        for n in range(size)
    ]
    (tmp_path / "trec").mkdir()
    (tmp_path / "trec" / "data.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    results, model = tmp_path / "results.jsonl", json.dumps({"model": "openai/writer", "api_base": server.url})
    options = ["--tasks", "trec", "--arms", "gepa", "--seeds", "0", "--writer", model, "--reflector", model]
    arguments = [str(tmp_path), *options, "--results", str(results), "--work", str(tmp_path / "work")]
    models.writer = lambda _: "human" if len(server.requests) < 60 else Answer("no", 401)
    with pytest.raises(SystemExit, match="refused the key"):
        main(arguments)
    models.writer = lambda _: "human"
    for _ in range(2):
        with pytest.raises(SystemExit):
            main(arguments)
    (result,) = read_lines(results)
    assert (result["scores"], result["text"]) == ([1] * 100, None)
    assert sum("Who is test" in request.user for request in server.requests) < 150
    assert "| gepa | 100.0 (" in capsys.readouterr().out


@pytest.mark.parametrize(("ours", "met"), [(0.6, [True] * 3), (0.55, [True, True, False]), (0.4, [True, False, False])])
def test_the_goals_follow_the_paired_differences(ours, met):
    def result(task, arm, seed):
        score = ours if arm == "gepa-edits" else 0.5
        spent = dict.fromkeys(("pass_rate", "rollouts", "seconds", "length", "demos", "refused"), 0)
        run = {"task": task, "arm": arm, "seed": seed, "test": score, "scores": [score] * 9, "groups": range(9)}
        return run | spent | {"tokens": {}, "seed_skill": {"test": 0, "pass_rate": 0}}

    assert list(report([result(t, a, s) for t in TUNED_ON for a in ARMS for s in SEEDS]).values()) == met
