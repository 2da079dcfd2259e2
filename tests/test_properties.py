"""What holds of the gate, the edits and the statistics for any input."""

import math
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from burnish import Judge
from burnish.agent.gate import run_gate
from burnish.errors import ModelError
from burnish.experiments.proof import prove
from burnish.judges.verdicts import ReviewPolicy, decide, is_settled
from burnish.models import Operation
from burnish.records import Case, Draft, Edit, Finding, Rollout, Verdict
from burnish.skills.edits import EditError, apply_edits, as_rule
from burnish.skills.examples import split_examples
from burnish.skills.guards import Guards
from burnish.stats import cases_needed, mean_interval, p_value, seeded_difference, seeded_mean
from burnish.stats.agreement import Confusion
from burnish.stats.intervals import all_pass, any_passes, rise_p_value
from burnish.stats.retries import Odds, Stage, odds_behind, outcomes
from burnish.stats.sequential import log_evidence
from tests.fuzzing import examples, soup

SCORES = st.sampled_from([0, 1, 0.5]) | st.floats(0, 1)
BROKEN = [math.nan, math.inf, -0.1, 1.1, None, "yes", KeyError(), Finding(1, weight=math.nan), Finding(1, weight=-1)]
TERMS = st.tuples(st.sampled_from([1, 0, 0.1, 3]), st.booleans())
"""A check's weight, and whether it blocks."""
PAIRS = st.lists(st.tuples(SCORES, SCORES, st.sampled_from("abcdefghij")), min_size=1, max_size=16)
TEXT = soup(
    *("\n## Rules\n", "\n## Examples\n", "\n# Legal\n", "- Be brief.\n", "Greet.", "Input: a\nOutput: b\n", "\n```\n"),
    *("<!-- burnish:freeze -->Keep.<!-- /burnish:freeze -->", "\n\n"),
    most=8,
)
WORDS = soup("Greet.", "Be brief.", "Keep.", "- ", "```", "# ", most=3)
EDITS = st.builds(
    Edit, st.sampled_from(["add", "replace", "delete", "example"]), st.just("body"), st.just("reflector"), WORDS, WORDS
)


class Scripted:
    """Each attempt is a kind of draft, and what each check then returns or raises."""

    def __init__(self, script):
        self.script, self.drafts = script, 0

    def draft(self, components, case, caller, failed):
        kind, self.drafts = self.script[self.drafts][0], self.drafts + 1
        if kind == "error":
            raise ModelError("It is down.")
        return Draft(
            "" if kind == "empty" else str(self.drafts), fault="It was cut off." if kind == "cut off" else None
        )

    def check(self, at):
        def check(case, output):
            if isinstance(result := self.script[int(output) - 1][1][at], Exception):
                raise result
            return result

        return check


KINDS = st.sampled_from(["whole"] * 6 + ["empty", "cut off", "error"])
RESULTS = st.lists(st.one_of(SCORES, st.just(1), st.just(1), st.sampled_from(BROKEN)), min_size=3, max_size=3)


@examples(200)
@given(st.lists(st.tuples(KINDS, RESULTS), min_size=1, max_size=3), st.lists(TERMS, max_size=2), SCORES)
def test_the_gate_ships_the_first_draft_that_earns_it_and_nothing_else(script, terms, threshold):
    runner, terms = Scripted(script), [(1, False), *terms]
    checks = [
        {"kind": "python", "function": runner.check(at), "weight": weight, "blocking": blocking}
        for at, (weight, blocking) in enumerate(terms)
    ]
    result = run_gate(runner, Judge(checks, threshold=threshold), {}, Case("Hi"), Operation(), len(script) - 1)

    def deserved(kind, results):
        if kind != "whole":
            return ("unmeasured", None) if kind == "error" else ("fail", 0)
        scored = list(zip(terms, results, strict=False))
        if any(result is broken for _, result in scored for broken in BROKEN):
            return "unmeasured", None
        if any(blocking and score < 1 for (_, blocking), score in scored):
            return "fail", 0
        mean = round(sum(weight * score for (weight, _), score in scored) / sum(weight for weight, _ in terms), 12)
        return "pass" if mean >= threshold else "fail", mean

    verdicts = [deserved(*attempt) for attempt in script]
    tries = next((n for n, (status, _) in enumerate(verdicts, 1) if status != "fail"), len(script))
    assert [(attempt.verdict.status, attempt.verdict.score) for attempt in result.attempts] == verdicts[:tries]
    assert getattr(result, "output", None) == (str(tries) if verdicts[tries - 1][0] == "pass" else None)


@examples(150)
@given(st.lists(st.tuples(TERMS, SCORES), min_size=2, max_size=4), SCORES, st.sampled_from([0, 0.1]))
def test_a_check_is_skipped_only_if_no_score_of_its_could_change_what_the_gate_does(checks, threshold, margin):
    findings = [Finding(score, weight=w, blocking=blocks, passed=score == 1) for (w, blocks), score in checks]
    policy, (weight, blocking) = ReviewPolicy(margin=margin), checks[-1][0]
    waiting = Judge([{"kind": "length", "max_words": 1, "weight": weight, "blocking": blocking}, len]).checks["length"]

    def done(verdict):
        return verdict.status, verdict.passed and policy.doubt(verdict, threshold)

    if is_settled(findings[:-1], [waiting], threshold, policy):
        assert done(decide(findings[:-1], threshold)) == done(decide(findings, threshold))


@examples(200)
@given(TEXT, st.lists(EDITS.filter(lambda edit: edit.action in ("add", "example")), min_size=1, max_size=3))
def test_an_addition_removes_nothing_and_is_there(text, edits):
    edited = apply_edits(text, edits)
    letters = iter(edited)
    assert all(letter in letters for letter in text)
    assert all(as_rule(edit.text) in edited for edit in edits if edit.action == "add")
    assert edited.count("Keep.<!-- /burnish:freeze -->") == text.count("Keep.<!-- /burnish:freeze -->")
    split_examples(edited)


@examples(200)
@given(TEXT, st.lists(EDITS, min_size=1, max_size=3))
def test_edits_that_pass_the_guards_keep_frozen_text_and_the_cap(text, edits):
    guards, frozen = Guards(max_chars=120), "<!-- burnish:freeze -->Keep.<!-- /burnish:freeze -->"
    with suppress(EditError):
        edited = guards.apply(text, edits)
        if guards.refusal({"body": text}, {"body": edited}) is None:
            assert edited.count(frozen) == text.count(frozen)
            assert len(edited) <= max(120, len(text))


@examples(60)
@given(TEXT, TEXT, st.sampled_from(["replace", "delete"]))
def test_a_change_touches_only_the_text_that_it_quotes(before, after, action):
    edited = apply_edits(f"{before}x OLD{after}", [Edit(action, "body", "reflector", "NEW", "OLD")])
    assert edited == f"{before}x {'NEW' if action == 'replace' else ''}{after}"


@examples(100)
@given(PAIRS, st.randoms(use_true_random=False))
def test_the_paired_test_ignores_order_and_never_punishes_a_better_score(pairs, random):
    before, after, groups = zip(*pairs, strict=True)
    p = p_value(before, after, groups)
    assert 0.5 ** len(set(groups)) - 1e-9 <= p <= 1 + 1e-9
    assert p_value(*zip(*random.sample(pairs, len(pairs)), strict=True)) == pytest.approx(p, abs=1e-6)
    assert p + p_value(after, before, groups) >= 1 - 1e-9
    if sum(after) - sum(before) > 1e-9:
        assert cases_needed(before, after, groups, 0.025) >= 1


@examples(100)
@given(
    st.lists(
        st.tuples(st.none() | SCORES, st.none() | SCORES, st.just(0)) | st.just((0, 1, 0)), min_size=1, max_size=24
    )
)
def test_only_a_measured_gain_is_proved(pairs):
    def side(at):
        verdicts = (Verdict.unmeasured("a", "") if p[at] is None else decide([Finding(p[at])], 0.7) for p in pairs)
        return [Rollout(Case(str(n)), Draft("Any."), verdict) for n, verdict in enumerate(verdicts)]

    proof, both = prove(side(0), side(1), 1), [pair for pair in pairs if None not in pair]
    assert (proof.test.n, proof.test.total) == (len(both), len(pairs))
    if proof.outcome == "improved":
        assert len(both) >= max(6, 0.9 * len(pairs))
        assert sum((new or 0) - old for old, new, _ in pairs if old is not None) > 0
    assert prove(side(0), side(0), 1).outcome != "improved"


@examples(80)
@given(PAIRS)
def test_an_interval_holds_its_mean_has_a_width_and_counts_a_group_once(pairs):
    values, others, groups = zip(*pairs, strict=True)
    low, high = mean_interval(values, groups)
    assert 0 <= low <= sum(values) / len(values) + 1e-12 and sum(values) / len(values) - 1e-12 <= high <= 1
    assert low < high
    assert mean_interval(values * 3, groups * 3) == pytest.approx((low, high))
    numbers = list(map(ord, groups))
    for estimate in (
        seeded_mean([values, others, [None] * len(values)], numbers),
        seeded_difference([values], [others], numbers),
    ):
        assert estimate.interval[0] <= estimate.mean <= estimate.interval[1]


@examples(25)
@given(st.lists(st.tuples(st.booleans(), st.booleans(), st.sampled_from("abc")), min_size=1, max_size=12))
def test_agreement_is_a_number_within_its_interval_or_is_unknown(labels):
    table = Confusion(*zip(*labels, strict=True), [1] * len(labels))
    for estimate in filter(None, [table.agreement(), table.recall(), table.kappa(), table.corrected(0.5, 10)]):
        assert -1 <= estimate.interval[0] <= estimate.value <= estimate.interval[1] <= 1


@examples(60)
@given(st.integers(0, 12), st.integers(1, 12), st.integers(0, 12), st.integers(1, 12))
def test_rates_agree_with_counting(a, b, c, d):
    from scipy.stats import fisher_exact

    assert all_pass(a, a + b, b) <= all_pass(a, a + b, 1) <= any_passes(a, a + b, b) + 1e-12
    if c / (c + d) > a / (a + b):
        exact = fisher_exact([[c, d], [a, b]], alternative="greater").pvalue
        assert rise_p_value((a, a + b), (c, c + d)) == pytest.approx(exact)


@examples(100)
@given(st.lists(st.tuples(st.builds(Odds, SCORES, SCORES, SCORES), st.integers(0, 3)), min_size=1, max_size=3))
def test_every_request_ends_one_way_and_a_retry_loses_no_correct_one(steps):
    plain, more = (outcomes([Stage((odds,), retries + extra) for odds, retries in steps]) for extra in (0, 1))
    assert plain.correct + plain.silent_error + plain.escalated == pytest.approx(1)
    assert more.correct >= plain.correct - 1e-12 and more.generations >= plain.generations - 1e-12
    passes, recall, alarm = steps[0][0]
    assert recall <= alarm or 0 <= odds_behind(passes, recall, alarm).success <= 1


@examples(40)
@given(st.floats(0.01, 0.99), st.lists(st.integers(0, 30), min_size=4, max_size=4))
def test_a_canary_that_is_no_worse_is_a_fair_bet_whatever_the_request_s_outcome(share, counts):
    def wealth(kind=None):
        return math.exp(log_evidence([count + (at == kind) for at, count in enumerate(counts)], share))

    for missed in (0, 1):
        assert share * wealth(missed) + (1 - share) * wealth(2 + missed) == pytest.approx(wealth())
