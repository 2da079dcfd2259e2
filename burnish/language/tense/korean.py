"""The tense of the Korean clause that a date belongs to. A date comes before its predicate."""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Literal, NamedTuple

from burnish.language.dates import Period
from burnish.language.korean import Morpheme, morphemes
from burnish.language.tense.clause import RECENT_YEARS, Clause, is_quoted

_INTENTIONS = frozenset({"예정", "계획", "전망", "방침"})
_AGENT_OR_MANNER = re.compile(r" (?:(?:그|그녀|그들|우리|나|저|정부|회사|국회|법원)[은는이가] |[가-힣]{1,4}적으로)")
_SEQUENCE = frozenset({"고", "어", "아", "여", "어서", "아서", "며", "으며", "면서", "으면서"})
_QUOTING = ("다고", "라고", "다며", "다면")
_PARTICLE = re.compile(
    r"(?: ?(?:초|말|중순?|[상하]순|[상하]반기|봄|여름|가을|겨울|[1-4]분기|오[전후]|새벽|아침|저녁|밤|낮|정오|자정"
    r"|\d\d?시(?: ?\d\d?분)?|경|쯤|께|무렵|당시|안(?=에)|내(?=에)|이내|연말|연초|\(?[월화수목금토일](?:요일|\)))"
    r"(?=[^가-힣]|에|부터|까지|경|쯤|께|은|는)){0,4}(?P<particle>,|[가-힣]*)"
)
_DATED_THINGS = re.compile(
    r" ?(?:기준|대비|이후|이래|이전|수준|실적|예산|매출|자료|통계|결과|보고서|요금|급여|일정|항공편|티켓|좌석|주문|결제"
    r"|[분호자생]\b|[가-힣]{0,6}분[을의은이])"
)
_LOOKS_AHEAD = re.compile(
    "예정|계획|목표|전망|예상|예측|추산|추정|예약|예매|예고|연기|연장|미뤄|미루|미뤘|늦[추췄춰]|앞당|앞두|앞둔|취소|유예|"
    "확정|결정|약속|합의|기로|만료|기한|마감|대비|잡[아았혀혔]|변경|조회|찾았|신청"
)
_EVENTS = re.compile(
    "개최|열[리린릴립렸]|개막|폐막|출시|개봉|개장|개관|개통|개교|완공|준공|착공|시행|실시|발매|출간|방영|방송|발사|가동|종료|"
    "마감|만료|시작|출범|도입|운영|진행"
)
"""What is announced with its date, so that the date is seldom that of a noun."""
_NAMED_BY_YEAR = re.compile(
    "월드컵|올림픽|엑스포|박람회|대회|게임|선거|대선|총선|시즌|예산|임금|수능|입시|모델|달력|비전|전략|정책|사업|과제|로드맵|"
    "위[해한하]|유치|수립|편성|책정|제시|선정|발표|공개|준비|논의|검토|모집|접수|추진|겨냥|만기|의결|승인|합격|계약|예비|후보|"
    "기준|시급|요금|선언|공약"
)
_MILESTONES = re.compile("졸업|입학|취임|퇴임|은퇴|전역|결혼|데뷔|설립|창립|창업|건립|체결|수상|우승|당선|태어")
_DEADLINES = re.compile("받|접수|모집|신청|제출|판매|지원|지급|제공|적용|확대|구축|조성|투입|투자")
_RESULT = re.compile(r" (?:[가-힣]+ )?[가-힣]*(?:매출|수출|수입|인구|이익|성장률|판매량|생산량)액?[은는이가] ")
_FROM_NOW = re.compile("앞으로|향후|이제|올해|현재|지금|곧|조만간|이번|추가|계속")
_BOUND_NOUNS = frozenset({"때", "경우", "정도", "필요", "당시", "무렵", "가능"})
_ORIGIN = re.compile(r"(?:^|\s)(?:(?P<past>지난)|다가오는|오는) $")

_Aspect = Literal["action", "state", "ongoing", "prospect"]


class _Predicate(NamedTuple):
    tense: Literal["past", "future"] | None
    role: Literal["final", "linking", "modifying", "quoted"]
    verb: str
    start: int
    end: int
    aspect: _Aspect = "action"
    """What is left to go by without a tense: 연다, 크다, 열고 있다, or the 열 of 열 행사."""


def clause_of(sentence: str, period: Period, later: Sequence[Period], today: date) -> Clause | None:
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
    if governor.tense is None:
        if governor.aspect == "prospect":  # 지난해 개봉할 영화, unless it is 지난해 개봉할 영화를 골랐다
            dated = _EVENTS.match(sentence, governor.start) and _is_adverbial(sentence, period, found, governor)
            return Clause("future", governor.verb, bool(dated) and governor.start < limit and last.tense != "past")
        return _tenseless(sentence, period, governor, limit, today)
    certain = (
        governor.start < limit
        and (governor.role != "quoted" or governor.tense == "past")
        and (_is_adverbial(sentence, period, found, governor) or _dates_a_result(sentence, period, governor, today))
        and (governor is first or governor.tense == "past" or _spans_both(sentence, period, governor))
    )
    if governor.tense == "past":
        # In 내년에 개선된 제품을 낸다, the date skips 개선된.
        ends = last.end if governor.role == "modifying" else governor.end
        certain &= governor.role != "modifying" or last.tense == "past" or (not last.tense and last.aspect != "action")
        certain &= not _LOOKS_AHEAD.search(sentence, period.end, ends)
    return Clause(governor.tense, governor.verb, certain)


def _dates_a_result(sentence: str, period: Period, governor: _Predicate, today: date) -> bool:
    """The sales of a year come in that year, though they are forecast until they are reported."""
    if not _RESULT.match(sentence, _particle(sentence, period).end()):
        return False
    if re.match("발표|공개|공시|집계|반영|포함|제외", governor.verb):
        return governor.tense == "past"
    return governor.tense == "past" or (today - period.last).days > 365


def _spans_both(sentence: str, period: Period, governor: _Predicate) -> bool:
    """The date times both verbs in 2023년까지 뽑아 지원하겠다, but not in 작년에 벌어 배당하겠다."""
    if _FROM_NOW.search(sentence, period.end, governor.start):
        return False
    return not period.relative or _particle(sentence, period)["particle"] == "까지"


def _tenseless(sentence: str, period: Period, governor: _Predicate, limit: int, today: date) -> Clause | None:
    """The plain present announces (3월에 개장한다) or tells history (1636년 왕은 피난한다)."""
    match = _particle(sentence, period)
    if governor.aspect == "ongoing":
        return Clause("past", governor.verb, sentence.startswith((" 기준 ", " 현재 "), match.end()))
    if governor.aspect != "action" or governor.role != "final" or governor.start >= limit:
        return None
    if period.first > today:
        return Clause("future", governor.verb, False)
    if today.year - period.last.year > RECENT_YEARS or _FROM_NOW.search(sentence, period.end, governor.start):
        return None
    verb, particle = sentence[governor.start : governor.end], match["particle"]
    if particle == "까지":
        announced = verb.endswith("않으면") or (
            verb.endswith(("면", "다")) and bool(_EVENTS.match(verb) or _DEADLINES.match(verb))
        )
    else:
        timed = particle in ("에", "에는", ",") or (particle == "부터" and not period.relative)
        timed |= not particle and _is_short(period) and not _DATED_THINGS.match(sentence, match.end())
        announced = timed and verb.endswith("다") and bool(_EVENTS.match(verb))
    return Clause("future", governor.verb, True) if announced else None


def _particle(sentence: str, period: Period) -> re.Match[str]:
    match = _PARTICLE.match(sentence, period.end)
    assert match  # every part of the pattern is optional
    return match


def _is_short(period: Period) -> bool:
    return not period.relative and (period.last - period.first).days < 31


def main_clause_of(sentence: str) -> Clause | None:
    predicates = [p for p in _predicates(morphemes(sentence)) if p.role != "modifying"]
    if not predicates:
        return None
    last = predicates[-1]
    tense = last.tense or ("past" if last.aspect == "ongoing" else None)
    return Clause(tense, last.verb, False) if tense else None


def _is_adverbial(sentence: str, period: Period, found: Sequence[Morpheme], governor: _Predicate) -> bool:
    """Without a particle a date may only modify the next noun, as in 내년 예산."""
    match = _particle(sentence, period)
    if particle := match["particle"]:
        if re.match(r" (?:비해|비하|대한|대해|관한|이어|걸친)", sentence[match.end() : match.end() + 4]):
            return False
        if particle in ("은", "는"):  # 내년 여름은 더웠다
            return governor.tense == "past" and governor.aspect == "state"
        return particle in ("에", "에는", "에도", "에야", "엔", "부터", "부터는", "부로", "자로", ",") or (
            particle in ("까지", "까지는") and (governor.tense == "future" or bool(_EVENTS.match(governor.verb)))
        )
    if sentence.startswith((" 기준 ", " 기준으로", " 현재 ", " 이후", " 이래"), match.end()):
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
    if _is_short(period) or (particle == "에서" and rest[0].tag == "NNP") or "당시" in match[0]:
        return True
    if period.relative and sentence[period.end - 1] == "일" and sentence[period.end - 2].isdigit():
        return True
    if _NAMED_BY_YEAR.search(sentence, match.end(), governor.end):
        return False
    if governor.tense == "past" and not period.relative:
        return True
    if particle in ("은", "는", "의", "에") or sentence[period.start : period.end] in ("어제", "내일", "모레"):
        return False
    return bool(_EVENTS.match(sentence, governor.start) or _MILESTONES.match(sentence, governor.start))


def _predicates(found: Sequence[Morpheme]) -> Iterator[_Predicate]:
    at = 0
    while at < len(found):
        head = found[at]
        intended = head.form in _INTENTIONS and [m.tag for m in found[at + 1 : at + 2]] in ([], ["VCP"], ["SF"])
        if not intended and head.tag not in ("VV", "XSV", "VA", "XSA", "VCP", "VCN"):
            at += 1
            continue
        stem = found[at - 1] if at and (intended or head.tag in ("XSV", "XSA", "VCP")) else head
        begin = at
        at, past, future = _endings(found, at + intended)
        ending = found[at - 1]
        if ending.tag == "EC" and at < len(found) and found[at].start == ending.end and found[at].tag.startswith("NN"):
            continue  # a name that was read as a verb
        aspect: _Aspect = "action" if head.tag in ("VV", "XSV") else "state"
        if past and future:
            aspect = "state"
        elif any(morpheme[:2] == ("있", "VX") for morpheme in found[begin:at]):
            aspect = "ongoing"
        elif ending.tag == "ETM" and ending.form in ("ᆯ", "을") and at < len(found):
            aspect = "prospect" if found[at].tag != "NNB" and found[at].form not in _BOUND_NOUNS else aspect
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
        tense: Literal["past", "future"] | None = None if past == future else "past" if past else "future"
        yield _Predicate(tense, role, stem.form[:2], stem.start, ending.end, aspect)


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
