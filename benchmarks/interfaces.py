"""Each operation through the command line, Python and HTTP, on inputs of three sizes, with its peak memory.

uv run python -m benchmarks.interfaces [SIZE...]

The model is a stand-in on loopback that answers at once, and MLflow is off, so the times are Burnish's own. Linux only.
"""

import json
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx

import burnish
from benchmarks.harness import BURNISH, conclude, model_process, row, table, timed
from benchmarks.parts import content_checks, runners
from tests import world
from tests.test_learn import Author, conversation
from tests.world import INPUT, SKILL

SIZES = (30, 300, 3000)
QUICK = ("status", "history", "plan --from-traces", "diff")
ARMS = ["gepa-edits", "no-search"]


def peak(work, pid="self"):
    """Seconds, and the megabytes that the process held at most meanwhile."""
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    started = time.perf_counter()
    work()
    seconds = time.perf_counter() - started
    return seconds, int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1000


def build(root, url, size):
    cases = world.make_cases(size * 2 // 5, size // 5, size * 2 // 5)
    world.build(
        root, url, cases=cases, retries=0, config={"watch": {"budget": max(size, 60), "daily": {"rollouts": 10**6}}}
    )
    (root / "pipelines").mkdir()
    (root / "pipelines" / "chain.yaml").write_text(f"steps: [{SKILL}]")
    rows = ({"input": world.venue(n), "output": f"Venue{n} is charming.", "label": n % 3 > 0} for n in range(size))
    (root / "rows.jsonl").write_text(world.as_lines(rows))
    talks = (conversation(world.venue(size + n), f"Venue{size + n} is charming.") for n in range(size))
    (root / "log.jsonl").write_text(world.as_lines(talks))
    (root / "other.jsonl").write_text(
        world.as_lines(conversation(f"For the changelog: {Author().request(n)}") for n in range(size))
    )
    return root


def operations(root, size):
    """Each one's command and its call in Python, in an order in which each leaves what the next needs."""
    cases, rows, log = root / "evals" / SKILL / "cases.jsonl", root / "rows.jsonl", root / "log.jsonl"
    budget, contest = max(size, 60), max(size // 3, 60)
    yield "run --input", [SKILL, "--input", INPUT], lambda w: w.run(SKILL, INPUT)
    yield "run --cases", [SKILL, "--cases", cases], lambda w: w.run_batch(SKILL, cases)
    yield "run (a pipeline)", ["chain", "--input", INPUT], lambda w: w.run("chain", INPUT)
    yield "traces", [SKILL], lambda w: w.traces(SKILL)
    yield "review", [], lambda w: w.reviews()
    yield "score", [SKILL, rows], lambda w: list(w.score(SKILL, rows))
    yield "calibrate", [SKILL, "--labels", rows], lambda w: w.calibrate(SKILL, rows)
    yield "eval", [SKILL], lambda w: w.eval(SKILL)
    yield "status", [], lambda w: w.status()
    yield "plan --from-traces", ["--from-traces", SKILL], lambda w: w.plan(SKILL)
    yield "evolve --dry-run", [SKILL, "--budget", budget, "--dry-run"], lambda w: w.dry_run(SKILL, budget)
    words = [SKILL, "--budget", contest, "--seeds", 1, "--optimizers", ",".join(ARMS)]
    yield "compare", words, lambda w: w.compare(SKILL, contest, seeds=1, optimizers=ARMS)
    yield "evolve", [SKILL, "--budget", budget], lambda w: w.evolve(SKILL, budget)
    yield "diff", [SKILL], lambda w: w.diff(SKILL)
    yield "promote", [SKILL], lambda w: w.promote(SKILL)
    yield "history", [SKILL], lambda w: w.history(SKILL)
    yield "rollback", [SKILL], lambda w: w.rollback(SKILL)
    yield "import", [log, "--skill", SKILL], lambda w: w.import_traces(log, SKILL)
    yield "failures", [SKILL], lambda w: w.failures(SKILL)
    yield "watch", ["--once"], lambda w: w.watch()
    burnish.Workspace(root).import_traces(root / "other.jsonl")
    yield "learn", [], lambda w: w.learn()
    with closing(sqlite3.connect(root / ".burnish" / "ledger.db")) as ledger, ledger:
        ledger.execute("UPDATE traces SET started_at = started_at - 1e6")
    yield "prune", ["--older-than", 1, "--yes"], lambda w: w.prune(1)


def requests(client, workspace, size):
    """What a client or the console asks for the same ends."""

    def ask(text, model=SKILL):
        asked = {"model": model, "messages": [{"role": "user", "content": text}]}
        assert client.post("/v1/chat/completions", json=asked).status_code in (200, 422)

    def get(path):
        return lambda: client.get(path).raise_for_status()

    def post(path, **form):
        return lambda: client.post(path, data=form, follow_redirects=True).raise_for_status()

    run, held = workspace.runs()[0].id, workspace.reviews(SKILL)[0].trace.id
    ask(INPUT), get("/")()  # the first of each kind waits for the server's imports
    return {
        "run --input": lambda: ask(INPUT),
        "run --cases": lambda: list(ThreadPoolExecutor(8).map(ask, map(world.venue, range(size)))),
        "run (a pipeline)": lambda: ask(INPUT, "chain"),
        "traces": get(f"/v1/traces/{held}"),
        "review": get("/review"),
        "review approve": post(f"/review/{held}", decision="approve"),
        "feedback": lambda: client.post(f"/v1/traces/{held}/feedback", json={"rating": "bad"}).raise_for_status(),
        "status": get("/"),
        "metrics": get("/metrics"),
        "plan --from-traces": get(f"/planner/measured?skill={SKILL}"),
        "an evolution's page": get(f"/runs/{run}"),
        "diff": get(f"/promotion/{SKILL}"),
        "promote": post(f"/promotion/{SKILL}", action="promote", run=run, over=1),
        "rollback": post(f"/promotion/{SKILL}/rollback", to=1, over=3),
    }


def over_http(workspace, size):
    command = [BURNISH, "serve", "--port", "0", "--json", "--workspace", workspace.root]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            with httpx.Client(base_url=json.loads(server.stdout.readline())["console"], timeout=60) as client:
                return {name: peak(work, server.pid) for name, work in requests(client, workspace, size).items()}
        finally:
            server.kill()


def measure(scratch, url, size):
    shell, python = (build(scratch / f"{name}{size}", url, size) for name in ("cli", "python"))
    workspace, found = burnish.Workspace(python), {"CLI": {}, "Python": {}}
    for name, words, _ in operations(shell, size):
        command = timed(
            BURNISH, name.split()[0], *words, "--workspace", shell, statuses=(0, 3) if "run" in name else (0,)
        )
        found["CLI"][name] = command.seconds, command.megabytes
    for name, _, call in operations(python, size):
        found["Python"][name] = peak(lambda call=call: call(workspace))
        if name == "rollback":
            found["HTTP"] = over_http(workspace, size)
    return found


def main():
    sizes, models = list(map(int, sys.argv[1:])) or SIZES, world.Models()
    models.reflector = Author()
    with tempfile.TemporaryDirectory() as scratch, model_process(models) as url:
        burnish.Workspace(world.build(Path(scratch, "warm"), url)).evolve(SKILL, 50)  # Python's imports are not timed
        found = [measure(Path(scratch), url, size) for size in sizes]
        table(f"Seconds for {' / '.join(f'{size:,}' for size in sizes)} cases (MB for the most)", *found[0])
        for name in dict.fromkeys(name for way in found[0].values() for name in way):
            cells = [[own[way][name] for own in found] if name in found[0][way] else [] for way in found[0]]
            row(
                name,
                *(" / ".join(f"{s:.2f}" for s, _ in cell) + f" ({cell[-1][1]:.0f})" if cell else "" for cell in cells),
            )
        content_checks()
        runners(Path(scratch))
    middle, most = (found[0], *found)[-2:]
    growth = sizes[-1] / (sizes[0], *sizes)[-2]
    steep = [
        f"{way} {name}"
        for way, own in most.items()
        for name, (seconds, _) in own.items()
        if seconds > max(0.5, 1.5 * growth * middle[way][name][0])
    ]
    slow = [name for name in QUICK if max(own["CLI"][name][0] for own in found) >= 1]
    conclude({f"time grows no faster than the input {steep}": not steep, f"under 1 s with no model {slow}": not slow})


if __name__ == "__main__":
    main()
