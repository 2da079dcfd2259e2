"""Tense that disagrees with a date: `will open in 2019`, 2035년에 개장했다."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from typing import NamedTuple

from burnish.language.dates import Period, periods
from burnish.language.korean import HANGUL
from burnish.language.passages import Surroundings, sentence_span, surroundings
from burnish.language.tense import english, korean
from burnish.language.tense.clause import Clause
from burnish.language.words import is_korean

_LONGEST_SENTENCE = 2000
"""Anything longer is a table or a list."""
_MOST_CANDIDATES = 500
_SAME_STATEMENT = 4
_LIMIT_BEFORE = re.compile(
    r"(?:\b(?:until|till|by|to|through|for|before|beyond) (?:\w+ ){0,3}|[-–~] ?)$", re.IGNORECASE
)
_LIMIT_AFTER = re.compile(r"[^.,]{0,6}(?:까지|만기|만료|목표|예정|완공|으로)")


class Clash(NamedTuple):
    written: str
    tense: str
    evidence: str = ""


def clashes(sentence: str, today: date, sources: Sequence[str]) -> Iterator[Clash]:
    """Where grammar leaves it open whether a date times the verb, only a source that says otherwise makes a clash."""
    if len(sentence) > _LONGEST_SENTENCE:
        return
    timeline = _timeline(tuple(sources), today)
    dated = periods(sentence, today, timeline.years)
    for period in dated:
        if (side := period.side(today)) is None:
            continue
        for clause in _clauses(sentence, period, dated, today):
            if clause.tense == side:
                continue
            written = sentence[period.start : period.end]
            # A past tense on a guessed day may be about another year, but few plans are most of a year away.
            placed = not period.guessed or (
                clause.tense == "future" and not written.rstrip("일").replace("~", "").isdigit()
            )
            if clause.certain and placed and not _is_timed_by_another(sentence, period, clause, dated, today):
                yield Clash(written, clause.tense)
                break
            evidence = _contradiction(sentence, period, clause, side, timeline)
            if not evidence and clause.tense == "past" and not period.guessed:
                evidence = _earlier_date(sentence, period, today, timeline)
            if evidence:
                yield Clash(written, clause.tense, evidence)
                break


@dataclass
class _Told:
    """A date in a source. What is said of it is read once, and only if a draft's sentence is held against it."""

    text: str
    period: Period
    today: date

    @cached_property
    def around(self) -> Surroundings:
        return surroundings(self.text, self.period.start, self.period.end)

    @cached_property
    def sentence(self) -> str:
        return self.text[slice(*self._span)].strip()

    @cached_property
    def clauses(self) -> list[Clause]:
        left, right = self._span
        moved = self.period._replace(start=self.period.start - left, end=self.period.end - left)
        return _clauses(self.text[left:right], moved, [moved], self.today)

    @cached_property
    def _span(self) -> tuple[int, int]:
        return sentence_span(self.text, self.period.start, self.period.end)


class _Timeline:
    """The dates of the sources, in the order in which they are told."""

    def __init__(self, sources: tuple[str, ...], today: date) -> None:
        self.sources = sources
        self.told = [_Told(text, period, today) for text in sources for period in _periods_of_source(text, today)]
        self.years = _years([told.period for told in self.told], today)
        self.not_in = {
            side: [told for told in self.told if told.period.side(today) != side][:_MOST_CANDIDATES]
            for side in ("past", "future")
        }
        self._by_year: defaultdict[int, list[int]] = defaultdict(list)
        for number, told in enumerate(self.told):
            for year in range(told.period.first.year, told.period.last.year + 1):
                self._by_year[year].append(number)
        self._during: dict[tuple[date, date], list[_Told]] = {}

    def during(self, first: date, last: date) -> list[_Told]:
        if (first, last) not in self._during:
            numbers = {number for year in range(first.year, last.year + 1) for number in self._by_year.get(year, ())}
            near = (self.told[number] for number in sorted(numbers))
            found = [told for told in near if told.period.first <= last and first <= told.period.last]
            self._during[first, last] = found[:_MOST_CANDIDATES]
        return self._during[first, last]


_timeline = lru_cache(maxsize=16)(_Timeline)
_periods_of_source = lru_cache(maxsize=64)(periods)


def _years(told: Sequence[Period], today: date) -> dict[tuple[int, int], int]:
    """The year of each day that the sources date in one way only, and so near today that it is not a yearly event."""
    days = {p.first for p in told if p.first == p.last and not (p.relative or p.guessed)}
    counts = Counter((day.month, day.day) for day in days)
    return {(d.month, d.day): d.year for d in days if counts[d.month, d.day] == 1 and abs((d - today).days) < 183}


def _clauses(sentence: str, period: Period, dated: Sequence[Period], today: date) -> list[Clause]:
    if HANGUL.search(sentence) and is_korean(sentence):
        later = [other for other in dated if other.start >= period.end]
        found = [korean.clause_of(sentence, period, later, today), korean.main_clause_of(sentence)]
    else:
        found = [english.clause_of(sentence, period, today)]
    return [clause for clause in found if clause]


def _is_timed_by_another(sentence: str, period: Period, clause: Clause, dated: Sequence[Period], today: date) -> bool:
    """As in `will rise from $5 in 2020 to $9 in 2040`, or a range that reaches past today."""
    for other in dated:
        if other.side(today) != period.side(today):
            between = sentence[min(other.end, period.end) : max(other.start, period.start)]
            if len(between) <= 5:
                return period.start > other.start or period.first < other.first
            if clause.tense == "future" and any(
                c[:2] == clause[:2] for c in _clauses(sentence, other, dated, today)[:1]
            ):
                return True
    return False


def _is_limit(sentence: str, period: Period) -> bool:
    """The end of a term, which a draft may work out from its start."""
    return bool(_LIMIT_BEFORE.search(sentence, 0, period.start) or _LIMIT_AFTER.match(sentence, period.end))


def _earlier_date(sentence: str, period: Period, today: date, timeline: _Timeline) -> str:
    """For a future date that no source has: a source's sentence that puts much the same thing in the past."""
    year = period.first.year
    if period.relative or year <= today.year or any(str(year) in text for text in timeline.sources):
        return ""
    if _is_limit(sentence, period):
        return ""
    ours = surroundings(sentence, period.start, period.end)
    for told in timeline.told[:_MOST_CANDIDATES]:
        other = told.period
        if other.side(today) == "past" and not other.relative:
            same_day = period.first == period.last and other.first.timetuple()[1:3] == period.first.timetuple()[1:3]
            if ours.affinity(told.around) + 2 * same_day >= _SAME_STATEMENT - 1:
                return told.sentence
    return ""


def _contradiction(sentence: str, period: Period, clause: Clause, side: str, timeline: _Timeline) -> str:
    """A source's sentence with the same verb, and either the other tense or a date on the other side of today."""
    same = timeline.during(period.first, period.last)
    if period.guessed and not same:
        return ""
    ours, is_limit, evidence = surroundings(sentence, period.start, period.end), _is_limit(sentence, period), ""
    for told in same or timeline.not_in[side]:
        around = told.around
        affinity = ours.affinity(around)
        if affinity < min(_SAME_STATEMENT, len(ours.near) + 1):
            continue
        if not same and ours[:2] != around[:2]:
            reworded = len(ours.near - around.near) > affinity / 2
            if reworded or is_limit or (period.relative and ours.after != around.after):
                continue
        tenses = {c.tense for c in told.clauses if c.verb[:3] == clause.verb[:3]}
        # 도킹에 성공했다, 성공적으로 도킹했다
        if not tenses and ours.korean and clause.verb and clause.verb in told.sentence:
            tenses = {c.tense for c in told.clauses}
        if same and clause.tense in tenses:
            return ""
        if tenses and (same or clause.tense in tenses):
            evidence = evidence or told.sentence
    return evidence
