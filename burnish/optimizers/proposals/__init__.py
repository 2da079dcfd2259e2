"""Where edits come from, and how they become a candidate."""

from burnish.optimizers.proposals.evidence import Evidence
from burnish.optimizers.proposals.proposer import Proposer

__all__ = ["Evidence", "Proposer"]
