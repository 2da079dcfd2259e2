"""A simulation of the sealed test: how often it promotes a skill that is no better, and one that is.

Scores are drawn at random and go through the product's own decision. Every look is spent, although a real run
spends one only after a gain on validation, so the error rates are upper bounds.
"""

from itertools import cycle

import numpy as np
from scipy import stats

from benchmarks.harness import conclude, row, table
from burnish.experiments.proof import prove
from burnish.records import Case, Draft, Rollout, Verdict
from burnish.stats import MAX_LOOKS

SEEDS = 1000


def coin(random, cases, rate=0.5):
    return lambda: (random.random(cases) < rate).astype(float)


def graded(random, cases):
    ease = random.beta(2, 2, cases)
    return lambda: np.clip(ease + random.normal(0, 0.2, cases), 0, 1)


def clustered(random, cases):
    """A change helps or hurts a whole group of five at once."""
    return lambda: (random.random(cases) < np.repeat(random.beta(0.3, 0.3, cases // 5), 5)).astype(float)


def collapsing(random, cases):
    """Every second draw is a candidate that scores 1, but 0 on one case in twenty. The others are a steady 0.95."""
    turns = cycle([lambda: np.full(cases, 0.95), coin(random, cases, 0.95)])
    return lambda: next(turns)()


WORLDS = {
    # name: (scores, cases, group size, whether the live skill scores the same at every look)
    "200 pass/fail cases": (coin, 200, 1, False),
    "The same, at temperature 0": (coin, 200, 1, True),
    "40 graded cases": (graded, 40, 1, False),
    "200 cases in 40 groups": (clustered, 200, 5, False),
    "40 cases, with rare collapses": (collapsing, 40, 1, False),
}


def decisions(live, candidate, cases, look):
    def rollouts(scores):
        verdicts = (Verdict("pass" if score >= 0.7 else "fail", score, ()) for score in scores.tolist())
        return [Rollout(case, Draft(""), verdict) for case, verdict in zip(cases, verdicts, strict=True)]

    gains = candidate - live
    t_test = gains.mean() * np.sqrt(len(gains)) > stats.t.ppf(0.95, len(gains) - 1) * gains.std(ddof=1)
    return prove(rollouts(live), rollouts(candidate), look).outcome == "improved", t_test, gains.mean() > 0


def cases_of(count, group):
    return [Case(str(number), group=str(number // group)) for number in range(count)]


def false_promotions(scores, count, group, steady):
    cases, promoted = cases_of(count, group), []
    for seed in range(SEEDS):
        draw = scores(np.random.default_rng(seed), count)
        first = draw() if steady else None
        looks = [decisions(first if steady else draw(), draw(), cases, look) for look in range(1, MAX_LOOKS + 1)]
        promoted.append(np.any(looks, axis=0))
    return np.mean(promoted, axis=0)


def power():
    cases, randoms = cases_of(200, 1), map(np.random.default_rng, range(SEEDS))
    return np.mean([decisions(coin(r, 200, 0.5)(), coin(r, 200, 0.65)(), cases, 1) for r in randoms], axis=0)


def main():
    table(f"Share of {SEEDS:,} seeds that promote", "Burnish", "t-test at 5% each look", "Higher mean wins")
    errors = []
    for name, world in WORLDS.items():
        errors.append(rates := false_promotions(*world))
        row(f"Equal quality, ten looks: {name[0].lower()}{name[1:]}", *(f"{rate:.1%}" for rate in rates))
    found = power()
    row("0.50 to 0.65, first look: 200 pass/fail cases", *(f"{rate:.1%}" for rate in found))
    conclude({"at most 6.4% false": max(rates[0] for rates in errors) <= 0.064, "80% power": found[0] >= 0.8})


if __name__ == "__main__":
    main()
