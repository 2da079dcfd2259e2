"""`status` on a million traces over a year: five versions, eight checks, and a long review queue.

Writing them takes ten minutes. A folder, if one is given, keeps them for the next run.
"""

import json
import sqlite3
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from random import Random
from statistics import median

import burnish
from benchmarks.harness import BURNISH, conclude, row, table, timed
from burnish.judges.verdicts import decide
from burnish.ledger import Ledger
from burnish.records import Attempt, Case, Draft, Finding, Trace, Usage
from tests import world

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


def main():
    table("Traces", "Waiting", "Ledger, GB", "CLI, s", "MB", "Python, s")
    for count in (1000, 1_000_000):
        with tempfile.TemporaryDirectory() as scratch:
            root = world.build(Path(*sys.argv[1:] or [scratch], str(count)), "http://127.0.0.1:9")
            if not (path := root / ".burnish" / "ledger.db").exists():
                fill(path, count)
            runs = [timed(BURNISH, "status", "--json", "--workspace", root) for _ in range(5)]
            workspace, started = burnish.Workspace(root), time.perf_counter()
            health, inside = workspace.status(world.SKILL), time.perf_counter() - started
            assert json.loads(runs[0].out)["traces"] == health.traces == count
            seconds = median(run.seconds for run in runs)
            row(
                f"{count:,}",
                f"{health.waiting:,}",
                f"{path.stat().st_size / 1e9:.1f}",
                f"{seconds:.2f}",
                f"{runs[0].megabytes:.0f}",
                f"{inside:.2f}",
            )
    conclude({"under 2 s": seconds < 2})


if __name__ == "__main__":
    main()
