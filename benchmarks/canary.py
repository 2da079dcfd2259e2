"""How soon a canary is rolled back, and how often an equal one is. Simulation of the gate's own test.

uv run python -m benchmarks.canary
"""

import numpy as np

from benchmarks.harness import conclude, row, table
from burnish.stats.sequential import is_worse

SEEDS, WITHIN, LONG = 1000, 1000, 20_000


def requests_until_rollback(seed, share, live, canary, most):
    """How many of its own requests the canary had served, with the test asked after every request."""
    random = np.random.default_rng(seed)
    own = random.random(int(1.3 * most / share)) < share
    missed = random.random(len(own)) >= np.where(own, canary, live)
    counts = np.cumsum(np.eye(4, dtype=int)[2 * ~own + missed], axis=0)
    served = counts[:, :2].sum(axis=1)
    assert served[-1] >= most
    alarms = is_worse(counts[served <= most], share)
    return served[alarms.argmax()] if alarms.any() else np.inf


def main():
    table("Share", "Live passes", "Canary passes", f"Rolled back within {WITHIN:,}", "Median", f"Within {LONG:,}")
    found = {}
    for share, live, canary in [
        *((0.5, 0.8, canary) for canary in (0.85, 0.8, 0.75, 0.7, 0.5)),
        (0.1, 0.8, 0.8),
    ]:
        ends = np.array([requests_until_rollback(seed, share, live, canary, LONG) for seed in range(SEEDS)])
        soon, ever = found[share, live, canary] = np.mean(ends <= WITHIN), np.mean(ends <= LONG)
        median = f"{np.median(ends):,.0f}" if ever > 0.5 else "-"
        row(f"{share:.0%}", f"{live:.0%}", f"{canary:.0%}", f"{soon:.1%}", median, f"{ever:.1%}")
    conclude(
        {
            "10 points worse is rolled back within 1,000 of its requests in 90%": found[0.5, 0.8, 0.7][0] >= 0.9,
            "an equal one is rolled back in at most 6.4%": found[0.5, 0.8, 0.8][1] <= 0.064,
        }
    )


if __name__ == "__main__":
    main()
