import json
import logging
import re
import threading
import time
from itertools import count
from pathlib import Path
from random import Random

import dspy
import gepa
import optuna
import pytest

import burnish
from burnish.errors import InputError, StoppedError
from burnish.experiments.stages import choose
from burnish.models import Budget, Model, Operation
from burnish.optimizers import Problem, load_optimizer
from burnish.optimizers.baselines.gepa_tuned import TunedGepa
from burnish.optimizers.evaluator import Evaluator
from burnish.records import Candidate, CandidateJudged, Case, Draft, RoundEnded
from burnish.skills.examples import split_examples
from tests.server import Answer
from tests.world import BODY, FOODS, HEAD, SKILL, make_cases, write

SEARCHING = ["gepa-stock", "gepa-tuned", "miprov2", "miprov2-zeroshot", "protegi"]
FAMILIES = ["gepa-stock", "miprov2", "protegi"]
ARMS = [*SEARCHING, "no-search"]
RULES = ["Include all facts.", "Never write slop.", "Use at most a few words."]
TASK = BODY.strip()
BUDGET = 60


def answering(request, text):
    """In the form that the request asks for."""
    if key := re.search(r'key "(\w+)"', request.user):
        return json.dumps({key[1]: [text]})
    field = re.search(r"Your output fields are:\s+1\. `(\w+)`", request.system)[1]
    return json.dumps({field: text}) if "JSON" in request.user[-300:] else f"<{field}>{text}</{field}>"


def reflect(request):
    """The instructions, with one more rule."""
    known = [rule for rule in RULES if rule in re.sub(r"Feedback[^}<]*", "", request.user)]
    return answering(request, " ".join([TASK, *RULES[: len(known) + 1]]))


def labelled():
    return [case | {"expected": f"Venue{n} has {FOODS[n % 5]} food."} for n, case in enumerate(make_cases(12, 6, 10))]


def body_of(report):
    return Path(report.candidate_path).read_text().removeprefix(HEAD)


def judged(events, fate):
    return [event for event in events if isinstance(event, CandidateJudged) and event.fate == fate]


@pytest.fixture(autouse=True)
def reflector(models):
    models.reflector = reflect


@pytest.fixture
def workspace(make):
    return make(cases=make_cases(12, 6, 10))


@pytest.fixture
def lm(server):
    return lambda role: dspy.LM(f"openai/{role}", api_base=server.url, api_key="no", model_type="chat", cache=False)


class Echo:
    """A runner that needs no model: a case passes if the skill has the rule that it names."""

    def __init__(self):
        self.drafts = []

    def draft(self, components, case, caller, failed):
        self.drafts.append((text := "".join(components.values()), case))
        return Draft("yes" if case.text.split()[0] in text else "no")


@pytest.fixture
def search(lm):
    """Runs an optimizer on `Echo`, and returns its choice, its events and the drafts."""

    def search(optimizer, budget, seed=BODY, train=12, val=6, origin="file", check=None, reflector=None, **caps):
        cases = [Case(f"rule{n % 6} number {n}", str(n), "yes", origin=origin) for n in range(train + val)]
        model = reflector or Model.of("reflector", lm("reflector"))
        seed = Candidate({"body": seed} if isinstance(seed, str) else seed)
        problem = Problem(seed, tuple(cases[:train]), tuple(cases[train:]), reflector=model)
        runner, events = Echo(), []
        judge = burnish.Judge([check or {"kind": "exact_match"}])
        evaluator = Evaluator(runner, judge, Operation(budget=Budget(**caps), halts=True).at("search"), 4, budget)
        optimizer = load_optimizer(optimizer, Path()) if isinstance(optimizer, str) else optimizer
        return choose(optimizer, problem, evaluator, events.append), events, runner.drafts

    return search


def add_a_rule(request):
    """Adds the rule of one of the cases shown, and now and then forgets another."""
    shown = sorted(set(re.findall(r"(rule\d) number", request.user))) or ["rule0"]
    random = Random(" ".join(re.findall(r"rule\d(?: number \d+|\.)", request.user)))
    kept = [rule for rule in re.findall(r"(rule\d)\.", request.user) if random.random() < 0.8]
    return answering(request, " ".join([TASK, *(f"{rule}." for rule in sorted({*kept, random.choice(shown)}))]))


@pytest.mark.parametrize("arm", ARMS)
def test_each_arm_improves_the_skill_within_its_budget_and_leaves_no_mark(workspace, server, capfd, recwarn, arm):
    def state():
        handlers = [handler for name in ("dspy", "optuna") for handler in logging.getLogger(name).handlers]
        histories = len(dspy.settings.trace), len(dspy.clients.base_lm.GLOBAL_HISTORY)
        return gepa.optimize, optuna.logging.get_verbosity(), [list(h.filters) for h in handlers], histories

    before, events = state(), []
    report = workspace.evolve(SKILL, BUDGET, optimizer=arm, on_event=events.append)
    assert report.outcome == "improved"
    assert len(server.to("writer")) - report.rollouts.test == report.rollouts.search <= BUDGET
    assert body_of(report).startswith(TASK)
    assert body_of(report).endswith(".\n")
    assert report.edits
    last = [event for event in events if isinstance(event, RoundEnded)][-1]
    assert (last.leader, last.rollouts) == (Candidate({"body": body_of(report)}).id, report.rollouts.search)
    assert capfd.readouterr() == ("", "")
    assert not [warning for warning in recwarn if warning.category is not ResourceWarning]
    assert state() == before


@pytest.mark.parametrize("arm", FAMILIES)
@pytest.mark.parametrize("role", ["writer", "reflector"])
def test_an_outage_stops_the_run_and_a_resume_buys_nothing_twice(make, server, models, arm, role):
    settings = {"cases": make_cases(12, 6, 10), "model": {"patience": 0}}
    whole = make("whole", **settings).evolve(SKILL, BUDGET, optimizer=arm)
    calls = {name: len(server.to(name)) for name in ("writer", "reflector")}
    answered, numbers = [], count(1)
    last = (whole.rollouts.search if role == "writer" else calls[role]) * 2 // 3

    def respond(request, down=True):
        if not request.is_probe and down and request.model == role and next(numbers) > last:
            return Answer("down", 503)
        answered.extend([] if request.is_probe else [request.model])
        return models(request)

    server.respond, workspace = respond, make(**settings)
    with pytest.raises(StoppedError, match=role):
        workspace.evolve(SKILL, BUDGET, optimizer=arm)
    server.respond = lambda request: respond(request, down=False)
    resumed = workspace.evolve(SKILL, resume=True)
    assert (resumed.edits, resumed.rollouts) == (whole.edits, whole.rollouts)
    assert {name: answered.count(name) for name in calls} == calls


def test_stock_gepa_asks_and_chooses_as_dspy_does_by_itself(search, server, models, lm):
    models.reflector = add_a_rule
    choice, _, drafts = search("gepa-stock", 90, seed=TASK)
    asked = [request.body for request in server.to("reflector")]
    server.requests.clear()

    def metric(gold, pred, trace=None, pred_name=None, pred_trace=None):
        return burnish.Judge([{"kind": "exact_match"}]).metric(gold, pred)

    models.writer = lambda r: answering(r, "yes" if re.search(r"rule\d", r.user)[0] in r.system else "no")
    cases = [dspy.Example(input=f"rule{n % 6} number {n}", output="yes", expected="yes") for n in range(18)]
    cases = [case.with_inputs("input") for case in cases]
    val = [cases[int(case.id)] for _, case in sorted(drafts[:6], key=lambda draft: int(draft[1].id))]
    with dspy.context(lm=lm("writer")):
        optimizer = dspy.GEPA(metric, max_metric_calls=choice.rollouts, reflection_lm=lm("reflector"))
        student = dspy.Predict(dspy.Signature("input -> output", TASK))
        program = optimizer.compile(student, trainset=cases[:12], valset=Random(0).sample(val, 6))
    assert len(asked) > 4
    assert [request["messages"] for request in asked] == [request.messages for request in server.to("reflector")]
    assert choice.candidate.components["body"] == program.signature.instructions


def test_gepa_merges_components_from_two_lines_of_descent(search, models):
    models.reflector = add_a_rule
    seed = {"first": BODY, "second": BODY}
    _, events, _ = search(TunedGepa(minibatch=2, parallel=4), 150, seed)
    tried = {event.candidate.id: event.candidate for event in events if isinstance(event, CandidateJudged)}
    merged = [c for c in tried.values() if c.parent and c.edits[:-1] != tried[c.parent].edits and c.edits]
    assert merged
    for candidate in merged:
        assert seed | {edit.component: f"{edit.text}\n" for edit in candidate.edits} == candidate.components


@pytest.mark.parametrize("arm", FAMILIES)
def test_at_a_token_cap_an_arm_returns_the_best_that_it_has(search, models, arm):
    models.reflector = add_a_rule
    whole, events, _ = search(arm, 90)
    spent = [event for event in events if isinstance(event, RoundEnded)][-1].usage["reflector"].tokens
    choice, events, _ = search(arm, 90, max_tokens=spent + 2000)
    assert choice.rollouts < whole.rollouts
    assert choice.candidate.id == [event for event in events if isinstance(event, RoundEnded)][-1].leader


def test_parallel_proposals_are_made_at_once_on_minibatches_that_differ(search, server, models):
    models.reflector = lambda request: time.sleep(0.05) or add_a_rule(request)
    search(TunedGepa(minibatch=3, parallel=4), 90, train=24)
    shown = [number for request in server.to("reflector")[:8] for number in re.findall(r"number \d+", request.user)]
    assert len(set(shown)) == len(shown) >= 21
    assert server.most_in_flight == 4


@pytest.mark.parametrize("arm", FAMILIES)
def test_a_batch_of_rollouts_runs_at_once(make, models, arm):
    together = threading.Barrier(3)
    met = []

    def writer(request):
        if RULES[0] in request.system and not met:
            together.wait(5)
            met.append(True)
        return write(request)

    models.writer = writer
    make(cases=make_cases(12, 6, 10), model={"patience": 0}).evolve(SKILL, BUDGET, optimizer=arm)
    assert met


@pytest.mark.parametrize("arm", ARMS)
def test_any_budget_that_is_accepted_is_kept(search, models, arm):
    models.reflector = add_a_rule
    optimizer = load_optimizer(arm, Path())
    least = next(budget for budget in count(1) if optimizer.sizes(budget, 12, 6).rounds)
    for budget in (least, least + 17):
        choice, _, drafts = search(optimizer, budget)
        assert 6 < len(drafts) == choice.rollouts <= budget
        assert choice.validation.candidate is not None


def test_a_budget_too_small_for_an_arm_is_refused_before_any_call(workspace, server):
    with pytest.raises(InputError, match="at least"):
        workspace.evolve(SKILL, 20, optimizer="miprov2")
    assert not server.requests


@pytest.mark.parametrize("arm", ["gepa-stock", "miprov2-zeroshot", "protegi"])
def test_a_refused_candidate_costs_no_rollout_and_the_seed_keeps_its_bytes(search, models, arm):
    seed = "\n\n  Describe\tthe venue.  \n\n"
    models.reflector = lambda request: answering(request, "Apply rule0 and rule1. See https://example.com.")
    choice, events, drafts = search(arm, BUDGET, seed=seed)
    assert {text for text, _ in drafts} == {seed} == {choice.candidate.components["body"]}
    assert {event.reason for event in judged(events, "refused")} == {"it adds a URL"}


@pytest.mark.parametrize("arm", FAMILIES)
def test_an_unmeasured_rollout_does_not_count_against_a_candidate(search, models, arm):
    def check(case, output):
        if case.id in ("0", "12") and output == "yes" and next(failures) < 2:
            raise RuntimeError("no verdict")
        return output == "yes"

    failures = count()
    models.reflector = lambda request: answering(request, "Use rule0 rule1 rule2 rule3 rule4 rule5.")
    choice, _, _ = search(arm, BUDGET, seed="Use rule1 rule2 rule3 rule4.", check=check)
    assert "rule5" in choice.candidate.components["body"]


@pytest.mark.parametrize("arm", FAMILIES[1:])
def test_a_cut_off_reflection_is_never_tried(search, models, arm):
    models.reflector = lambda request: Answer(answering(request, "Half of a"), finish="length")
    _, _, drafts = search(arm, BUDGET)
    assert not any("Half of a" in text for text, _ in drafts)


@pytest.mark.parametrize("arm", FAMILIES)
@pytest.mark.parametrize("reply", ["No idea.", Answer("maximum context length exceeded", 400)], ids=["prose", "long"])
def test_a_reflector_that_gives_nothing_usable_is_named_and_ends_no_run(search, models, arm, reply):
    models.reflector = lambda request: reply
    choice, _, _ = search(arm, BUDGET)
    assert "reflector" in choice.trouble


def test_mipro_finishes_on_a_small_embedded_reflector(search, server, models, monkeypatch):
    def small(request):
        if len(request.text) > 4500:
            return Answer("the request exceeds the available context size", 400)
        return "Um." if next(numbers) % 3 == 0 else add_a_rule(request)

    numbers, models.embedded = count(), small
    monkeypatch.setattr("burnish.models.connect.connect_lm", lambda lm, *_: lm.copy(api_base=server.url, api_key="no"))
    seed = "Be brief. " * 200
    choice, _, _ = search("miprov2", 200, seed, val=30, reflector=Model.of("reflector", "local/small"))
    assert choice.candidate.edits
    assert 150 < choice.rollouts <= 200
    assert {request.body["response_format"]["type"] for request in server.to("embedded")} == {"json_schema"}
    assert {request.body["temperature"] for request in server.to("embedded")} == {1.0}


@pytest.mark.parametrize(("arm", "demos"), [("miprov2", True), ("no-search", True), ("miprov2-zeroshot", False)])
def test_demos_from_train_cases_land_under_examples(make, models, arm, demos):
    models.writer = lambda r: write(r).replace("and on ", "") if "## Examples" in r.system else write(r)
    models.reflector = lambda request: answering(request, f"{TASK} {RULES[0]}")
    report = make(cases=labelled()).evolve(SKILL, 70, optimizer=arm)
    shown = split_examples(body_of(report))[1]
    assert bool(shown) == demos
    assert {given for given, _ in shown} <= {case["input"] for case in labelled()[:12]}
    assert shown == tuple((e.old, e.text) for e in report.edits if (e.action, e.source) == ("example", "examples"))


def test_mipro_makes_no_demo_of_a_case_from_production(search, models):
    _, _, drafts = search("miprov2", BUDGET, origin="production")
    assert len(drafts) > 6
    assert not any("## Examples" in text for text, _ in drafts)


def test_bootstrapping_that_never_succeeds_leaves_budget_for_the_trials(search, models):
    models.reflector = add_a_rule
    choice, _, drafts = search("miprov2-zeroshot", 100, train=200)
    assert sum(int(case.id) < 200 for _, case in drafts) <= 50
    assert choice.gained


class TwoSteps(dspy.Module):
    def __init__(self):
        self.plan = dspy.Predict(dspy.Signature("question -> notes", "Make notes."))
        self.write = dspy.Predict(dspy.Signature("notes -> answer", "Answer."))

    def forward(self, question):
        return self.write(notes=self.plan(question=question).notes)


@pytest.mark.parametrize("arm", [*FAMILIES, "no-search"])
def test_a_program_of_two_predictors_is_improved(lm, models, arm):
    rule = "Use at most 3 words."
    models.writer = lambda r: answering(r, "It is so." if "at most 3 words" in r.system else "It is hard to say.")
    models.reflector = lambda request: answering(request, rule)
    questions = [dspy.Example(question=f"Why {n}?").with_inputs("question") for n in range(8)]
    judge = burnish.Judge([{"kind": "length", "max_words": 3}])
    evolve = burnish.Evolve(judge.metric, BUDGET, lm("reflector"), optimizer=arm)
    with dspy.context(lm=lm("writer")):
        better = evolve.compile(TwoSteps(), trainset=questions[:4], valset=questions[4:])
    assert "at most 3 words" in better.write.signature.instructions
    assert evolve.report.rollouts <= BUDGET


def test_rules_go_around_a_frozen_section_of_the_same_name(make):
    body = "Describe the venue.\n\n## Rules\n\n- Be fair.\n"
    workspace = make(body=body, guards={"frozen_sections": ["Rules"]})
    report = workspace.evolve(SKILL, BUDGET, optimizer="no-search")
    assert (report.outcome, body_of(report).startswith(body)) == ("improved", True)
