"""Dates and numbers as people spell them. What could mean two things is never guessed."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime

from burnish.errors import InputError
from burnish.files.layout import DateOrder, how_to_set
from burnish.language.dates import last_day_of, mentions

_SHORT_DATE = re.compile(r"^\D*(\d\d?)([-./]) ?(\d\d?|[A-Za-z]{3})\2 ?(\d{4}|\d\d)(?![\d/-])")
_ORDERS = {"day-first": ("%d %m", "%d %b"), "month-first": ("%m %d", "%d %b")}
_PLAINLY = "Write thousands with no mark, and decimals with more or fewer than three digits."
_NUMBERS = {
    point: re.compile(rf"(\d*|[1-9]\d{{0,2}}([{group} '’]\d{{3}})+)([{point}]\d+)?") for point, group in (".,", ",.")
}


def as_day(given: object, order: DateOrder | None, place: str) -> str:
    """In ISO form. `place` names the field too."""
    written = str(given).strip()
    ordered = _in_order(written, order)
    if not (order and _SHORT_DATE.search(ordered)) and (day := _day(ordered)):  # one that is left defies the order
        return day.isoformat()
    if order is None and any(_day(_in_order(written, either)) for either in ("day-first", "month-first")):
        raise InputError(f"{place}: '{written}' is ambiguous. Write it as YYYY-MM-DD, or set {how_to_set('dates')}.")
    if re.fullmatch(r"\d{5}", written):
        raise InputError(f"{place}: '{written}' is a spreadsheet's count of days. Format that column as dates.")
    raise InputError(f"{place}: '{written[:80]}' is not a {f'{order} ' if order else ''}date. Write it as YYYY-MM-DD.")


def as_source_date(given: object, order: DateOrder | None) -> str:
    """A day is put in ISO form. A month, a time or an unclear date stays, since the writer may make use of it."""
    written = _in_order(str(given).strip(), order)
    return day.isoformat() if ":" not in written and (day := _day(written)) else written


def as_numbers(column: Sequence[tuple[str, object]]) -> list[float | None]:
    """For each place and value; None for what is no number. The rest of the column settles what 1,250 means."""
    readings = [_readings(value) for _, value in column]
    points = {point for found in readings if len(found) == 1 for point in found}
    numbers = []
    for (place, value), found in zip(column, readings, strict=True):
        if len(set(found.values())) > 1:
            if len(points) > 1 or (not points and "," in str(value)):
                raise InputError(f"{place}: '{value}' could be {found['.']:g} or {found[',']:g}. {_PLAINLY}")
            found = {point: found[point] for point in points or "."}
        numbers.append(next(iter(found.values()), None))
    return numbers


def _readings(value: object) -> dict[str, float]:
    """By decimal mark."""
    text = unicodedata.normalize("NFKC", str(value)).strip()
    if not isinstance(value, str) or not re.search(r"[ ,.'’]", text) or "e" in text.lower():
        with suppress(ValueError):
            return dict.fromkeys(_NUMBERS, float(text))
    fitting = (point for point, pattern in _NUMBERS.items() if text and pattern.fullmatch(text))
    return {point: float(re.sub(rf"[^\d{point}]", "", text).replace(",", ".")) for point in fitting}


def _in_order(written: str, order: DateOrder | None) -> str:
    if order and (match := _SHORT_DATE.search(written)):
        year = "%Y" if len(match[4]) == 4 else "%y"
        for form in _ORDERS[order]:
            with suppress(ValueError):
                day = datetime.strptime(f"{match[1]} {match[3]} {match[4]}", f"{form} {year}").replace(tzinfo=UTC)
                return written.replace(match[0], day.date().isoformat())
    return written


def _day(written: str) -> date | None:
    """None for a month, a year or a range too."""
    if (day := last_day_of(written)) is None:
        return None
    numbers = re.fullmatch(r"\d{8}(T.*)?|.*\d([-./]) ?\d\d?\2 ?\d.*", written)
    return day if numbers or any(found.day and not found.last_day for found in mentions(written)) else None
