import threading
import time

import pytest

import burnish
from burnish.models.backoff import Backoff
from tests.server import Answer, ModelServer
from tests.world import CHECKS, GOOD_BODY, INPUT, RUBRIC, SKILL, build, change, stored_bytes, write

KEY = "sk-test-4f9a1c77e2b04d6a"
PRICED = {"max_tokens": 60, "price": {"input": 1, "output": 2}}


def failing(times, answer):
    left = iter(range(times))
    return lambda request: answer if next(left, None) is not None else write(request)


@pytest.mark.parametrize(
    "answer",
    [
        Answer(hang_up=True),
        Answer(raw=b"{}"),
        Answer("The Mill, Thai", finish="error"),
        Answer("The Mill, Thai", finish="abort"),
    ],
    ids=["dropped", "no choices", "broken off", "aborted"],
)
def test_a_passing_fault_is_waited_out_and_is_no_attempt(make, models, server, answer):
    models.writer = failing(1, answer)
    result = make(body=GOOD_BODY).run(SKILL, INPUT)
    assert (result.status, len(result.attempts), len(server.requests)) == ("shipped", 1, 2)


def test_retry_after_is_honoured(make, models):
    times, respond = [], failing(1, Answer("busy", 429, headers={"Retry-After": "2"}))
    models.writer = lambda request: (times.append(time.monotonic()), respond(request))[1]
    make(body=GOOD_BODY).run(SKILL, INPUT)
    assert times[1] - times[0] >= 2


def test_the_default_patience_outlasts_a_minute_and_then_ends(workspace):
    from burnish.models import ModelSpec

    now, tries = 0.0, 1
    backoff = Backoff(ModelSpec(model="any").patience, lambda: now)
    backoff.succeeded()
    while (pause := backoff.wait(tries, 0, None, connected=False)) is not None:
        assert pause <= 8
        now, tries = now + pause, tries + 1
    assert 60 < now <= 120.001


def test_a_server_that_restarts_is_waited_for(tmp_path, models):
    first = ModelServer(lambda request: Answer(models(request), headers={"Connection": "close"}))
    workspace = burnish.Workspace(build(tmp_path, first.url, body=GOOD_BODY))
    workspace.run(SKILL, INPUT)
    first.close()
    second = []
    threading.Timer(2, lambda: second.append(ModelServer(models, first.server_address[1]))).start()
    assert workspace.run(SKILL, INPUT).status == "shipped"
    assert len(second[0].requests) == 1
    second[0].close()


def test_an_outage_past_the_patience_is_held_and_never_scored(make, models):
    models.writer = lambda request: Answer("down", 503)
    result = make(model={"patience": 0.5}).run(SKILL, INPUT)
    assert (result.reason, result.verdict.score) == ("unmeasured", None)
    assert "writer model (openai/writer)" in result.verdict.error


def test_a_refused_key_is_not_retried_and_reaches_no_file_or_message(make, models, server, monkeypatch):
    monkeypatch.setenv("HOUSE_PASS", KEY)
    models.writer = lambda request: Answer(f"Incorrect API key provided: {request.key}", 401)
    workspace = make(model={"api_key_env": "HOUSE_PASS"})
    result = workspace.run(SKILL, f"{INPUT} {KEY}")
    assert [request.key for request in server.requests] == [KEY]
    assert "refused the key (set a valid one in HOUSE_PASS)" in result.verdict.error
    assert KEY not in repr(result)
    assert KEY.encode() not in stored_bytes(workspace)


def test_openai_s_key_is_not_sent_to_another_server(workspace, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    workspace.run(SKILL, INPUT)
    assert {request.key for request in server.requests} == {"none"}


@pytest.mark.parametrize(
    ("writer", "message"),
    [
        ({"model": "openai/gpt-4.1-mini"}, "its key is missing. Set OPENAI_API_KEY"),
        ({"model": "anthropic/claude-haiku-4-5"}, "its key is missing. Set ANTHROPIC_API_KEY"),
        ({"model": "openai/x", "api_key_env": "NO_SUCH_VARIABLE"}, "Set NO_SUCH_VARIABLE"),
        ({"model": "local/./missing.gguf"}, "missing.gguf does not exist"),
        ({"model": "local/burnish.yaml"}, "llama.cpp cannot load this file"),
        ({"model": "opnai/gpt-4.1"}, "neither DSPy nor LiteLLM knows this provider"),
        (None, "none is set"),
    ],
)
def test_a_model_that_cannot_work_is_named_before_any_call(make, writer, message):
    workspace = make(config={"models": {"writer": writer}})
    with pytest.raises(burnish.InputError, match=rf"burnish\.yaml: the writer model.*{message}"):
        workspace.run(SKILL, INPUT)
    assert workspace.reviews() == []


def test_an_unreachable_judge_is_named_before_the_writer_is_paid(make, server, models):
    gone = ModelServer(models)
    gone.close()
    workspace = make(checks=[RUBRIC], models={"judge": {"model": "openai/judge", "api_base": gone.url}})
    with pytest.raises(burnish.InputError, match=rf"eval\.yaml: the judge model .* cannot reach {gone.url}"):
        workspace.run(SKILL, INPUT)
    assert not server.requests


def test_a_provider_that_only_litellm_has_takes_the_same_path(make, server, models):
    models.writer = failing(1, Answer("busy", 429))
    workspace = make(
        body=GOOD_BODY, config={"models": {"writer": {"model": "llamafile/writer", "api_base": server.url}}}
    )
    result = workspace.run(SKILL, INPUT)
    assert (result.status, len(server.requests), server.requests[0].system) == ("shipped", 2, GOOD_BODY)
    assert workspace.trace(result.trace_id).usage["writer"].tokens == server.tokens


def test_cost_is_counted_and_an_unknown_price_is_not_zero(make):
    priced, unpriced = (make(str(n), model=model).eval(SKILL).usage["writer"] for n, model in enumerate([PRICED, {}]))
    assert priced.cost == pytest.approx((priced.input_tokens + 2 * priced.output_tokens) / 1e6)
    assert unpriced.cost is None


def test_a_money_cap_is_refused_where_a_price_is_unknown(workspace, server):
    with pytest.raises(burnish.InputError, match="no known price"):
        workspace.evolve(SKILL, 100, max_cost=5)
    assert not server.requests


def test_a_token_cap_covers_every_role_and_leaves_room_for_the_test(make, server):
    workspace = make(checks=[*CHECKS, RUBRIC], model=PRICED)
    cap = workspace.dry_run(SKILL, 200).reserved_for_test.tokens + 15_000
    report = workspace.evolve(SKILL, 200, max_tokens=cap)
    assert sum(usage.tokens for usage in report.usage.values()) == server.tokens <= cap
    assert (report.outcome, report.test.n) == ("improved", 20)


@pytest.mark.parametrize("cap", [{"max_tokens": 1500}, {"max_cost": 0.0018}])
def test_a_cap_holds_with_many_calls_in_flight(make, server, cap):
    with pytest.raises(burnish.BurnishError, match="could pass the cap"):
        make(model=PRICED).eval(SKILL, repeats=5, **cap)
    assert 500 < server.tokens <= 1500


def test_a_cap_too_small_for_the_sealed_test_is_refused_at_once(make, server):
    with pytest.raises(burnish.InputError, match="Its worst case is"):
        make(model=PRICED).evolve(SKILL, 100, max_tokens=2000)
    assert not server.requests


def test_the_writer_stands_in_for_other_roles_with_room_to_answer(make, server, models):
    workspace = make(
        checks=[RUBRIC],
        config={"models": {"writer": {"model": "openai/judge", "api_base": server.url, "max_tokens": 20}}},
    )
    workspace.run(SKILL, INPUT)
    assert [request.body["max_completion_tokens"] for request in server.requests] == [20, 4096, 4096, 4096]


def test_a_key_pasted_into_the_settings_is_refused_and_not_repeated(workspace):
    change(workspace.root / "burnish.yaml", "model: openai/writer", f"model: openai/writer\n    api_key: {KEY}")
    with pytest.raises(burnish.InputError, match="Keys live in the environment only") as raised:
        workspace.run(SKILL, INPUT)
    assert KEY not in str(raised.value)


def test_only_real_keys_are_masked_and_a_masked_draft_does_not_ship(make, models, monkeypatch):
    monkeypatch.setenv("SORT_KEY", "created_at")
    monkeypatch.setenv("DEPLOY_KEY", KEY)
    workspace = make(threshold=0)
    models.writer = lambda request: "ORDER BY created_at"
    assert workspace.run(SKILL, INPUT).output == "ORDER BY created_at"
    models.writer = lambda request: f"Use {KEY}"
    assert "contains a key" in workspace.run(SKILL, INPUT).verdict.feedback


@pytest.mark.parametrize("small", [False, True])
def test_only_a_model_marked_small_is_held_to_a_schema(make, server, small):
    make(body=GOOD_BODY, checks=[RUBRIC], model={"small": small}).run(SKILL, INPUT)
    assert {"response_format" in request.body for request in server.requests if request.model == "judge"} == {small}
