"""Numbers as they are written: 1,200,000, 1.2M, one and a half million, 120만, 칠조 육천억, two thirds, 3분의 1."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from burnish.language.units import any_of


class Numeral(NamedTuple):
    start: int
    end: int
    values: tuple[float, ...]
    """Every way to read it, the likeliest first. 1억 2천 is usually short for 1억 2천만."""
    scale: float = 1
    """What its last scale word multiplies by."""
    form: str = "digits"
    """Or `words`, `hangul` (삼), `native` (세), `fraction`, or `article` for the `a` of `a year`."""


_ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_WORDS = {word: n for n, word in enumerate(f"{_ONES} seventeen eighteen nineteen".split())}
_TENS = dict(twenty=20, thirty=30, forty=40, fifty=50, sixty=60, seventy=70, eighty=80, ninety=90)  # noqa: C408
_WORDS |= _TENS
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1e3, "lakh": 1e5, "million": 1e6, "crore": 1e7}
_SCALES |= {"billion": 1e9, "trillion": 1e12, "mn": 1e6, "mln": 1e6, "bn": 1e9, "bln": 1e9, "tn": 1e12, "trn": 1e12}
_LETTERS = {"k": 1e3, "m": 1e6, "mm": 1e6, "b": 1e9, "t": 1e12}
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "eighth": 8, "tenth": 10}
_SINO = {letter: n for n, letter in enumerate("일이삼사오육칠팔구", 1)}
_MINOR, _MAJOR = {"십": 10, "백": 100, "천": 1000}, {"만": 1e4, "억": 1e8, "조": 1e12}
_NATIVE_ONES = {"한": 1, "두": 2, "세": 3, "석": 3, "네": 4, "넉": 4, "다섯": 5, "여섯": 6, "일곱": 7, "여덟": 8}
_NATIVE_ONES |= {"아홉": 9}
_NATIVE_TENS = {"열": 10, "스물": 20, "스무": 20, "서른": 30, "마흔": 40, "쉰": 50, "예순": 60, "일흔": 70, "여든": 80}

_DIGITS = r"(?:\d{1,3}(?:,\d{3}){1,7}(?!\d)|\d{1,24})(?:\.\d{1,12})?"
_WORD = rf"(?:(?:{any_of(_TENS)})[ -](?:{any_of(_ONES.split()[1:10])})|{any_of(_WORDS)})\b"
_SCALE = rf"(?:{any_of(_SCALES)})(?![a-z])"
_PART = rf"(?:{any_of(_PARTS)})s?\b"
_KO_SCALE = r"(?:[십백천억조]|만(?!큼))"
_KO_TAIL = r"(?:\d,\d{3}|\d{1,4})"
_NUMERAL = re.compile(
    rf"""(?P<ratio>(?:(?P<whole>\d{{1,3}})[ ])?(?P<top>\d{{1,2}})[/⁄](?P<bottom>\d{{1,2}})(?![\d/]))
    |(?P<ko_ratio>(?P<ko_bottom>\d{{1,4}})[ ]?분의[ ]?(?P<ko_top>\d{{1,4}})|절반)
    |(?P<mixed>{_DIGITS}여?(?:[ ](?=[십백천]?[만억조](?![가-힣])|[십백천]?[만억조][원명개건달]))?{_KO_SCALE}{{1,4}}
        (?:[ ]?{_DIGITS}여?{_KO_SCALE}{{1,4}}|(?<=[만억조])[ ][일이삼사오육칠팔구]?[천백][만억]){{0,8}}
        (?:{_KO_TAIL}(?![\d.,]\d)|[ ]{_KO_TAIL}(?=[ ]?(?:[원명개건엔톤대곳회장권표평점]|달러|유로|위안|가구|마리|여)))?)
    |(?P<digits>(?:{_DIGITS}|(?<![\w.])\.\d{{1,12}})(?:[ -]and[ -]a[ -]half)?(?:[ -]?{_SCALE}){{0,2}})
    |\b(?=[a-z])(?:
        (?P<part>(?:(?:{_WORD}|a)[ -]{_PART}|half\b)(?:(?:[ ]of)?[ -]an?\b)?(?:[ -]{_SCALE})?)
        |(?P<words>(?:{_WORD}|a(?=[ ]{_SCALE}))(?:[ ]point[ ]{_WORD})?(?:[ -]and[ -]a[ -]half)?
            (?:(?:[ -]{_SCALE}){{1,2}}(?:(?:[ ]and)?[ ]{_WORD})?){{0,6}})
        |(?P<article>an?\b))
    |(?<![가-힣\d])(?:
        (?P<native>(?:{any_of(_NATIVE_TENS)})(?:{any_of(_NATIVE_ONES)})?|{any_of(_NATIVE_ONES)}|반)
        |(?P<sino>(?:[일이삼사오육칠팔구]?[십백천만억조](?:(?<=[만억조])[ ](?=[일이삼사오육칠팔구]?[십백천]))?){{1,12}}
            (?:[이삼사오육칠팔구]|일(?=[ ]?[년개명원분]))?|[일이삼사오육칠팔구]))""",
    re.VERBOSE | re.IGNORECASE,
)
_KO_TOKEN = re.compile(rf"{_DIGITS}|[일이삼사오육칠팔구십백천만억조]")
_EN_TOKEN = re.compile(rf"{_DIGITS}|\.\d+|[a-z]+")


def numerals(text: str) -> Iterator[Numeral]:
    """`text` must be in NFKC. Hangul numerals are only candidates: 이 and 만 are mostly other words."""
    for found in _NUMERAL.finditer(text):
        form, written = found.lastgroup, found[0].lower()
        values: tuple[float, ...]
        scale = 1.0
        if form == "ratio":
            top, bottom = int(found["top"]), int(found["bottom"])
            if not top < bottom <= 16:  # 24/7, or a score
                yield from (Numeral(*found.span(part), (int(found[part]),)) for part in ("top", "bottom"))
                continue
            values, form = (int(found["whole"] or 0) + top / bottom,), "digits" if found["whole"] else "fraction"
        elif form == "ko_ratio":
            values, form = (int(found["ko_top"] or 1) / (int(found["ko_bottom"] or 2) or 1),), "fraction"
        elif form in ("mixed", "sino"):
            values, scale = _korean(written)
            form = "digits" if form == "mixed" else "hangul"
        elif form == "native":
            tens = next((word for word in _NATIVE_TENS if written.startswith(word)), "")
            count = _NATIVE_TENS.get(tens, 0) + _NATIVE_ONES.get(written.removeprefix(tens), 0)
            values, form = (count or 0.5,), "native"
        else:
            value, scale = _english(written, is_part=form == "part")
            values = (value,)
            form = ("fraction" if scale == 1 else "words") if form == "part" else form
        yield Numeral(*found.span(), values, scale, str(form))


def scale_of_letter(letter: str) -> float | None:
    return _LETTERS.get(letter.lower())


def _english(written: str, *, is_part: bool) -> tuple[float, float]:
    total, group, scale, decimal = 0.0, 0.0, 1.0, False
    for token in _EN_TOKEN.findall(written):
        if token in _SCALES:
            size = _SCALES[token]
            if size < 1000:
                group = (group or 1) * size
            elif size > scale > 1 and total:
                total, group = (total + group) * size, 0
            else:
                total, group = total + (group or (0 if "0" in written else 1)) * size, 0
            scale = size if size >= 1000 else scale
        elif token in _WORDS:
            group += _WORDS[token] / (10 if decimal else 1)
        elif token == "point":
            decimal = True
        elif part := _PARTS.get(token.removesuffix("s")):
            group = (group or 1) / part if is_part else group + 1 / part
        elif not token.isalpha():
            group += float(token.replace(",", ""))
    return (1 if written in ("a", "an") else total + group), scale


def _korean(written: str) -> tuple[tuple[float, ...], float]:
    total, group, digit, scale = 0.0, 0.0, 0.0, 1.0
    for token in _KO_TOKEN.findall(written):
        if token in _MINOR:
            group, digit = group + (digit or 1) * _MINOR[token], 0
        elif token in _MAJOR:
            size = _MAJOR[token]
            if total and size == scale and (group or digit):  # 1억 7,000억 has one of its scale words wrong
                size /= 1e4
            total = (total + group + digit) * size if total and size > scale else total + (group + digit or 1) * size
            group, digit, scale = 0, 0, size
        else:
            digit = _SINO.get(token) or float(token.replace(",", ""))
    if group and not digit and scale >= 1e8:
        return (total + group * scale / 1e4, total + group), scale
    return (total + group + digit,), scale if scale > 1 else _MINOR.get(written[-1], 1)
