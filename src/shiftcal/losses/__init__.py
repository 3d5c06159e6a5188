"""Training losses, as plain tensor code that fits any training loop."""

from shiftcal.losses.ecl import ECLoss
from shiftcal.losses.focal import focal_loss
from shiftcal.losses.soft_ece import soft_ece

__all__ = ["ECLoss", "focal_loss", "soft_ece"]
