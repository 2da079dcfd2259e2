import re
from itertools import count
from pathlib import Path
from zlib import crc32

import numpy as np
import pytest

import burnish
from burnish.optimizers.frontier import Standing, case_frontier, trade_offs
from burnish.optimizers.gepa_edits.credit import Credit
from burnish.optimizers.gepa_edits.pace import Pace
from burnish.records import Candidate
from tests.world import BODY, CHECKS, HEAD, SKILL, edits, eval_file, make_cases, skill_file, venue, write

RULES = ["Include all facts.", "Never write slop.", "Use at most a few words."]


def body_of(report):
    return Path(report.candidate_path).read_text().removeprefix(HEAD)


def instructions(request):
    return re.search(r"<instructions>\n(.*)\n</instructions>", request.user, re.DOTALL)[1]


def evolve(workspace, budget=200, **options):
    return workspace.evolve(SKILL, budget, sources=["reflector"], **options)


def test_of_edits_proposed_together_only_those_that_help_are_kept(workspace, models):
    models.reflector = lambda request: edits("Ramble.", *RULES, "Be kind to all.")
    models.writer = lambda request: write(request) + " on" * 12 * ("Ramble." in request.system)
    report = evolve(workspace, 300)
    assert (report.optimizer, report.outcome, report.test.candidate) == ("gepa-edits", "improved", 1)
    assert [edit.text for edit in report.edits] == RULES
    assert all(edit.gain > 0.05 for edit in report.edits)


def test_only_the_live_skill_and_the_finalists_meet_the_validation_cases(workspace, models, server):
    models.reflector = lambda request: edits(next((rule for rule in RULES if rule not in instructions(request)), "Hm."))
    report = evolve(workspace)
    val = {case["input"] for case in make_cases() if case["split"] == "val"}
    assert {request.system for request in server.to("writer") if request.user in val} == {BODY, body_of(report)}
    assert len({request.system for request in server.to("writer")}) > 3
    assert len(server.to("reflector")) == 3  # drafts that went without a rule, to weigh it, are no failures to mend
    assert not any(text in request.user for text in val for request in server.to("reflector"))


def test_a_seed_that_is_wrong_throughout_is_rewritten(make, models):
    rewrite = {"action": "rewrite", "text": " ".join(["Describe the venue.", *RULES])}
    models.reflector = lambda request: edits(rewrite if '"rewrite"' in request.user else "Be kind.")
    models.writer = lambda request: "Roses are charming." if "poem" in request.system else write(request)
    workspace = make(body="Write a poem.\n\nThe poem must rhyme.\n")
    assert body_of(evolve(workspace)) == rewrite["text"] + "\n"
    assert evolve(workspace, optimizer="gepa").outcome == "no_gain"


def test_a_harmful_line_of_the_seed_is_deleted_and_the_rest_is_kept_byte_for_byte(make, models):
    kept = f"Describe  the venue. \r\n{' '.join(RULES)}\r\n"
    models.reflector = lambda request: edits({"action": "delete", "old": "Ramble."})
    models.writer = lambda request: write(request) + " on" * 12 * ("Ramble." in request.system)
    report = evolve(make(body=f"- Ramble.\r\n{kept}"))
    assert Path(report.candidate_path).read_bytes() == (HEAD + kept).encode()


def test_a_better_wording_takes_the_place_of_an_earlier_edit(workspace, models):
    better = {"action": "replace", "old": "Include all facts.", "text": "Include all facts. Never write slop."}
    models.reflector = lambda request: edits(better if f"{RULES[0]}\n" in f"{instructions(request)}\n" else RULES[0])
    assert body_of(evolve(workspace)) == f"{BODY}\n## Rules\n\n- {better['text']}\n"


def test_edits_that_fit_alone_and_not_together_never_pass_the_size_cap(make, models, server):
    models.reflector = lambda request: edits(*reversed(RULES))
    report = evolve(make(guards={"max_chars": 60}, checks=[CHECKS[0] | {"weight": 6}, *CHECKS[1:]]))
    assert [edit.text for edit in report.edits] == RULES[:1]  # the one that is worth most
    assert max(len(request.system) for request in server.to("writer")) <= 60


def test_a_source_that_wins_nothing_is_asked_less_and_less():
    pace, asked = Pace(["reflector", "checks"]), []
    for round in range(12):
        asked.append(due := pace.due(round, np.array([0.1, -0.01])))
        pace.note({source: [int(source == "reflector")] for source in due})
    assert [round for round, due in enumerate(asked) if "reflector" in due] == [0, 2, 5, 10]
    assert all("checks" in due for due in asked)


def test_a_skill_with_no_fault_costs_a_small_part_of_a_large_budget(make, server):
    report = evolve(make(body=" ".join(RULES)), 5000)
    assert (report.outcome, server.to("reflector")) == ("no_gain", [])
    assert report.rollouts.search == 20 + 12


def test_a_cap_on_tokens_still_leaves_room_to_validate_and_prove(make, models, server):
    numbers = count()
    models.reflector = lambda request: edits(RULES[0], f"Mind point {next(numbers)} too.")
    workspace = make(model={"max_tokens": 60})
    free = evolve(make("free", model={"max_tokens": 60}), 1000)
    cap, server.tokens = sum(usage.tokens for usage in free.usage.values()) * 3 // 4, 0
    report = evolve(workspace, 1000, max_tokens=cap)
    assert (report.outcome, report.rollouts.search < free.rollouts.search) == ("improved", True)
    assert server.tokens <= cap


@pytest.fixture
def with_a_dear_rule(make, models):
    """The long rule mends one case in four, by a little."""
    dear = "Use at most a few words, " + "and then fewer, " * 100 + "please."
    models.reflector = lambda request: edits(RULES[0], dear)

    def writer(request):
        long = crc32(request.user.encode()) % 4 == 0 and "Use at most" not in request.system
        return write(request).replace("and on ", "").replace("that is charming", "") + " on" * 12 * long

    models.writer = writer
    return make(cases=make_cases(40, 24, 40))


def test_a_cheaper_candidate_on_the_frontier_can_be_proved_and_promoted(with_a_dear_rule, cli):
    said = cli("evolve", SKILL, "--budget", 400, "--sources", "reflector").out
    best, cheaper = re.findall(r"(\w+)  (\d\.\d\d) +([\d,]+) tokens", said)[:2]
    assert float(best[1]) > float(cheaper[1]) and int(best[2]) > 5 * int(cheaper[2])
    wrong = cli("evolve", SKILL, "--candidate", "nothing")
    assert (wrong.status, "has no candidate 'nothing'" in wrong.err) == (2, True)
    report = cli("evolve", SKILL, "--candidate", cheaper[0], "--json").json
    assert (report["outcome"], report["rollouts"]["search"], report["test"]["look"]) == ("improved", 0, 2)
    assert cli("promote", SKILL).status == 0
    assert skill_file(with_a_dear_rule).read_text() == f"{HEAD}{BODY}\n## Rules\n\n- {RULES[0]}\n"


def test_the_live_skill_is_no_candidate_to_prove(workspace):
    (live,) = (one for one in workspace.evolve(SKILL, 120).frontier if one.role == "live")
    with pytest.raises(burnish.InputError, match="did not beat the live skill"):
        workspace.evolve(SKILL, candidate=live.id)


def test_the_frontier_keeps_what_leads_on_a_case_or_is_cheaper_or_clearly_faster():
    table = {"all-round": {"a": 1, "b": 0.5}, "specialist": {"a": 0, "b": 1}, "second": {"a": 0.9, "b": 0.4}}
    assert case_frontier(table, {"all-round": 0.75, "specialist": 0.5, "second": 0.65}) == ["all-round", "specialist"]
    figures = {"best": (0.9, 100, 1), "cheap": (0.5, 50, 1), "fast": (0.5, 100, 0.5), "hardly": (0.8, 100, 0.9)}
    standings = [Standing(Candidate({"body": name}), *each, best_on=0) for name, each in figures.items()]
    assert [one.candidate.components["body"] for one in trade_offs(standings)] == ["best", "cheap", "fast"]


def test_credit_tells_apart_edits_that_were_run_together_on_cases_of_unlike_ease():
    random, truth = np.random.default_rng(0), np.array([0.15, 0, -0.1])
    ease, credit = random.uniform(0.2, 0.7, 30), Credit(np.ones(30))
    credit.add_edits([("reflector", 0)] * 3, np.full((3, 30), 0.5))
    cells = [({*np.flatnonzero(random.random(3) < 0.7)}, case) for case in [*range(30)] * 10]
    credit.observe(cells, [ease[case] + truth[[*some]].sum() + random.normal(0, 0.1) for some, case in cells])
    assert credit.gains == pytest.approx(truth, abs=0.03)
    assert credit.noise**0.5 == pytest.approx(0.1, abs=0.02)
    assert all(credit.doubts < 0.04)


def test_a_small_reflector_s_answer_to_one_case_does_not_become_a_rule(make, models, server):
    def reflect(request):
        name = re.search(r"name\[(.*?)\]", request.user)[1]
        return edits(f"Include all facts about {name}.", RULES[1])

    models.reflector = reflect
    cases = [case | {"input": case["input"].replace("Venue", "Venue 10")} for case in make_cases()]
    assert [edit.text for edit in evolve(make(cases=cases, model={"small": True})).edits] == [RULES[1]]
    assert server.to("reflector")[0].user.count("<failure") == 3


def test_a_rare_fault_is_shown_to_the_reflector_beside_a_common_one(make, models, server):
    cases = [case | ({"facts": ["owner"]} if n == 7 else {}) for n, case in enumerate(make_cases(train=100))]
    workspace = make(cases=cases, body=f"{RULES[0]} {RULES[2]}")
    evolve(workspace, 7000)
    shown = server.to("reflector")[0].user
    assert (shown.count("<failure"), shown.count("Feedback: ")) == (40, 40)
    assert "owner" in shown


def test_a_harmful_edit_cannot_ride_along_with_one_that_wins_much(make, models):
    models.reflector = lambda request: edits(RULES[0], "Ramble.")
    models.writer = lambda request: (
        f"{request.user * (RULES[0] in request.system)} " + "on " * 12 * ("Ramble." in request.system)
    )
    (edit,) = evolve(make(checks=[CHECKS[0] | {"weight": 3}, CHECKS[2]]), 600).edits
    assert (edit.text, edit.gain) == (RULES[0], pytest.approx(0.75, abs=0.25))


def test_a_rewrite_does_not_undo_the_fixes_that_it_leaves_out(workspace, models):
    models.reflector = lambda request: edits({"action": "rewrite", "text": f"Describe it well. {RULES[0]}"})
    assert workspace.evolve(SKILL, 300, sources=["checks", "reflector"]).test.candidate == 1


def test_a_rewrite_can_be_rewritten_and_then_edited(workspace, models):
    steps = {
        BODY.strip(): {"action": "rewrite", "text": RULES[0]},
        RULES[0]: {"action": "rewrite", "text": f"{RULES[0]} {RULES[1]} Go on."},
        f"{RULES[0]} {RULES[1]} Go on.": {"action": "replace", "old": "Go on.", "text": RULES[2]},
    }
    models.reflector = lambda request: edits(steps.get(instructions(request), "Be kind."))
    assert body_of(evolve(workspace, 300)) == " ".join(RULES) + "\n"


def test_an_edit_of_an_edit_keeps_the_list_around_it(make, models):
    first = {"action": "replace", "old": "2. Write.", "text": f"2. Write.\n   - {RULES[0]}\n   - Go on."}
    second = {"action": "replace", "old": "Go on.", "text": RULES[1]}
    models.reflector = lambda request: edits(second if "Go on." in instructions(request) else first)
    report = evolve(make(body="1. Read.\n2. Write.\n3. Send.\n"))
    assert body_of(report) == f"1. Read.\n2. Write.\n   - {RULES[0]}\n   - {RULES[1]}\n3. Send.\n"


def test_a_rule_with_no_text_is_not_tried(workspace, models, server):
    models.reflector = lambda request: edits({"action": "add"}, " ", RULES[0])
    evolve(workspace)
    assert {request.system for request in server.to("writer")} == {BODY, f"{BODY}\n## Rules\n\n- {RULES[0]}\n"}


def test_a_rule_that_a_draft_for_a_user_echoes_is_not_taken_for_that_user_s_text(make, models):
    rule, workspace = "Include all facts, and say: please contact our billing team today.", make(cases=[], retries=0)
    eval_file(workspace, "cases.jsonl").unlink()
    workspace.run_batch(SKILL, [venue(n) for n in range(60)])
    echoed_for = []

    def writer(request):
        echoed_for.extend([request.user] * (rule in request.system and not echoed_for))
        return write(request) + " Please contact our billing team today." * (request.user in echoed_for)

    models.writer, models.reflector = writer, lambda request: edits(rule)
    assert [edit.text for edit in evolve(workspace, 300).edits] == [rule]


def test_under_a_cap_that_no_reflection_fits_in_the_free_edits_still_win(make, server):
    workspace = make(model={"max_tokens": 60})
    reserved = workspace.dry_run(SKILL, 300).reserved_for_test.tokens
    assert workspace.evolve(SKILL, 300, max_tokens=reserved + 9000).outcome == "improved"
    assert not server.to("reflector")
    assert "cut short by the cap of" in evolve(workspace, 300, max_tokens=reserved + 2000).reason


def test_pinned_cases_do_not_use_up_the_only_proposal(make):
    cases = [case | {"pinned": number < 3} for number, case in enumerate(make_cases())]
    assert make(cases=cases).evolve(SKILL, 30).outcome == "improved"


def test_a_retest_that_cannot_be_finished_or_is_given_a_search_spends_no_look(workspace):
    workspace.evolve(SKILL, 120)
    with pytest.raises(burnish.InputError, match="The sealed test could pass the cap"):
        workspace.evolve(SKILL, retest=True, max_tokens=2000)
    with pytest.raises(burnish.InputError, match="takes no --budget"):
        workspace.evolve(SKILL, 120, retest=True)
    assert workspace.dry_run(SKILL, 120).look == 2


def test_amid_noise_few_idle_lines_that_name_no_failure_are_kept(make, models):
    numbers = count()
    models.reflector = lambda request: edits(*(f"Mind point {next(numbers)}." for _ in range(3)))
    models.writer = lambda request: write(request) + " charming" * (crc32(request.text.encode()) % 2)
    reports = [make(str(seed)).evolve(SKILL, 200, seed=seed, sources=["checks", "reflector"]) for seed in range(3)]
    kept = sum(edit.source == "reflector" for report in reports for edit in report.edits)
    assert kept <= next(numbers) / 8


def test_the_writer_s_own_passing_drafts_are_shown_before_others_prose(make, models):
    cases = [case | {"expected": f"You will like this one, which is {case['input']}."} for case in make_cases()]
    models.writer = lambda r: r.user if "Output: " in r.system or "Thai" in r.user else write(r)
    report = make(cases=cases).evolve(SKILL, 120, sources=["examples"])
    assert {edit.reason.rpartition(" ")[0] for edit in report.edits} == {"a passing draft for train case"}
