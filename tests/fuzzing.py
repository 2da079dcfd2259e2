"""Seeded input for property and fuzz tests. `BURNISH_FUZZ=100` tries a hundred times as many examples."""

import copy
import os
from contextlib import suppress

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from burnish import BurnishError

TIMES = int(os.getenv("BURNISH_FUZZ", "1"))
ODD_LETTERS = [*"\n\r\t \0\x0b\x0c\x1c\x85\xa0\u2028\ufeff\u200bİſK²٣é😀", "\r\n"]
ODD_VALUES = [
    *(
        None,
        True,
        False,
        0,
        -1,
        2,
        0.5,
        1e308,
        10**30,
        10**400,
        float("nan"),
        float("inf"),
        "",
        " ",
        "x",
        "\ud800",
        "\0",
    ),
    *("=", "[", "{}", "[1]", "null", "user", "assistant", "tool", "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59"),
    *([], {}, [[]], [{}], [None], ["x"], [1], {"x": 1}, {"type": "text"}, [{"type": "text", "text": 1}], {"\ud800": 1}),
]
_GONE = object()


def examples(count):
    quiet = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
    return settings(max_examples=count * TIMES, derandomize=True, **quiet)


def soup(*pieces, most=14):
    """Text made of the pieces that a parser looks for, which random letters would never spell."""
    return st.lists(st.sampled_from([*pieces, *pieces, *ODD_LETTERS]), max_size=most).map("".join)


def read(parser, *args):
    """Its result, or None if it says that the input is wrong."""
    with suppress(BurnishError):
        return parser(*args)


def damaged(value):
    """Some JSON, with one to three of its parts dropped or replaced."""
    changes = st.tuples(st.sampled_from([*_paths(value)]), st.sampled_from([_GONE, _GONE, *ODD_VALUES]))
    return st.lists(changes, min_size=1, max_size=3).map(lambda changes: _changed(value, changes))


def _paths(value, path=()):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield (*path, key)
        yield from _paths(value[key], (*path, key))


def _changed(value, changes):
    value = copy.deepcopy(value)
    for (*above, key), new in changes:
        with suppress(LookupError, TypeError):  # an earlier change took that part away
            holder = value
            for step in above:
                holder = holder[step]
            if new is _GONE:
                del holder[key]
            elif not isinstance(holder, dict) or isinstance(key, str):
                holder[key] = copy.deepcopy(new)
    return value
