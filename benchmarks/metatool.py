"""Tool descriptions on MetaTool (Huang et al., 2024; MIT): accuracy on the sealed split, before and after. Real model.

uv run python -m benchmarks.metatool DATA FOLDER [--model NAME] [--budget N] [--seed S] [--sources A,B]

A run that was stopped goes on when the command is given again.
"""

import argparse
import json
import shutil
from pathlib import Path

import yaml

import burnish
from benchmarks.harness import read_set, row, table
from burnish.cli.progress import following
from burnish.cli.terminal import Terminal
from tests.world import as_lines

NAME = "metatool"
EMBEDDED = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct"


def build(data, root, model):
    writer = {"model": model, "temperature": 0} | ({"quantization": "Q4_0"} if model == EMBEDDED else {})
    target = {"kind": "tools", "file": "tools.json", "must_call": True}
    settings = {"models": {"writer": writer}, "targets": {NAME: target}, "tracking": {"enabled": False}}
    cases = [{**case, "expected": case["label"], "label": None} for case in read_set(data, NAME)]
    (root / "evals" / NAME).mkdir(parents=True)
    (root / "evals" / NAME / "cases.jsonl").write_text(as_lines(cases), encoding="utf-8")
    (root / "burnish.yaml").write_text(yaml.safe_dump(settings), encoding="utf-8")
    shutil.copy(data / NAME / "tools.json", root)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default=EMBEDDED)
    parser.add_argument("--budget", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sources", type=lambda text: text.split(","))
    given = parser.parse_args()
    if not (stopped := given.folder.exists()):
        build(given.data, given.folder, given.model)
    terminal = Terminal(False, given.folder)
    with following(terminal) as show:
        options = {"seed": given.seed, "sources": given.sources, "resume": stopped, "on_event": show}
        report = burnish.Workspace(given.folder).evolve(NAME, given.budget, **options)
    test = report.test
    table("Outcome", "Sealed cases", "Before", "After", "95% interval of the gain", "Edits", "Rollouts", "Minutes")
    scores = (
        [f"{test.live:.1%}", f"{test.candidate:.1%}", "{:+.1%} to {:+.1%}".format(*test.interval)] if test.n else "---"
    )
    row(report.outcome, test.n, *scores, len(report.edits), report.rollouts.search, f"{report.seconds / 60:.0f}")
    print(report.reason, *(json.dumps([e.component, e.source, e.text or e.old]) for e in report.edits), sep="\n")


if __name__ == "__main__":
    main()
