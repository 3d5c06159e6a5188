"""Post-hoc calibrators: one module for each method or small family."""

from shiftcal.calibrators.base import CALIBRATORS, Calibrator, FitData, calibrator, load
from shiftcal.roles import Role

__all__ = ["CALIBRATORS", "Calibrator", "FitData", "Role", "calibrator", "load"]
