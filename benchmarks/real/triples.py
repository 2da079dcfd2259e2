"""A strict judge for DART: every value of the triples is stated, and nothing else is.

It reads words, not relations, so it misses two values that have changed places.
"""

import re

from benchmarks.real.wording import FUNCTION_WORDS, halved, numbers, stems, ungrounded, words

# A relation is only a column heading, so a sentence needs such words to spell it out.
NEUTRAL = stems(
    """episode season series show district county team player person people name title number position year date time
    game race event election candidate won win winning winner ran run score watch finish got get release write wrote
    written direct play call list feature total percent percentage against held hold receive serve come came go went
    make made take took place use air locate know known first original"""
)
SHARE_OF_WORDS = 2 / 3
"""Of a value's words, since a sentence may reorder or shorten a long one. Its numbers must all be there."""


def every_fact(case, output):
    values = dict.fromkeys(value.strip() for subject, _, object_ in case["facts"] for value in (subject, object_))
    return halved([v for v in values if v != "[TABLECONTEXT]" and not _states(output, v)], "It does not state")


def nothing_invented(case, output):
    known = NEUTRAL | stems(case.text)
    names = ungrounded(" ".join(_names(output)), known)
    return halved([*sorted(numbers(output) - numbers(case.text)), *names], "The input does not give")


def no_additions(case, output):
    known = NEUTRAL | stems(case.text) | stems(" ".join(_names(output)))
    return halved(ungrounded(output, known), "These words have no ground in the input")


def _states(output, value):
    wanted = stems(" ".join(word for word in words(value) if word not in FUNCTION_WORDS))
    if not wanted and not numbers(value):
        wanted = stems(value)
    return numbers(value) <= numbers(output) and len(wanted & stems(output)) >= SHARE_OF_WORDS * len(wanted)


def _names(output):
    """Words with a capital that do not start a sentence."""
    return re.findall(r"(?<=[^.!?\s] )[A-Z]\w+", output)
