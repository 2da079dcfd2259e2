"""Intervals and tests. Pure functions of numbers."""

from burnish.stats.intervals import Interval, mean_interval, pass_hat_k
from burnish.stats.paired import MAX_LOOKS, cases_needed, detectable_gain, fewest_groups, look_alpha, p_value

__all__ = [
    "MAX_LOOKS",
    "Interval",
    "cases_needed",
    "detectable_gain",
    "fewest_groups",
    "look_alpha",
    "mean_interval",
    "p_value",
    "pass_hat_k",
]
