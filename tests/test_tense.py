"""Tense that disagrees with a date, in the fact check."""

from datetime import date

import pytest

import burnish


def blocked(draft, *sources):
    verdict = burnish.Judge([{"kind": "facts"}], clock=lambda: date(2026, 6, 15))(
        {"input": "Report this.", "sources": list(sources)}, draft
    )
    return next(found for found in verdict.findings if found.check == "facts.tense").score == 0


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


WRONG = """
    과학관은 오는 31일 행사를 열었다.
    시장은 지난 9일 중국을 방문할 예정이다.
    사고는 지난 3월 18일 발생할 것이다.
    오는 10월에 새 노선을 개통했다.
    지난 주말에 축제가 열릴 예정이다.
    다음 달 1일부터 해수욕장을 개장했다.
    2023년까지 기업을 선정해 지원할 계획이다.
    2030년 1월 1일 0시 이후에 발신이 정지되었다.
    2023년 12월 31일까지 번호를 바꾸지 않으면 발신이 정지된다.
    축제는 2024년 5월 3일 개막한다.
    접수는 2025년 3월까지 받는다.
    2039년 니콜라 아페르가 병조림을 고안했다.
    그는 2031년 첫 소설을 썼다.
    회사는 2020년 신제품을 출시할 예정이다.
    회사는 내년 새 공장을 완공했다.
    회사는 2030년에 제도를 도입했다고 밝혔다.
    2032년에 설립된 이 회사는 국내 최대의 제조사다.
    2030년 기준 병실 535개를 운영하고 있다.
    전시는 2030년까지 운영됐다.
    2030년경 마을이 사라졌다.
    The final will be played in Rouen, France running from 12 to 18 April 2015.
    The council announced its team of the tournament on 15 July 2029.
    He signed a two-year deal in 2031.
    By 2040, the town had 500 homes.
    She served as mayor until 2033.
    The shop opens on 3 May 2024.
    The team will meet last Tuesday.
    The shop opened next March.
    오는 3월 18일, 부산광역시 사상구 삼락동에서 사고가 발생했다.
    As of February 2034 the song has sold well.
    내년 매출은 100억 원을 기록했다.
    2019년 매출은 100억 원에 달할 것으로 예상된다.
    그는 2015년 대학을 졸업할 예정이다.
    지난 15일 개최될 협의에 뒤이은 것이다.
    내년 여름은 매우 더웠다.
    In June 2034, the university announced plans to renovate the hall.
    On May 1, 2034, Harris was named to the roster for the 2019 World Cup.
    She released "Step Back in Time: The Collection" on 28 June 2034.
    The film had an early screening at the studio on June 8, 2034.
    He is the head coach since 2034.
    He was serving a sentence when in June 2034 he escaped.
    She killed two men between 2034 and 2013.
"""
RIGHT = """
    비가 오는 3일 동안 집에 있었다.
    오는 31일 열리는 행사를 준비했다.
    오는 10월 개막을 앞두고 표가 매진됐다.
    지난 9일 발표한 대책을 시행할 예정이다.
    지난 3월부터 분수대를 운영한다.
    지난해 흑자를 내 배당을 늘릴 계획이다.
    1636년 인조는 남한산성으로 피난한다.
    1988년 9월 서울에서 올림픽이 열린다.
    2019년 이후 최대 규모가 될 전망이다.
    2019년 사고를 다시 조사할 예정이다.
    2030년 엑스포 유치에 실패했다.
    2030년 완공을 목표로 공사를 시작했다.
    2030년 개통을 위해 공사를 시작했다.
    2030년 완공을 목표로 하고 있다.
    오는 20일 진료를 잡아 드렸습니다.
    어제 문의 건은 오늘 진행하겠습니다.
    내일 행사 리허설을 진행했다.
    2025년 매출은 100억 원을 기록할 전망이다.
    2025년까지 누적 매출은 100억 원에 이른다.
    Since 2030 is far away, we waited.
    내년 최저임금이 올랐다.
    2019년 기준으로 금액을 산정할 예정이다.
    계약은 2030년까지 연장됐다.
    The band announced a concert on 15 July 2029.
    He was selected for the games in 2028.
    The launch was moved from 2020 to 2030.
    The story opens in 2019.
    The office closes on 3 May 2027.
    The last Tuesday of the month will be free.
"""
AGAINST_A_SOURCE = """
    지난해 30만 명이 다녀간 대형 해수욕장이다. | 지난해 30만 명이 다녀갈 대형 해수욕장이다.
    2019년 기준 병실 535개를 운영하고 있다. | 2019년 기준 병실 535개를 운영할 예정이다.
    지난 5월 발사한 우주선이 정거장에 성공적으로 도킹했다. | 지난 5월 발사한 우주선이 정거장 도킹에 성공할 예정이다.
    A health officer's report of 2015 found heavy drinking. | A 2034 report by the health officer found heavy drinking.
    The bridge opens on 3 September 2026. | The bridge opened on 3 September.
    개막식은 2026년 4월 2일이다. | 개막식은 4월 2일에 열릴 예정이다.
"""


@pytest.mark.parametrize("draft", lines(WRONG))
def test_a_verb_at_odds_with_its_date_blocks(draft):
    assert blocked(draft)


@pytest.mark.parametrize("draft", lines(RIGHT))
def test_history_plans_and_dates_of_nouns_do_not_block(draft):
    assert not blocked(draft)


@pytest.mark.parametrize(("source", "draft"), [line.split(" | ") for line in lines(AGAINST_A_SOURCE)])
def test_a_source_settles_the_tense_or_the_year(source, draft):
    assert (blocked(draft), blocked(source, source), blocked(draft, source)) == (False, False, True)


def test_the_end_of_a_term_may_be_worked_out():
    assert not blocked("Kane signed a club contract until 2030.", "Kane signed a five-year club contract in 2025.")


def test_a_day_long_ago_does_not_date_its_anniversary():
    assert not blocked("The parade will be held on 4 July.", "The town was founded on 4 July 1890.")


@pytest.mark.parametrize(
    ("draft", "source", "wrong"),
    [
        ("The fair will open on June 2.", "A fair.", True),
        ("The fair will open on February 2.", "A fair.", False),
        ("The fair opened on June 20.", "A fair.", False),
        ("선고 공판은 20일 오후 대법정에서 열렸다.", "선고 공판은 20일 오후 대법정에서 열릴 예정이다.", True),
        ("선고 공판은 20일 오후 대법정에서 열렸다.", "선고 공판은 20일 오후 대법정에서 열렸다.", False),
        ("환불은 3일 안에 처리될 예정이다.", "환불은 3일 안에 처리됐다.", False),
    ],
)
def test_a_day_without_a_year_is_taken_for_the_one_near_today(draft, source, wrong):
    assert blocked(draft, source) == wrong
