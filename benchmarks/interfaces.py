"""Each operation through the command line and through Python, on small and large inputs.

The model is a stand-in on loopback that answers at once, and MLflow is off, so the times are Burnish's own.
"""

import tempfile
import time
from itertools import count
from pathlib import Path
from statistics import median

import burnish
from benchmarks.harness import BURNISH, model_process, row, table, timed
from tests import shop, world
from tests.world import INPUT, SKILL

SIZES = (50, 5000)
LENGTHS = (5, 500)
SENTENCES = {
    "English": "Shop {} sold goods worth ${} million in 2019.",
    "Korean": "{}호점은 2019년에 {}억 원어치를 팔았습니다.",
}
FRESH = count(11)


def operations(root, size):
    cases, rows = root / "evals" / SKILL / "cases.jsonl", root / "rows.jsonl"
    outputs = (
        {"input": world.venue(n), "output": f"Venue{n} is a charming place.", "label": n % 3 > 0} for n in range(size)
    )
    rows.write_text(world.as_lines(outputs))
    runs, talk = root / "runs.jsonl", [{"role": role, "content": INPUT * 8} for role in ("user", "assistant")] * 10
    runs.write_text(
        world.as_lines({"task_id": n // 4, "trial": n % 4, "reward": n % 2, "traj": talk} for n in range(size))
    )
    return {
        "`run --input`": (["run", SKILL, "--input", INPUT], lambda w: w.run(SKILL, INPUT)),
        "`run --cases`": (["run", SKILL, "--cases", cases], lambda w: w.run_batch(SKILL, cases)),
        "`review`": (["review"], lambda w: w.reviews()),
        "`score`": (["score", SKILL, rows], lambda w: list(w.score(SKILL, rows))),
        "`calibrate`": (["calibrate", SKILL, "--labels", rows], lambda w: w.calibrate(SKILL, rows)),
        "`eval`": (["eval", SKILL], lambda w: w.eval(SKILL)),
        "`eval --repeats 5`": (["eval", SKILL, "--repeats", 5], lambda w: w.eval(SKILL, repeats=5)),
        "`status`": (["status"], lambda w: w.status()),
        "`plan --from-traces`": (["plan", "--from-traces", SKILL], lambda w: w.plan(SKILL)),
        "`import`": (["import", runs, "--skill", "other"], lambda w: w.import_traces(runs, "other")),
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


def content_checks():
    """Each draft is new, so that no cache answers for it."""
    table("A check in code, ms", *(f"{language}, {n:,} sentences" for language in SENTENCES for n in LENGTHS))
    for check in ({"kind": "facts"}, {"kind": "slop"}, {"kind": "safety", "harm": False}, {"kind": "overlap"}):
        judge, times = burnish.Judge([check]), []
        for sentence in SENTENCES.values():
            for length in (2, *LENGTHS):  # the first loads what the language needs
                source, draft = (
                    " ".join(sentence.format(*(next(FRESH) for _ in "ab")) for _ in range(length)) for _ in "ab"
                )
                started = time.perf_counter()
                judge({"input": "Report.", "sources": [source], "expected": source}, draft)
                times += [f"{(time.perf_counter() - started) * 1000:,.1f}"] * (length in LENGTHS)
        row(f"`{check['kind']}`", *times)


def runners(scratch):
    """One request with one tool call, after the first."""
    kinds = {
        "`react`, Python tools": {"kind": "react", "tools": "tools.py:Shop"},
        "`react`, an MCP server kept open": {"kind": "react", "mcp": [shop.MCP | {"keep_open": True}]},
        "`react`, a new MCP server": {"kind": "react", "mcp": [shop.MCP]},
        "`autogen`": {"kind": "autogen", "team": "team.py:clerk"},
        "`command`, a Python script": shop.COMMAND,
    }
    table("Runner", "A request, ms")
    with model_process(shop.agent) as url:
        for number, (name, runner) in enumerate(kinds.items()):
            root = world.build(scratch / f"runner{number}", url, **shop.settings(runner))
            workspace, times = burnish.Workspace(root), []
            for case in shop.cases()[:11]:
                started = time.perf_counter()
                assert len(shop.calls_of(workspace.run(SKILL, case))) == 1
                times.append(time.perf_counter() - started)
            row(name, f"{1000 * median(times[1:]):,.0f}")


def main():
    with tempfile.TemporaryDirectory() as scratch, model_process(world.Models()) as url:
        burnish.Workspace(world.build(Path(scratch, "warm"), url)).evolve(SKILL, 50)  # Python's imports are not timed
        small, large = (list(measure(Path(scratch), url, size)) for size in SIZES)
    table("Operation", *(f"{way}, {size:,} cases" for size in SIZES for way in ("CLI", "Python")))
    for (name, *few), (_, *many) in zip(small, large, strict=True):
        row(name, *few, *many)
    content_checks()
    with tempfile.TemporaryDirectory() as scratch:
        runners(Path(scratch))


if __name__ == "__main__":
    main()
