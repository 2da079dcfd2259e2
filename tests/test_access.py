"""Who may use the server, how much of it, and how it stops."""

import json
import secrets
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest

from burnish.web.access import Tokens
from tests import world
from tests.test_gateway import ASKED, GOOD, client_of
from tests.world import GOOD_BODY, INPUT, SKILL

OPERATOR, CALLER = secrets.token_hex(16), secrets.token_hex(16)


@pytest.mark.parametrize(
    ("tokens", "message"),
    [
        ({}, "Other machines can reach"),
        ({"GATEWAY": "short"}, "at least 16"),
        ({"GATEWAY": CALLER, "OPERATOR": CALLER}, "must differ"),
    ],
)
def test_listening_beyond_loopback_needs_sound_tokens(workspace, cli, monkeypatch, tokens, message):
    for name, token in tokens.items():
        monkeypatch.setenv(f"BURNISH_{name}_TOKEN", token)
    done = cli("serve", "--host", "0.0.0.0", "--port", 0)
    assert (done.status, message in done.err) == (2, True)


@pytest.mark.parametrize("operator", [OPERATOR, ""], ids=["both", "the gateway's alone"])
def test_a_gateway_token_cannot_review_or_promote(make, serve, monkeypatch, operator):
    monkeypatch.setenv("BURNISH_GATEWAY_TOKEN", CALLER)
    monkeypatch.setenv("BURNISH_OPERATOR_TOKEN", operator)
    workspace = make(retries=0)
    url, held, run = serve(workspace), workspace.run(SKILL, INPUT), workspace.evolve(SKILL, 100).run
    acts = {
        f"/review/{held.trace_id}": {"decision": "approve"},
        f"/promotion/{SKILL}": {"action": "promote", "run": run, "over": 1},
    }
    with pytest.raises(openai.AuthenticationError):
        client_of(url, "wrong").models.list()
    assert client_of(url, CALLER).models.list().data
    for headers in (
        {"authorization": f"Bearer {CALLER}"},
        {"cookie": f"{Tokens(operator).cookie}={CALLER}"},
        {"authorization": "Bearer"},
        {},
    ):
        assert [httpx.post(url + path, data=form, headers=headers).status_code for path, form in acts.items()] == [
            401,
            401,
        ]
        assert "charming" not in httpx.get(f"{url}/review/{held.trace_id}", headers=headers, follow_redirects=True).text
    assert [httpx.post(f"{url}/login", data={"token": token}).status_code for token in (CALLER, "")] == [401, 401]
    assert (len(workspace.reviews()), workspace.live(SKILL).number) == (1, 1)
    if operator:
        with httpx.Client(base_url=url) as browser:
            browser.post("/login", data={"token": OPERATOR})
            assert [browser.post(path, data=form).status_code for path, form in acts.items()] == [303, 303]
        assert (workspace.reviews(), workspace.live(SKILL).number) == ([], 2)
    assert not [token for token in (CALLER, OPERATOR) if token.encode() in world.stored_bytes(workspace)]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "rebound.example"}, 421),
        ({"host": "localhost.example"}, 421),
        ({"origin": "http://elsewhere.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"host": "console.example", "origin": "https://console.example"}, 303),
    ],
)
def test_another_site_cannot_act_through_a_browser(make, serve, headers, status):
    workspace = make(retries=0, config={"serve": {"hosts": ["console.example"]}})
    address = f"{serve(workspace)}/review/{workspace.run(SKILL, INPUT).trace_id}"
    assert httpx.post(address, data={"decision": "approve"}, headers=headers).status_code == status
    assert len(workspace.reviews()) == (status != 303)


@pytest.mark.parametrize("content", [b"x" * 4_000_001, iter([b"x" * 1_000_000] * 5)], ids=["declared", "chunked"])
def test_an_oversized_body_is_refused(workspace, serve, content):
    answer = httpx.post(
        f"{serve(workspace)}/v1/chat/completions", content=content, headers={"content-type": "application/json"}
    )
    assert (answer.status_code, answer.json()["error"]["type"]) == (413, "invalid_request_error")


def test_overload_is_turned_away_at_once_and_the_console_still_answers(make, serve, models):
    url, released = serve(make(body=GOOD_BODY, config={"concurrency": 1})), threading.Event()
    models.writer = lambda request: released.wait(60) and GOOD

    def ask():
        return httpx.post(f"{url}/v1/chat/completions", json={"model": SKILL, "messages": ASKED}, timeout=60)

    with ThreadPoolExecutor(4) as pool:
        waiting = [pool.submit(ask) for _ in range(4)]
        while "burnish_requests_in_flight 4" not in httpx.get(f"{url}/metrics").text:
            time.sleep(0.01)
        refused, page = ask(), httpx.get(url)
        released.set()
    assert (refused.status_code, refused.headers["retry-after"], page.status_code) == (429, "1", 200)
    assert [answer.result().status_code for answer in waiting] + [ask().status_code] == [200] * 5


@pytest.mark.parametrize(("signals", "status"), [([signal.SIGHUP], 0), ([signal.SIGINT] * 2, 130)])
def test_one_signal_lets_a_request_finish_and_a_second_does_not(make, models, signals, status):
    asked, released = threading.Event(), threading.Event()
    models.writer = lambda request: asked.set() or (released.wait(60) and GOOD)
    command = [sys.executable, "-m", "burnish", "serve", "--port", "0", "--json", "--workspace", make().root]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        url, body = json.loads(process.stdout.readline())["gateway"], {"model": SKILL, "messages": ASKED}
        answer = ThreadPoolExecutor(1).submit(httpx.post, f"{url}/chat/completions", json=body, timeout=60)
        asked.wait(60)
        for sent in signals:
            process.send_signal(sent)
            time.sleep(0.3)
        released.set()
        assert (process.wait(60), "Traceback" in process.stderr.read()) == (status, False)
    assert answer.exception() if status else answer.result().status_code == 200
