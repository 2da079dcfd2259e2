"""Finds the tasks that recur among requests."""

from collections.abc import Sequence

from pydantic import BaseModel

from burnish.experiments.learning.asking import Author
from burnish.language.similarity import clusters, common_ground
from burnish.records import Trace
from burnish.records.steps import clipped

ALIKE = 0.2
FEWEST_CHARS = 15
OPENING_CHARS = 300
"""A task is named at a request's start or end. What is pasted between says only what it is about."""
MOST_GROUPS = 200
SAMPLES = 3


class _Tasks(BaseModel):
    tasks: list[list[int]]


def request_of(trace: Trace, most: int = OPENING_CHARS) -> str:
    return clipped(trace.case.turns[-1].content.strip(), most)


def conversations(traces: Sequence[Trace]) -> int:
    return len({trace.case.group or trace.id for trace in traces})


def recurring(traces: Sequence[Trace], fewest: int, author: Author | None) -> list[list[Trace]]:
    """Those in at least `fewest` conversations, the most frequent first.

    Shared words make the groups. An `author` then joins those that ask for one task in other words, and drops the rest.
    """
    asking = [trace for trace in traces if len(request_of(trace).encode()) >= FEWEST_CHARS]
    groups = [[asking[at] for at in group] for group in clusters(common_ground([*map(request_of, asking)]), ALIKE)]
    if author and not author.is_small and conversations(asking) >= fewest:
        shown = dict(enumerate(groups[:MOST_GROUPS], 1))
        listed = (
            "\n".join([f"<group {number} size={len(group)}>", *map(request_of, _samples(group)), "</group>"])
            for number, group in shown.items()
        )
        tasks = author.ask("tasks", "\n".join(listed), _Tasks).tasks
        groups = [[trace for number in task for trace in shown.pop(number, [])] for task in tasks]
    frequent = (group for group in groups if conversations(group) >= fewest)
    by_time = (sorted(group, key=lambda trace: -trace.started_at) for group in frequent)
    return sorted(by_time, key=conversations, reverse=True)


def _samples(group: Sequence[Trace]) -> Sequence[Trace]:
    return group[:: max(1, len(group) // SAMPLES)][:SAMPLES]
