"""Packing artefacts into jobs. Starting Python with torch costs seconds, and most fits cost milliseconds."""

import math
from dataclasses import replace
from graphlib import TopologicalSorter

from shiftcal.store.keys import Artefact, keyed
from shiftcal.study.plan import Job


class Grouping:
    def __init__(self, artefacts: dict[str, Artefact]) -> None:
        self.artefacts = artefacts
        self.groups: dict[tuple[str, str, str], list[str]] = {}
        self.placed: set[str] = set()

    def add(self, rule: str, name: str, artefact_id: str, group: str = "") -> None:
        """Artefacts with the same rule, name and group share a job."""
        if artefact_id not in self.placed:
            self.placed.add(artefact_id)
            self.groups.setdefault((rule, name, group), []).append(artefact_id)

    def start_from_features(self) -> None:
        """Drop all that leads up to the features. They stay in the plan, with no job to make them."""
        given = {"features", "mixtures", "imports"}
        unmade = given | {"data", "weights", "splits", "backbones"}
        self.groups = {key: ids for key, ids in self.groups.items() if self.artefacts[ids[0]].stage not in unmade}
        for artefact in list(self.artefacts.values()):
            if artefact.stage in given:
                self.artefacts[artefact.id] = replace(artefact, inputs={})
            elif artefact.stage in unmade:
                del self.artefacts[artefact.id]

    def jobs(self, study: str) -> dict[str, Job]:
        members = {f"{rule}/{keyed(name, ids)}": ids for (rule, name, _), ids in self.groups.items()}
        maker = {artefact_id: job for job, ids in members.items() for artefact_id in ids}
        jobs = {}
        for job, ids in members.items():
            inputs = {parent for artefact_id in ids for parent in self.artefacts[artefact_id].inputs.values()}
            after = {maker[parent] for parent in inputs if parent in maker} - {job}
            jobs[job] = Job(job, ids, sorted(after), *self._needs([self.artefacts[i] for i in ids], inputs))
        publish = Job(f"publish/{keyed(study, None)}", [], [maker[next(reversed(self.artefacts))]])
        track = Job(f"track/{keyed(study, None)}", [], [publish.id])
        jobs |= {publish.id: publish, track.id: track}
        return {job: jobs[job] for job in TopologicalSorter({j.id: j.after for j in jobs.values()}).static_order()}

    def _needs(self, made: list[Artefact], inputs: set[str]) -> tuple[int, int]:
        """Memory in MB and time in minutes, to ask of a cluster. Generous: a retry doubles both."""
        read = [self.artefacts[parent] for parent in inputs]
        megabytes = sum(artefact.size for artefact in read) / 1e6
        if made[0].stage == "imports":
            megabytes = sum(artefact.size for artefact in made) / 1e6
        if made[0].stage in ("imports", "fits", "scores", "figures", "probes", "tables", "predictions"):
            return 2000 + math.ceil(3 * megabytes), 30 + math.ceil(len(made) * (0.2 + megabytes / 200))
        data = [artefact.settings for artefact in made + read if artefact.stage == "data"]
        images = sum(domain["images"] * (domain["image_size"] / 224) ** 2 for domain in data)
        if made[0].stage in ("data", "weights", "splits"):
            return 3000, 30 + math.ceil(sum(domain["images"] for domain in data) / 2000)
        passes = made[0].settings["recipe"]["epochs"] if made[0].stage == "backbones" else 1
        weights = max(artefact.size for artefact in made + read if artefact.stage == "backbones") / 1e6
        # A GPU trains ResNet-50, whose weights are 100 MB, on some 20,000 images of 224 px a minute.
        return 4000 + math.ceil(8 * weights), 30 + math.ceil(2 * passes * images * max(1, weights / 100) / 20_000)
