"""Is a canary worse than the live version? The test may be asked after every request."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

ALPHA = 0.05
_MISS_RATES = (0.01, 0.04, 0.1, 0.2, 0.35, 0.6)
_ODDS_RATIOS = (1.25, 1.6, 2.2, 4, 20)


def log_evidence(counts: ArrayLike, share: float) -> NDArray[np.float64]:
    """`counts` ends in the canary's passes and misses, and then the live version's.

    Each request goes to the canary by a coin with the chance `share`. If the canary is no worse, knowing that a request
    missed does not help to guess that it was the canary's. This is the log of the mean wealth of several gamblers who
    bet that it does, each for a miss rate and a harm. By Ville's inequality that wealth ever reaches 1 / alpha with
    a chance of at most alpha, however long the canary runs, and however the traffic drifts.
    """
    winnings = _winnings(share)
    return np.asarray(np.logaddexp.reduce(np.asarray(counts) @ winnings, axis=-1) - np.log(winnings.shape[1]))


def is_worse(counts: ArrayLike, share: float) -> NDArray[np.bool_]:
    return log_evidence(counts, share) >= -np.log(ALPHA)


@lru_cache(maxsize=16)
def _winnings(share: float) -> NDArray[np.float64]:
    """For each kind of request, the log of what each gambler's wealth is multiplied by."""
    live, odds = (grid.ravel() for grid in np.meshgrid(_MISS_RATES, _ODDS_RATIOS))
    canary = odds * live / (1 - live + odds * live)
    misses = share * canary + (1 - share) * live
    return np.log(np.array([(1 - canary) / (1 - misses), canary / misses, (1 - live) / (1 - misses), live / misses]))
