"""tau-bench's results: a list of runs, each with its task, its messages and the environment's reward."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from burnish.errors import InputError
from burnish.files.cases import parse_case
from burnish.files.rows import read_rows
from burnish.files.trajectories import read_steps
from burnish.records import Attempt, Draft, Finding, Trace, Verdict, digest
from burnish.records.steps import last_reply

_KEYS = ("task_id", "reward", "traj")


def read(path: Path, skill: str) -> Iterator[Trace | str]:
    rows = read_rows(path, column="traj")
    if not any(all(key in row for key in _KEYS) for _, row in rows):
        raise InputError(f"{path}: this is not tau-bench's form, in which each run has {', '.join(_KEYS)}.")
    for place, row in rows:
        try:
            yield _trace(row, place, skill)
        except InputError as error:
            yield str(error).removeprefix(f"{place}: ").rstrip(".")
        except KeyError, TypeError, AttributeError:
            yield "it is not in tau-bench's form"


def _trace(row: dict[str, Any], place: str, skill: str) -> Trace | str:
    steps, info, reward = read_steps(row["traj"], place), row.get("info") or {}, row["reward"]
    if "error" in info or not steps or steps[0].kind != "user":
        return "the run broke down, so its reward is no score"
    if not (isinstance(reward, int | float) and 0 <= reward <= 1):
        return "its reward is not a number from 0 to 1"
    task, passed = info.get("task") or {}, reward >= 1 - 1e-6
    # The airline and the retail tasks are both numbered from 0.
    name = f"task-{row['task_id']}" + (f"-{digest(task['instruction'])[:6]}" if "instruction" in task else "")
    fields = {"input": steps[0].text, "id": name, "group": name, "simulated_user": task.get("instruction")}
    if "actions" in task:
        fields["expected_tools"] = [{"name": call["name"], "arguments": call["kwargs"]} for call in task["actions"]]
    fields["expected_outputs"] = task.get("outputs") or None
    case = parse_case({key: value for key, value in fields.items() if value is not None}, place)
    finding = Finding(reward, "" if passed else "The task was not done as asked.", check="reward", passed=passed)
    attempt = Attempt(Draft(last_reply(steps), steps), Verdict("pass" if passed else "fail", reward, (finding,)))
    trace_id = digest([skill, name, row.get("trial"), row["traj"]])
    return Trace(trace_id, skill, 0, "imported", case, (attempt,), {}, time.time())
