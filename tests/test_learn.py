"""`learn` and `failures`, on imported conversations."""

import json
import re
import shutil
from itertools import count

import pytest
import yaml

import burnish
from burnish.ledger.imports import NO_SKILL
from tests import world
from tests.test_targets import TOOLS, add_target
from tests.world import SKILL, as_lines, edits, vote

WORDS = [
    "apples",
    "boats",
    "clocks",
    "dogs",
    "eggs",
    "fences",
    "gardens",
    "hats",
    "islands",
    "jars",
    "kites",
    "lamps",
    "maps",
    "nails",
    "ovens",
    "pens",
]
NAME = "write-changelog"
DRAFT = {"name": NAME, "description": "Writes a changelog entry.", "instructions": "Begin with a verb."}
CHECKS = {"questions": [{"ask": "Does it begin with a verb?", "fix": "Open on a verb."}], "max_words": 30}


def conversation(request, reply="It was changed.", *later):
    said = [request, reply, *later]
    return {"messages": [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)]}


def bring(workspace, rows, skill=None):
    (workspace.root / "log.jsonl").write_text(as_lines(rows))
    return workspace.import_traces(workspace.root / "log.jsonl", skill)


class Author:
    """The reflector, by what it is asked to write."""

    def __init__(self):
        self.skills, self.checks, self.numbers = [DRAFT], CHECKS, count()
        self.request = lambda n: f"Note the fix to {WORDS[n % 16]} in {WORDS[n // 16 % 16]} part{n} item{n}"

    def __call__(self, request):
        if request.system.startswith("You sort"):
            groups = re.findall(r"<group (\d+).*?\n(.*?)</group>", request.user, re.DOTALL)
            return json.dumps(
                {"tasks": [[int(number) for number, text in groups if "changelog" in text or "notes" in text]]}
            )
        if request.system.startswith("You write a skill"):
            return json.dumps(self.skills.pop(0) if len(self.skills) > 1 else self.skills[0])
        if request.system.startswith("You write the checks"):
            return json.dumps(self.checks)
        if request.system.startswith("You write test"):
            return json.dumps({"requests": [self.request(next(self.numbers)) for _ in range(20)]})
        return edits("Be kind.")


@pytest.fixture
def author(models):
    models.reflector = Author()
    models.writer = lambda request: "Fix it." if "verb" in request.system else "It was changed."
    models.judge = lambda request: vote("yes" if "Fix it." in request.user else "no")
    return models.reflector


@pytest.fixture
def used(workspace, author):
    again = "No, that's wrong. Begin the entry with a verb, as Zorbatron Ltd does."
    rows = [
        conversation(f"Write a changelog entry for the {word} patch", "It was changed.", again, "Ok.") for word in WORDS
    ]
    rows += [conversation(f"Release notes please, on {word}") for word in WORDS[:4]]
    bring(workspace, [*rows, conversation("What is the capital of Peru?"), conversation("Tell me a joke about owls")])
    return workspace


def cases_of(workspace, name):
    return [json.loads(line) for line in (workspace.root / "evals" / name / "cases.jsonl").read_text().splitlines()]


def test_a_task_that_recurs_becomes_a_skill_only_by_beating_no_skill(used, cli, server):
    (lesson,) = cli("learn", "--cases", 40, "--json").json["lessons"]
    assert (lesson["outcome"], lesson["skill"], lesson["conversations"], lesson["generated"]) == ("skill", NAME, 20, 40)
    file = used.root / "skills" / NAME / "SKILL.md"
    assert not file.parent.exists()
    assert cli("promote", NAME).status == 3
    assert {case["generated_by"] for case in cases_of(used, NAME)} == {"openai/reflector"}
    assert "model-generated" in cli("eval", NAME).out

    report = used.evolve(NAME, 80)
    assert (report.outcome, report.test.live, report.test.candidate) == ("improved", 0.5, 1)
    assert 0 < report.test.generated < report.test.total
    assert f"{report.test.generated} of the {report.test.total} cases are model-generated" in report.reason
    assert {request.system for request in server.to("writer")} >= {"", "Begin with a verb.\n"}
    assert used.promote(NAME).proven
    _, head, body = file.read_text().split("---\n")
    assert yaml.safe_load(head) == {
        **{key: DRAFT[key] for key in ("name", "description")},
        "metadata": {"generated_by": "openai/reflector"},
    }
    assert body == "Begin with a verb.\n"
    assert "model-generated" in cli("history", NAME).out
    assert "no skill" in cli("rollback", NAME).out
    assert not file.parent.exists()


def test_a_draft_that_is_no_better_than_no_skill_is_refused(used, models):
    used.learn(cases=40)
    models.writer = lambda request: "Fix it."
    assert used.evolve(NAME, 80).outcome == "no_gain"
    with pytest.raises(burnish.RefusedError):
        used.promote(NAME)
    assert used.skills() == [SKILL]


def test_the_author_reads_no_request_that_will_judge_its_work(used, server):
    used.learn(cases=20)
    read = "".join(request.text for request in server.to("reflector") if not request.system.startswith("You sort"))
    sealed = [case.text for case in used.retire(NAME) if case.origin == "production"]
    assert sealed
    assert "changelog entry for the" in read
    assert not [text for text in sealed if text in read]


def test_nothing_private_reaches_a_drafted_file(used, author, server):
    author.skills = [DRAFT | {"instructions": "Write as Zorbatron does."}, DRAFT | {"name": "Bad Name"}, DRAFT]
    author.request = lambda n: f"Note fix{n} of part{n} for {'Zorbatron' if n % 2 else 'us'}"
    (lesson,) = used.learn(cases=20).lessons
    assert lesson.generated == 20
    assert not [path for path in lesson.files if "zorbatron" in path.read_text().lower()]
    assert any('it copies "zorbatron"' in request.user for request in server.to("reflector"))


def test_an_author_that_gives_nothing_usable_leaves_no_file(used, author, cli):
    author.checks = {"questions": [{"ask": "Does it cite http://example.com/x?", "fix": "Cite it."}]}
    done = cli("learn")
    assert (done.status, "no usable checks in 3 tries: it adds a URL" in done.out) == (1, True)
    assert used.names() == [SKILL]
    assert not (used.root / "evals" / NAME).exists()


def test_generated_cases_repeat_neither_each_other_nor_a_real_request(used, author):
    again = ["Describe the outage of the billing service today", "describe the OUTAGE of the billing service  today"]
    again += [
        "Describe the outage of the billing service today, now",
        "Release notes please, on apples",
        "Sum up a tax fix",
    ]
    author.request = lambda n: again[n % 5]
    used.learn(cases=20)
    assert [case["input"] for case in cases_of(used, NAME)] == [again[0], again[4]]


def test_learning_twice_drafts_nothing_twice_and_later_requests_join_the_draft(used):
    files = {path: path.read_bytes() for path in used.learn(cases=20).lessons[0].files}
    assert used.import_traces(used.root / "log.jsonl").imported == 0
    assert used.learn().lessons == []
    bring(used, [conversation(f"Write a changelog entry about our {word}") for word in WORDS])
    assert [(lesson.outcome, lesson.skill) for lesson in used.learn().lessons] == [("covered", NAME)]
    assert used.status(NAME).traces == 36
    assert {path: path.read_bytes() for path in files} == files


def test_a_dry_run_lists_the_tasks_and_calls_no_model(used, server):
    found = used.learn(dry_run=True).lessons
    assert any("changelog" in lesson.about and lesson.conversations == 16 for lesson in found)
    assert not server.requests
    assert used.status(NO_SKILL).traces == 38


def test_a_skill_with_no_eval_gets_checks_and_cases_and_none_are_overwritten(workspace, author, cli):
    assert "has checks and cases already" in cli("learn", SKILL).err
    shutil.rmtree(workspace.root / "evals")
    assert "burnish learn blurb" in cli("eval", SKILL).err
    assert cli("learn", SKILL, "--cases", 30).status == 0
    assert list(workspace.judge(SKILL).checks) == ["rubric", "length"]
    measured = workspace.eval(SKILL)
    assert measured.generated == measured.total > 10


def test_tools_get_cases_for_each_of_them(workspace, author):
    add_target(workspace, "kit", {"kind": "tools", "file": "tools.json"}, [], {"tools.json": TOOLS})
    (workspace.root / "evals/kit/cases.jsonl").unlink()
    workspace.learn("kit", cases=20)
    assert [case["expected"] for case in cases_of(workspace, "kit")] == ["weather"] * 10 + ["news"] * 10


def test_imported_traces_are_judged_once_and_their_failures_grouped(make, cli, server):
    workspace = make(checks=[*world.CHECKS[1:], world.RUBRIC | {"votes": 1}, {"kind": "exact_match"}])
    rows = [conversation(world.venue(100 + n), "A charming place.") for n in range(12)]
    rows += [conversation(world.venue(200 + n), "Long. " * 20) for n in range(5)]
    rows += [
        conversation(world.venue(300), "Fine.", "No, that's wrong, it is Greek.", "Sorry."),
        conversation("Hi", "Fine."),
    ]
    bring(workspace, rows, SKILL)
    before = workspace.failures(SKILL)
    assert (before.failed, before.unmeasured, [cause.check for cause in before.causes]) == (1, 19, ["correction"])
    found = cli("failures", SKILL, "--judge", "--json").json
    causes = [(cause["check"], cause["traces"]) for cause in found["causes"]]
    assert (found["judged"], causes) == (20, [("banned_phrases", 12), ("length", 5), ("correction", 1)])
    assert workspace.status(SKILL).rejection_rate == 18 / 20
    paid = len(server.to("judge"))
    assert (workspace.failures(SKILL, judge=True).judged, len(server.to("judge"))) == (0, paid)

    world.change(world.eval_file(workspace), "max_words: 12", "max_words: 50")
    assert [cause.check for cause in workspace.failures(SKILL, judge=True).causes] == ["banned_phrases", "correction"]
    shown = {name for cause in workspace.failures(SKILL).causes for name in cause.examples}
    world.change(world.eval_file(workspace), "- kind: exact_match\n", "")
    sealed = {case.id.removeprefix("trace-") for case in workspace.retire(SKILL)}
    assert shown
    assert not shown & sealed


def test_inputs_that_the_cases_file_seals_are_neither_quoted_nor_learnt_from(workspace, author, server):
    sealed = [case["input"] for case in world.make_cases() if case["split"] == "test"]
    bring(workspace, [conversation(text, "A charming place.") for text in sealed], SKILL)
    found = workspace.failures(SKILL, judge=True)
    assert (found.failed, {cause.examples for cause in found.causes}) == (20, {()})
    world.eval_file(workspace).unlink()
    workspace.learn(SKILL)
    assert "Venue" not in "".join(request.text for request in server.requests)
    assert workspace.dry_run(SKILL, 100).cases["test"] == 20


def test_a_draft_that_was_rolled_back_waits_until_it_is_edited(used):
    world.change(used.root / "burnish.yaml", "tracking:", "watch: {promote: live, budget: 80}\ntracking:")
    used.learn(cases=40)
    assert used.watch().skills[NAME].state == "promoted"
    used.rollback(NAME)
    assert used.watch().skills[NAME].state == "withdrawn"
    world.change(used.root / "drafts" / NAME / "SKILL.md", "a verb.", "one verb.")
    with pytest.raises(burnish.RefusedError, match="these changed: the draft"):
        used.promote(NAME, used.history(NAME)[1].run)
    assert used.watch().skills[NAME].state == "promoted"
