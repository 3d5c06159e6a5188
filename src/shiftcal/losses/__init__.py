"""Training losses, as plain tensor code that fits any training loop."""

from shiftcal.losses.dece import dece
from shiftcal.losses.ecl import ECLoss
from shiftcal.losses.focal import focal_loss
from shiftcal.losses.kde import kde_ece
from shiftcal.losses.soft_ece import soft_ece

__all__ = ["ECLoss", "dece", "focal_loss", "kde_ece", "soft_ece"]
