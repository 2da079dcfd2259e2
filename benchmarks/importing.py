"""`import`'s time and peak memory on simulated logs in each format, and the time to find nothing new in them.

python -m benchmarks.importing [MESSAGES ...] [FORMAT ...]
"""

import csv
import json
import sqlite3
import sys
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from itertools import accumulate, batched, zip_longest
from pathlib import Path
from random import Random

from wordfreq import top_n_list

from benchmarks.harness import BURNISH, conclude, row, table, timed
from tests import world

BASE, SECONDS, MEGABYTES = 100_000, 30, 500
LIBRARY = Path(csv.__file__).parent
START = 1_760_000_000


class Texts:
    """Prose with Zipf's frequencies, a tenth of it Korean, and the standard library's code. Lengths are log-normal."""

    def __init__(self, random):
        self.random, self.pools = random, {}
        for language in ("en", "ko"):
            words = top_n_list(language, 5000)
            weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
            lines = batched(random.choices(words, cum_weights=weights, k=240_000), 12, strict=True)
            self.pools[language] = "".join(" ".join(line) + random.choice([". ", ", ", ".\n"]) for line in lines)
        self.pools["code"] = "".join(path.read_text("utf-8") for path in sorted(LIBRARY.glob("[a-m]*.py")))

    def __call__(self, median, code=False):
        pool = self.pools["code" if code else "ko" if self.random.random() < 0.1 else "en"]
        size = min(int(median * self.random.lognormvariate(0, 1)) + 5, 50_000)
        start, chance = self.random.randrange(len(pool) - size), self.random.random()
        private = f" mail u{start}@corp.io" if chance < 0.02 else f"\nAPI_KEY=k{start}x9Zq" if chance < 0.03 else ""
        return pool[start : start + size].strip() + private


def conversations(messages):
    """Each is a name and its requests: a time, what was asked, the tools' calls with their results, and the reply."""
    random, number = Random(0), 0
    text = Texts(random)
    while messages > 0:
        requests, number = [], number + 1
        for turn in range(random.choice([1, 1, 2, 3, 5, 12])):
            calls = []
            for step in range(random.choice([0, 0, 1, 2, 4])):
                told = {"output": text(800, code=True), "exit_code": int(random.random() < 0.05)}
                calls.append((f"call_{number}_{turn}_{step}", {"command": text(50, code=True)}, json.dumps(told)))
            asked = "That's wrong. " * (random.random() < 0.05) + text(100)
            requests.append((START + number * 100 + turn, asked, calls, text(400)))
            messages -= 2 + 2 * len(calls)
        yield f"c{number}", requests


def chat_of(requests):
    for at, asked, calls, reply in requests:
        yield {"role": "user", "content": asked, "timestamp": at}
        for name, arguments, told in calls:
            call = {"id": name, "function": {"name": "terminal", "arguments": json.dumps(arguments)}}
            yield {"role": "assistant", "content": "", "tool_calls": [call], "timestamp": at}
            yield {"role": "tool", "content": told, "tool_call_id": name, "timestamp": at}
        yield {"role": "assistant", "content": reply, "timestamp": at}


def iso(at):
    return datetime.fromtimestamp(at, UTC).isoformat()


def write(path, records, opening="", between="\n", closing="\n"):
    with path.open("w", encoding="utf-8") as file:
        file.write(opening)
        file.writelines(between * bool(number) + json.dumps(record) for number, record in enumerate(records))
        file.write(closing)


def scattered(groups):
    for together in batched(groups, 200, strict=False):
        yield from (item for items in zip_longest(*together) for item in items if item)


def flat(talks):
    for name, message in scattered([(name, message) for message in chat_of(requests)] for name, requests in talks):
        calls = json.dumps(message["tool_calls"]) if "tool_calls" in message else None
        yield name, message["role"], message["content"], calls, message.get("tool_call_id"), message["timestamp"]


def hermes(path, talks):
    with closing(sqlite3.connect(path)) as store, store:
        store.execute("CREATE TABLE messages (session_id, role, content, tool_calls, tool_call_id, timestamp)")
        store.executemany("INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?)", flat(talks))
        store.execute("CREATE INDEX by_session ON messages (session_id, timestamp)")
        sessions = "SELECT session_id AS id, 'cli' AS source, min(timestamp) AS started_at FROM messages GROUP BY 1"
        store.execute(f"CREATE TABLE sessions AS {sessions}")


def hermes_export(path, talks):
    write(path, ({"id": n, "source": "cli", "started_at": START, "messages": list(chat_of(r))} for n, r in talks))


def sharegpt(path, talks):
    def turns(requests):
        for _, asked, calls, reply in requests:
            yield "human", asked
            for _, arguments, told in calls:
                yield "gpt", f"<tool_call>\n{json.dumps({'name': 'terminal', 'arguments': arguments})}\n</tool_call>"
                yield "tool", f'<tool_response>\n{{"name": "terminal", "content": {told}}}\n</tool_response>'
            yield "gpt", f"<think>\n</think>\n{reply}"

    write(path, ({"conversations": [{"from": who, "value": said} for who, said in turns(r)]} for _, r in talks))


def claude_code(path, talks):
    """All in one session, which is the hardest on memory."""

    def messages():
        for at, asked, calls, reply in (request for _, requests in talks for request in requests):
            yield at, "user", asked
            for name, arguments, told in calls:
                yield at, "assistant", [{"type": "tool_use", "id": name, "name": "Bash", "input": arguments}]
                yield at, "user", [{"type": "tool_result", "tool_use_id": name, "content": told}]
            yield at, "assistant", [{"type": "text", "text": reply}]

    def records():
        for number, (at, role, content) in enumerate(messages()):
            place = {"uuid": f"u{number}", "parentUuid": f"u{number - 1}" if number else None, "sessionId": "s"}
            yield place | {"type": role, "timestamp": iso(at), "message": {"role": role, "content": content}}

    write(path, records())


def autogen(path, talks):
    def messages(requests):
        for _, asked, calls, reply in requests:
            yield {"source": "user", "type": "TextMessage", "content": asked}
            for name, arguments, told in calls:
                call = {"id": name, "name": "terminal", "arguments": json.dumps(arguments)}
                yield {"source": "a", "type": "ToolCallRequestEvent", "content": [call]}
                yield {"source": "a", "type": "ToolCallExecutionEvent", "content": [{"call_id": name, "content": told}]}
            yield {"source": "a", "type": "TextMessage", "content": reply}

    write(path, ({"messages": list(messages(requests))} for _, requests in talks))


def otel(path, talks):
    def span(at, own, parent, values):
        attributes = [{"key": f"gen_ai.{key}", "value": {"stringValue": value}} for key, value in values.items()]
        ids = {"traceId": f"{at:032x}", "spanId": own, "parentSpanId": parent}
        return ids | {"startTimeUnixNano": str(at * 10**9), "attributes": attributes}

    def said(role, text):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    def spans(session, requests):
        for at, asked, calls, reply in requests:
            for name, arguments, told in calls:
                call = {"tool.call.arguments": json.dumps(arguments), "tool.call.result": told}
                yield span(at, name, "1", {"operation.name": "execute_tool", "tool.name": "terminal"} | call)
            content = {"input.messages": said("user", asked), "output.messages": said("assistant", reply)}
            yield span(at, "1", "", {"operation.name": "invoke_agent", "conversation.id": session} | content)

    records = scattered(list(spans(*talk)) for talk in talks)
    write(path, records, '{"resourceSpans": [{"scopeSpans": [{"spans": [', ",", "]}]}]}")


def parts(asked, calls, reply):
    return [("1", None, "AGENT", asked, reply), *((name, "1", "TOOL", given, told) for name, given, told in calls)]


def langfuse(path, talks):
    def observations(session, requests):
        for at, *request in requests:
            for own, parent, kind, given, told in parts(*request):
                place = {"id": own, "traceId": str(at), "parentObservationId": parent, "sessionId": session}
                yield place | {"type": kind, "name": "terminal", "startTime": iso(at), "input": given, "output": told}

    write(path, scattered(list(observations(*talk)) for talk in talks), '{"data": [', ",", "]}")


def mlflow(path, talks):
    def trace(session, at, *request):
        spans = []
        for own, parent, *values in parts(*request):
            names = (f"mlflow.span{part}" for part in ("Type", "Inputs", "Outputs"))
            place = {"span_id": own, "parent_span_id": parent, "name": "terminal", "start_time_unix_nano": at * 10**9}
            spans.append(place | {"attributes": dict(zip(names, map(json.dumps, values), strict=True))})
        info = {"trace_id": f"tr-{at}", "trace_metadata": {"mlflow.trace.session": session}}
        return {"info": info, "data": {"spans": spans}}

    write(path, (trace(session, *request) for session, requests in talks for request in requests))


def chat_array(path, talks):
    write(path, ({"messages": list(chat_of(requests))} for _, requests in talks), "[", ",", "]")


def chat_csv(path, talks):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["conversation_id", "role", "content", "tool_calls", "tool_call_id", "timestamp"])
        writer.writerows(flat(talks))


WRITERS = (hermes, hermes_export, sharegpt, claude_code, autogen, otel, langfuse, mlflow, chat_array, chat_csv)


def main():
    sizes = sorted(int(word) for word in sys.argv[1:] if word.isdigit()) or [BASE, 10 * BASE]
    writers = [writer for writer in WRITERS if writer.__name__ in sys.argv] or WRITERS
    table("Format", "Messages", "File (MB)", "Traces", "Seconds", "Peak memory (MB)", "Again (s)")
    fast, small, linear, whole = True, True, True, True
    for writer in writers:
        runs = []
        for size in sizes:
            with tempfile.TemporaryDirectory() as folder:
                root, path = world.build(Path(folder, "workspace"), "http://127.0.0.1:9"), Path(folder, "log")
                writer(path, conversations(size))
                # With --skill every request waits on disk when the source records none: the slowest way.
                command = BURNISH, "import", path, "--skill", "notes", "--json", "--workspace", root
                first, again = timed(*command), timed(*command)
                done, megabytes = json.loads(first.out), path.stat().st_size / 1e6
            figures = megabytes, done["imported"], first.seconds, first.megabytes, again.seconds
            row(writer.__name__.replace("_", " "), f"{size:,}", *(f"{figure:,.0f}" for figure in figures))
            runs.append((first.seconds / size, first.megabytes))
            fast &= first.seconds <= SECONDS * max(1, size / BASE)
            small &= first.megabytes <= MEGABYTES
            whole &= not done["skipped"] and not json.loads(again.out)["skills"]
        linear &= runs[-1][0] <= 1.25 * runs[0][0] and runs[-1][1] <= 1.25 * runs[0][1]
    targets = {f"{SECONDS} s for each {BASE:,} messages": fast, f"{MEGABYTES} MB": small, "every request, once": whole}
    conclude(targets | ({"linear time and the same memory, within a quarter": linear} if sizes[1:] else {}))


if __name__ == "__main__":
    main()
