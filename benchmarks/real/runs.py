"""One run of one arm, and the file that finished runs are kept in."""

import json
from dataclasses import dataclass

from filelock import FileLock

from benchmarks.harness import read_lines
from benchmarks.real.tasks import Task, build
from burnish.errors import InputError

BUDGET = 200


@dataclass(frozen=True)
class Piece:
    task: Task
    arm: str
    seed: int

    def __str__(self):
        return f"{self.task.name}, {self.arm}, seed {self.seed}"

    def is_in(self, results):
        return any((r["task"], r["arm"], r["seed"]) == (self.task.name, self.arm, self.seed) for r in results)


def read_results(path):
    return read_lines(path) if path.exists() else []


def append_result(path, result):
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")), path.open("a", encoding="utf-8", newline="\n") as file:
        file.write(json.dumps(result, ensure_ascii=False, separators=(",", ":")) + "\n")


def run(piece, root, cases, models):
    """The workspace at `root` holds this run alone, so whatever it has begun is this run."""
    workspace, skill = build(root, piece.task, cases, models), piece.task.skill
    terms = {"optimizers": [piece.arm], "seeds": [piece.seed]}
    try:
        comparison = workspace.compare(skill, BUDGET, resume=True, **terms)
    except InputError as error:
        if "no unfinished comparison" not in str(error):
            raise
        comparison = _finished(workspace, skill) or workspace.compare(skill, BUDGET, **terms)
    (done,), sealed = comparison.arms[piece.arm].runs, workspace.sealed_scores(skill)
    return {
        "task": piece.task.name,
        "arm": piece.arm,
        "seed": piece.seed,
        "models": {role: model["model"] for role, model in models.items()},
        "test": done.test,
        "pass_rate": done.pass_rate,
        "validation": done.validation,
        "rollouts": done.rollouts,
        "tokens": {role: usage.tokens for role, usage in done.usage.items()},
        "seconds": done.seconds,
        "length": done.length,
        "demos": done.demos,
        "refused": done.refused,
        "text": done.text if piece.task.licensed else None,
        "seed_skill": {"test": comparison.live.test, "pass_rate": comparison.live.pass_rate},
        "scores": [None if score is None else round(score, 4) for score in sealed.arms[piece.arm][0]],
        "groups": sealed.groups,
    }


def _finished(workspace, skill):
    try:
        return workspace.comparison(skill)
    except InputError:
        return None
