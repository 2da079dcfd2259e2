"""What a reader is given, and what it yields."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from burnish.errors import InputError
from burnish.files.layout import Layout
from burnish.files.streams import Record, stream_records
from burnish.records import Case, Turn

MISSHAPEN = (LookupError, SyntaxError, TypeError, AttributeError, ValueError, OverflowError, RecursionError)
"""What reading a record of another shape raises."""
PASS_MARK = 0.5
_LABELS = dict.fromkeys(("true", "yes", "pass", "passed", "correct"), True) | dict.fromkeys(
    ("false", "no", "fail", "failed", "incorrect"), False
)
_EITHER_WAY = re.compile(r"(?i)toxic|hallucinat|harmful|bias|latency|cost")


@dataclass(frozen=True)
class Skipped:
    reason: str
    """It completes "skipped because", and quotes nothing, so that there are few of them."""


UNFIT = Skipped("a record is not in its format's form")


class Score(NamedTuple):
    name: str
    value: float
    passed: bool
    comment: str = ""


@dataclass(frozen=True)
class Asked:
    """A user's message."""

    text: str
    at: float | None = None
    key: str = ""
    """The source's own id for it, if that survives every export."""
    earlier: tuple[Turn, ...] = ()
    """The turns before it, where the record of each request repeats them."""
    scores: tuple[Score, ...] = ()
    expected: Any = None
    skill: str | None = None


@dataclass(frozen=True)
class Used:
    """A skill that is in force from here on."""

    skill: str


@dataclass(frozen=True)
class Gap:
    """What follows does not answer or correct what came before."""

    forgets: bool = False
    """It starts afresh, with no earlier turns and no skill in force."""


Event = Asked | Used | Gap | Skipped | Record
"""A record is the agent's or a tool's chat message, in a form that `read_steps` takes."""


@dataclass(frozen=True)
class Conversation:
    lineage: str | None
    """The same for its continuations, branches and sub-agents. Without one, it is known by how it opens."""
    events: Iterable[Event]
    """Read once, and before the next conversation is."""
    scripted: bool = False
    task: Case | None = None
    """A benchmark's case, which the whole conversation answers."""


@dataclass(frozen=True)
class Log:
    path: Path
    is_header: Callable[[list[str]], bool]
    layout: Layout
    alone: bool
    """Damage to the only file is an error. One of many must not keep the rest from being read."""

    def __iter__(self) -> Iterator[Record | Skipped]:
        try:
            for record in stream_records(self.path, self.is_header, self.layout):
                yield Skipped(record) if isinstance(record, str) else record
        except InputError as error:
            yield self.damaged(error)

    def damaged(self, error: InputError) -> Skipped:
        if self.alone:
            raise error from None
        return Skipped("a file cannot be read to its end (import it alone to see why)")


Found = Iterator[Conversation | Skipped]


def each_record[T](logs: Sequence[Log], read: Callable[[Record], T | None]) -> Iterator[T | Skipped]:
    for log in logs:
        for record in log:
            try:
                found = record if isinstance(record, Skipped) else read(record)
            except MISSHAPEN:
                found = UNFIT
            if found is not None:
                yield found


def score_of(name: Any, value: Any, comment: Any = None, label: Any = None) -> Score | None:
    """None unless it is a yes or no, or from 0 to 1. Tools disagree on which end of toxicity and the like is good."""
    said = _LABELS.get(str(label).lower(), _LABELS.get(str(value).lower()))
    if _EITHER_WAY.search(str(name)) and not str(label).lower().startswith(("pass", "fail")):
        return None
    try:
        number = float(value)
    except TypeError, ValueError:
        number = -1
    if not 0 <= number <= 1 or (said is False and number == 1):
        if said is None:
            return None
        number = float(said)
    return Score(str(name or "score"), number, number >= PASS_MARK if said is None else said, str(comment or ""))
