"""The tense of the Korean clause that a date belongs to. A date comes before its predicate."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from burnish.language.dates import Period
from burnish.language.korean import Morpheme, morphemes
from burnish.language.tense.clause import Clause, is_quoted

_INTENTIONS = frozenset({"예정", "계획", "전망", "방침"})
_AGENT_OR_MANNER = re.compile(r" (?:(?:그|그녀|그들|우리|나|저|정부|회사|국회|법원)[은는이가] |[가-힣]{1,4}적으로)")
_SEQUENCE = frozenset({"고", "어", "아", "여", "어서", "아서", "며", "으며", "면서", "으면서"})
_QUOTING = ("다고", "라고", "다며", "다면")
_PARTICLE = re.compile(
    r"(?: ?(?:초|말|중순?|[상하]순|[상하]반기|봄|여름|가을|겨울|[1-4]분기|오[전후]|새벽|아침|저녁|밤|\d\d?시)"
    r"(?=[^가-힣]|에|부터|까지)){0,3}(?P<particle>,|[가-힣]*)"
)
_DATED_THINGS = re.compile(
    r" ?(?:기준|대비|이후|이래|이전|수준|실적|예산|매출|자료|통계|결과|보고서|요금|급여|일정|항공편|티켓|좌석|주문|결제"
    r"|[분호자생]\b|[가-힣]{0,6}분[을의은이])"
)
_LOOKS_AHEAD = re.compile(
    "예정|계획|목표|전망|예상|예측|추산|추정|예약|예매|예고|연기|연장|미뤄|미루|미뤘|늦[추췄춰]|앞당|앞두|앞둔|취소|유예|"
    "확정|결정|약속|합의|기로|만료|기한|마감|대비|잡[았혔]|변경|조회|찾았|신청"
)
_ORIGIN = re.compile(r"(?:^|\s)(?:(?P<past>지난)|다가오는|오는) $")


class _Predicate(NamedTuple):
    tense: Literal["past", "future"] | None
    role: Literal["final", "linking", "modifying", "quoted"]
    verb: str
    start: int
    end: int


def clause_of(sentence: str, period: Period, later: Sequence[Period]) -> Clause | None:
    """`later` holds the dates after this one. Each claims the predicates that follow it."""
    if is_quoted(sentence, period.start):
        return None
    if not period.relative and (origin := _ORIGIN.search(sentence, max(period.start - 8, 0), period.start)):
        return Clause("past" if origin["past"] else "future", "", True)
    found = [morpheme for morpheme in morphemes(sentence) if morpheme.start >= period.end]
    predicates = list(_predicates(found))
    if not predicates:
        return None
    first, last = predicates[0], predicates[-1]
    limit = next(
        (other.start for other in later if sentence[period.end : other.start].strip() not in ("부터", "~", "-")),
        len(sentence),
    )
    governor = first
    if first.tense is None and first.role == "linking":  # 설립해 운영했다: the last verb carries the tense of both
        governor = next((p for p in predicates if p.role != "modifying" and (p.tense or p.role != "linking")), last)
    certain = (
        governor.tense is not None
        and governor.start < limit
        and governor.role != "quoted"
        and _is_adverbial(sentence, period, found, governor)
        and (governor is first or governor.tense == "past")
    )
    if governor.tense == "past":
        # In 내년에 개선된 제품을 낸다, the date skips 개선된.
        ends = last.end if governor.role == "modifying" else governor.end
        certain &= governor.role != "modifying" or last.tense == "past"
        certain &= not _LOOKS_AHEAD.search(sentence, period.end, ends)
    return Clause(governor.tense, governor.verb, certain) if governor.tense else None


def main_clause_of(sentence: str) -> Clause | None:
    predicates = [p for p in _predicates(morphemes(sentence)) if p.role != "modifying"]
    return Clause(last.tense, last.verb, False) if predicates and (last := predicates[-1]).tense else None


def _is_adverbial(sentence: str, period: Period, found: Sequence[Morpheme], governor: _Predicate) -> bool:
    """Without a particle a date may only modify the next noun, as in 내년 예산."""
    match = _PARTICLE.match(sentence, period.end)
    assert match  # every part of the pattern is optional
    if particle := match["particle"]:
        if re.match(r" (?:비해|비하|대한|대해|관한|이어|걸친)", sentence[match.end() : match.end() + 4]):
            return False
        return particle in ("에", "에는", "에도", "에야", "엔", "부터", ",") or (
            particle == "까지" and governor.tense == "future"
        )
    if sentence.startswith((" 기준 ", " 기준으로", " 현재 "), match.end()):
        return governor.tense == "past"
    if _AGENT_OR_MANNER.match(sentence, match.end()):
        return True
    if _DATED_THINGS.match(sentence, match.end()):
        return False
    rest = [morpheme for morpheme in found if morpheme.start >= match.end()]
    if not rest or rest[0].tag in ("MAG", "MM", "VV") or rest[0].start >= governor.start:
        return True
    particle = next((morpheme.form for morpheme in rest if morpheme.tag.startswith("J")), "")
    if sentence[period.start : period.end] in ("어제", "내일") and particle in ("이", "가"):
        return True
    return (not period.relative and (period.last - period.first).days < 31) or (
        particle == "에서" and rest[0].tag == "NNP"
    )


def _predicates(found: Sequence[Morpheme]) -> Iterator[_Predicate]:
    at = 0
    while at < len(found):
        head = found[at]
        intended = head.form in _INTENTIONS and [m.tag for m in found[at + 1 : at + 2]] in ([], ["VCP"], ["SF"])
        if not intended and head.tag not in ("VV", "XSV", "VA", "XSA", "VCP", "VCN"):
            at += 1
            continue
        stem = found[at - 1] if at and (intended or head.tag in ("XSV", "XSA", "VCP")) else head
        at, past, future = _endings(found, at + intended)
        ending = found[at - 1]
        role: Literal["final", "linking", "modifying", "quoted"] = "final"
        if ending.tag == "ETM":
            if head.tag not in ("VV", "XSV") and not (past or intended):
                continue  # an adjective
            role, past = "modifying", past or (ending.form in ("ᆫ", "은", "던") and not (future or intended))
        elif ending.tag == "EC" and at < len(found) - 1:
            in_sequence = ending.form in _SEQUENCE and head.tag in ("VV", "XSV")
            role = "quoted" if ending.form.endswith(_QUOTING) else "linking" if in_sequence else "final"
        future |= intended
        # Both at once is a plan that was, or a guess about the past.
        yield _Predicate(
            None if past == future else "past" if past else "future", role, stem.form[:2], stem.start, ending.end
        )


def _endings(found: Sequence[Morpheme], at: int) -> tuple[int, bool, bool]:
    """Reads to the end of a predicate and its auxiliaries."""
    past = future = False
    at += 1
    while at < len(found):
        form, tag = found[at][:2]
        following = found[at + 1] if at + 1 < len(found) else None
        if tag == "EP":
            past |= form in ("었", "았", "였", "었었", "았었")
            future |= form == "겠"
        elif tag == "ETM" and form in ("ᆯ", "을") and following and following.form in (*_INTENTIONS, "것", "거"):
            future, at = True, at + 1
            if not any(morpheme.tag == "VCP" for morpheme in found[at + 1 : at + 2]):
                # 할 것으로 보인다 looks ahead, while 할 것으로 보였다 and 할 것을 요구했다 report.
                reported = any(m.tag == "EP" and m.form != "시" for m in found[at + 1 : at + 7])
                return _after_next_ending(found, at), past or reported, future
        elif tag.startswith("E") and not (tag == "EC" and following and _is_auxiliary(form, following)):
            return at + 1, past, future
        elif tag not in ("VCP", "EC") and not _is_auxiliary(found[at - 1].form, found[at]):
            break
        at += 1
    return min(at, len(found)), past, future


def _is_auxiliary(ending: str, morpheme: Morpheme) -> bool:
    return morpheme.tag == "VX" or (ending == "게" and morpheme.form == "되")


def _after_next_ending(found: Sequence[Morpheme], at: int) -> int:
    return next((n + 1 for n in range(at, len(found)) if found[n].tag in ("EF", "EC", "ETM")), len(found))
