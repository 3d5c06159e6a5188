"""Methods that change how the backbone is trained: one module for each method or small family."""

from shiftcal.models.objectives.base import OBJECTIVES, Objective

__all__ = ["OBJECTIVES", "Objective"]
