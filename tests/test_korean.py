import unicodedata

import pytest

from burnish import Judge
from burnish.language.korean import PIECE_CHARS
from burnish.language.sentences import sentences
from tests.world import SKILL


def decomposed(text):
    return unicodedata.normalize("NFD", text)


@pytest.mark.parametrize("form", [str, decomposed])
@pytest.mark.parametrize(
    ("phrase", "text", "found"),
    [
        ("가능합니다", "환불이 불가능합니다", False),
        ("가능", "환불이 불가능합니다", False),
        ("가능합니다", "환불이 가능하지 않습니다", False),
        ("환불됩니다", "환불 안 됩니다", False),
        ("보장합니다", "수익은 보장할 수 없습니다", False),
        ("환불 가능", "환불 가능하지 않습니다", False),
        ("5천원", "3만 5천원입니다", False),
        ("사과", "사과문을 냈습니다", False),
        ("15,000원", "115,000원입니다", False),
        ("가능합니다", "환불이 가능해요", True),
        ("이동 가능", "걸어서 이동가능합니다", True),
        ("맛있다", "맛있는 집입니다", True),
        ("김철수", "담당자는 김철수입니다", True),
        ("iPhone", "iPhone을 샀습니다", True),
    ],
)
def test_phrases_match_by_morpheme(phrase, text, found, form):
    checks = [{"kind": "covers", "field": "facts"}, {"kind": "banned_phrases", "phrases": [form(phrase)]}]
    findings = Judge(checks)({"input": "x", "facts": [phrase]}, form(text)).findings
    assert [finding.score for finding in findings] == [found, not found]


@pytest.mark.parametrize(
    ("reference", "output", "low", "high"),
    [
        ("환불이 가능합니다", "환불이 불가능합니다", 0, 0.5),
        ("환불이 가능합니다", decomposed("환불은 가능해요"), 1, 1),
        ("The lights are on.", "the light are on", 1, 1),
        ("The light is on.", "The light is not on.", 0, 0.5),
    ],
)
def test_overlap_tells_an_opposite_from_an_inflection(reference, output, low, high):
    assert low <= Judge([{"kind": "overlap"}])({"input": "x", "expected": reference}, output).score <= high


@pytest.mark.parametrize(
    "text", ["서울의 날씨는 맑습니다.", "서울의날씨는맑습니다", decomposed("서울의 날씨는 맑습니다.")]
)
def test_length_does_not_depend_on_spacing_or_unicode_form(text):
    assert Judge([{"kind": "length", "min_words": 3, "max_words": 3, "max_chars": 13}])("x", text).passed


@pytest.mark.parametrize(
    "parts",
    [
        ["안녕하세요", "금리가 3.5% 올랐습니다.", '김 대표는 "좋다. 가자."라고 말했다.'],
        ["500.", "Contact 김민수 for help with this.", "Refunds take 90 days."],
        ["Dr. J. Kim paid $1.5 million on Jan. 5.", 'It was "good."', "Was it, e.g. for the U.S. team?", "Yes!"],
    ],
)
def test_sentences_are_split_where_a_reader_would(parts):
    assert sentences(decomposed(" ".join(parts))) == parts


@pytest.mark.parametrize(
    "check",
    [
        {"kind": "covers", "field": "expected"},
        {"kind": "exact_match"},
        {"kind": "banned_phrases", "phrases": ["연락"]},
        {"kind": "length", "max_words": 1},
        {"kind": "regex", "pattern": "^환불"},
        {"kind": "safety", "harm": False},
        {"kind": "slop"},
    ],
    ids=lambda check: check["kind"],
)
def test_feedback_comes_in_the_draft_s_language(check):
    feedback = Judge([check])(
        {"input": "x", "expected": "환불"}, "혁신적인 상담은 010-1234-5678로 연락하세요."
    ).feedback
    assert feedback and not any(letter.isascii() and letter.isalpha() for letter in feedback)


def test_a_korean_draft_is_retried_in_korean(make, models, server):
    models.writer = lambda request: "환불이 불가능합니다."
    make(checks=[{"kind": "covers", "field": "facts"}]).run(SKILL, "환불 안내", {"facts": ["가능합니다"]})
    assert not any(letter.isascii() and letter.isalpha() for letter in server.requests[1].user)


def test_a_text_that_is_read_in_pieces_keeps_its_sentences():
    parts = [f"{number}호점은 지난해에 문을 열었습니다." for number in range(PIECE_CHARS // 8)]
    assert sentences(" ".join(parts)) == parts
