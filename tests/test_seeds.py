import numpy as np
import pytest

from burnish.stats import mean_interval, seeded_difference, seeded_mean

TRIALS = 500


def draw(random, hardness, seeds, spread, size):
    """Pass or fail, with a true mean of 0.5. A seed shifts all its cases, and a group's cases go together."""
    chances = 0.5 + hardness + random.normal(0, spread, (seeds, 1))
    table = np.repeat(random.random(chances.shape) < chances, size, axis=1)
    return np.where(random.random(table.shape) < 0.05, np.nan, table)


@pytest.mark.parametrize(
    ("seeds", "groups", "size", "spread"),
    [(3, 100, 1, 0), (3, 100, 1, 0.06), (3, 300, 1, 0.12), (2, 100, 1, 0.12), (10, 50, 4, 0.03), (5, 30, 3, 0.12)],
)
def test_intervals_cover_the_truth_whether_cases_or_seeds_vary(seeds, groups, size, spread):
    random, labels, means, differences = np.random.default_rng(0), np.repeat(range(groups), size), [], []
    for _ in range(TRIALS):
        hardness = random.choice([-0.25, 0.25], groups)
        one, other = (draw(random, hardness, seeds, spread, size) for _ in range(2))
        means.append(seeded_mean(one, labels).interval)
        differences.append(seeded_difference(one, other, labels).interval)
    assert 0.93 <= np.mean([low <= 0.5 <= high for low, high in means]) <= 0.995
    assert 0.93 <= np.mean([low <= 0 <= high for low, high in differences]) <= 0.995


def test_more_cases_do_not_hide_seeds_that_disagree():
    low, high = seeded_mean([[score] * 1000 for score in (0.4, 0.5, 0.6)], range(1000)).interval
    assert (low, high) == pytest.approx((0.25, 0.75), abs=0.01)


def test_seeds_that_share_one_text_add_no_certainty():
    row, groups = [0, 1, 1, 0.5, 1, 0], range(6)
    assert seeded_mean([row] * 5, groups).interval == pytest.approx(mean_interval(row, groups))


def test_an_unmeasured_case_is_left_out():
    assert seeded_mean([[1, None], [None, None], [1, 1]], [0, 1]).mean == 1
    assert seeded_difference([[1, 1], [0.5, None]], [[0.5, None]], [0, 1]).mean == 0.25
    assert seeded_mean([[None]], [0]) is seeded_difference([[1, None]], [[None, 1]], [0, 1]) is None
