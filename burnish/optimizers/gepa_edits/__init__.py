"""GEPA's reflection and Pareto frontier, with credit for each edit in place of a validation for each candidate."""

from burnish.optimizers.gepa_edits.scheduler import GepaEdits

__all__ = ["GepaEdits"]
