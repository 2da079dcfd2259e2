import numpy as np
import pytest
from scipy import stats

from burnish.experiments.proof import prove
from burnish.records import Case, Draft, Rollout, Verdict
from burnish.stats import mean_interval, p_value
from burnish.stats.intervals import all_pass, any_passes


def rollouts(scores):
    def verdict(score):
        return Verdict("unmeasured" if score is None else "pass" if score >= 0.7 else "fail", score, ())

    return [Rollout(Case(str(n), group=str(n)), Draft("x"), verdict(score)) for n, score in enumerate(scores)]


@pytest.mark.parametrize(("wins", "losses"), [(6, 0), (9, 4), (30, 18), (60, 40)])
def test_on_pass_fail_scores_the_test_is_the_exact_sign_test(wins, losses):
    before, after = [0] * wins + [1] * (losses + 20), [1] * wins + [0] * losses + [1] * 20
    exact = stats.binomtest(wins, wins + losses, alternative="greater").pvalue
    assert p_value(before, after, list(map(str, range(len(before))))) == pytest.approx(exact)


def test_on_graded_scores_the_p_value_is_the_chance_that_it_claims_to_be():
    random = np.random.default_rng(0)
    before, after = random.random(25), random.random(25) ** 0.6
    weighted = random.exponential(size=(200_000, 26)) @ np.append(after - before, -before.max())
    assert p_value(before, after, list(map(str, range(25)))) == pytest.approx(np.mean(weighted <= 0), abs=0.003)


def test_small_gains_do_not_prove_a_candidate_that_may_rarely_collapse():
    """Twenty wins of 0.1 turn up once in eight for a candidate of equal mean, which scores 0 once in ten."""
    assert prove(rollouts([0.9] * 20), rollouts([1] * 20), 1).outcome == "inconclusive"
    assert prove(rollouts([0.9] * 40), rollouts([1] * 40), 1).outcome == "improved"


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
    assert prove(rollouts([0.8] * 60), rollouts([0.9] * 55 + [None] * 5), 1).reason.startswith("The gain depends on 5")


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.95])
def test_the_interval_covers_the_true_rate(rate):
    draws, groups = np.random.default_rng(2).random((500, 30)) < rate, list(map(str, range(30)))
    intervals = [mean_interval(draw.astype(float), groups) for draw in draws]
    assert np.mean([low <= rate <= high for low, high in intervals]) >= 0.93
    assert np.mean([high - low for low, high in intervals]) < 0.4


def test_pass_hat_k_is_the_chance_that_k_tries_all_pass():
    assert [all_pass(2, 3, k) for k in (1, 2, 3)] == pytest.approx([2 / 3, 1 / 3, 0])
    assert [any_passes(1, 3, k) for k in (1, 2, 3)] == pytest.approx([1 / 3, 2 / 3, 1])
