"""Each operation through the command line and through Python, on small and large inputs.

The model is a stand-in on loopback that answers at once, and MLflow is off, so the times are Burnish's own.
"""

import tempfile
import time
from pathlib import Path

import burnish
from benchmarks.harness import BURNISH, model_process, row, table, timed
from tests import world
from tests.world import INPUT, SKILL

SIZES = (50, 5000)


def operations(root, size):
    cases, rows = root / "evals" / SKILL / "cases.jsonl", root / "rows.jsonl"
    outputs = ({"input": world.venue(n), "output": f"Venue{n} is a charming place."} for n in range(size))
    rows.write_text(world.as_lines(outputs))
    return {
        "`run --input`": (["run", SKILL, "--input", INPUT], lambda w: w.run(SKILL, INPUT)),
        "`run --cases`": (["run", SKILL, "--cases", cases], lambda w: w.run_batch(SKILL, cases)),
        "`review`": (["review"], lambda w: w.reviews()),
        "`score`": (["score", SKILL, rows], lambda w: list(w.score(SKILL, rows))),
        "`eval`": (["eval", SKILL], lambda w: w.eval(SKILL)),
        "`evolve --dry-run`": (["evolve", SKILL, "--budget", size, "--dry-run"], lambda w: w.dry_run(SKILL, size)),
        "`evolve`": (["evolve", SKILL, "--budget", size], lambda w: w.evolve(SKILL, size)),
        "`diff`": (["diff", SKILL], lambda w: w.diff(SKILL)),
        "`promote`": (["promote", SKILL], lambda w: w.promote(SKILL)),
        "`history`": (["history", SKILL], lambda w: w.history(SKILL)),
        "`rollback`": (["rollback", SKILL], lambda w: w.rollback(SKILL)),
    }


def measure(scratch, url, size):
    cases = world.make_cases(size * 2 // 5, size // 5, size * 2 // 5)
    shell, python = (world.build(scratch / f"{name}{size}", url, cases=cases, retries=0) for name in ("cli", "python"))
    workspace = burnish.Workspace(python)
    for name, (words, call) in operations(shell, size).items():
        command = timed(BURNISH, *words, "--workspace", shell, statuses=(0, 3) if words[0] == "run" else (0,))
        started = time.perf_counter()
        call(workspace)
        yield name, f"{command.seconds:.2f} s, {command.megabytes:.0f} MB", f"{time.perf_counter() - started:.3f} s"


def main():
    with tempfile.TemporaryDirectory() as scratch, model_process(world.Models()) as url:
        burnish.Workspace(world.build(Path(scratch, "warm"), url)).evolve(SKILL, 50)  # Python's imports are not timed
        small, large = (list(measure(Path(scratch), url, size)) for size in SIZES)
    table("Operation", *(f"{way}, {size:,} cases" for size in SIZES for way in ("CLI", "Python")))
    for (name, *few), (_, *many) in zip(small, large, strict=True):
        row(name, *few, *many)


if __name__ == "__main__":
    main()
