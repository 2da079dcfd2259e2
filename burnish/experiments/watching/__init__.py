"""The continuous loop: import, judge, pick the skill with the most to gain, evolve it, and stage the result."""

from burnish.experiments.watching.settings import WatchSettings

__all__ = ["WatchSettings"]
