"""A plan: every artefact of a study, and the jobs that make them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shiftcal.files import read_json, write_json
from shiftcal.paths import LOGS, RECEIPTS
from shiftcal.store.keys import Artefact


@dataclass
class Job:
    """One run of a Snakemake rule.

    Snakemake deletes a job's declared outputs when it fails or reruns, and trusts dates. So a job declares
    only a receipt, which stands while all its artefacts are sound, and never the artefacts themselves.
    """

    id: str  # <rule>/<name>-<key>
    artefacts: list[str]
    after: list[str]  # The jobs that must finish first.
    memory_mb: int = 2000
    minutes: int = 30

    @property
    def receipt(self) -> Path:
        return RECEIPTS / self.id

    @property
    def log(self) -> Path:
        return LOGS / f"{self.id}.log"


@dataclass
class Plan:
    name: str
    artefacts: dict[str, Artefact]  # Each comes after its inputs.
    jobs: dict[str, Job]  # Likewise.
    code: dict[str, str]  # The fingerprint of each module, when the plan was made.
    own_methods: list[str]  # The import paths of the user's calibrators.
    user_files: dict[str, str]
    scratch: str
    dataset: str  # Its name, if it is a named one.
    downloads: list[str]  # The files that it lacks. While there are any, the keys are provisional.
    commit: dict[str, Any] = field(default_factory=dict)  # Noted when a run starts.

    @property
    def product(self) -> Artefact:
        """What is published: the tables, or the predictions for a target with no labels."""
        return next(reversed(self.artefacts.values()))

    def save(self, path: Path) -> None:
        parts = {part: [vars(item) for item in getattr(self, part).values()] for part in ("artefacts", "jobs")}
        write_json(path, vars(self) | parts, indent=None)

    @staticmethod
    def load(path: Path) -> "Plan":
        saved = read_json(path)
        artefacts = {artefact["id"]: Artefact(**artefact) for artefact in saved["artefacts"]}
        return Plan(**saved | {"artefacts": artefacts, "jobs": {job["id"]: Job(**job) for job in saved["jobs"]}})
