"""`status` on a million traces over a year: five versions, eight checks, and a long review queue.

Writing them takes ten minutes. A folder, if one is given, keeps them for the next run.
"""

import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from random import Random
from statistics import median

from playwright.sync_api import sync_playwright

import burnish
from benchmarks.harness import BURNISH, conclude, model_process, row, table, timed
from burnish.judges.verdicts import decide
from burnish.ledger import Ledger
from burnish.records import Attempt, Case, Draft, Finding, Trace, Usage
from tests import world
from tests.test_console import QUIET

YEAR = 365 * 86_400
TEXT = "The Mill is a Thai restaurant by the river, with a high rating and moderate prices."


def traces(count):
    random, began = Random(0), time.time() - YEAR
    found = {
        (n, ok): Finding(float(ok), "" if ok else "It falls short.", check=f"check{n}", passed=ok)
        for n in range(8)
        for ok in (False, True)
    }
    for number in range(count):
        attempts = []
        while len(attempts) < 3 and not (attempts and attempts[-1].verdict.passed):
            attempts.append(Attempt(Draft(TEXT), decide([found[n, random.random() > 0.06] for n in range(8)], 1)))
        shipped, case = attempts[-1].verdict.passed, Case(world.venue(random.randrange(count)))
        told = (
            1 + 5 * number // count,
            "shipped" if shipped else "held",
            case,
            tuple(attempts),
            {"writer": Usage(1, 90, 30, 0.0001)},
        )
        yield Trace(
            f"{random.getrandbits(64):016x}",
            world.SKILL,
            *told,
            began + YEAR * number / count,
            None if shipped else "failed",
        )


def fill(path, count):
    """Through the ledger's own code, which keeps the counts. The held ones are queued as the gate would."""
    ledger, batch = Ledger(path), []
    for trace in traces(count):
        batch.append(trace)
        if len(batch) == 10_000:
            ledger.imports.merge(batch, defaultdict(str))
            batch = []
    ledger.imports.merge(batch, defaultdict(str))
    with sqlite3.connect(path) as raw:
        raw.execute(
            "INSERT INTO reviews (trace, skill, version, queued_at, state) "
            "SELECT id, skill, version, started_at, 'pending' FROM traces WHERE status = 'held'"
        )


def page_times(root):
    """Five loads of each page in Chromium, from the request to the load event. The first counts too."""
    workspace = burnish.Workspace(root)
    if not workspace.runs():
        workspace.evolve(world.SKILL, 300)
        workspace.compare(world.SKILL, 100, optimizers=["gepa-edits", "gepa"], seeds=2)
        workspace.calibrate(world.SKILL, [{"input": world.venue(n), "output": TEXT, "label": n % 2} for n in range(40)])
    comparison, evolution = (run.id for run in workspace.runs())
    waiting = workspace.queue(limit=1)
    paths = {
        "Overview": "/",
        "Review queue": "/review",
        "A skill's last page of it": f"/review?skill={world.SKILL}&page={-(-waiting.total // 50)}",
        "Review": f"/review/{waiting.reviews[0].trace.id}?skill={world.SKILL}",
        "Evolution": f"/runs/{evolution}",
        "Promotion": f"/promotion/{world.SKILL}",
        "Experiments": "/runs",
        "Comparison": f"/runs/{comparison}",
        "Judge": "/judge",
        "Planner": "/planner",
        "Gateway API": "/docs",
    }
    command = [BURNISH, "serve", "--port", "0", "--json", "--workspace", root]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server, sync_playwright() as playwright:
        try:
            url = json.loads(server.stdout.readline())["console"]
            page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
            time.sleep(5)  # the server loads its models' libraries as it starts

            def load(path):
                assert page.goto(url + path).status == 200
                return page.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart")

            return {name: [load(path) for _ in range(5)] for name, path in paths.items()}
        finally:
            server.kill()


def main():
    table("Traces", "Waiting", "Ledger, GB", "CLI, s", "MB", "Python, s")
    for count in (1000, 1_000_000):
        with tempfile.TemporaryDirectory() as scratch, model_process(world.Models()) as url:
            root = world.build(Path(*sys.argv[1:] or [scratch], str(count)), url)
            if not (path := root / ".burnish" / "ledger.db").exists():
                burnish.Workspace(root).live(world.SKILL)
                fill(path, count)
            runs = [timed(BURNISH, "status", "--json", "--workspace", root) for _ in range(5)]
            workspace, started = burnish.Workspace(root), time.perf_counter()
            health, inside = workspace.status(world.SKILL), time.perf_counter() - started
            assert json.loads(runs[0].out)["traces"] == health.traces == count
            seconds, size = median(run.seconds for run in runs), f"{path.stat().st_size / 1e9:.1f}"
            row(
                f"{count:,}", f"{health.waiting:,}", size, f"{seconds:.2f}", f"{runs[0].megabytes:.0f}", f"{inside:.2f}"
            )
            pages = page_times(root)
    table("Page, with a million traces", "Median, ms", "Slowest, ms")
    for name, times in pages.items():
        row(name, f"{median(times):.0f}", f"{max(times):.0f}")
    conclude({"`status` under 1 s": seconds < 1, "every page under 500 ms": max(map(max, pages.values())) < 500})


if __name__ == "__main__":
    main()
