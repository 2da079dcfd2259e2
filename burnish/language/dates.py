"""Dates in running text, and the date of a source."""

import calendar
import re
import unicodedata
from collections.abc import Iterator, Mapping
from datetime import date, datetime, timedelta
from typing import NamedTuple


class Mention(NamedTuple):
    """A date as written. One without a year cannot be placed in time."""

    start: int
    end: int
    year: int | None = None
    month: int | None = None
    day: int | None = None
    last_day: int | None = None
    years: int = 1


class Period(NamedTuple):
    start: int
    end: int
    first: date
    last: date
    relative: bool = False
    guessed: bool = False
    """It names no year, or no month either, and is taken for the one near today."""

    def side(self, today: date) -> str | None:
        """None while it lasts."""
        return "past" if self.last < today else "future" if self.first > today else None


_NAMES = "January February March April May June July August September October November December"
_MONTHS = {name[:3].lower(): number for number, name in enumerate(_NAMES.split(), 1)}
_MONTH = (
    rf"(?P<month>{_NAMES.replace(' ', '|')}|(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)\b\.?"
    rf"|(?i:{'|'.join(name for name in _NAMES.split() if name != 'May')}))(?![a-z])"
)
_YEAR = r"(?P<year>1\d{3}|2[01]\d\d)(?![.,]?\d)"
_DAYS = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?(?:(?: ?[-–] ?| to | and )(?P<last>[0-3]?\d)(?:st|nd|rd|th)?)?(?![.,:]?\d)"
_FREE = r"(?<![A-Za-z\d$£€¥₩#])(?<!\d[.,:/-])"
_KO_DAY = r"(?P<month>[01]?\d) ?월(?: ?(?P<day>[0-3]?\d)(?:일? ?[~-] ?(?P<last>[0-3]?\d))? ?일(?!간))?"
# In order of precedence.
_SPELLINGS = [
    re.compile(pattern)
    for pattern in (
        rf"{_FREE}(?P<year>[12]\d{{3}})(?P<mark>[-./]) ?(?P<month>[01]?\d)(?P=mark) ?(?P<day>[0-3]?\d)(?!\d)",
        rf"{_FREE}{_YEAR} ?년(?:도|(?P<decade>대))?(?!간| 동안| 만에| 전[에의부 ])(?: ?{_KO_DAY})?",
        rf"(?<!\d){_KO_DAY}",
        rf"(?<![\w$£€.,]){_DAYS}(?: of)?[ -]{_MONTH}(?:(?: ?, | |-){_YEAR})?",
        rf"\b{_MONTH} {_DAYS}(?:(?: ?, ?| ){_YEAR})?",
        rf"\b{_MONTH}(?:,| of)? {_YEAR}",
        rf"{_FREE}{_YEAR}(?P<decade>'?s)?(?![A-Za-z%가-힣]|-\d{{3}}-)",
    )
]
_NEAR_DAYS = 45
_DAY_ALONE = re.compile(
    r"(?<![\d.,~-])(?<!월)(?<!월 )(?P<day>[0-3]?\d)(?:~(?P<last>[0-3]?\d))?일(?=부터|에|,| (?![동만이안후뒤전내정]))"
)
_SPAN = (
    "(?:week(?:end)?|month|year|spring|summer|autumn|fall|winter|(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day"
    f"|(?-i:{_NAMES.replace(' ', '|')})(?! \\d))"
)
_KO_SPAN = (
    r"(?:주말|[월화수목금토일]요일|봄|여름|가을|겨울|[1-4]?분기|[상하]반기|연말|(?=\d\d? ?(?:월|일(?!간| 동안))))"
)
_BEHIND = rf"yesterday|last (?:night|{_SPAN})|그저께|엊그제|그제|어제|어젯밤|지난 ?(?:{_KO_SPAN}|[주달해밤])|재?작년"
_AHEAD = (
    rf"tomorrow|next {_SPAN}|내일|모레|다음 ?(?:[주달]|분기)|내달|내후?년"
    rf"|(?<![비눈][가이] )(?:다가)?오는 {_KO_SPAN}"
)
# "The next year" and "그 다음 달" count from a story's own time.
_RELATIVE_WORD = re.compile(
    rf"(?<!\w)(?<!the )(?<!his )(?<!her )(?<!its )(?<!their )(?<!my )(?<!our )(?<!very )(?<!그 )"
    rf"(?:(?P<ahead>{_AHEAD})|{_BEHIND}|\w{{1,12}} (?:day|week|month|year|decade)s? ago)"
    rf"(?=[^가-힣a-z]|$|[에은는엔도의부까말초중보쯤께])(?: ?{_KO_DAY}| ?[0-3]?\d ?일(?!간)| [월화수목금토일]요일)?",
    re.IGNORECASE,
)
_TIME_OF_DAY = re.compile(
    r"(?:,| at)? ?(?:오[전후] )?\d\d?:\d\d(?::\d\d)?(?: ?[AaPp][Mm])?(?: ?(?:[A-Z]{1,4}|[+-]\d{4}))?$"
)
_WEEKDAY = re.compile(r"^(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? |\([월화수목금토일]\)|[월화수목금토일]요일")


def mentions(text: str) -> list[Mention]:
    """In order. Any number from 1000 to 2199 without a comma may be a year."""
    found, taken = [], bytearray(len(text))
    for spelling in _SPELLINGS:
        for match in spelling.finditer(text):
            parts = match.groupdict()
            year, day, last = (int(parts[name]) if parts.get(name) else None for name in ("year", "day", "last"))
            name = parts.get("month")
            month = None if not name else int(name) if name.isdigit() else _MONTHS.get(name[:3].lower(), 0)
            start, end = match.span()
            if not any(taken[start:end]) and _exists(year, month, day):
                taken[start:end] = b"\1" * (end - start)
                years = 1 if not parts.get("decade") else 100 if match["year"].endswith("00") else 10
                found.append(Mention(start, end, year, month, day, last, years))
    return sorted(found, key=lambda mention: mention.start)


def periods(text: str, today: date, years: Mapping[tuple[int, int], int] | None = None) -> list[Period]:
    """The dates that can be placed in time, in order. `years` places a month and day that have no year."""
    placed = list(_relative(text, today))
    relative_ends = {period.end for period in placed}
    for mention in mentions(text):
        year = mention.year
        if not year and years and mention.month and mention.day and mention.end not in relative_ends:
            year = years.get((mention.month, mention.day))
        if year:
            placed.append(_period(mention, year))
        elif mention.month and mention.day and mention.end not in relative_ends:
            near = (today.year + step for step in (-1, 0, 1))
            options = [_period(mention, year) for year in near if _exists(year, mention.month, mention.day)]
            placed += [p._replace(guessed=True) for p in options if abs((p.first - today).days) <= _NEAR_DAYS]
    for match in _DAY_ALONE.finditer(text):
        day = int(match["day"])
        if _exists(today.year, today.month, day) and abs(day - today.day) <= _NEAR_DAYS // 3:
            mention = Mention(*match.span(), None, today.month, day, int(match["last"] or day))
            placed.append(_period(mention, today.year)._replace(guessed=True))
    found = sorted(placed)
    return [
        p
        for p, before in zip(found, [None, *found], strict=False)
        if not (p.guessed and before and p.start < before.end)
    ]


def last_day_of(written: str) -> date | None:
    """The latest day that a source's date can mean, or None if it is unreadable or ambiguous, as 03/05/2026 is."""
    text = " ".join(unicodedata.normalize("NFKC", written).split())
    try:
        return datetime.fromisoformat(text).date()
    except ValueError:
        text = _TIME_OF_DAY.sub("", _WEEKDAY.sub("", text[:100])).strip(" .")
    if match := re.fullmatch(r"(\d\d?)([-./]) ?(\d\d?)\2 ?([12]\d{3})", text):
        one, other, year = int(match[1]), int(match[3]), int(match[4])
        days = {date(year, month, day) for month, day in ((one, other), (other, one)) if _exists(year, month, day)}
        return days.pop() if len(days) == 1 else None
    if match := re.fullmatch(r"([12]\d{3})[-./] ?(\d\d?)", text):
        text = f"{match[1]}년 {match[2]}월"
    found = mentions(text)
    if len(found) == 1 and found[0].year and found[0][:2] == (0, len(text)):
        return _period(found[0], found[0].year).last
    return None


def _exists(year: int | None, month: int | None, day: int | None) -> bool:
    if month is None:
        return True
    return 1 <= month <= 12 and (day is None or 1 <= day <= calendar.monthrange(year or 2000, month)[1])


def _period(mention: Mention, year: int) -> Period:
    start, end, _, month, day, last_day, years = mention
    if month is None:
        return Period(start, end, date(year, 1, 1), date(year + years - 1, 12, 31))
    length = calendar.monthrange(year, month)[1]
    last = min(max(last_day or 0, day or length), length)
    return Period(start, end, date(year, month, day or 1), date(year, month, last))


def _relative(text: str, today: date) -> Iterator[Period]:
    """Only the side of today matters, so one day stands for the period."""
    for match in _RELATIVE_WORD.finditer(text):
        day = today + timedelta(1 if match["ahead"] else -1)
        yield Period(*match.span(), day, day, relative=True)
