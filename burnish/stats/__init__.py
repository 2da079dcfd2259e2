"""Intervals and tests. Pure functions of numbers."""

from burnish.stats.intervals import Interval, mean_interval
from burnish.stats.paired import MAX_LOOKS, cases_needed, detectable_gain, fewest_groups, look_alpha, p_value
from burnish.stats.seeds import Estimate, seeded_difference, seeded_mean

__all__ = [
    "MAX_LOOKS",
    "Estimate",
    "Interval",
    "cases_needed",
    "detectable_gain",
    "fewest_groups",
    "look_alpha",
    "mean_interval",
    "p_value",
    "seeded_difference",
    "seeded_mean",
]
