"""Hermes's history without what compaction adds: a summary, and around it copies of the first and last messages."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from burnish.files.streams import Record
from burnish.traces.importers.conversations import Gap

_SUMMARIES = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]")
_SUMMARY_END = "respond to the message below, not the summary above ---"
_PRIOR, _PRIOR_END = "[PRIOR CONTEXT", "[END OF PRIOR CONTEXT"
_HEAD, _TAIL = 50, 5000
"""More messages than compaction ever keeps from each end."""


class Generation(NamedTuple):
    session: str
    compacted: bool


def without_copies(messages: Iterable[Record]) -> Iterator[Record | Gap]:
    """A message's `generation` changes where a compaction is known. Earlier ones show only by their summaries."""
    head, older, recent = set[int](), set[int](), set[int]()
    doubtful = deque[Record]()  # seen before: copies if a summary follows, and otherwise said again
    ending: tuple[int, ...] = ()
    copied: tuple[int, ...] | None = None
    generation = None
    for message in messages:
        is_summary, message = _without_summary(message)
        is_new = generation not in (None, message["generation"])
        if is_summary and not (is_new or message["generation"].compacted or doubtful or copied is not None):
            yield Gap()  # an export lacks the messages that were summarised
        if is_summary or is_new:
            if not is_summary:
                yield from doubtful
            doubtful.clear()
            copied = ()
        generation = message["generation"]
        if is_summary and not (message["content"] or message.get("tool_calls")):
            continue
        mark = _mark(message)
        is_known = mark in recent or mark in older or mark in head
        if is_known and copied is not None:
            copied = None if (copied := (*copied[-1:], mark)) == ending else copied
        elif is_known:
            doubtful.append(message)
            if len(doubtful) > _HEAD:
                yield doubtful.popleft()
        else:
            ending = (*([_mark(doubtful[-1])] if doubtful else ending[-1:]), mark)
            yield from (*doubtful, message)
            doubtful.clear()
            copied = None
            (head if len(head) < _HEAD else recent).add(mark)
            if len(recent) > _TAIL:
                older, recent = recent, set()
    yield from doubtful


def _mark(message: Record) -> int:
    """A copy's tool result or arguments may have been shortened, so those are known by the call's id."""
    calls = tuple(asked["id"] for asked in message.get("tool_calls") or ())
    return hash((message["role"], message.get("tool_call_id") or message["content"], calls))


def _without_summary(message: Record) -> tuple[bool, Record]:
    text = message["content"]
    if message["role"] != "tool" and text.startswith(_PRIOR):
        return True, message | {"content": text.partition("\n")[2].partition(_PRIOR_END)[0].strip()}
    if message["role"] != "tool" and text.startswith(_SUMMARIES):
        return True, message | {"content": text.partition(_SUMMARY_END)[2].strip()}
    return False, message
