"""Confidence calibration under domain shift."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shiftcal import losses, metrics
    from shiftcal.calibrators import calibrator, load
    from shiftcal.errors import InputError
    from shiftcal.outputs import Outputs
    from shiftcal.pytorch import collect, wrap

__all__ = ["InputError", "Outputs", "calibrator", "collect", "load", "losses", "metrics", "wrap"]

_HOMES = {
    "InputError": "errors",
    "Outputs": "outputs",
    "calibrator": "calibrators",
    "load": "calibrators",
    "collect": "pytorch",
    "wrap": "pytorch",
}


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, and planning a study does not need it.
    if name in _HOMES:
        return getattr(import_module(f"shiftcal.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"shiftcal.{name}")
    raise AttributeError(f"module 'shiftcal' has no attribute {name!r}")
