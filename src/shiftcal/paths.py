"""Every place that a run reads or writes. All are relative to the folder it is started in."""

import os
from pathlib import Path

PACKAGE = Path(__file__).parent
# The Snakefile, the profiles and the demo: inside an installed wheel, or at the top of a checkout.
PROJECT = PACKAGE / "project" if (PACKAGE / "project").is_dir() else PACKAGE.parents[1]

RESULTS = Path("results")
STORE = RESULTS / "store"
LOGS = RESULTS / "logs"
SET_ASIDE = RESULTS / "set-aside"

STATE = Path(".shiftcal")  # Caches and the running study's bookkeeping. Safe to delete between runs.
PLAN = STATE / "plan.json"
RECEIPTS = STATE / "receipts"
FAILURES = STATE / "failures"


def default_study() -> Path:
    own = Path("config/config.yaml")
    return own if own.exists() else PROJECT / own


def scratch() -> Path:
    """Decoded images and training checkpoints: large, remade on demand, and never versioned."""
    return Path(os.environ.get("SHIFTCAL_SCRATCH") or STATE / "scratch").expanduser()


def caches() -> Path:
    """Remembered checksums and plans. An audit points this at an empty folder, so that it trusts and changes none."""
    return Path(os.environ.get("SHIFTCAL_CACHE") or STATE / "cache")
