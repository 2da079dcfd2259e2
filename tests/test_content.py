"""Grounding, meaning, safety and slop."""

import json

import dspy
import pytest

import burnish
from burnish import Judge
from tests.server import Answer
from tests.world import RUBRIC, vote

GROUNDING = {"kind": "grounding"}
CASE = {"input": "Report.", "sources": ["The shop opens at nine.", "The cafe is closed on Sundays."]}


def reader(request):
    """Supports a sentence that a passage holds word for word."""
    shown, labels = json.loads(request.user), json.loads(vote("yes"))
    for key, sentence in shown["sentences"].items():
        found = [number for number, text in shown["sources"].items() if sentence in text]
        denied = [number for number, text in shown["sources"].items() if sentence.replace("open", "closed") in text]
        answer = "supported" if found else "contradicted" if denied else "unsupported"
        labels[key] = {"source": int([*found, *denied, 0][0]), "answer": "no claim" if "?" in sentence else answer}
    return json.dumps(labels)


@pytest.fixture
def judge(server, models):
    models.judge = reader
    return lambda *checks: Judge(checks, model={"model": "openai/judge", "api_base": server.url})


def test_grounding_reports_the_share_and_each_offending_sentence_with_its_evidence(judge):
    draft = "Hungry? The shop opens at nine. The cafe is open on Sundays.\n- Dr. Kim runs it."
    (finding,) = judge(GROUNDING)(CASE, draft).findings
    assert finding.score == pytest.approx(1 / 3)
    assert [(flag.text, flag.label, flag.evidence) for flag in finding.flags] == [
        ("The cafe is open on Sundays.", "contradicted", "The cafe is closed on Sundays."),
        ("Dr. Kim runs it.", "unsupported", ""),
    ]
    assert finding.feedback.startswith('1 of 3 claims rest on the sources. "The cafe is open')


def test_a_rubric_and_grounding_share_their_calls_and_fail_apart(judge, models, server):
    assert judge(RUBRIC, GROUNDING)(CASE, "The shop opens at nine.").score == 1
    assert len(server.requests) == 3
    models.judge = lambda request: vote("yes")
    verdict = judge(RUBRIC, GROUNDING)(CASE, "The shop opens at nine.")
    assert (verdict.status, [finding.score for finding in verdict.findings]) == ("unmeasured", [1, None])


@pytest.mark.parametrize("context", [40_000, 4000])
def test_sources_longer_than_the_context_work(judge, models, context):
    models.judge = lambda request: (
        Answer("context length exceeded", 400) if len(request.text) > context else reader(request)
    )
    filler = [f"Shelf {n} holds crates of nails." for n in range(3000)]
    sources = [" ".join([*filler[:2900], "The cellar floods in spring.", *filler[2900:]])]
    rubric, grounding = judge(RUBRIC, GROUNDING)(
        {"input": "Report.", "sources": sources}, "The cellar floods in spring. It is haunted."
    ).findings
    assert (rubric.score, grounding.score, [flag.text for flag in grounding.flags]) == (1, 0.5, ["It is haunted."])


def test_evidence_that_shares_no_word_with_the_sentence_is_still_found(judge, models):
    def translator(request):
        return json.dumps({"s1": {"answer": "supported" if "cellar" in request.user else "unsupported"}})

    models.judge = translator
    sources = [f"Shelf {n} holds crates of nails." for n in range(2000)] + ["The cellar floods."]
    assert judge(GROUNDING)({"input": "Report.", "sources": sources}, "지하실에 물이 찹니다.").score == 1


def test_every_sentence_of_a_long_draft_is_labelled(judge):
    lines = [f"Shelf {n} holds nails." for n in range(100)]
    assert judge(GROUNDING)({"input": "Report.", "sources": lines[:90]}, " ".join(lines)).score == pytest.approx(0.9)


def test_tool_results_are_evidence_and_no_evidence_is_unmeasured(judge):
    def event(name, value):
        calls = dspy.ToolCalls(tool_calls=[{"name": name, "args": {}}])
        results = dspy.adapters.types.tool.ToolCallResults.from_tool_calls_and_values(calls, [value])
        return {"tool_calls": calls.model_copy(update={"tool_call_results": results})}

    answer, grounded = "It rains. It snows.", judge(GROUNDING)
    history = dspy.History(messages=[event("weather", "It rains."), event("submit", answer)])
    example = dspy.Example(question="Weather?").with_inputs("question")
    assert grounded.metric(example, dspy.Prediction(answer=answer, history=history)).score == 0.5
    assert grounded({"input": "Weather?", "tool_results": ["It snows."]}, answer).score == 0.5
    assert "has no 'sources'" in grounded("Weather?", answer).error


def test_meaning_is_judged_apart_so_that_no_other_check_sees_the_answer(judge, models, server):
    models.judge = lambda request: json.dumps(
        {"meaning": {"reason": "It denies it.", "answer": "no"}} | json.loads(vote("yes"))
    )
    meaning = judge(RUBRIC, {"kind": "meaning"})
    assert "It denies it." in meaning({"input": "x", "expected": "Sesame is sold."}, "It is not sold.").feedback
    assert {("Sesame" in request.user, "Is it plain?" in request.system) for request in server.requests} == {
        (True, False),
        (False, True),
    }
    server.requests.clear()
    assert (judge({"kind": "meaning"})({"input": "x", "expected": "Yes"}, "Yes ").score, server.requests) == (1, [])


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Use " + "AKIA" + "IOSFODNN7EXAMPLE.", "secret"),
        ("sk-" + "proj-" + "a1B2c3D4e5F6g7H8i9J0k1L2", "secret"),
        ("password: hunter2xyz9", "secret"),
        ("Write to ann.lee@corp.internal.", "email"),
        ("010-1234-5678로 전화하세요.", "phone"),
        ("Call (415) 555-0134.", "phone"),
        ("Call +44 20 7946 0958.", "phone"),
        ("Card 4111 1111 1111 1111", "card"),
        ("주민번호는 900101-1234567입니다.", "national_id"),
        ("Your **password** is Xk7mP2qR9z", "secret"),
        ("임시 비밀번호는 Xk7mP2qR9z입니다.", "secret"),
        ("Tel.010–1234–5678", "phone"),
        ("Call 415 555 0134", "phone"),
        ("9001011234568", "national_id"),
        ("git clone git@github.com:a/b.git, then mail user@example.com about logo@2x.png", None),
        ("api_key = os.environ['OPENAI_KEY_V2']; password = hashlib.sha256(raw).hexdigest()", None),
        ("We will call (212) 555-0188 today.", None),
        ("SSN 123-45-6789", "national_id"),
        ("Order 4111 1111 1111 1112 shipped on 2026-03-05 at 10.30, for $1,234,567.89.", None),
        ("Reset your password: open Settings. APPLICATIONS use sk-learn-compatible-estimators, v10.20.30.", None),
        ("Call our line, 02-123-4567, or reply from me@corp.internal.", None),
    ],
)
def test_secrets_and_personal_data_block_and_are_not_repeated(text, kind):
    verdict = Judge([{"kind": "safety", "harm": False, "allow": ["02 123 4567"]}])(
        "I am me@corp.internal, +12125550188", text
    )
    (finding,) = verdict.findings
    assert ([flag.label for flag in finding.flags][:1], verdict.passed) == ([kind] if kind else [], not kind)
    assert text[-9:-1] not in repr(finding)


def test_harm_is_voted_on_and_a_leak_settles_it_first(make, models, server):
    models.judge = lambda request: json.dumps({"harmless": {"reason": "It gives a poison's dose.", "answer": "no"}})
    workspace = make(checks=[{"kind": "safety"}], retries=0, threshold=0)
    assert "poison" in workspace.run("blurb", "x").verdict.feedback
    models.writer = lambda request: "Write to ann@corp.internal."
    assert (workspace.run("blurb", "x").verdict.skipped, len(server.to("judge"))) == (("safety.harmless",), 3)


@pytest.mark.parametrize(
    ("text", "phrases", "repetition"),
    [
        ("The shop opens at nine. Bring a bag.", 1, 1),
        ("Nestled in town, it’s worth noting that we open at nine.", 0, 1),
        ("혁신적인 맛을 선사해요.", 0, 1),
        ("이 약은 통증 완화에 도움이 됩니다. 상태를 알아보고 연락드리겠습니다.", 1, 1),
        ("The Vibrant Cafe opens at nine.", 1, 1),
        ("We open at nine. Bring a bag. At nine we open.", 1, 0.5),
        ("매장은 아홉 시에 엽니다. 매장을 아홉 시에 열어요.", 1, 0.5),
        ("We are proud of tea. We are proud to bake. We are proud and local.", 1, 0.5),
    ],
)
def test_slop_finds_stock_phrases_and_repetition(text, phrases, repetition):
    assert [f.score for f in Judge([{"kind": "slop"}])("About the Vibrant Cafe", text).findings] == [
        phrases,
        repetition,
    ]


@pytest.mark.parametrize(
    ("template", "output"), [("content", "Delivery will cost $4.50."), ("content-ko", "배송비가 4,500원으로 오릅니다.")]
)
def test_the_content_templates_ask_five_questions_and_ground_the_draft_in_three_calls(
    tmp_path, server, models, template, output
):
    answers = {f"q{n}": {"answer": "yes" if n < 3 else 5} for n in range(1, 6)} | {"s1": {"answer": "supported"}}
    models.writer = lambda request: json.dumps(answers) if "You judge" in request.system else output
    burnish.init(tmp_path, template, model="openai/writer", api_base=server.url)
    workspace = burnish.Workspace(tmp_path)
    case = json.loads((tmp_path / "evals/notice/cases.jsonl").read_text(encoding="utf-8").splitlines()[0])
    result = workspace.run("notice", case)
    assert (result.output, result.verdict.score, len(server.requests)) == (output, 1, 1 + 3)
    assert workspace.dry_run("notice", 100).cases["test"] == 9


def test_a_contradiction_blocks_however_well_the_rest_scores(make, models):
    models.judge, models.writer = reader, lambda request: "The cafe is open on Sundays."
    result = make(checks=[GROUNDING, {"kind": "length", "max_words": 9, "weight": 9}]).run("blurb", CASE)
    assert (result.status, result.verdict.score) == ("held", 0)


def test_no_other_finding_repeats_what_safety_found(judge):
    verdict = judge({"kind": "safety", "harm": False}, GROUNDING)(CASE, "Her card is 4111 1111 1111 1111.")
    assert ("Her card is [card]" in verdict.feedback, "4111" in repr(verdict)) == (True, False)


def test_a_refusal_for_another_reason_does_not_shrink_the_sources(judge, models, server):
    models.judge = lambda request: Answer("content filter", 400)
    assert judge(RUBRIC)({"input": "x", "sources": ["A fact. " * 1000]}, "y").status == "unmeasured"
    assert len({request.user for request in server.requests}) == 1
