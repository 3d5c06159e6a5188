"""Post-hoc calibrators: one module for each method or small family."""

from shiftcal.calibrators.base import CALIBRATORS, Calibrator, calibrator, load

__all__ = ["CALIBRATORS", "Calibrator", "calibrator", "load"]
