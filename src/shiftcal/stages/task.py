"""What a stage is handed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shiftcal.files import read_json
from shiftcal.store.artefacts import MANIFEST


@dataclass(frozen=True)
class Task:
    settings: dict[str, Any]
    inputs: dict[str, Path]
    out: Path  # An empty folder.
    name: str  # The artefact's <name>-<key>.
    checkpoint: Path  # Differs whenever the key or the inputs' bytes do. Deleted once the artefact is stored.
    user_files: dict[str, Path]  # Where the user keeps the `data`, and other files by checksum. In no key.
    scratch: Path

    def settings_of(self, name: str) -> dict[str, Any]:
        return read_json(self.inputs[name] / MANIFEST)["settings"]
