"""Tense that disagrees with a date: `will open in 2019`, 2035년에 개장했다."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from burnish.language.dates import Period, periods
from burnish.language.korean import HANGUL
from burnish.language.passages import sentence_at, sentence_span, surroundings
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
    dated = periods(sentence, today, _years(tuple(sources), today))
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
            evidence = _contradiction(sentence, period, clause, today, sources)
            if not evidence and clause.tense == "past" and not period.guessed:
                evidence = _earlier_date(sentence, period, today, sources)
            if evidence:
                yield Clash(written, clause.tense, evidence)
                break


@lru_cache(maxsize=16)
def _years(sources: tuple[str, ...], today: date) -> dict[tuple[int, int], int]:
    """The year of each day that the sources date in one way only, and so near today that it is not a yearly event."""
    days = {
        p.first
        for text in sources
        for p in _periods_of_source(text, today)
        if p.first == p.last and not (p.relative or p.guessed)
    }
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


_periods_of_source = lru_cache(maxsize=64)(periods)


def _is_limit(sentence: str, period: Period) -> bool:
    """The end of a term, which a draft may work out from its start."""
    return bool(_LIMIT_BEFORE.search(sentence, 0, period.start) or _LIMIT_AFTER.match(sentence, period.end))


def _earlier_date(sentence: str, period: Period, today: date, sources: Sequence[str]) -> str:
    """For a future date that no source has: a source's sentence that puts much the same thing in the past."""
    if period.relative or any(str(period.first.year) in text for text in sources) or period.first.year <= today.year:
        return ""
    if _is_limit(sentence, period):
        return ""
    ours = surroundings(sentence, period.start, period.end)
    theirs = ((text, other) for text in sources for other in _periods_of_source(text, today))
    for text, other in islice(theirs, _MOST_CANDIDATES):
        if other.side(today) == "past" and not other.relative:
            same_day = period.first == period.last and other.first.timetuple()[1:3] == period.first.timetuple()[1:3]
            if ours.affinity(surroundings(text, other.start, other.end)) + 2 * same_day >= _SAME_STATEMENT - 1:
                return sentence_at(text, other.start, other.end)
    return ""


def _contradiction(sentence: str, period: Period, clause: Clause, today: date, sources: Sequence[str]) -> str:
    """A source's sentence with the same verb, and either the other tense or a date on the other side of today."""
    theirs = [(text, other) for text in sources for other in _periods_of_source(text, today)]
    same = [(text, other) for text, other in theirs if other.first <= period.last and period.first <= other.last]
    ours = surroundings(sentence, period.start, period.end)
    if period.guessed and not same:
        return ""
    candidates = same or [(text, other) for text, other in theirs if other.side(today) != period.side(today)]
    evidence = ""
    for text, other in candidates[:_MOST_CANDIDATES]:
        around = surroundings(text, other.start, other.end)
        affinity = ours.affinity(around)
        if affinity < min(_SAME_STATEMENT, len(ours.near) + 1):
            continue
        if not same and ours[:2] != around[:2]:
            reworded = len(ours.near - around.near) > affinity / 2
            if reworded or _is_limit(sentence, period) or (period.relative and ours.after != around.after):
                continue
        left, right = sentence_span(text, other.start, other.end)
        passage, moved = text[left:right], other._replace(start=other.start - left, end=other.end - left)
        told = _clauses(passage, moved, [moved], today)
        tenses = {c.tense for c in told if c.verb[:3] == clause.verb[:3]}
        if (
            not tenses and ours.korean and clause.verb and clause.verb in passage
        ):  # 도킹에 성공했다, 성공적으로 도킹했다
            tenses = {c.tense for c in told}
        if same and clause.tense in tenses:
            return ""
        if tenses and (same or clause.tense in tenses):
            evidence = evidence or passage.strip()
    return evidence
