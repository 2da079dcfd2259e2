"""Units and currencies, by their English and Korean spellings. A spelling may have several meanings, as `pound` has."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple


class Unit(NamedTuple):
    dimension: str
    size: float
    """In the first unit of its dimension."""
    currency: str = ""
    zero: float = 0

    def in_base(self, value: float) -> float:
        return (value - self.zero) * self.size


_DAY = 86_400
_YEAR = 365.25 * _DAY
# "~" stands for a space, and a final "+" for an optional plural.
_MEASURES: dict[str, dict[float, str]] = {
    "share": {1: "% percent per~cent pct pc 퍼센트 프로"},
    "points": {
        1: "%p %pt %~p %~point+ percentage~point+ percent~point+ per~cent~point+ pp ppt+ point+ "
        "%포인트 %~포인트 퍼센트포인트 퍼센트~포인트 프로포인트 포인트",
        0.01: "basis~point+ bp bps 베이시스포인트 베이시스~포인트",
    },
    "time": {
        1: "second+ sec+ 초",
        0.001: "millisecond+ ms 밀리초",
        60: "minute+ min+ 분",
        3600: "hour+ hr+ h 시간",
        _DAY: "day+ night+ 일 박",
        7 * _DAY: "week+ wk+ 주 주일",
        14 * _DAY: "fortnight+",
        _YEAR / 12: "month+ 개월 달",
        _YEAR: "year+ yr+ 년 개년 해 살 세",
        10 * _YEAR: "decade+",
        100 * _YEAR: "century centuries",
    },
    "length": {
        1: "metre+ meter+ m 미터",
        1e-9: "nanometre+ nanometer+ nm 나노미터",
        1e-6: "micrometre+ micrometer+ micron+ μm 마이크로미터",
        0.001: "millimetre+ millimeter+ mm 밀리미터 밀리",
        0.01: "centimetre+ centimeter+ cm 센티미터 센티 센치",
        1000: "kilometre+ kilometer+ km+ 킬로미터 킬로 키로",
        0.0254: "inch inches 인치",
        0.3048: "foot feet ft 피트",
        0.9144: "yard+ yd+ 야드",
        1609.344: "mile+ mi 마일",
        1852: "nautical~mile+ 해리",
    },
    "area": {
        1: "square~metre+ square~meter+ sq~m sqm m2 제곱미터 평방미터",
        1e6: "square~kilometre+ square~kilometer+ square~km sq~km km2 제곱킬로미터 평방킬로미터",
        0.09290304: "square~foot square~feet sq~ft sq.~ft sqft ft2 제곱피트 평방피트",
        2_589_988: "square~mile+ sq~mi 제곱마일 평방마일",
        4046.856: "acre+ 에이커",
        10_000: "hectare+ ha 헥타르",
        400 / 121: "pyeong 평",
    },
    "volume": {
        1: "litre+ liter+ l 리터",
        0.001: "millilitre+ milliliter+ ml cc 밀리리터 밀리",
        1000: "cubic~metre+ cubic~meter+ m3 세제곱미터 입방미터",
        28.3168: "cubic~foot cubic~feet",
        3.78541: "gallon+ gal 갤런",
        4.54609: "gallon+",
        0.473176: "pint+",
        0.568261: "pint+",
        0.0295735: "fluid~ounce+ fl~oz",
        158.987: "barrel+ 배럴",
    },
    "mass": {
        1: "kilogram+ kilogramme+ kilo+ kg+ 킬로그램 킬로 키로",
        1e-9: "microgram+ mcg μg 마이크로그램",
        1e-6: "milligram+ mg 밀리그램",
        0.001: "gram+ gramme+ g 그램",
        1000: "tonne+ metric~ton+ ton+ t 톤",
        907.185: "ton+",
        0.453592: "pound+ lb+ 파운드",
        0.0283495: "ounce+ oz 온스",
        6.35029: "stone",
    },
    "speed": {
        1: "km/h km/hr kmh kph kmph kilometres~per~hour kilometers~per~hour km~per~hour "
        "kilometres~an~hour kilometers~an~hour",
        1.609344: "mph miles~per~hour miles~an~hour",
        3.6: "m/s metres~per~second meters~per~second",
        1.852: "knot+ 노트",
    },
    "power": {
        1: "watt+ w 와트",
        1e3: "kilowatt+ kw 킬로와트",
        1e6: "megawatt+ mw 메가와트",
        1e9: "gigawatt+ gw 기가와트",
        745.7: "horsepower hp bhp 마력",
    },
    "energy": {1: "wh", 1e3: "kilowatt~hour+ kwh 킬로와트시", 1e6: "megawatt~hour+ mwh", 1e9: "gigawatt~hour+ gwh"},
    "data": {
        1: "byte+ 바이트",
        1e3: "kilobyte+ kb 킬로바이트",
        1e6: "megabyte+ mb 메가바이트",
        1e9: "gigabyte+ gb 기가바이트 기가",
        1e12: "terabyte+ tb 테라바이트",
    },
    "bandwidth": {1: "kbps", 1e3: "mbps", 1e6: "gbps"},
    "frequency": {1: "hertz hz 헤르츠", 1e3: "khz", 1e6: "mhz", 1e9: "ghz"},
}
_CELSIUS = "°c °~c celsius degree+ degrees~celsius degrees~centigrade degrees~c ° 도"
_FAHRENHEIT = "°f °~f fahrenheit degree+ degrees~fahrenheit degrees~f ° 도"
_DOLLAR = "dollar+ buck+ 달러 불"
# code: (signs before the number, words after it)
_CURRENCIES = {
    "USD": ("$ us$ u.s.$", f"{_DOLLAR} us~dollar+ u.s.~dollar+ american~dollar+ 미국~달러 미국달러 미~달러"),
    "CAD": ("$ c$ ca$", f"{_DOLLAR} canadian~dollar+ 캐나다~달러 캐나다달러"),
    "AUD": ("$ a$ au$", f"{_DOLLAR} australian~dollar+ 호주~달러 호주달러"),
    "NZD": ("$ nz$", f"{_DOLLAR} new~zealand~dollar+ 뉴질랜드~달러"),
    "HKD": ("$ hk$", f"{_DOLLAR} hong~kong~dollar+ 홍콩~달러 홍콩달러"),
    "SGD": ("$ s$", f"{_DOLLAR} singapore~dollar+ 싱가포르~달러"),
    "TWD": ("$ nt$", f"{_DOLLAR} taiwan~dollar+ 대만~달러"),
    "EUR": ("€", "euro+ € 유로"),
    "GBP": ("£", "pound+ pounds~sterling british~pound+ sterling quid 파운드 영국~파운드"),
    "KRW": ("₩", "won korean~won south~korean~won 원"),
    "JPY": ("¥", "yen japanese~yen 엔 일본~엔"),
    "CNY": ("¥ rmb", "yuan chinese~yuan renminbi rmb 위안"),
    "INR": ("₹ rs rs.", "rupee+ indian~rupee+ 루피"),
    "CHF": ("", "franc+ swiss~franc+ 프랑 스위스~프랑"),
    "RUB": ("₽", "rouble+ ruble+ 루블"),
    "MXN": ("", "peso+ mexican~peso+ 페소"),
    "PHP": ("₱", "peso+ philippine~peso+ 페소"),
    "BRL": ("r$", "reais 헤알"),
    "THB": ("฿", "baht 바트"),
    "VND": ("₫", "dong"),
    "IDR": ("", "rupiah 루피아"),
    "ZAR": ("", "rand"),
}
_SMALL_CHANGE = {"USD": "cent+ ¢ 센트", "EUR": "cent+ 센트", "GBP": "pence p 펜스"}


def _spellings(listed: str) -> Iterable[str]:
    for word in listed.split():
        word = word.replace("~", " ")
        yield from (word[:-1], f"{word[:-1]}s") if word.endswith("+") else (word,)


def _table(entries: Iterable[tuple[str, Unit]]) -> dict[str, tuple[Unit, ...]]:
    table: dict[str, tuple[Unit, ...]] = defaultdict(tuple)
    for listed, unit in entries:
        for spelling in _spellings(listed):
            table[spelling] += (unit,)
    return dict(table)


def any_of(spellings: Iterable[str]) -> str:
    """A pattern that prefers the longest, and takes a hyphen for a space."""
    return "|".join(re.escape(word).replace(r"\ ", "[ -]") for word in sorted(spellings, key=len, reverse=True))


CELSIUS, FAHRENHEIT = Unit("temperature", 1), Unit("temperature", 5 / 9, zero=32)
SIGNS = _table((f"{signs} {code.lower()}", Unit("money", 1, code)) for code, (signs, _) in _CURRENCIES.items())
UNITS = _table(
    [
        *((listed, Unit(name, size)) for name, sizes in _MEASURES.items() for size, listed in sizes.items()),
        *((f"{words} {code.lower()}", Unit("money", 1, code)) for code, (_, words) in _CURRENCIES.items()),
        *((listed, Unit("money", 0.01, code)) for code, listed in _SMALL_CHANGE.items()),
        (_CELSIUS, CELSIUS),
        (_FAHRENHEIT, FAHRENHEIT),
    ]
)
