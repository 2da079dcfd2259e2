"""What a sentence's grammar says of one of its dates."""

from typing import Literal, NamedTuple


class Clause(NamedTuple):
    tense: Literal["past", "future"]
    verb: str
    """The start of its verb, the same in every tense."""
    certain: bool
    """The date says when the verb happens. In `unveiled the 2030 model` it does not."""
