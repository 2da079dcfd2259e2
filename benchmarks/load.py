"""A model that takes 200 ms, and clients that keep asking. Both are bare sockets, to leave the cores to the gateway."""

import asyncio
import json
import multiprocessing
import re
import secrets
import socket
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count

import uvloop

from tests import world

MODEL_SECONDS = 0.2
TOKEN = f"sk-{secrets.token_hex(32)}"
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


async def _message(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    return head, await reader.readexactly(int(length[1]) if (length := _LENGTH.search(head)) else 0)


def _framed(line, payload):
    body = json.dumps(payload).encode()
    return f"{line}\r\ncontent-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n".encode() + body


async def _answer(reader, writer):
    with suppress(ConnectionError, asyncio.IncompleteReadError):
        while True:
            head, body = await _message(reader)
            if head.startswith(b"GET"):  # the proxy asks for the models as it starts
                writer.write(_framed("HTTP/1.1 200 OK", {"object": "list", "data": []}))
                continue
            name, food = re.findall(r"name\[(.*?)\], food\[(.*?)\]", body.decode())[-1]
            await asyncio.sleep(MODEL_SECONDS)
            message = {"role": "assistant", "content": f"{name} is a place with {food} food."}
            reply = {"id": "c", "object": "chat.completion", "created": 1, "model": "writer"}
            reply["choices"] = [{"index": 0, "message": message, "finish_reason": "stop"}]
            reply["usage"] = {"prompt_tokens": 40, "completion_tokens": 10, "total_tokens": 50}
            writer.write(_framed("HTTP/1.1 200 OK", reply))


def _serve(listening):
    async def serve():
        await (await asyncio.start_server(_answer, sock=listening, backlog=1024)).serve_forever()

    uvloop.run(serve())


@contextmanager
def slow_model():
    """Yields its port."""
    with socket.create_server(("127.0.0.1", 0)) as listening:
        process = multiprocessing.get_context("fork").Process(target=_serve, args=(listening,), daemon=True)
        process.start()
        try:
            yield listening.getsockname()[1]
        finally:
            process.kill()


@dataclass
class Load:
    seconds: list = field(default_factory=list)
    ids: list = field(default_factory=list)
    failed: int = 0


def load(port, clients, seconds, then=None):
    """Each client asks again as soon as it is answered. `then` is called at the end, while they still do."""
    done, numbers, ends = Load(), count(), time.perf_counter() + seconds
    bearer = f"authorization: Bearer {TOKEN}"

    async def client():
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            while then or time.perf_counter() < ends:
                asked = {"model": world.SKILL, "messages": [{"role": "user", "content": world.venue(next(numbers))}]}
                started = time.perf_counter()
                writer.write(
                    _framed(f"POST /v1/chat/completions HTTP/1.1\r\nhost: 127.0.0.1:{port}\r\n{bearer}", asked)
                )
                head, body = await _message(reader)
                if not head.startswith(b"HTTP/1.1 200"):
                    done.failed += 1
                    continue
                done.ids.append(json.loads(body)["id"])
                done.seconds += [time.perf_counter() - started] * (time.perf_counter() <= ends)
            writer.close()

    async def run():
        asyncio.get_running_loop().call_later(seconds, then or (lambda: None))
        await asyncio.gather(*(client() for _ in range(clients)))

    uvloop.run(run())
    return done
