"""Failures that look alike, and so may share a cause."""

from collections.abc import Sequence
from itertools import chain, zip_longest

from burnish.language.similarity import similarities
from burnish.records import Rollout

ALIKE = 0.5
FROM_EACH = 3


def grouped(failures: Sequence[Rollout]) -> list[list[Rollout]]:
    """By the checks that failed and the wording of the feedback. The group that lost most comes first."""
    alike = similarities([failure.verdict.feedback for failure in failures]) >= ALIKE
    groups: dict[int, list[Rollout]] = {}
    for number, failure in enumerate(failures):
        kin = (first for first in groups if alike[number, first] and _checks(failures[first]) == _checks(failure))
        groups.setdefault(next(kin, number), []).append(failure)
    return sorted(groups.values(), key=lambda group: -sum(1 - (failure.verdict.score or 0) for failure in group))


def most_telling(failures: Sequence[Rollout], count: int) -> list[Rollout]:
    """A few from each of the largest groups: enough to show a pattern, without one fault hiding the others."""
    size = min(FROM_EACH, max(1, count // FROM_EACH))
    parts = ([group[at : at + size] for at in range(0, len(group), size)] for group in grouped(failures))
    return [failure for part in chain.from_iterable(zip_longest(*parts, fillvalue=())) for failure in part][:count]


def _checks(failure: Rollout) -> list[str]:
    return [finding.check for finding in failure.verdict.faults]
