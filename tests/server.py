"""A stand-in model: OpenAI's chat protocol on loopback, answered by a Python function."""

import json
import threading
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import takewhile


@dataclass
class Request:
    body: dict
    key: str
    choice: int = 0

    @property
    def model(self):
        return self.body["model"]

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def system(self):
        return next((m["content"] for m in self.messages if m["role"] == "system"), "")

    @property
    def user(self):
        return self.messages[-1]["content"]

    @property
    def text(self):
        return "\n".join(m.get("content") or "" for m in self.messages)

    @property
    def results(self):
        """What tools have returned since the user last spoke."""
        since = takewhile(lambda message: message["role"] != "user", reversed(self.messages))
        return [message["content"] for message in since if message["role"] == "tool"][::-1]

    @property
    def is_probe(self):
        return self.user == "Reply with OK."


@dataclass
class Answer:
    text: str | None = ""
    status: int = 200
    finish: str = "stop"
    headers: dict = field(default_factory=dict)
    raw: bytes | None = None
    usage: bool = True
    hang_up: bool = False
    calls: tuple = ()

    @property
    def message(self):
        calls = [
            {"id": f"call_{n}", "type": "function", "function": {"name": name, "arguments": arguments}}
            for n, (name, arguments) in enumerate(self.calls)
        ]
        return {"role": "assistant", "content": self.text} | ({"tool_calls": calls} if calls else {})


def call(tool, **arguments):
    return Answer(None, finish="tool_calls", calls=((tool, json.dumps(arguments)),))


class ModelServer(ThreadingHTTPServer):
    """`respond(request)` returns the reply's text, or an `Answer`. It ignores `n` unless `samples`."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, respond, port=0, samples=False):
        super().__init__(("127.0.0.1", port), _Handler)
        self.respond = respond
        self.samples = samples
        self.requests = []
        self.tokens = 0
        self.in_flight = self.most_in_flight = 0
        self.lock = threading.Lock()
        self.url = f"http://127.0.0.1:{self.server_address[1]}/v1"
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()

    def to(self, model):
        return [request for request in self.requests if request.model == model and not request.is_probe]

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients are killed and time out on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(body, self.headers.get("Authorization", "").removeprefix("Bearer "))
        with server.lock:
            server.requests.append(request)
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
        try:
            answer = server.respond(request) if self.path == "/v1/chat/completions" else Answer("no route", 404)
        finally:
            with server.lock:
                server.in_flight -= 1
        answer = Answer(answer) if isinstance(answer, str) else answer
        if answer.hang_up:
            self.close_connection = True
            return
        content = answer.raw or json.dumps(self._payload(request, answer)).encode()
        self.send_response(answer.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(content),
            **answer.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def _payload(self, request, answer):
        if answer.status != 200:
            return {"error": {"message": answer.text, "type": "error", "code": None}}
        count = request.body.get("n", 1) if self.server.samples else 1
        others = [self.server.respond(replace(request, choice=choice)) for choice in range(1, count)]
        answers = [answer, *(Answer(other) if isinstance(other, str) else other for other in others)]
        read, written = len(request.text) // 4 + 1, sum(len(one.text or "") // 4 + 1 for one in answers)
        with self.server.lock:
            self.server.tokens += read + written
        choices = [
            {"index": index, "message": one.message, "finish_reason": one.finish} for index, one in enumerate(answers)
        ]
        payload = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": request.model}
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        return payload | {"choices": choices} | ({"usage": usage} if answer.usage else {})

    def log_message(self, *args):
        pass
