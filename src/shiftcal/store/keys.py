"""What an artefact's key covers: its settings, its inputs' keys and its code."""

import ast
import hashlib
import json
import re
import sys
import unicodedata
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from shiftcal.paths import PACKAGE


def _modules(names: str) -> set[str]:
    return {f"shiftcal.{name}" for name in names.split()}


# Modules that move files or word messages, and decide no number.
PLUMBING = _modules("errors files methods paths progress roles stages.task store.artefacts store.hashes store.keys")

DATA = (".csv", ".html", ".yaml")

_PIXELS = "stages.data datasets.decoding datasets.folder datasets.listing datasets.table"
_NETWORK = (
    "hardware datasets.splits models.extraction models.images models.networks models.objectives.base models.recipe"
    " models.small models.training"
)
_FITS = "arrays outputs calibrators.base calibrators.storage datasets.splits"
_METRICS = "arrays metrics metrics.binned metrics.canonical metrics.predictions metrics.scoring_rules"
_METRICS += " hardware losses.ecl losses.kde"
_POSTERIOR = "calibrators.adam calibrators.posterior calibrators.sampling calibrators.solver"
_POSTERIOR += " hardware losses.ecl losses.soft_ece"
_SCORES = "report.paired report.scores report.spreadsheet"
_REPORT = "claims.printed claims.verdicts report.lineage report.page report.pivot report.render report.sketches"

# The modules behind each stage, beside those of the method that it runs. A test checks them against the imports.
STAGE_CODE = {
    stage: _modules(f"stages.{stage} {modules}")
    for stage, modules in {
        "data": _PIXELS,
        "weights": "hardware models.checkpoints models.networks models.small",
        "splits": "datasets.splits",
        "backbones": f"{_PIXELS} {_NETWORK}",
        "features": f"{_PIXELS} {_NETWORK} stages.backbones",
        "mixtures": f"{_PIXELS} {_NETWORK} stages.backbones models.mixing arrays outputs",
        "fits": _FITS,
        "scores": f"{_METRICS} {_FITS} stages.fits",
        "figures": f"{_METRICS} {_FITS} {_SCORES} stages.fits report.figures report.reliability",
        "probes": f"{_FITS} {_POSTERIOR} stages.fits claims.probes",
        "tables": f"{_METRICS} {_SCORES} {_REPORT}",
        "imports": "arrays datasets.splits metrics.predictions outputs standalone.columns standalone.reading",
        "predictions": f"{_FITS} stages.fits report.spreadsheet standalone.writing",
    }.items()
}


@dataclass(frozen=True)
class Artefact:
    """One folder of the store, as planned."""

    id: str  # <stage>/<name>-<key>, which is also its path in the store.
    settings: dict[str, Any]
    inputs: dict[str, str]  # The ids of other artefacts, under the names that the stage knows them by.
    modules: list[str]
    size: int  # Bytes, estimated.

    @property
    def stage(self) -> str:
        return self.id.partition("/")[0]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def keyed(name: str, content: Any) -> str:
    """A readable name that is safe in a path and a shell whatever the user's text, then a key."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return f"{re.sub(r'[^A-Za-z0-9_.+-]+', '_', plain)[:80].lstrip('.-') or '_'}-{digest([name, content])[:16]}"


@cache
def fingerprint(module: str) -> str:
    """A hash of the module's code, less its comments, docstrings and layout, and of our data files named after it."""
    if module.partition(".")[0] == "shiftcal":  # Found without importing its package, which may import torch.
        path = PACKAGE.parent.joinpath(*module.split("."))
        path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    else:
        path = Path(str(sys.modules[module].__file__))
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    data = sorted(set(path.parent.glob(f"{path.stem}.*")) - {path}) if path.is_relative_to(PACKAGE) else []
    return digest(ast.unparse(tree) + "".join(file.read_text("utf-8") for file in data if file.suffix in DATA))[:16]
