"""What a sentence's grammar says of one of its dates."""

from typing import Literal, NamedTuple


class Clause(NamedTuple):
    tense: Literal["past", "future"]
    verb: str
    """The start of its verb, the same in every tense."""
    certain: bool
    """The date says when the verb happens. In `unveiled the 2030 model` it does not."""


RECENT_YEARS = 15
"""The present tense announces a schedule, but with an older date than this it tells history."""


def is_quoted(sentence: str, at: int) -> bool:
    """A quotation keeps the tense of its own day."""
    return sentence.count('"', 0, at) % 2 == 1 or sentence.count("“", 0, at) > sentence.count("”", 0, at)
