import numpy as np
import pytest
from scipy import stats

from burnish.experiments.proof import prove
from burnish.records import Case, Draft, Rollout, Verdict
from burnish.stats import mean_interval, p_value, pass_hat_k


def rollouts(scores):
    def verdict(score):
        return Verdict("unmeasured" if score is None else "pass" if score >= 0.7 else "fail", score, ())

    return [Rollout(Case(str(n), group=str(n)), Draft("x"), verdict(score)) for n, score in enumerate(scores)]


@pytest.mark.parametrize(("wins", "losses"), [(6, 0), (9, 4), (30, 18), (60, 40)])
def test_on_pass_fail_scores_the_test_is_the_exact_sign_test(wins, losses):
    gains = [1] * wins + [-1] * losses + [0] * 20
    exact = stats.binomtest(wins, wins + losses, alternative="greater").pvalue
    assert p_value(gains, list(map(str, range(len(gains))))) == pytest.approx(exact, abs=0.003)


def test_noise_is_seldom_taken_for_a_gain_in_ten_looks():
    random = np.random.default_rng(1)

    def promotes():
        tests = ((rollouts(random.random(14)), rollouts(random.random(14)), look) for look in range(1, 11))
        return any(prove(*test).outcome == "improved" for test in tests)

    assert sum(promotes() for _ in range(200)) <= 17  # 5% of 200, and chance


def test_a_higher_mean_with_fewer_passes_is_no_gain():
    proof = prove(rollouts([0.1] * 30 + [0.7]), rollouts([0.6] * 31), 1)
    assert (proof.outcome, proof.reason) == ("no_gain", "The mean score rose, but fewer sealed cases pass.")


def test_many_unmeasured_cases_are_inconclusive():
    proof = prove(rollouts([0] * 40), rollouts([1] * 30 + [None] * 10), 1)
    assert (proof.outcome, proof.test.n, proof.test.total) == ("inconclusive", 30, 40)


def test_a_candidate_cannot_win_by_breaking_the_judge_on_hard_cases():
    assert prove(rollouts([0.8] * 40), rollouts([0.81] * 37 + [None] * 3), 1).outcome == "inconclusive"


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.95])
def test_the_interval_covers_the_true_rate(rate):
    draws, groups = np.random.default_rng(2).random((500, 30)) < rate, list(map(str, range(30)))
    intervals = [mean_interval(draw.astype(float), groups) for draw in draws]
    assert np.mean([low <= rate <= high for low, high in intervals]) >= 0.93
    assert np.mean([high - low for low, high in intervals]) < 0.4


def test_pass_hat_k_is_the_chance_that_k_tries_all_pass():
    assert pass_hat_k([[True, True, False], [True] * 3], 3) == pytest.approx([5 / 6, 2 / 3, 1 / 2])
