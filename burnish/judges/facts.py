"""Amounts, tense and the age of sources, checked by code alone."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

from burnish.judges.check import Check, Judging
from burnish.language.dates import last_day_of
from burnish.language.sentences import sentences
from burnish.records import Finding, Flag

if TYPE_CHECKING:  # their patterns are slow to compile, and every command loads this file
    from burnish.language.confusions import Match
    from burnish.language.index import Index, Place

_MOST_NAMED = 5
_KOREAN = {"scale": "자릿수", "unit": "단위", "currency": "통화", "past": "과거", "future": "미래"}
_KOREAN_RATES = {"hour": "시간당", "day": "하루", "week": "주", "month": "월", "year": "연"}


class Facts(Check):
    """A confused unit, scale or currency, a tense at odds with its date, or a stale source blocks the draft.

    A number that the sources merely lack only lowers the score: faithful drafts add up, count and round.
    """

    inheritable: ClassVar[bool] = True

    kind: Literal["facts"] = "facts"
    dimension: str = "grounding"
    each_turn: bool = True
    max_source_age_days: int | None = Field(365, ge=1)
    """A source this old or older is stale. None accepts any age."""
    check_sources_first: bool = True
    """Let the gate hold a case with a stale source before it pays for a draft."""

    def run(self, judging: Judging) -> Sequence[Finding]:
        from burnish.language.confusions import compare
        from burnish.language.index import Index, indexed

        sources = [indexed(text) for text in (*(source.text for source in judging.sources), judging.case.text)]
        written = list(dict.fromkeys(sentences(judging.output)))
        draft = [Index(sentence) for sentence in written]
        compared = zip(written, compare(draft, sources), strict=True)
        matches = [(sentence, match) for sentence, found in compared for match in found]
        return (
            _amounts(judging, matches),
            _tense(judging, dict(zip(written, draft, strict=True)), sources),
            self._freshness(judging),
            _numbers(judging, matches),
        )

    def screen(self, judging: Judging) -> Sequence[Finding]:
        if not self.check_sources_first:
            return ()
        finding = self._freshness(judging)
        return () if finding.score == 1 else (finding,)

    def _freshness(self, judging: Judging) -> Finding:
        flags, limit = [], self.max_source_age_days
        for number, source in enumerate(judging.sources, 1):
            if limit is None or not source.date or not source.date.strip():
                continue
            if (day := last_day_of(source.date)) is None:
                message = judging.say(
                    f'The date of source {number}, "{source.date}", is ambiguous or unreadable. Use YYYY-MM-DD.',
                    f'출처 {number}의 날짜("{source.date}")가 모호하거나 읽을 수 없습니다. YYYY-MM-DD로 적으세요.',
                )
                return Finding(None, message, check="freshness", weight=0, blocking=True)
            if (age := (judging.today - day).days) >= limit:
                reason = judging.say(
                    f"Source {number} ({source.date}) is {age} days old, and must be under {limit}.",
                    f"출처 {number}({source.date}): {age}일 된 자료입니다. {limit}일 미만이어야 합니다.",
                )
                flags.append(Flag(_shortened(source.text), "stale", source.date, reason))
        return _blocking(
            judging, "freshness", flags, judging.say("Use recent sources only.", "최신 출처만 사용하세요.")
        )


def _amounts(judging: Judging, matches: Sequence[tuple[str, Match]]) -> Finding:
    flags = []
    for sentence, (place, _, confusion, rival) in matches:
        if confusion and rival:
            ours, theirs = _quoted(judging, place), _quoted(judging, rival)
            reason = judging.say(
                f"{ours} has the wrong {confusion}: the source says {theirs}.",
                f"{ours}의 {_KOREAN[confusion]}가 틀렸습니다. 출처의 표현은 {theirs}입니다.",
            )
            flags.append(Flag(sentence, confusion, rival.sentence, reason))
    fix = judging.say(
        "Keep the unit, scale and currency of each amount as the source gives them.",
        "수치의 단위, 자릿수, 통화는 출처에 적힌 대로 쓰세요.",
    )
    return _blocking(judging, "amounts", flags, fix)


def _quoted(judging: Judging, place: Place) -> str:
    """With the period of a rate, which may be all that differs."""
    if per := place.amount.per:
        return judging.say(f'"{place.written}" per {per}', f'{_KOREAN_RATES.get(per, f"{per}당")} "{place.written}"')
    return f'"{place.written}"'


def _tense(judging: Judging, draft: dict[str, Index], sources: Sequence[Index]) -> Finding:
    from burnish.language.tense import clashes

    flags, today, texts = [], judging.today, [source.text for source in sources]
    for sentence, index in draft.items():
        for written, tense, evidence in clashes(index.text, today, texts):
            ahead = tense == "past"
            reason = judging.say(
                f'"{written}" is {"still to come" if ahead else "over"} (today is {today}), '
                f"but it is told in the {tense} tense.",
                f'"{written}": 오늘({today}) 기준으로 {"아직 오지 않은" if ahead else "이미 지난"} 때인데 '
                f"{_KOREAN[tense]} 시제로 썼습니다.",
            )
            if evidence:
                reason += judging.say(f' The source says: "{_shortened(evidence)}"', f' 출처: "{_shortened(evidence)}"')
            flags.append(Flag(sentence, "tense", evidence, reason))
    fix = judging.say(
        "Compare each date with today's. Use the past tense for what is over, and the future for what is to come.",
        "날짜를 오늘과 비교해, 지난 일은 과거 시제로, 앞으로의 일은 미래 시제로 쓰세요.",
    )
    return _blocking(judging, "tense", flags, fix)


def _numbers(judging: Judging, matches: Sequence[tuple[str, Match]]) -> Finding:
    counted = [(sentence, match) for sentence, match in matches if not match.place.amount.vague]
    missing = [(sentence, match) for sentence, match in counted if not match.found]
    if not missing:
        return Finding(1, check="numbers")

    def lacking(listed: str) -> str:
        return judging.say(f"The sources do not have {listed}.", f"출처에 없는 수치입니다: {listed}.")

    absent = dict.fromkeys((sentence, f'"{match.place.written}"') for sentence, match in missing)
    return Finding(
        1 - len(missing) / len(counted),
        lacking(", ".join(list(dict.fromkeys(written for _, written in absent))[: 2 * _MOST_NAMED])),
        judging.say("Use only numbers that the sources give.", "출처에 있는 수치만 쓰세요."),
        check="numbers",
        flags=tuple(Flag(sentence, "absent", "", lacking(written)) for sentence, written in absent),
    )


def _blocking(judging: Judging, name: str, flags: Sequence[Flag], fix: str) -> Finding:
    reasons = list(dict.fromkeys(flag.reason for flag in flags))
    if (more := len(reasons) - _MOST_NAMED) > 0:
        reasons[_MOST_NAMED:] = [judging.say(f"There are {more} more.", f"{more}건이 더 있습니다.")]
    return Finding(0 if flags else 1, " ".join(reasons), fix, check=name, weight=0, blocking=True, flags=tuple(flags))


def _shortened(text: str) -> str:
    return text if len(text) <= 200 else f"{text[:200]}…"
