"""Whether an amount is in the sources, is a confused copy of one that is, or is merely absent.

An amount is confused when a source has the same figure in another unit, currency or scale, about the same thing.
The likelier it is that two figures match by chance, the more words their sentences must share.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import combinations, islice, pairwise, product
from typing import NamedTuple

from burnish.language.amounts import Amount, Reading
from burnish.language.index import MOST_CANDIDATES, Index, Place, nonzero_digits
from burnish.language.units import UNITS

_VERBATIM = 5
"""The affinity of a passage that was copied."""
_SCALE_WORD_STEPS = (3, -3, 4, -4, 6, -6, 8, -8)
"""The powers of ten between million and billion, or 만, 억 and 조."""


class Match(NamedTuple):
    place: Place
    found: bool
    confusion: str | None = None
    """`scale`, `unit` or `currency`."""
    rival: Place | None = None
    """What the source has instead."""


def compare(draft: Sequence[Index], sources: Sequence[Index]) -> list[list[Match]]:
    """For each sentence of the draft, what became of each of its amounts."""
    look_up = cache(partial(_support, sources=sources))  # a year may stand in every sentence
    places = [place for sentence in draft for place in sentence.places()]
    support = {place: look_up(replace(place.amount, start=0, end=0)) for place in places}
    quoted: dict[Place, list[Place]] = defaultdict(list)
    for place, found in support.items():
        for source in found:
            quoted[source].append(place)
    return [[_match(place, support[place], quoted, sources) for place in sentence.places()] for sentence in draft]


def _match(place: Place, support: list[Place], quoted: dict[Place, list[Place]], sources: Sequence[Index]) -> Match:
    best, highest = Match(place, bool(support)), -1
    if place.amount.label or len(support) >= MOST_CANDIDATES:
        return best
    to_beat = None
    for rival in islice((rival for rival in _rivals(place.amount, sources) if rival not in support), MOST_CANDIDATES):
        if not (confusion := _confusion(place.amount, rival.amount)):
            continue
        affinity = _affinity(place, rival)
        if to_beat is None:
            to_beat = max((_affinity_to_beat(place, source) for source in support), default=0)
        if affinity <= highest or affinity < max(to_beat, _affinity_needed(place, rival, confusion, sources)):
            continue
        if any(_affinity(other, rival) >= affinity - 1 for other in quoted.get(rival, ())[:20]):
            continue  # the draft has that amount right, so this is another
        if not _is_worked_out(place, rival, affinity):
            best, highest = Match(place, False, confusion, rival), affinity
    return best if support or best.confusion else _confused_total(place, sources) or best


def _confused_total(place: Place, sources: Sequence[Index]) -> Match | None:
    """The sum or difference of two neighbours in a source, with the wrong scale word or currency."""
    ours, found = place.amount, None
    if ours.scale == 1 or _precision(ours.value) == 1:
        return None
    for index in sources:
        for larger, total in _totals(index).get(nonzero_digits(ours.value), ()):
            confusion = _confusion(ours, replace(larger.amount, readings=(total,)))
            if not confusion:
                return None
            if _affinity(place, larger) >= _VERBATIM - 1:
                found = Match(place, False, confusion, larger)
    return found


@lru_cache(maxsize=64)
def _totals(index: Index) -> dict[float, list[tuple[Place, Reading]]]:
    """By their nonzero digits, the sums and differences of neighbours, each after the larger of its two."""
    totals: dict[float, list[tuple[Place, Reading]]] = {}
    for one, other in pairwise(islice(index.places(), MOST_CANDIDATES)):
        first, second = one.amount, other.amount
        unit = first.readings[0].unit
        if min(first.scale, second.scale) == 1 or unit != second.readings[0].unit or second.start - first.end > 80:
            continue
        larger = one if first.value > second.value else other
        for total in filter(None, (first.value + second.value, abs(first.value - second.value))):
            totals.setdefault(nonzero_digits(total), []).append((larger, Reading(total, unit)))
    return totals


def _support(amount: Amount, sources: Sequence[Index]) -> list[Place]:
    near: dict[Place, None] = {}
    for index, (value, unit) in product(sources, amount.readings):
        margin = _margin(amount, value)
        near |= dict.fromkeys(index.near("written", value, margin))
        if unit:
            near |= dict.fromkeys(
                index.near(unit.dimension, unit.in_base(value), _converted(amount, value) * unit.size)
            )
    return [place for place in near if _agree(amount, place.amount)]


def _agree(ours: Amount, theirs: Amount) -> bool:
    if ours.per and theirs.per and ours.per != theirs.per:
        return False
    if theirs.label and ours.readings[0].unit not in (None, *UNITS["day"]):  # 5일 may be the fifth
        return False
    for (value, unit), (other, other_unit) in product(ours.readings, theirs.readings):
        if unit is None or other_unit is None or unit == other_unit:
            exact = theirs.label or (theirs.vague and len(theirs.readings) == 1)
            if abs(value - other) <= (0 if exact else _margin(ours, value)) + value * 1e-9:
                return True
        elif (unit.dimension, unit.currency) == (other_unit.dimension, other_unit.currency):
            gap = abs(unit.in_base(value) - other_unit.in_base(other))
            if gap <= _converted(ours, value) * unit.size and (value != other or gap <= value * unit.size * 0.02):
                return True
    return False


def _margin(amount: Amount, value: float) -> float:
    """How far from `value` a figure may be and still round to it."""
    if amount.label or not value:
        return 0
    step = 10.0 ** (math.floor(math.log10(value) + 1e-9) - _precision(value) + 1)
    if amount.hedged:
        return min(max(step * 0.999, value * 0.03 if _precision(value) > 3 else 0), value * 0.25)
    return min(step / 2, value * 0.25, 0.5 if value < 1000 else math.inf)


def _fine_margin(amount: Amount, value: float) -> float:
    """Too many figures round to a single digit for that to show where one came from."""
    return _margin(amount, value) if _precision(value) > 1 else 0


def _converted(amount: Amount, value: float) -> float:
    """A month is also 30 days, and a gigabyte 1,024 megabytes."""
    return max(_margin(amount, value), value * (0.08 if _precision(value) == 1 else 0.03))


def _rivals(amount: Amount, sources: Sequence[Index]) -> Iterator[Place]:
    for index, value in product(sources, {value for value, _ in amount.readings if value}):
        margin = _fine_margin(amount, value)
        yield from index.near("written", value, margin)
        for power in (*range(1, 13), *range(-1, -13, -1)):
            yield from index.near("written", value * 10.0**power, margin * 10.0**power)
        if amount.scale > 1 and not margin:
            for power in _SCALE_WORD_STEPS:
                yield from index.near("written", value * 10.0**power, _margin(amount, value) * 10.0**power)
        if amount.scale > 1 or value >= 1000:
            yield from index.near("digits", nonzero_digits(value), 0)


def _confusion(ours: Amount, theirs: Amount) -> str | None:
    if theirs.label:
        return None
    pairs = [(one, other) for one, other in product(ours.readings, theirs.readings) if one.value and other.value]
    alike = [(one, other) for one, other in pairs if one.unit and one.unit == other.unit]  # $ is any dollar
    return min(filter(None, (_difference(ours, theirs, *pair) for pair in alike or pairs)), default=None)


def _difference(ours: Amount, theirs: Amount, one: Reading, other: Reading) -> str | None:
    value, unit = one
    shift = 10.0 ** round(math.log10(value / other.value))
    same_figure = abs(value - other.value * shift) <= value * 1e-9 + _fine_margin(ours, value)
    if same_figure and shift == 1:
        if unit and other.unit and unit != other.unit:
            return "currency" if unit.currency and other.unit.currency and unit.size == other.unit.size else "unit"
        return "unit" if ours.per and theirs.per and ours.per != theirs.per else None
    if ours.vague or theirs.vague:
        return None
    if unit != other.unit and ((unit and other.unit) or min(value, other.value) < 1000):
        return None
    if min(ours.scale, theirs.scale) > 1 and round(math.log10(shift)) in _SCALE_WORD_STEPS:
        same_figure |= abs(value - other.value * shift) <= _margin(ours, value)  # 5억대 for 5조 4000억
    fewest = 9 if min(ours.scale, theirs.scale) > 1 else 99
    regrouped = max(ours.scale, theirs.scale) > 1 and nonzero_digits(value) == nonzero_digits(other.value) > fewest
    return (
        "scale" if same_figure or (regrouped and (ours.scale != theirs.scale or nonzero_digits(value) > 99)) else None
    )


def _affinity(one: Place, other: Place) -> int:
    """Two languages share only names, so a translation starts with some credit."""
    return one.around.affinity(other.around) + (one.around.korean != other.around.korean)


def _affinity_to_beat(place: Place, support: Place) -> int:
    """A long source holds many figures. One that agrees counts unless the draft plainly copies another passage."""
    units = {unit for _, unit in support.amount.readings}
    if support.amount.label or place.amount.readings[0].unit not in units:
        return _affinity(place, support) + 1
    return max(_affinity(place, support) + 2, _VERBATIM)


def _affinity_needed(place: Place, rival: Place, confusion: str, sources: Sequence[Index]) -> int:
    ours, theirs = place.amount, rival.amount
    dimensions = {r.dimension for r in ours.readings}, {r.dimension for r in theirs.readings}
    shared = dimensions[0] & dimensions[1]
    if confusion == "unit" and not shared and dimensions[0] | dimensions[1] != {"share", "points"}:
        unheard_of = not any(index.dimensions[name] for index in sources for name in dimensions[0])
        in_its_place = place.around.before == rival.around.before or place.around.after == rival.around.after
        return 3 if unheard_of and in_its_place else _VERBATIM + 1
    alike = sum(index.dimensions[theirs.readings[0].dimension] for index in sources)
    needed = 3 - min(_precision(ours.value) - 1, 2) - (2 if alike <= 1 else alike <= 3) + (ours.vague or theirs.vague)
    if confusion != "scale":
        needed -= 1 + (ours.value >= 1000) + (confusion == "currency")
        return max(needed, 1) if shared == {"time"} else needed  # durations are common, and mostly small
    if 1 < ours.scale != theirs.scale > 1 and math.isclose(ours.value / ours.scale, theirs.value / theirs.scale):
        return needed - 2  # only the scale word differs
    if max(ours.value, theirs.value) < 1000:
        return max(needed + 2, 3)
    here, there, letters = place.around, rival.around, 1 if place.around.korean else 5
    if shared == {""} and here.korean == there.korean:
        if here.after[:letters] != there.after[:letters]:  # they may count different things: 200 staff, 2,000 customers
            return 3 if min(ours.value, theirs.value) < 10_000 else max(5 - 2 * _precision(ours.value), 0)
        needed -= 1
    needed -= not shared <= {"", "time", "money"}
    return max(needed - (min(ours.value, theirs.value) >= 10_000), _precision(ours.value) == 1)


def _is_worked_out(place: Place, rival: Place, affinity: int) -> bool:
    """From 5% to 10% is 5 points, and ten at $5 cost $50."""
    if affinity >= _VERBATIM and place.around[:2] == rival.around[:2]:
        return False
    value, dimension = place.amount.value, place.amount.readings[0].dimension
    close = [a for a in rival.owner.amounts[max(rival.number - 4, 0) : rival.number + 5] if not (a.label or a.vague)]
    unit = rival.amount.readings[0].unit if dimension == "points" else place.amount.readings[0].unit
    terms = [amount.value for amount in close if amount.readings[0].unit == unit]
    results = [sum(chosen) for count in (2, 3, len(terms)) if count > 1 for chosen in combinations(terms, count)]
    results += [abs(one - other) for one, other in combinations(terms, 2)]
    if dimension == "share":
        levels = [amount.value for amount in close if amount.value and amount.readings[0].dimension != "points"]
        results += [100 * abs(one - other) / one for one, other in combinations(levels, 2)]
    counts = [
        a.value for a in (*close, *place.owner.amounts[:20]) if a.value > 1 and a not in (place.amount, rival.amount)
    ]
    if rival.amount.readings[0].unit == unit:
        results += [result for count in counts for result in (rival.amount.value * count, rival.amount.value / count)]
    return any(math.isclose(value, result, rel_tol=1e-6) for result in results)


def _precision(value: float) -> int:
    """Its significant digits."""
    return len(f"{value:.11e}".partition("e")[0].replace(".", "").rstrip("0")) or 1
