"""The gateway, through the clients that applications use."""

import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from queue import Queue

import httpx
import openai
import pytest
from prometheus_client.parser import text_string_to_metric_families

from burnish.experiments.dataset import build_dataset
from tests import world
from tests.server import Answer
from tests.world import GOOD_BODY, INPUT, SKILL

ASKED = [{"role": "user", "content": INPUT}]
GOOD = "The Mill is a place with Thai food."


def client_of(url, key="none"):
    return openai.OpenAI(base_url=f"{url}/v1", api_key=key)


def held_by(url, model=SKILL, **options):
    with pytest.raises(openai.UnprocessableEntityError) as caught:
        client_of(url).chat.completions.create(model=model, messages=ASKED, **options)
    return caught.value


@pytest.fixture
def good(make, serve):
    return (workspace := make(body=GOOD_BODY)), serve(workspace)


@pytest.fixture
def strict(make, serve):
    return (workspace := make(retries=0)), serve(workspace)


def test_the_official_client_gets_what_shipped(good, server):
    workspace, url = good
    client = client_of(url)
    reply = client.chat.completions.create(model=SKILL, messages=ASKED, temperature=2, max_tokens=1)
    assert (reply.choices[0].message.content, reply.usage.total_tokens) == (GOOD, server.tokens)
    assert workspace.trace(reply.id).case.input == INPUT
    assert (server.requests[-1].system, server.requests[-1].body.get("temperature")) == (GOOD_BODY, None)
    assert [model.id for model in client.models.list()] == [client.models.retrieve(SKILL).id] == [SKILL]


def test_a_stream_has_only_the_draft_that_passed(make, serve, server):
    client = client_of(serve(make()))
    chunks = list(
        client.chat.completions.create(model=SKILL, messages=ASKED, stream=True, stream_options={"include_usage": True})
    )
    assert len(server.to("writer")) == 2
    assert "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices) == GOOD
    assert chunks[-1].usage.total_tokens == server.tokens
    with client.chat.completions.stream(model=SKILL, messages=ASKED) as stream:
        assert stream.get_final_completion().choices[0].finish_reason == "stop"


@pytest.mark.parametrize("stream", [False, True])
def test_a_held_output_is_an_error_that_is_not_retried_and_has_no_draft(strict, server, stream):
    workspace, url = strict
    error = held_by(url, stream=stream)
    assert (error.type, error.code, len(server.to("writer"))) == ("held_for_review", "failed", 1)
    assert "charming" not in error.response.text
    result = f"{url}/v1/traces/{error.body['trace_id']}"
    assert (httpx.get(result).json()["status"], httpx.get(result).json()["output"]) == ("pending", None)
    workspace.decide(error.body["trace_id"], "edit", "Thai food.")
    assert (httpx.get(result).json()["status"], httpx.get(result).json()["output"]) == ("edited", "Thai food.")


def test_litellm_works_streaming_or_not(make, serve, server):
    import litellm

    url, asked = (
        serve(make(body=GOOD_BODY, retries=0)),
        {"model": f"openai/{SKILL}", "messages": ASKED, "api_key": "none"},
    )
    assert litellm.completion(api_base=f"{url}/v1", **asked).choices[0].message.content == GOOD
    chunks = litellm.completion(api_base=f"{url}/v1", stream=True, **asked)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == GOOD
    before = len(server.requests)
    with pytest.raises(openai.APIStatusError, match="held for review"):
        litellm.completion(api_base=f"{url}/v1", extra_body={"metadata": {"facts": '["Zebra"]'}}, **asked)
    assert len(server.requests) == before + 1


def test_a_conversation_and_its_metadata_become_the_case(good, server):
    workspace, url = good
    messages = [
        {"role": "system", "content": GOOD_BODY.strip()},
        {"role": "developer", "content": [{"type": "text", "text": "The reader is a student."}]},
        {"role": "user", "content": "Hello."},
        {"role": "assistant", "content": "Which venue?"},
        *ASKED,
    ]
    metadata = {"facts": '["Thai"]', "sources": "It serves Thai food.", "group": "chat-7"}
    case = workspace.trace(
        client_of(url).chat.completions.create(model=SKILL, messages=messages, metadata=metadata).id
    ).case
    assert [turn.content for turn in case.turns] == ["The reader is a student.\n\nHello.", "Which venue?", INPUT]
    assert (case["facts"], case.sources[0].text, case.group) == (["Thai"], "It serves Thai food.", "chat-7")
    assert server.requests[-1].system == GOOD_BODY


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        ({"model": "gpt-4"}, 404, "no model 'gpt-4'"),
        ({"model": "../skills/blurb"}, 404, "no model"),
        ({"model": "a\0b"}, 404, "no model"),
        ({"n": 2}, 400, "n: Input should be 1"),
        ({"messages": []}, 400, "messages: "),
        ({"messages": [{"role": "system", "content": "Hi."}]}, 400, "no 'input'"),
        ({"messages": [*ASKED, {"role": "assistant", "content": "So"}]}, 400, "must end with the user's turn"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, 400, "the type 'image_url'"),
        ({"messages": [{"role": "user", "content": "\ud800"}]}, 400, "cannot be stored"),
        ({"messages": [{"role": "system", "content": "\ud83d"}, *ASKED]}, 400, "cannot be stored"),
        ({"tools": [{"type": "function"}]}, 400, "no tool calls"),
        ({"metadata": {"Simulated_User": "Talk on."}}, 400, "cannot be set by a request"),
    ],
)
def test_a_request_that_does_not_fit_says_why_and_costs_nothing(good, server, change, status, message):
    body = json.dumps({"model": SKILL, "messages": ASKED} | change)
    answer = httpx.post(f"{good[1]}/v1/chat/completions", content=body, headers={"content-type": "application/json"})
    assert (answer.status_code, server.requests) == (status, [])
    assert message in answer.json()["error"]["message"]


def test_a_fault_in_the_workspace_is_logged_and_not_told_to_the_caller(good, caplog):
    workspace, url = good
    world.eval_file(workspace).write_text("checks: [")
    answer = httpx.post(f"{url}/v1/chat/completions", json={"model": SKILL, "messages": ASKED})
    assert (answer.status_code, str(workspace.root) in answer.text, "eval.yaml" in caplog.text) == (503, False, True)
    (workspace.root / "burnish.yaml").write_text("models: [")
    assert [httpx.get(url + path).status_code for path in ("/health", "/v1/models")] == [503, 503]


def test_a_pipelines_result_comes_after_its_held_step_is_released(make, serve):
    workspace = make(retries=0)
    workspace.define_pipeline("twice", [SKILL, {"skill": SKILL, "name": "again", "input": "{input}"}])
    url = serve(workspace)
    first = held_by(url, "twice").body["trace_id"]
    statuses = []
    for _ in range(2):
        statuses.append(workspace.result(first).status)
        (review,) = workspace.reviews()
        httpx.post(f"{url}/review/{review.trace.id}", data={"decision": "edit", "output": f"Text {len(statuses)}."})
    assert statuses == ["pending"] * 2
    assert httpx.get(f"{url}/v1/traces/{first}").json() == {
        "trace_id": first,
        "skill": "twice",
        "status": "edited",
        "output": "Text 2.",
    }


def test_a_signed_webhook_is_sent_until_it_is_taken(make, serve, monkeypatch):
    heard, statuses = Queue(), iter([500, 200])

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.put((self.rfile.read(int(self.headers["content-length"])), dict(self.headers)))
            self.send_response(next(statuses))
            self.end_headers()

    monkeypatch.setenv("BURNISH_WEBHOOK_SECRET", secret := "whsec_" + secrets.token_hex(16))
    monkeypatch.setattr("burnish.agent.webhook.FIRST_PAUSE", 0)
    monkeypatch.setattr("burnish.web.app.DELIVERY_SECONDS", 0.05)
    with HTTPServer(("127.0.0.1", 0), Hook) as hook:
        threading.Thread(target=hook.serve_forever, daemon=True).start()
        workspace = make(retries=0, config={"serve": {"webhook": {"url": f"http://127.0.0.1:{hook.server_port}/done"}}})
        trace_id = held_by(serve(workspace)).body["trace_id"]
        workspace.decide(workspace.run(SKILL, INPUT).trace_id, "reject")  # not the gateway's
        workspace.decide(trace_id, "edit", "태국 음식.")
        tries = [heard.get(timeout=30) for _ in range(2)]
        hook.shutdown()
    for body, headers in tries:
        client_of("").webhooks.verify_signature(body, headers, secret=secret)
        assert json.loads(body)["data"] == {
            "trace_id": trace_id,
            "skill": SKILL,
            "status": "edited",
            "output": "태국 음식.",
        }


def test_a_complaint_counts_once_and_reaches_the_next_search(good, server):
    workspace, url = good
    ids = [result.trace_id for result in workspace.run_batch(SKILL, map(world.venue, range(10)))]
    for trace_id in ids * 2:
        said = {"rating": "bad", "comment": "It names no price."}
        assert httpx.post(f"{url}/v1/traces/{trace_id}/feedback", json=said).status_code == 200
    assert httpx.post(f"{url}/v1/traces/nothing/feedback", json=said).status_code == 404
    assert workspace.overview().cards[0].feedback == (0, 10)
    assert [(cause.check, cause.traces) for cause in workspace.failures(SKILL).causes] == [("feedback", 10)]
    workspace.evolve(SKILL, 60)
    assert "It names no price." in server.to("reflector")[0].user


def test_health_metrics_and_the_schema(strict):
    _, url = strict
    held_by(url)
    families = text_string_to_metric_families(httpx.get(f"{url}/metrics").text)
    found = {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}
    assert found["burnish_requests_total", "failed", SKILL] == found["burnish_reviews_waiting",] == 1
    assert found["burnish_live_version", SKILL] == found["burnish_request_seconds_count", SKILL] == 1
    assert httpx.get(f"{url}/health").json() == {"status": "ok"}
    assert "/v1/chat/completions" in httpx.get(f"{url}/openapi.json").json()["paths"]


@pytest.mark.parametrize(
    "around",
    [
        lambda turn: [{"role": "system", "content": "You are a helpful assistant."}, turn],
        lambda turn: [
            turn,
            {"role": "assistant", "content": "A place."},
            {"role": "user", "content": f"Again: {INPUT}"},
        ],
    ],
    ids=["a system message", "a later turn"],
)
def test_a_sealed_input_stays_sealed_whatever_is_around_it(strict, server, around):
    workspace, url = strict
    sealed = [case["input"] for case in world.make_cases() if case["split"] == "test"]
    for text in sealed:
        httpx.post(
            f"{url}/v1/chat/completions", json={"model": SKILL, "messages": around({"role": "user", "content": text})}
        )
    shown = httpx.get(f"{url}/runs/{workspace.evolve(SKILL, 100).run}").text + "".join(
        r.user for r in server.to("reflector")
    )
    assert (len(workspace.reviews()), [text for text in sealed if text in shown]) == (len(sealed), [])


def test_a_writer_that_is_down_is_a_503_and_fills_no_queue(strict, models):
    workspace, url = strict
    workspace.define_pipeline("chain", [SKILL])
    models.writer = lambda request: Answer("no", 401)
    for model in (SKILL, "chain"):
        answer = httpx.post(f"{url}/v1/chat/completions", json={"model": model, "messages": ASKED})
        assert (answer.status_code, workspace.result(answer.json()["error"]["trace_id"]).status) == (503, "unanswered")
    assert workspace.reviews() == []


def test_a_wrong_address_or_header_is_named_and_counted(good):
    assert "/v1" in httpx.post(f"{good[1]}/chat/completions", json={}).json()["error"]["message"]
    assert "Content-Type" in httpx.post(f"{good[1]}/v1/chat/completions", content="{}").json()["error"]["message"]
    assert 'turned_away_total{status="400"} 1.0' in httpx.get(f"{good[1]}/metrics").text


def test_a_user_can_complain_of_an_output_that_a_spot_check_rejected(make):
    workspace = make(body=GOOD_BODY, review={"sample": 1})
    workspace.decide(shipped := workspace.run(SKILL, INPUT).trace_id, "reject")
    assert workspace.feedback(shipped, False, "Wrong.").comment == "Wrong."


def test_a_conversation_keeps_to_one_split_and_system_messages_tell_requests_apart(good):
    workspace, url = good
    for number in range(100, 115):
        said = [{"role": "user", "content": world.venue(number)}]
        for told in ("Be brief.", "Be plain."):
            client_of(url).chat.completions.create(model=SKILL, messages=[{"role": "system", "content": told}, *said])
        for more in ("Shorter", "Again"):
            said += [
                {"role": "assistant", "content": "A place."},
                {"role": "user", "content": f"{more}: {said[0]['content']}"},
            ]
            workspace.run(SKILL, said)
    data = build_dataset(workspace._wiring.subject(SKILL), [], 1)
    cases = [*data.train, *data.val, *data.test]
    assert (len(cases), len({(case.group, case.split) for case in cases})) == (60, 15)
