"""Comparing a plan with the store: what must be made, and why. A survey changes no result."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from shiftcal.errors import InputError
from shiftcal.paths import STORE
from shiftcal.report.publishing import is_published
from shiftcal.report.tracking import is_tracked
from shiftcal.store.artefacts import content, damage, read_manifest
from shiftcal.store.hashes import remembered
from shiftcal.store.keys import Artefact, digest
from shiftcal.study.plan import Job, Plan


@dataclass
class Survey:
    plan: Plan
    missing: set[str] = field(default_factory=set)
    damaged: dict[str, str] = field(default_factory=dict)  # With the file at fault.
    doubtful: dict[str, str] = field(default_factory=dict)  # Whole, but an input is or will be another.
    jobs: list[Job] = field(default_factory=list)  # Those with work to do.

    def __post_init__(self) -> None:
        sound: dict[str, str] = {}
        with remembered(f"store of {self.plan.name}") as checksum:
            for artefact_id, artefact in self.plan.artefacts.items():
                if not (STORE / artefact_id).exists():
                    self.missing.add(artefact_id)
                elif fault := damage(artefact_id, manifest := read_manifest(artefact_id), checksum):
                    self.damaged[artefact_id] = fault
                elif manifest and (doubt := _doubt(artefact, manifest, sound)):
                    self.doubtful[artefact_id] = doubt
                elif manifest:
                    sound[artefact_id] = content(manifest)

        makeable = {artefact_id for job in self.plan.jobs.values() for artefact_id in job.artefacts}
        if absent := [i for i in self.plan.artefacts if i not in sound and i not in makeable]:
            raise InputError(
                f"{len(absent)} sets of features are missing or damaged, such as {STORE / absent[0]} "
                f"({self.why(absent[0])}). Pull them (dvc pull {STORE}/features), or run with the images."
            )
        published = self.plan.product.id in sound and is_published(self.plan)
        done = {"publish": published, "track": self.plan.product.id in sound and is_tracked(self.plan)}
        for job in self.plan.jobs.values():
            if not done.get(job.id.partition("/")[0], all(i in sound for i in job.artefacts)):
                self.jobs.append(job)

    def pending(self, job: Job) -> list[Artefact]:
        ids = (i for i in job.artefacts if i in self.missing or i in self.damaged or i in self.doubtful)
        return [self.plan.artefacts[artefact_id] for artefact_id in ids]

    def why(self, artefact_id: str) -> str:
        if artefact_id not in self.missing:
            return self.damaged.get(artefact_id) or self.doubtful[artefact_id]
        artefact = self.plan.artefacts[artefact_id]
        earlier = (read_manifest(other) for other in self._namesakes[artefact_id.rpartition("-")[0]])
        changes = [self._changes(artefact, manifest) for manifest in earlier if manifest]
        return "; ".join(sorted(changes, key=len)[0]) if changes else "not in the store"

    @cached_property
    def _namesakes(self) -> dict[str, list[str]]:
        """The stored artefacts that this plan has no use for, by their name without its key."""
        unused = defaultdict(list)
        for artefact_id in (str(path.relative_to(STORE)) for path in STORE.glob("*/*")):
            if artefact_id not in self.plan.artefacts:
                unused[artefact_id.rpartition("-")[0]].append(artefact_id)
        return unused

    def _changes(self, artefact: Artefact, old: dict[str, Any]) -> list[str]:
        inputs = {
            parent.partition("/")[0]
            for parent in set(artefact.inputs.values()) - {i["id"] for i in old["inputs"].values()}
        }
        code = [module for module in artefact.modules if old["code"].get(module) != self.plan.code[module]]
        settings = _differences(artefact.settings, old["settings"])
        changes = [f"new {stage}" for stage in sorted(inputs)] + [
            f"{', '.join(code)} {'were' if code[1:] else 'was'} edited"
        ] * bool(code)
        changes += ["its images changed"] * ("checksum" in settings)
        return changes + [f"setting {name} changed" for name in settings if name not in DERIVED_SETTINGS] or [
            "its inputs changed"
        ]


DERIVED_SETTINGS = {"backbone", "checksum", "images", "rows", "trained_on"}  # Not the user's to set.


def _doubt(artefact: Artefact, manifest: dict[str, Any], sound: dict[str, str]) -> str | None:
    for name, parent in artefact.inputs.items():
        if parent not in sound:
            return f"only if its {parent.partition('/')[0]} come out different"
        if manifest["inputs"][name]["content"] != sound[parent]:
            return f"its {parent.partition('/')[0]} were made again, and differ"
    return None


def _differences(new: dict[str, Any], old: dict[str, Any]) -> list[str]:
    names = []
    for name, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(name), dict):
            names += _differences(value, old[name])
        elif digest(value) != digest(old.get(name)):
            names.append(name)
    return names
