"""The code-only fact check."""

import subprocess
import sys
import time
import unicodedata
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import burnish
from burnish.judges.check import Judging
from burnish.models import Operation
from burnish.records import Case, Draft, Source, Step

TODAY = date(2026, 6, 15)


def judge(draft, *sources, request="Report this.", **options):
    check = burnish.Judge([{"kind": "facts", **options}], clock=lambda: TODAY)
    return check({"input": request, "sources": list(sources)}, draft)


def finding(verdict, name):
    return next(found for found in verdict.findings if found.check == f"facts.{name}")


def blocks(verdict):
    assert verdict.score is not None, verdict.error
    return [flag.label for found in verdict.findings if found.blocking for flag in found.flags]


def rows(text):
    return [tuple(line.strip().split(" | ")) for line in text.strip().splitlines()]


CONFUSED = rows("""
    scale | The price is $5 million. | It costs $5 billion.
    scale | The show had 2,645,000 viewers. | The show drew 2.6 billion viewers.
    scale | The fund holds $40M. | The fund holds $40k.
    scale | It sold two hundred thousand copies. | It sold two million copies.
    scale | Repairs will cost 5-10 million euros. | Repairs will cost 5-10 billion euros.
    scale | The bank raised its rate by 0.25% in May. | The bank raised its rate by 2.5% in May.
    scale | 예산은 120억 원이다. | 예산은 120만 원이다.
    scale | 추경은 7조 6000억원 규모다. | 추경은 7조 6천만 원 규모다.
    scale | 피해액은 삼백억 원이다. | 피해액은 300만 원이다.
    scale | 관객 1,200만 명을 모았다. | 관객 120만 명을 모았다.
    scale | The company raised $1.2 billion. | 회사는 1억 2천만 달러를 유치했다.
    scale | 가입자는 120만 명이다. | It has 12 million subscribers.
    scale | 결제 금액은 1만802원이었다. | 결제 금액은 10만 8,020원이었다.
    scale | 확진자는 총 8086명이다. | 확진자는 총 8만 86명이다.
    scale | 총사업비는 5조 4000억원을 예상한다. | 5억대의 총사업비를 예상한다.
    unit | 역에서 도보로 20분 정도 걸린다. | 역에서 20km 정도 걸어야 한다.
    unit | 한 달 넘게 여행했다. | 한 해 넘게 여행했다.
    unit | Petrol costs $3 a gallon. | Petrol costs $3 per litre.
    scale | 사업비는 1조 7,000억원이다. | 사업비는 1억 7,000억원이다.
    scale | 결제 금액은 1만 802원이었다. | 결제 금액은 1만 8020원이었다.
    scale | 도로 예산은 정부안보다 3천억원 줄어든 4조8천억원이다. | 도로 예산은 정부안에서 5억 1000만 원이다.
    unit | Unemployment rose 2 percentage points. | Unemployment rose 2%.
    unit | Sales grew by five per cent. | Sales grew by five percentage points.
    unit | The rate rose 25 basis points. | The rate rose 25%.
    unit | It has a two-year warranty. | The warranty lasts 2 months.
    unit | Jones, 19, joined the club. | The 19-month-old joined the club.
    unit | Take 5 mg daily. | Take **5** g daily.
    unit | Bake at 180°C. | Bake at 180 degrees Fahrenheit.
    unit | The plan includes 500 MB of storage. | You get 500GB.
    unit | The plan costs $20 a month. | The plan costs $20 per year.
    unit | The lake is 40 miles long. | The lake is 40 km long.
    unit | The flat covers 800 sq ft. | The flat covers 800 square metres.
    unit | He waited for a week at the border post. | He waited for a month at the border post.
    unit | The plant makes 1500 MW. | The plant makes 1500 kW.
    unit | 금리가 0.5%포인트 올랐다. | 금리가 0.5% 올랐다.
    unit | 역까지 걸어서 십분 걸린다. | 역까지 걸어서 열 시간 걸린다.
    unit | 공사는 사흘 걸렸다. | 공사는 3주 걸렸다.
    unit | 전용면적은 84㎡다. | 전용면적은 84평이다.
    unit | 지원금은 월 50만 원이다. | 지원금은 연 50만 원이다.
    unit | 해변까지 300미터 거리예요. | 해변까지 300km 거리예요.
    unit | 기온이 섭씨 35도까지 올랐다. | 기온이 화씨 35도까지 올랐다.
    unit | 숙소에서 2박 했어요. | 숙소에서 2주 묵었어요.
    unit | The rate rose by 3 percentage points. | 금리가 3% 올랐다.
    unit | The trial lasts 14 days. | 체험 기간은 14개월입니다.
    currency | Tickets cost £30. | Entry is $30.
    currency | The deal is worth US$2bn. | The deal is worth A$2bn.
    currency | He paid 2000 euros. | He paid 2000 pounds.
    currency | 결제 금액은 1만 802원이었다. | 결제 금액은 1만 802달러이었다.
    currency | 매출은 3조 원이다. | Revenue is $3 trillion.
    currency | It costs 500 yen. | 가격은 500원입니다.
""")


@pytest.mark.parametrize(("label", "source", "draft"), CONFUSED)
def test_a_confused_amount_blocks(label, source, draft):
    verdict = judge(draft, source)
    assert (set(blocks(verdict)), verdict.score) == ({label}, 0)


EQUAL = rows("""
    It has 1.2M users. | It has 1,200,000 users.
    It has 1,200,000 users. | 사용자는 120만 명이다.
    사용자는 백이십만 명이다. | It has 1.2 million users.
    It cost $1,500,000. | It cost one and a half million dollars.
    It cost $250,000. | It cost a quarter of a million dollars.
    It drew 2,645,000 viewers. | It drew about 2.6 million viewers.
    It drew 987,000 viewers. | It drew nearly a million viewers.
    The town has 325 homes. | The town has three hundred and twenty-five homes.
    The trail is 50 miles long. | The trail is about 80 km long.
    The film runs 90 minutes. | The film runs 1 hour 30 minutes.
    The film runs 1½ hours. | 상영 시간은 한 시간 반이다.
    He weighs 220 pounds. | He weighs 100 kg.
    Bake at 180°C. | Bake at 356°F.
    The rate rose 25 basis points. | The rate rose 0.25 percentage points.
    It costs 50 cents. | It costs $0.50.
    It costs US$20. | It costs 20 dollars.
    The tower is 300m tall. | The tower is 300 metres tall.
    Some 50% of voters agreed. | Half of voters agreed.
    It costs $5-10 million. | It costs between $5 million and $10 million.
    가격은 3~5만 원이다. | 가격은 30,000원에서 50,000원이다.
    가격은 12,500원이다. | 가격은 1만2,500원이다.
    집값은 1억 2천이다. | 집값은 1억 2,000만 원이다.
    부채는 503조 3천억원이다. | 부채는 500조 원이 넘는다.
    제한 속도는 시속 100km다. | The limit is 100 km/h.
    Revenue (in millions): 16.38 | Revenue was 16.38 million.
    매출 (단위: 백만 원) 1,200 | 매출은 12억 원이다.
    {"price_cents": 500000} | The price is $5,000.
    It opened on 2020-03-05. | It opened on 5 March 2020.
    It opened on March 5, 2020. | 2020년 3월 5일에 문을 열었다.
    Call 02-555-1200 about version 1.2.0 at 10:30. | At 10:30, ring 02-555-1200 about version 1.2.0 [1].
""")


@pytest.mark.parametrize(("source", "draft"), EQUAL)
def test_an_equal_amount_in_another_spelling_is_found(source, draft):
    assert judge(draft, source).score == 1


DERIVED = rows("""
    The rate rose from 5% to 10%. | The rate rose by 5 percentage points.
    금리가 2%에서 4%로 올랐다. | 금리가 2%포인트 올랐다.
    It raised $1 million, then $4 million, then $5 million. | In all it raised $10 million.
    도로 예산은 정부안보다 3천억원 줄어든 4조8천억원이다. | 도로 예산은 정부안에서 5조 1000억 원이다.
    Each ticket costs $50. We need 10 tickets. | The tickets cost $500.
    The plan costs $10 a month. | The plan costs $10 a month, or $100 a year.
    The fee is £100. | The fee is £100 (about $130).
    The fee is $100. | The fee is $100 (about €100).
    The firm has 200 staff. | The firm has 2,000 customers.
    He was jailed for two years. | The jury took two days.
    Your order number is 12000. | Your order 1200 has shipped.
    The meeting is in room 30. | The meeting is at 3 pm and takes 300 seconds.
    United won 2-0 in 2010. | United won by two goals, their 20th win.
    The iPhone 15 has 5G. | The iPhone 15 weighs 5 g more.
    이 분은 사원 2명과 일한다. | 이 일은 4원짜리가 아니며 2시간 걸린다.
    행사는 지난 5일 열렸다. | 행사는 5년 만에 열렸다.
    The city has 1 million residents. | The city drew 10 million tourists.
    Shipping takes 3 days. Returns are open for 30 days. | You can return it within a month, and it ships in 3 days.
    The loan runs for 5 years at 5%. | The 5% loan runs for 60 months.
""")


@pytest.mark.parametrize(("source", "draft"), DERIVED)
def test_a_sum_a_conversion_or_a_chance_likeness_does_not_block(source, draft):
    assert blocks(judge(draft, source)) == []


def test_an_absent_number_lowers_the_score_without_blocking():
    verdict = judge("It has 12 rooms and 37 staff.", "The hotel has 12 rooms.")
    assert (verdict.score, blocks(verdict)) == (0.5, [])
    assert [flag.label for flag in finding(verdict, "numbers").flags] == ["absent"]
    assert '"37"' in verdict.feedback


def test_a_draft_without_numbers_passes():
    assert judge("Have a nice day.").score == 1


def test_the_right_figure_elsewhere_does_not_excuse_a_confused_copy():
    source = "The friars stayed at the river mission for six months. The war, far away, lasted six years."
    assert blocks(judge("The friars stayed at the river mission for six years.", source)) == ["unit"]


def test_the_request_is_a_source():
    assert blocks(judge("We raised $3 billion.", request="Announce our $3 million round.")) == ["scale"]


def test_a_tool_result_is_a_source():
    check = burnish.Judge([{"kind": "facts"}])
    draft = Draft("Your refund is €45.", (Step("tool", text="Refund: $45", name="refund"),))
    assert blocks(check.judge(Case("Refund me."), draft, Operation().at("judge"))) == ["currency"]


def test_feedback_quotes_the_source_and_the_fix_does_not():
    found = finding(judge("Good news. It raised $7 billion.", "Hello. Acme raised $7 million. Bye."), "amounts")
    assert "$7 billion" in found.feedback and "$7 million" in found.feedback and "7" not in found.fix
    assert (found.flags[0].text, found.flags[0].evidence) == ("It raised $7 billion.", "Acme raised $7 million.")


def test_korean_gets_the_same_korean_feedback_in_either_unicode_form():
    texts = "예산은 120만 원이며 내년에 집행했다.", "예산은 120억 원이다."
    verdict = judge(*texts)
    assert verdict == judge(*(unicodedata.normalize("NFD", text) for text in texts))
    assert blocks(verdict) == ["scale", "tense"] and "자릿수" in verdict.feedback


WRONG_TENSE = """
    The museum will open in 2019.
    The museum opened in 2030.
    On 5 March 2027, the minister announced a review.
    The vote is scheduled for 3 May 2026.
    The bridge is expected to be finished by 2021.
    In early 2020, the firm is going to hire staff.
    Founded in Leeds in 2031, the firm makes toys.
    She retired after winning the title in 2032.
    The film was released in cinemas on July 4, 2026.
    It has been closed since 2030.
    The shop opened tomorrow.
    The shop closed next year.
    We will ship it yesterday.
    Last week the team will meet.
    He was born in 2045.
    He quit in 2031.
    2031년 정부는 새 제도를 도입했다.
    2015년에 개봉하게 될 것이다.
    2031년 5월 기준 인구는 500명이었다.
    The album will come out in March 2020 on vinyl.
    박물관은 2019년에 개관할 예정이다.
    박물관은 2030년에 개관했다.
    회사는 2027년 3월 5일 신제품을 공개했습니다.
    신제품은 2020년 3월 출시 예정이다.
    공사는 2021년까지 끝날 것으로 보인다.
    어제 서울에서 회의가 열릴 예정입니다.
    내년에 공장을 완공했다.
    2019년부터 지원을 확대하겠습니다.
    오는 2020년 대회가 열린다.
    2031년 10월 임관해 대위로 복무했다.
"""
RIGHT_TENSE = """
    It was announced that it will open in 2030.
    The launch was scheduled for 2030.
    The launch was scheduled to take place in 2019.
    They said it would open in 2019.
    In 2008 he said it will open in 2010.
    The museum opened in 2019 and will close in 2030.
    The company unveiled its 2030 strategy.
    The government pledged to halve emissions by 2030.
    The firm agreed to open a plant in 2030.
    He signed a contract until 2029.
    The council set a target of net zero in 2050.
    The concert was postponed to March 2027.
    The cinema will screen the 1975 film.
    Sales will be higher than in 2019.
    We will review the contracts signed in 2019.
    The club will celebrate its founding in 1926.
    Prices will rise from $5 in 2020 to $9 in 2040.
    All cars sold in 2035 will be electric.
    I found two flights to Boston on 19 July 2026.
    Your booking has been changed to the train on 19 July 2026.
    The next year he moved to Paris.
    We will discuss yesterday's results.
    We will publish the figures from last year.
    They approved next year's budget.
    The museum opened in 2026.
    Will Smith starred in it in 1997.
    He changed his will in 2015.
    The firm will hire 2000 people.
    The army lost 2100 men.
    The story was set in 2049.
    The plant, built in 1990, will close next year.
    She will be honoured for saving a child in 2019.
    The tickets we bought for tomorrow were cheap.
    He warned of a shortage next year.
    정부는 2030년에 개관할 예정이라고 밝혔다.
    박물관은 2019년에 개관할 예정이었다.
    정부는 2030년까지 배출량을 줄이기로 했다.
    정부는 내년 예산을 확정했다.
    작년 실적을 다음 주에 발표할 예정이다.
    2019년에 설립된 회사는 해외로 진출할 계획이다.
    2015년에 창업해 앞으로 사업을 넓힐 계획이다.
    내년에 개선된 제품을 출시한다.
    2030년 월드컵을 유치했다.
    2027년 3월 5일에 회의를 예약했습니다.
    매출은 작년에 비해 늘어날 전망이다.
    2019년 3월 실적을 발표할 예정이다.
    그는 2019년에 도착했을 것이다.
    내일 비가 온다고 했다.
    내일 회의가 취소됐다.
    회사는 2030년에 공장을 짓겠다고 발표했다.
    2030년에 열리는 대회를 준비했다.
    내년에 쓰려고 돈을 모았다.
    내일부터 휴가라서 짐을 쌌다.
"""


@pytest.mark.parametrize(("draft",), rows(WRONG_TENSE))
def test_tense_that_disagrees_with_its_date_blocks(draft):
    assert blocks(judge(draft)) == ["tense"]


@pytest.mark.parametrize(("draft",), rows(RIGHT_TENSE))
def test_plans_reports_and_dates_of_other_things_do_not_block(draft):
    assert blocks(judge(draft)) == []


def test_a_source_settles_a_date_that_grammar_leaves_open():
    draft = "The ministry published the 2028 survey of household spending."
    assert blocks(judge(draft)) == []
    assert blocks(judge(draft, draft.replace("2028", "2020"))) == ["tense"]


OLD = rows("""
    2025-06-15 | 2025-06-15T23:00:00Z | 15 June 2025 | Jun 15, 2025 | 2025년 6월 15일 | 2025.6.15. | 2025. 6. 15.
    15/06/2025 | Sun, 15 Jun 2025 10:00:00 GMT | May 2025 | 2024
""")


@pytest.mark.parametrize("written", [written for row in OLD for written in row])
def test_a_source_of_365_days_blocks(written):
    assert blocks(judge("Hello.", {"text": "Hi.", "date": written})) == ["stale"]


@pytest.mark.parametrize("written", ["2025-06-16", "June 2025", "2025", "2027-01-01", "", None])
def test_a_source_that_may_be_younger_is_not_stale(written):
    assert judge("Hello.", {"text": "Hi.", "date": written}).passed


def test_the_age_limit_can_be_changed_or_turned_off():
    source = {"text": "Hi.", "date": "2026-06-01"}
    assert blocks(judge("Hello.", source, max_source_age_days=14)) == ["stale"]
    assert judge("Hello.", source | {"date": "long ago"}, max_source_age_days=None).passed


@pytest.mark.parametrize("written", ["03/05/2026", "last spring", "2026-02-30", "5 March", "31 February 2026"])
def test_an_unclear_date_leaves_the_draft_unmeasured(written):
    verdict = judge("Hello.", "Hi.", {"text": "Hi.", "date": written})
    assert verdict.status == "unmeasured" and f'source 2, "{written}"' in verdict.error


def test_stale_sources_are_found_before_there_is_a_draft():
    def screen(written, **options):
        (check,) = burnish.Judge([{"kind": "facts", **options}]).checks.values()
        case = Case("Report this.", sources=(Source("Hi.", written),))
        return check.screen(Judging(case, Draft(""), TODAY, 10_000))

    assert [(found.check, found.score, found.blocking) for found in screen("2020-01-01")] == [("freshness", 0, True)]
    assert not screen("2026-01-01")
    assert not screen("2020-01-01", check_sources_first=False)


def test_english_does_not_load_kiwi():
    script = (
        "import sys, burnish; burnish.Judge([{'kind': 'facts'}])('It cost $5m in 2019.', 'It will cost £5m in 2019.');"
        "sys.exit('kiwipiepy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("piece", ["It ran 5 km for $20 in 2019. ", "1", "1,", "one ", "만", "1억 ", " ", "a "])
def test_a_long_repetitive_source_takes_linear_time(piece):
    started = time.process_time()
    verdict = judge("It ran 5 miles for $200, and will again in 2019.", piece * (100_000 // len(piece)) + ".")
    assert verdict.score is not None and time.process_time() - started < 5


PIECES = "0 1 5 2019 2035 , . - / % $ m 만 억 조 원 년 월 일 에 분의 반"
PIECES += " half a million will opened in May 했다 예정 ( ) İ ſ ٣"


@given(*[st.lists(st.sampled_from([*PIECES.split(), " ", " ", " ", " "]), max_size=14).map("".join)] * 2)
@settings(deadline=None, max_examples=300)
def test_any_text_is_measured(draft, source):
    assert judge(draft, source).score is not None
