import asyncio
import threading
import time
from datetime import date

import pytest

import burnish
from tests.server import Answer
from tests.world import (
    BODY,
    CHECKS,
    GOOD_BODY,
    HEAD,
    INPUT,
    RUBRIC,
    SKILL,
    change,
    eval_file,
    make_cases,
    skill_file,
    venue,
    vote,
    write,
)


def test_a_passing_draft_ships_and_is_in_the_ledger(make, server):
    workspace = make(body=GOOD_BODY)
    result = workspace.run(SKILL, INPUT)
    assert (result.output, result.verdict.score) == ("The Mill is a place with Thai food.", 1)
    trace = burnish.Workspace(workspace.root).trace(result.trace_id)
    assert (trace.status, trace.version, trace.attempts) == ("shipped", 1, result.attempts)
    assert trace.usage["writer"].tokens == server.tokens


def test_the_writer_gets_the_body_exactly_and_none_of_the_answers(make, server):
    body = "\n\t Indented {{ name }} and {braces}.  \r\n\r\n\n"
    make(body=body, retries=0).run(SKILL, {"input": INPUT, "expected": "the answer", "secret": "a field"})
    assert server.requests[0].messages == [{"role": "system", "content": body}, {"role": "user", "content": INPUT}]


def test_a_retry_gets_the_failed_draft_and_its_fixes(workspace, server):
    result = workspace.run(SKILL, INPUT)
    assert [attempt.verdict.status for attempt in result.attempts] == ["fail", "pass"]
    _, _, previous, request = server.requests[1].messages
    assert previous == {"role": "assistant", "content": result.attempts[0].draft.output}
    assert all(text in request["content"] for text in ('It leaves out "Thai"', "Use at most 12 words."))


def test_what_still_fails_is_held_with_no_output(workspace, models):
    models.writer = lambda request: "So charming."
    result = workspace.run(SKILL, INPUT)
    assert (result.status, result.reason, len(result.attempts)) == ("held", "failed", 3)
    assert not hasattr(result, "output")
    assert [review.trace.id for review in burnish.Workspace(workspace.root).reviews()] == [result.trace_id]


@pytest.mark.parametrize(
    "answer",
    [Answer("The Mill, Thai", finish="length"), Answer(""), Answer(None), Answer("<think>The Mill, Thai")],
    ids=["cut off", "empty", "null", "unclosed thinking"],
)
def test_a_broken_draft_fails_whatever_the_checks_say(make, models, answer):
    models.writer = lambda request: answer
    result = make(threshold=0).run(SKILL, INPUT)
    assert (result.status, result.reason, result.verdict.score) == ("held", "failed", 0)


@pytest.mark.parametrize("reply", ["Looks good!", "{}", vote("maybe"), vote(None), '{"q1": {"answer": NaN}}'])
def test_a_judge_reply_with_no_verdict_holds_the_draft_unmeasured(make, models, server, reply):
    models.judge = lambda request: reply
    result = make(checks=[RUBRIC], threshold=0).run(SKILL, INPUT)
    assert (result.status, result.reason, result.verdict.score) == ("held", "unmeasured", None)
    assert (len(server.to("writer")), len(server.to("judge"))) == (1, 3)


def test_the_judge_s_reason_reaches_the_retry(make, models, server):
    models.judge = lambda request: vote("no", "It rambles.")
    make(checks=[RUBRIC]).run(SKILL, INPUT)
    assert "It rambles." in server.to("writer")[1].user


@pytest.mark.parametrize("field", ["expected", "label"])
def test_the_gate_leaves_out_checks_that_need_the_answer(make, server, field):
    workspace = make(checks=[*CHECKS, {"kind": "exact_match", "field": field, "weight": 9}])
    assert workspace.run(SKILL, {"input": INPUT, field: "sesame"}).status == "shipped"
    assert not any("sesame" in request.text for request in server.requests)


def test_a_gate_with_only_offline_checks_is_refused_before_any_call(make, server):
    with pytest.raises(burnish.InputError, match=r"eval\.yaml: the gate needs a check that does not use `expected`"):
        make(checks=[{"kind": "exact_match"}]).run(SKILL, INPUT)
    assert not server.requests


def test_a_missing_field_holds_unless_the_check_is_optional(make):
    needy = {"kind": "covers", "field": "owner"}
    workspace = make(body=GOOD_BODY, checks=[*CHECKS, needy])
    assert "has no 'owner'" in workspace.run(SKILL, INPUT).verdict.error
    assert workspace.run(SKILL, INPUT, {"owner": "Mill"}).status == "shipped"
    assert make(body=GOOD_BODY, checks=[*CHECKS, needy | {"optional": True}]).run(SKILL, INPUT).status == "shipped"


def test_the_hundredth_request_behaves_like_the_first(workspace, server):
    results = [workspace.run(SKILL, INPUT) for _ in range(100)]
    assert {len(result.attempts) for result in results} == {2}
    assert len(server.requests) == 200  # equal requests are each sent: the journal is no cache
    assert [request.body for request in server.requests[-2:]] == [request.body for request in server.requests[:2]]


def test_a_batch_keeps_its_order_and_the_concurrency_limit(make, models, server):
    together = threading.Barrier(4, timeout=30)
    models.writer = lambda request: (together.wait(), write(request))[1]
    results = make(body=GOOD_BODY, config={"concurrency": 4}).run_batch(SKILL, [venue(n) for n in range(12)])
    assert [result.output.split()[0] for result in results] == [f"Venue{n}" for n in range(12)]
    assert server.most_in_flight == 4


def test_async_requests_overlap_within_the_limit(make, models, server):
    together = threading.Barrier(8, timeout=30)
    models.writer = lambda request: (together.wait(), write(request))[1]
    workspace = make(body=GOOD_BODY, config={"concurrency": 8})

    async def serve():
        singles = await asyncio.gather(*(workspace.arun(SKILL, venue(n)) for n in range(16)))
        return singles + await workspace.arun_batch(SKILL, [venue(n) for n in range(16, 24)])

    assert [result.output.split()[0] for result in asyncio.run(serve())] == [f"Venue{n}" for n in range(24)]
    assert server.most_in_flight == 8


def test_a_cancelled_request_pays_for_no_retry(workspace, models, server):
    arrived, release = threading.Event(), threading.Event()
    models.writer = lambda request: (arrived.set(), release.wait(30), "So charming.")[2]

    async def cancel():
        task = asyncio.create_task(workspace.arun(SKILL, INPUT))
        await asyncio.to_thread(arrived.wait, 30)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)

    asyncio.run(cancel())
    release.set()
    time.sleep(0.5)
    assert len(server.requests) == 1


def test_one_bad_case_stops_a_batch_before_any_call(workspace, server):
    with pytest.raises(burnish.InputError, match="Case 2: the case has no 'input'"):
        workspace.run_batch(SKILL, [INPUT, {"imput": INPUT}])
    assert not server.requests


def test_a_running_process_serves_edited_skills_and_checks(workspace, server):
    workspace.run(SKILL, INPUT)
    skill_file(workspace).write_text(HEAD + GOOD_BODY)
    change(eval_file(workspace), "max_words: 12", "max_words: 2")
    result = workspace.run(SKILL, INPUT)
    assert (result.status, workspace.trace(result.trace_id).version) == ("held", 2)
    assert (server.requests[0].system, server.requests[-1].system) == (BODY, GOOD_BODY)


def test_conversations_and_sources_reach_the_writer(make, server):
    turns = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "Yes?"},
        {"role": "user", "content": INPUT},
    ]
    make(body=GOOD_BODY).run(SKILL, {"input": turns, "sources": [{"text": "It opened.", "date": "2020-01-01"}]})
    assert server.requests[0].messages[1:3] == turns[:2]
    assert server.requests[0].user == f"{INPUT}\n\nSources:\n[1] (2020-01-01) It opened."


def test_examples_can_be_sent_as_turns(make, server):
    body = f"{GOOD_BODY}\n## Examples\n\nInput: one\nOutput: two\n"
    make(body=body, runner={"examples": "turns"}).run(SKILL, INPUT)
    assert [message["content"].strip() for message in server.requests[0].messages] == [
        GOOD_BODY.strip(),
        "one",
        "two",
        INPUT,
    ]


@pytest.mark.parametrize(
    ("decision", "text", "state", "released"),
    [
        ("approve", None, "approved", "So charming."),
        ("edit", "Mine.", "edited", "Mine."),
        ("reject", None, "rejected", None),
    ],
)
def test_a_person_decides_a_held_output_once(workspace, models, decision, text, state, released):
    models.writer = lambda request: "So charming."
    held = workspace.run(SKILL, INPUT)
    review = workspace.decide(held.trace_id, decision, text, by="editor", note="seen")
    assert (review.state, review.output, review.reviewer, review.note) == (state, released, "editor", "seen")
    assert workspace.reviews() == []
    with pytest.raises(burnish.RefusedError, match=f"already {state} by editor"):
        workspace.decide(held.trace_id, "reject")


def test_a_draft_that_was_never_written_cannot_be_approved(workspace, models):
    models.writer = lambda request: Answer("no", 401)
    held = workspace.run(SKILL, INPUT)
    with pytest.raises(burnish.InputError, match="no text to release"):
        workspace.decide(held.trace_id, "approve")
    assert len(workspace.reviews(SKILL)) == 1


def test_a_wrong_key_stops_a_long_batch_instead_of_filling_the_queue(make, models):
    models.writer = lambda request: Answer("no", 401)
    workspace = make(config={"concurrency": 2})
    with pytest.raises(burnish.InputError, match=r"refused the key.*batch was stopped"):
        workspace.run_batch(SKILL, [venue(n) for n in range(500)])
    assert len(workspace.reviews()) < 100


def test_a_stale_source_is_held_before_any_draft_is_paid_for_and_teaches_the_search_nothing(make, server):
    root = make(body=GOOD_BODY, checks=[*CHECKS, {"kind": "facts"}]).root
    case = {"input": INPUT, "sources": [{"text": "It opened.", "date": "2026-01-04"}]}
    late, early = (burnish.Workspace(root, clock=lambda day=day: date(2027, 1, day)) for day in (4, 3))
    held = late.run(SKILL, case)
    assert (held.reason, held.verdict.findings[0].check, server.requests) == ("sources", "facts.freshness", [])
    assert sum(late.dry_run(SKILL, 100).cases.values()) == len(make_cases())
    assert early.run(SKILL, case).status == "shipped"
