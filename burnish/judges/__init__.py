"""Checks, and the judge that combines them."""

from burnish.judges.check import Check, Judging
from burnish.judges.judge import Judge
from burnish.judges.kinds import AnyCheck

__all__ = ["AnyCheck", "Check", "Judge", "Judging"]
