"""The tasks, and the workspace that each is run in."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

import yaml

import burnish
from benchmarks.harness import read_set

SIZES = {"train": 60, "val": 30, "test": 100}
SMALLER = {"model": "local/HuggingFaceTB/SmolLM2-360M-Instruct", "quantization": "Q8_0"}
LARGER = {"model": "local/HuggingFaceTB/SmolLM2-1.7B-Instruct", "quantization": "Q4_0"}
LABELS = ("abbreviation", "description", "entity", "human", "location", "number")


@dataclass(frozen=True)
class Task:
    name: str
    seed: str
    checks: list[dict]
    fields: Callable[[Task, dict], dict]
    """A case's own fields, from its row in the data."""
    writer: dict
    max_tokens: int
    licensed: bool = True
    """Whether text that may quote the data can be kept with the results."""

    @property
    def skill(self):
        return self.name.replace("_", "-")


def _strict(module, every_fact):
    def check(function, **settings):
        return {"kind": "python", "function": f"benchmarks.real.{function}", "needs": ["facts"], **settings}

    return [
        check(f"{module}:every_fact", weight=2, fix=every_fact),
        check(f"{module}:nothing_invented", fix="Give no fact, name or number that is not in the input."),
        check(f"{module}:no_additions", fix="Use one or two plain sentences, with no praise and no added detail."),
        check("wording:prose", weight=0, blocking=True, fix="Write full sentences, without the input's notation."),
    ]


def _best_reference(task, row):
    """Many references leave out a fact, and as demos those would handicap the arms that take them unchecked."""
    judge, case = burnish.Judge(task.checks), {"input": row["input"], "facts": row["facts"]}
    return {"facts": row["facts"], "expected": max(row["references"], key=lambda text: judge(case, text).score)}


E2E = Task(
    "e2e_nlg",
    "Write a description of the venue.",
    _strict("venues", "State every attribute in the input, including any price, rating and family-friendliness."),
    _best_reference,
    SMALLER,
    max_tokens=96,
)
TREC = Task(
    "trec",
    "Classify the question.",
    [
        {"kind": "exact_match", "weight": 3},
        {
            "kind": "regex",
            "name": "is_label",
            "mode": "full",
            "pattern": f"(?i){'|'.join(LABELS)}",
            "fix": f"Reply with exactly one of these labels: {', '.join(LABELS)}.",
        },
    ],
    lambda _, row: {"expected": row["label"]},
    LARGER,
    max_tokens=8,
    licensed=False,
)
DART = Task(
    "dart",
    "Write a description of the data.",
    _strict("triples", "State every name, number and date in the input."),
    _best_reference,
    SMALLER,
    max_tokens=96,
)
TASKS = {task.name: task for task in (E2E, TREC, DART)}


def cases_of(task, data):
    rows = sorted(read_set(data, task.name), key=lambda row: row["id"])
    return [
        {key: row[key] for key in ("id", "group", "split", "input")} | task.fields(task, row)
        for split, size in SIZES.items()
        for row in Random(0).sample([row for row in rows if row["split"] == split], size)
    ]


def build(root, task, cases, models):
    settings = {"threshold": 1, "runner": {"kind": "chat", "examples": "turns"}, "checks": task.checks}
    head = f"---\nname: {task.skill}\ndescription: The {task.name} benchmark.\n---\n"
    files = {
        "burnish.yaml": yaml.safe_dump({"models": models, "tracking": {"enabled": False}}),
        f"skills/{task.skill}/SKILL.md": f"{head}{task.seed}\n",
        f"evals/{task.skill}/eval.yaml": yaml.safe_dump(settings),
        f"evals/{task.skill}/cases.jsonl": "".join(json.dumps(case) + "\n" for case in cases),
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    return burnish.Workspace(root)
