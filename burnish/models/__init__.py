"""Models by role, and the one path that every call takes."""

from burnish.models.budget import Budget
from burnish.models.model import Model
from burnish.models.operation import Caller, Operation
from burnish.models.reply import Reply
from burnish.models.spec import ModelSpec

__all__ = ["Budget", "Caller", "Model", "ModelSpec", "Operation", "Reply"]
