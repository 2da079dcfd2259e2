"""The amounts in a text: each numeral with its unit or currency, in every way that it can be read."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from burnish.language.dates import mentions
from burnish.language.numerals import Numeral, numerals, scale_of_letter
from burnish.language.units import CELSIUS, FAHRENHEIT, SIGNS, UNITS, Unit, any_of


class Reading(NamedTuple):
    value: float
    unit: Unit | None = None

    @property
    def dimension(self) -> str:
        return self.unit.dimension if self.unit else ""


@dataclass(frozen=True, slots=True)
class Amount:
    start: int
    end: int
    readings: tuple[Reading, ...]
    """The likeliest first. `5m` is five million or five metres."""
    scale: float = 1
    label: bool = False
    """A date, a time, a version or an ID. It names something, so it has no scale or unit to confuse."""
    vague: bool = False
    """It may be no number at all: `a day`, `one`, 이 분."""
    hedged: bool = False
    per: str | None = None
    """What a rate is for, such as `week` or `litre`."""

    @property
    def value(self) -> float:
        return self.readings[0].value


_PERCENT = UNITS["%"][0]
_PARTICLE = (
    r"(?=[^가-힣]|$|[이가은는을를의에엔도만과와로으여간째씩치대쯤뿐나라인일입임였예밖당짜선형분어전후내반]"
    r"|부터|까지|보다|정도|동안|가량|남짓|미만|규모|상당|수준|넘|가까|거리|연속|증가|감소|상승|하락|할인|인상|늘|줄|마다|처럼|초과)"
)
_LATIN = [spelling for spelling in UNITS if not re.search("[가-힣]", spelling)]
_UNIT = re.compile(
    rf"(?:여|\+|-plus| more| full| consecutive| straight)?[ -]?"
    rf"(?:(?P<ko>{any_of(UNITS.keys() - _LATIN)}){_PARTICLE}|(?P<en>{any_of(_LATIN)})(?:(?<![a-z])|(?![a-z\d])))",
    re.IGNORECASE,
)
_SIGN = re.compile(rf"(?:(?<![a-z])|(?=[^a-z]))({any_of(SIGNS)}) ?$", re.IGNORECASE)
_LETTER = re.compile(r" ?(mm|[kmbt])(?![a-z\d/])", re.IGNORECASE)
_COUNTER = re.compile(rf"여? ?(?:명|개|건|곳|대|권|장|회|번|마리|가구|채|배|잔|병|차례|가지){_PARTICLE}")
_LABEL = re.compile(
    r"https?://\S+|(?<![\w.])\d++(?:\.\d++){2,}|(?<!\d)\d\d?:\d\d(?::\d\d)?|(?<![\d-])\d++(?:[-/]\d++){2,}"
    r"|(?<!\d)\d++(?:st|nd|rd|th)\b|(?<![\d.])\d\d?(?:\.\d\d)? ?[ap]\.?m\b|(?<!\d)0\d++(?:[- ]\d{3,4}){0,3}"
    r"|(?:#|\bNo\. ?|(?<![가-힣])제 ?|\b(?i:version|room|flight|route|page|chapter|section|order|model|id) )"
    r"\d++(?:\.\d++)?"
    r"|(?<!\d)\d\d? ?시(?!간)(?: ?\d\d?분)?|(?:지난|오는|이달|지난달|내달|매월|매달) \d\d?일(?!간| 동안)"
    r"|\(\d{2,3}\) ?\d{3,4}-\d{4}|\+\d{1,3}(?:[ -]\d{2,4}){2,4}"
    r"|(?<![\d.,])\d++(?:번|호|층|위|차|기|분기|학년|세기|세대|주년)"
)
_CODE = re.compile(r"(?:[A-Za-z]|[A-Z][A-Za-z]*-)$")
"""Before the digits of A380 or Covid-19."""
_AGE = re.compile(r"(?:(?P<aged>\b(?:aged?|age of))|\b[A-Z][a-z]+ ?,) $")
_CITATION = re.compile(r"\[\^?\d{1,3}(?:, ?\d{1,3}){0,9}\]")
_DAYS = {"하루": 1, "이틀": 2, "사흘": 3, "나흘": 4, "닷새": 5, "엿새": 6, "열흘": 10, "보름": 15}
_DAY_WORD = re.compile(rf"(?<![가-힣])({'|'.join(_DAYS)}){_PARTICLE}")
_HALF = re.compile(r"[ -]and[ -]a[ -]half\b| ?반(?=[^가-힣]|$|[이을은의에만동정])")
_HEDGE_BEFORE = re.compile(
    r"(?:\b(?:about|around|roughly|approximately|nearly|almost|some|over|under|than|least|to|estimated)"
    r"|약|거의|대략|~) ?$",
    re.IGNORECASE,
)
_HEDGE_AFTER = re.compile(
    r"여|\+|(?: ?원)?대|[^.,\d]{0,5}(?:이상|이하|미만|정도|가량|남짓|쯤|넘|가까|안팎|내외|돌파|육박|or so|or more)"
)
_PERIODS = {"hour": "hourly 시급 시간당", "day": "daily 일당 하루 매일", "week": "weekly 주 주급 주당 매주"}
_PERIODS |= {"month": "monthly 월 월급 매월 매달 월간", "year": "annually yearly annum 연 연봉 연간 매년"}
_PERIODS |= {"minute": "분당", "metre": "meter 미터당", "foot": "", "kilometre": "kilometer km", "mile": ""}
_PERIODS |= {"kilogram": "kilo kg", "pound": "lb", "tonne": "ton 톤당", "ounce": "온스당", "acre": "", "hectare": ""}
_PERIODS |= {"litre": "liter 리터당", "gallon": "갤런당", "barrel": "배럴당"}
_RATES = {word: name for name, words in _PERIODS.items() for word in (name, *words.split())}
_RATE_AFTER = re.compile(
    rf"(?:(?:[ -](?:an?|per|every|each)[ -]| ?/ ?)|[ ](?=\w{{4,6}}ly))({any_of(_RATES)})(?![a-z])", re.IGNORECASE
)
_RATE_BEFORE = re.compile(
    rf"(?<![\w])({any_of(w for w in _RATES if not w.isascii())})[은는이에]? (?:약 |평균 |최대 )?$"
)
_RANGE = re.compile(r" ?[-–—~] ?| to | and | or |에서 | 내지 ")
_HEADING = re.compile(
    r"(?:[(\[]|\bin[ _]|_)(?:[$£€] ?|[A-Z]{3} )?(?P<en>thousand|[mb]illion|trillion|cent)s?(?![a-z])"
    r"|(?:단위 ?:? ?|\()(?P<ko>[십백천만억조]{1,2}) ?(?:원|명|달러|개|건|톤|\))",
    re.IGNORECASE,
)
_MARKUP = re.compile(r"\*{1,3}|`")


def normalized(text: str) -> str:
    """What `amounts` reads: ㎞ as km, 1½ as a whole and a fraction, and no emphasis between a number and its unit."""
    text = unicodedata.normalize("NFKC", re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text))
    return re.sub(r"[ \t]{2,}", " ", _MARKUP.sub("", _CITATION.sub("", text)))


def amounts(text: str) -> list[Amount]:
    """In order. `text` must be `normalized`."""
    found, taken = [], bytearray(len(text))
    for start, end, values in _labels(text):
        if not any(taken[start:end]):
            taken[start:end] = b"\1" * (end - start)
            found += [Amount(start, end, (Reading(value),), label=True) for value in values]
    reached = 0
    for numeral in numerals(text):
        if numeral.start >= reached and not taken[numeral.start] and (amount := _amount(text, numeral)):
            found.append(amount)
            reached = rate.end() if amount.per and (rate := _RATE_AFTER.match(text, amount.end)) else amount.end
    for day in _DAY_WORD.finditer(text):
        found.append(Amount(*day.span(), (Reading(_DAYS[day[1]], UNITS["day"][0]),), vague=day[1] == "하루"))
    found.sort(key=lambda amount: amount.start)
    for at in range(len(found) - 1, 0, -1):
        found[at - 1], found[at] = _joined(text, found[at - 1], found[at])
    scales = _declared_scales(text)
    return [_rescaled(amount, scales) for amount in found] if scales else found


def _declared_scales(text: str) -> set[float]:
    """A table gives its scale once, in a heading: (in millions), 단위: 억 원, or a key such as `price_cents`."""
    words = {(heading["en"] or heading["ko"]).lower() for heading in _HEADING.finditer(text)}
    return {0.01 if word == "cent" else n.values[0] for word in words for n in numerals(f"1{word}")}


def _rescaled(amount: Amount, scales: set[float]) -> Amount:
    if amount.label or amount.scale > 1:
        return amount
    scaled = (Reading(value * scale, unit) for scale in sorted(scales) for value, unit in amount.readings)
    return replace(amount, readings=(*amount.readings, *scaled))


def _labels(text: str) -> Iterator[tuple[int, int, list[float]]]:
    for start, end, year, month, day, last_day, _ in mentions(text):
        if not (text[start:end].isdigit() and _is_measured(text, start, end)):
            yield start, end, [part for part in (year, month, day, last_day) if part]
    for label in _LABEL.finditer(text):
        parts = [] if label[0].startswith("http") else re.findall(r"\d{1,15}", label[0])
        yield *label.span(), [int(part) for part in parts if int(part)]


def _is_measured(text: str, start: int, end: int) -> bool:
    """2000 miles is no year, but `in 2010 won` and `in 2010 dollars` hold one."""
    if text[max(start - 3, 0) : start].lower() == "in ":
        return False
    followed = re.match(r" (?:[mb]illion|trillion|[만억조])", text[end : end + 9])
    return bool(followed or _UNIT.match(text, end) or _COUNTER.match(text, end) or _sign(text, start))


def _sign(text: str, start: int) -> re.Match[str] | None:
    return _SIGN.search(text, max(start - 6, 0), start)


def _amount(text: str, numeral: Numeral) -> Amount | None:
    start, end, values, scale, form = numeral
    sign = _sign(text, start) if form == "digits" else None
    if form == "digits" and not sign and _CODE.search(text, max(start - 12, 0), start):
        return Amount(start, end, (Reading(values[0]),), label=True)
    other: list[Reading] = []
    letter = _LETTER.match(text, end) if form == "digits" and scale == 1 else None
    if letter and (sign or letter[0] in ("k", "K", "m", "M", "B", "b", "T")):
        scale, end = scale_of_letter(letter[1]) or 1, letter.end()
        if not sign and letter[0] == "m" and not _UNIT.match(text, end):
            other.append(Reading(values[0], UNITS["m"][0]))
        values = (values[0] * scale,)
    units, end = _units(text, numeral, end, SIGNS[sign[1].lower()] if sign and sign[1].lower() in SIGNS else ())
    if form in ("hangul", "native", "article") and not units and (form == "article" or not _COUNTER.match(text, end)):
        return None
    if not units and form == "digits" and _is_age(text, start, end):
        units = UNITS["year"]
    if units and (half := _HALF.match(text, end)):
        values, end = (values[0] + 0.5,), half.end()
    readings = [Reading(value, unit) for value in values for unit in units or (None,)]
    if form == "fraction" and not units:
        other.append(Reading(100 * values[0], _PERCENT))
    start = sign.start() if sign else start
    before = text[max(start - 16, 0) : start]
    rate = _RATE_AFTER.match(text, end) or _RATE_BEFORE.search(before)
    written = text[numeral.start : numeral.end].lower()
    return Amount(
        start,
        end,
        (*readings, *other),
        scale,
        vague=form == "article"
        or (form == "hangul" and len(written) == 1)
        or (not units and (written in ("one", "한") or form == "fraction")),
        hedged=form == "fraction"
        or "여" in written
        or bool(_HEDGE_BEFORE.search(before) or _HEDGE_AFTER.match(text, numeral.end)),
        per=_RATES.get(rate[1].lower()) if rate else None,
    )


def _is_age(text: str, start: int, end: int) -> bool:
    """As in `aged 19` or `Smith, 19, said`."""
    before = _AGE.search(text, max(start - 24, 0), start) if end - start <= 2 else None
    return bool(before and (before["aged"] or re.match(r" ?, [a-z]", text[end : end + 4])))


def _units(text: str, numeral: Numeral, end: int, signed: tuple[Unit, ...]) -> tuple[tuple[Unit, ...], int]:
    match = _UNIT.match(text, end)
    if not match:
        return signed, end
    written = match["ko"] or match["en"]
    name = written.lower().replace("-", " ")
    units = UNITS.get(name, ())
    if signed:  # $5 million Canadian dollars
        narrowed = tuple(unit for unit in signed if unit in units)
        return (narrowed, match.end()) if narrowed else (signed, end)
    if not _goes_with(numeral, written, text[numeral.start : match.end()]):
        return (), end
    before = text[max(numeral.start - 5, 0) : numeral.start]
    if name == "도" and ("화씨" in before or "섭씨" in before):
        units = (FAHRENHEIT if "화씨" in before else CELSIUS,)
    elif units and units[0].dimension == "length" and ("시속" in before or "초속" in before):
        units = (Unit("speed", units[0].size * (0.001 if "시속" in before else 3.6)),)
    return units, match.end()


def _goes_with(numeral: Numeral, unit: str, whole: str) -> bool:
    if unit in ("G", "P", "H") or (unit in ("도", "세") and numeral.scale > 1):  # 5G, 1억도
        return False
    if unit == "해":
        return numeral.form == "native" and not whole.startswith("반")
    match numeral.form:
        case "native":
            return unit in ("시간", "달", "주", "살", "평") or whole == "반년"
        case "hangul" if unit in ("달", "살", "도", "세", "불", "엔") or whole in (
            "이 분",
            "이 일",
            "이 주",
            "이 시간",
        ):
            return False
        case "hangul" if numeral.end - numeral.start == 1 and " " not in whole:  # 사원, 구분 and 오일 are other words
            return len(unit) > 1 or unit == "년" or whole in ("삼분", "오분", "십분", "만원", "천원", "백원")
        case "article":
            return len(unit) > 2 and unit not in ("second", "point", "night")
        case "words" | "fraction":
            return len(unit) > 1 and (unit != "won" or numeral.scale > 1)  # the two won
    return True


def _joined(text: str, first: Amount, second: Amount) -> tuple[Amount, Amount]:
    """The start of a range borrows from its end (5-10 million), and the parts of 1 hour 30 minutes share a total."""
    if first.label or second.label or second.start - first.end > 5:
        return first, second
    between, ours, theirs = text[first.end : second.start], first.readings[0].unit, second.readings[0].unit
    if (
        ours
        and theirs
        and between in ("", " ", " and ")
        and ours.dimension == theirs.dimension
        and ours.size > theirs.size
    ):
        total = Reading(second.value + first.value * ours.size / theirs.size, theirs)
        return replace(first, readings=(*first.readings, total)), replace(second, readings=(*second.readings, total))
    if not _RANGE.fullmatch(between):
        return first, second
    if ours and not theirs and ours.currency:
        second = replace(second, readings=tuple(Reading(second.value, unit) for _, unit in first.readings))
    elif theirs and not ours:
        first = replace(first, readings=tuple(Reading(first.value, unit) for _, unit in second.readings))
    if first.scale == 1 < second.scale and first.value * second.scale <= second.value * 10:
        scaled = tuple(Reading(value * second.scale, unit) for value, unit in first.readings)
        first = replace(first, readings=scaled + first.readings, scale=second.scale)
    return replace(first, per=first.per or second.per), second
