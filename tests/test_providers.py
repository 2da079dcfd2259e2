"""What real servers send, through DSPy's own client and through LiteLLM."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import dspy
import pytest

from burnish.errors import ModelError
from burnish.models import Budget, Model, Operation
from burnish.records import Turn
from tests.server import Answer, ModelServer

HELLO = [Turn("user", "Hello.")]
NATIVE, LITELLM_WITH_OPENAI_S_SDK, LITELLM_WITH_HTTPX = "openai/writer", "llamafile/writer", "lemonade/writer"
ROUTES = [NATIVE, LITELLM_WITH_OPENAI_S_SDK, LITELLM_WITH_HTTPX]
TIMEOUT = 0.4


def model_at(url, name=NATIVE, **settings):
    return Model.of("writer", {"model": name, "api_base": url, "patience": 0, "max_tokens": 50, **settings})


def ask(model, budget=None):
    return Operation(budget=budget).at("test").ask(model, None, HELLO)


def body(*choices, **fields):
    usage = {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1010}
    listed = [{"index": n, "message": {"role": "assistant", "content": "Hi."}} | c for n, c in enumerate(choices)]
    return Answer(raw=json.dumps({"id": "1", "model": "writer", "choices": listed, "usage": usage} | fields).encode())


@pytest.fixture
def answering():
    running = []

    def answering(answer):
        running.append(ModelServer(lambda request: answer))
        return running[-1].url

    yield answering
    for server in running:
        server.close()


class _Trickle(BaseHTTPRequestHandler):
    """Sends a space at a time for ten timeouts, as a proxy does to keep a connection open."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests += 1
        try:
            self.wfile.write(self.server.opening)
            for _ in range(40):
                time.sleep(TIMEOUT / 4)
                self.wfile.write(b" ")
        except OSError:
            self.server.dropped.set()


@contextmanager
def raw_server(opening):
    """On any path, it sends `opening` after the status line, and then trickles."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Trickle) as server:
        server.opening, server.dropped, server.requests = b"HTTP/1.1 200 OK\r\n" + opening, threading.Event(), 0
        server.url = f"http://127.0.0.1:{server.server_address[1]}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture(params=[b"X-Wait: ", b"Content-Length: 9999\r\n\r\n"], ids=["headers", "body"])
def trickle(request):
    with raw_server(request.param) as server:
        yield server


@pytest.mark.parametrize("route", ROUTES)
def test_the_timeout_ends_a_reply_that_trickles_in(trickle, route):
    with pytest.raises(ModelError, match="passed its `timeout`"):
        ask(model_at(trickle.url, route, timeout=TIMEOUT))
    assert trickle.dropped.wait(2)
    assert trickle.requests == 1


def test_the_timeout_holds_for_several_samples_and_for_a_user_s_own_lm(trickle):
    own = dspy.LM(NATIVE, model_type="chat", api_base=trickle.url, api_key="none", timeout=TIMEOUT)
    model = Model.of("judge", own)
    model.backoff.patience = 0
    with pytest.raises(ModelError, match="passed its `timeout`"):
        Operation().at("test").sample(model, "Vote.", HELLO, None, 3)
    assert trickle.dropped.wait(2)


def test_each_call_on_a_kept_connection_has_the_whole_timeout(answering):
    model = model_at(answering("Hi."), timeout=TIMEOUT)
    ask(model)
    time.sleep(TIMEOUT)
    assert ask(model).text == "Hi."


@pytest.mark.parametrize("route", ROUTES)
def test_a_call_whose_reply_is_lost_counts_against_a_cap(answering, trickle, route):
    for url in (answering(Answer(hang_up=True)), trickle.url):
        with pytest.raises(ModelError):
            ask(model_at(url, route, timeout=TIMEOUT), budget := Budget(max_tokens=10_000))
        assert budget.spent.output_tokens == 50


@pytest.mark.parametrize("route", ROUTES)
def test_a_call_that_is_refused_or_never_sent_does_not(answering, route):
    gone = ModelServer(lambda request: "Hi.")
    unreachable = model_at(gone.url, route)
    unreachable.connect()
    gone.close()
    for model in (unreachable, model_at(answering(Answer("down", 500)), route)):
        with pytest.raises(ModelError):
            ask(model, budget := Budget(max_tokens=10_000))
        assert budget.spent.tokens == 0


@pytest.mark.parametrize("route", ROUTES)
def test_a_reply_without_usage_is_not_free(answering, route):
    ask(model_at(answering(Answer("Hi.", usage=False)), route), budget := Budget(max_tokens=10_000))
    assert budget.spent.input_tokens > 0 < budget.spent.output_tokens


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("ending", ["error", "abort", "insufficient_system_resource"])
def test_a_reply_that_broke_off_is_no_reply(answering, route, ending):
    with pytest.raises(ModelError, match="broke off"):
        ask(model_at(answering(body({"finish_reason": ending})), route))


def test_every_sample_s_ending_is_read_alike(answering):
    endings = ["eos", "eos", "eos_token", None, "model_length", "abort", "content_filter"]
    model = model_at(answering(body(*({"finish_reason": ending} for ending in endings))))
    replies = Operation().at("test").sample(model, "Vote.", HELLO, None, len(endings))
    assert [reply.cut_off for reply in replies] == [False] * 4 + [True] * 3


@pytest.mark.parametrize(
    "choice",
    [{"finish_reason": "stop", "message": {"content": None, "refusal": "I cannot."}}, {"finish_reason": "sensitive"}],
    ids=["OpenAI", "Zhipu"],
)
def test_a_provider_s_refusal_is_a_filtered_reply(answering, choice):
    assert ask(model_at(answering(body(choice)))).filtered


def anthropic(ending):
    call = {"type": "tool_use", "id": "1", "name": "save", "input": {"text": "Half of"}}
    return {"content": [call], "stop_reason": ending, "usage": {"input_tokens": 9, "output_tokens": 9}}


def gemini(ending, part):
    return {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": ending}]}


def responses(status, **details):
    call = {"type": "function_call", "call_id": "1", "name": "save", "arguments": "{}"}
    return {"status": status, "incomplete_details": details or None, "output": [call]}


@pytest.mark.parametrize(
    ("name", "sent", "cut_off"),
    [
        ("anthropic/claude-haiku-4-5", anthropic("tool_use"), False),
        ("anthropic/claude-haiku-4-5", anthropic("max_tokens"), True),
        ("gemini/gemini-2.5-flash", gemini("STOP", {"functionCall": {"name": "save", "args": {}}}), False),
        ("gemini/gemini-2.5-flash", gemini("MAX_TOKENS", {"functionCall": {"name": "save", "args": {}}}), True),
        ("gemini/gemini-2.5-flash", gemini("OTHER", {"text": "Half of"}), True),
        ("openai/gpt-4.1", responses("completed"), False),
        ("openai/gpt-4.1", responses("incomplete", reason="max_output_tokens"), True),
    ],
)
def test_a_reply_that_ended_early_is_known_in_each_protocol(name, sent, cut_off):
    content = json.dumps(sent).encode()
    with raw_server(b"Content-Length: %d\r\n\r\n%b" % (len(content), content)) as server:
        assert ask(Model.of("writer", dspy.LM(name, api_base=server.url, api_key="none"))).cut_off == cut_off


def test_groq_s_usual_service_tier_has_the_listed_price(answering, monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "none")
    url = answering(body({"finish_reason": "stop"}, service_tier="on_demand"))
    model = model_at(url, "groq/openai/gpt-oss-120b")
    ask(model, budget := Budget(max_cost=1))
    assert budget.spent.cost == model.priced(1000, 10).cost > 0


def test_a_model_named_like_another_provider_s_has_no_price(answering):
    ask(model_at(answering("Hi."), "llamafile/gpt-4o"), budget := Budget())
    assert budget.spent.cost is None
