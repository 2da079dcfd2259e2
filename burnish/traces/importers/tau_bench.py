"""tau-bench's results: a list of runs, each with its task, its messages and the environment's reward."""

from collections.abc import Sequence

from burnish.errors import InputError
from burnish.files.cases import parse_case
from burnish.files.streams import Record
from burnish.records import digest
from burnish.traces.importers.conversations import Asked, Conversation, Found, Log, Score, Skipped, each_record
from burnish.traces.importers.messages import text_of


def fits(record: Record) -> bool:
    return {"task_id", "reward", "traj"} <= record.keys()


def read(logs: Sequence[Log]) -> Found:
    return each_record(logs, _run)


def _run(row: Record) -> Conversation | Skipped:
    info, reward = row.get("info") or {}, row["reward"]
    messages = [message for message in row["traj"] if message["role"] != "system"]
    if "error" in info or not messages or messages[0]["role"] != "user":
        return Skipped("the run broke down, so its reward is no score")
    if not (isinstance(reward, int | float) and 0 <= reward <= 1):
        return Skipped("its reward is not a number from 0 to 1")
    task, passed, said = info.get("task") or {}, reward >= 1 - 1e-6, text_of(messages[0]["content"])
    # The airline and the retail tasks are both numbered from 0.
    name = f"task-{int(row['task_id'])}" + (f"-{digest(task['instruction'])[:6]}" if "instruction" in task else "")
    fields = {"input": said, "id": name, "group": name, "simulated_user": task.get("instruction")}
    if "actions" in task:
        fields["expected_tools"] = [{"name": call["name"], "arguments": call["kwargs"]} for call in task["actions"]]
    fields["expected_outputs"] = task.get("outputs") or None
    try:
        case = parse_case({key: value for key, value in fields.items() if value is not None}, name)
    except InputError:
        return Skipped("its task cannot be a case")
    score = Score("reward", reward, passed, "" if passed else "The task was not done as asked.")
    return Conversation(name, [Asked(said, key=str(row.get("trial")), scores=(score,)), *messages[1:]], task=case)
