"""The artefacts of a study, with their keys."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from shiftcal.datasets.splits import HALVES
from shiftcal.errors import InputError
from shiftcal.roles import Role
from shiftcal.store.keys import STAGE_CODE, Artefact, keyed
from shiftcal.study.config import Study
from shiftcal.study.entries import Supplied
from shiftcal.study.inventory import Inventory
from shiftcal.study.jobs import Grouping
from shiftcal.study.named import most_images
from shiftcal.study.protocols import Case


@dataclass(frozen=True)
class Model:
    """A planned backbone, or the user's model behind cached features."""

    id: str
    name: str
    label: str
    seed: int
    width: int
    trained_on: list[tuple[str, str]]  # Domains and their parts.
    objective: str = ""
    modules: list[str] = field(default_factory=list)


class Graph:
    """Each method adds one artefact, after its inputs, and returns its id. Equal work gets equal ids."""

    def __init__(self, study: Study, inventory: Inventory, resolved: dict[str, Any]) -> None:
        self.study, self.inventory, self.resolved = study, inventory, resolved
        self.classes = len(inventory.classes)
        self.artefacts: dict[str, Artefact] = {}
        self.grouping = Grouping(self.artefacts)
        self.reader = study.data.named.modules if study.data.named else []  # Any job may have to decode again.
        self.memo: dict[tuple, Any] = {}

    def add(
        self, stage: str, name: str, settings: dict, inputs: dict[str, str], size: int, modules: Iterable[str] = ()
    ) -> str:
        code = {module: self.resolved["code"][module] for module in sorted({*STAGE_CODE[stage], *modules})}
        artefact_id = f"{stage}/{keyed(name, [settings, inputs, code])}"
        self.artefacts.setdefault(artefact_id, Artefact(artefact_id, settings, inputs, list(code), size + 4096))
        return artefact_id

    def domain(self, domain: str) -> dict[str, str]:
        """The domain's data and its split, as inputs."""
        if ("domain", domain) not in self.memo:
            data, found = self.study.data, self.inventory.domains[domain]
            in_store = bool(data.named and data.named.needs_no_files)
            settings = {
                "domain": domain,
                "reader": self.reader[0] if self.reader else None,
                "in_store": in_store,
                "most_images": most_images(data, domain),
                "checksum": found.checksum,
                "classes": self.inventory.classes,
                "image_size": data.image_size,
                "images": found.images,
                "exclude": found.excluded,
            }
            size = found.images * (16 + (3 * data.image_size**2 if in_store else 140))
            images = self.add("data", domain, settings, {}, size, self.reader)
            self.grouping.add("fetch" if in_store else "decode", "data", images)
            settings = {"domain": domain, **self.study.split.model_dump()}
            split = self.add("splits", domain, settings, {"data": images}, 8 * found.images)
            self.grouping.add("split", "domains", split)
            self.memo["domain", domain] = {f"data/{domain}": images, f"split/{domain}": split}
        return self.memo["domain", domain]

    def backbone(self, index: int, objective: dict[str, Any], seed: int, roles: Supplied) -> Model:
        spec, facts = self.study.backbones[index], self.resolved["backbones"][index]
        size, weights = self.study.data.image_size, 4 * facts["weights"]
        shares = {"large": 1 - self.study.split.small, HALVES[0]: self.study.split.small / 2}
        images = sum(shares.get(part, 0) * self.inventory.domains[d].images for d, part in roles[Role.TRAIN])
        steps = spec.epochs * math.ceil(images / spec.batch_size)
        if objective["settings"].get("warmup_steps", -1) >= steps:
            raise InputError(f"its warm-up would take all {steps} steps. Lower warmup_steps, or train for longer.")
        inputs = {name: id_ for parts in roles.values() for d, _ in parts for name, id_ in self.domain(d).items()}
        if spec.pretrained or spec.checkpoint:
            wanted = {"architecture": spec.architecture, "image_size": size}
            if spec.checkpoint:
                checksum = self.inventory.checkpoints[spec.name]
                wanted |= {"checksum": checksum, "classes": self.classes, "needs_head": not spec.epochs}
            inputs["weights"] = self.add("weights", spec.architecture, wanted, {}, weights)
            self.grouping.add("fetch", spec.architecture, inputs["weights"])
        settings = {"recipe": spec.recipe, "objective": objective["name"], "settings": objective["settings"]}
        settings |= {"seed": seed, "roles": roles, "classes": self.classes, "image_size": size}
        sources = [domain for domain, _ in roles[Role.TRAIN]]
        name = f"{spec.architecture}-{objective['name']}-{'+'.join(sources)}-s{seed}".replace("-cross_entropy", "")
        backbone = self.add("backbones", name, settings, inputs, weights, modules := objective["modules"] + self.reader)
        self.grouping.add("train", name, backbone, backbone)
        return Model(backbone, name, spec.name, seed, facts["features"], roles[Role.TRAIN], objective["name"], modules)

    def users_model(self, seed: int) -> Model:
        trained_on = [(domain, "large") for domain in sorted(self.study.data.trained_on or [])]
        return Model("cached", f"cached-s{seed}", "cached", seed, self.inventory.width, trained_on)

    def outputs(self, model: Model, domain: str, mixed_part: str | None = None) -> str:
        """The model's features of a domain, or its logits of blends of one part of it."""
        if (key := (model.id, domain, mixed_part)) not in self.memo:
            found = self.inventory.domains[domain]
            size = 4 * found.images * (self.classes + (0 if mixed_part else model.width) + 4)
            if self.study.data.features:
                settings = {"checksum": found.checksum, "classes": self.inventory.classes, "images": found.images}
                self.memo[key] = self.add("imports", domain, settings | self.study.split.model_dump(), {}, size)
                self.grouping.add("decode", "outputs", self.memo[key])
            else:
                stage, name = "mixtures" if mixed_part else "features", f"{model.name}-on-{domain}"
                settings = {"domain": domain} | ({"part": mixed_part, "seed": model.seed} if mixed_part else {})
                inputs = {"backbone": model.id, **self.domain(domain)}
                self.memo[key] = self.add(stage, name, settings, inputs, size, model.modules)
                self.grouping.add("features", model.name, self.memo[key], model.id)
        return self.memo[key]

    def fit(self, model: Model, method: dict[str, Any], roles: Supplied, own_job: bool | None) -> str:
        trained_on = model.trained_on if roles else []
        inputs = {f"features/{domain}": self.outputs(model, domain) for domain, _ in trained_on}
        for role, parts in roles.items():
            for domain, part in parts:
                if role is Role.MIXED_TARGET:
                    inputs[f"mixtures/{domain}/{part}"] = self.outputs(model, domain, part)
                else:
                    inputs[f"features/{domain}"] = self.outputs(model, domain)
        if method["base"]:
            inputs["base"] = self.fit(model, method["base"], roles, own_job)
        settings = {"method": method["name"], "settings": method["settings"] | {"seed": model.seed}}
        settings |= {"roles": roles, "backbone": model.id, "trained_on": trained_on}
        has_head = method["costly"] or method["base"]
        size = 4 * model.width * (700 if has_head else self.classes) * method["uses_features"]
        size += 4 * method["keeps_samples"] * (model.width + self.classes)
        name = f"{method['name']}-{model.name}"
        fit = self.add("fits", name, settings, inputs, size, method["modules"])
        if method["costly"] if own_job is None or method["base"] else own_job:
            self.grouping.add(
                "fit_costly", f"{name}-with-{'+'.join(d for d, _ in roles.get(Role.CALIBRATION, []))}", fit, fit
            )
        else:
            self.grouping.add("fit", model.name, fit, model.id)
        return fit

    def scores(self, model: Model, fit: str, method: dict[str, Any], case: Case) -> str:
        evaluation = self.study.evaluation
        inputs = {"fit": fit} | {
            f"features/{d}": self.outputs(model, d) for group in case.groups.values() for d in group
        }
        size = 13 * sum(self.inventory.domains[d].images for on in evaluation.evaluated_on for d in case.groups[on])
        name, settings = f"{method['name']}-{model.name}-on-{case.target}", evaluation.model_dump()
        scores = self.add("scores", name, {"domains": case.groups, **settings}, inputs, size + 4096, method["modules"])
        self.grouping.add("evaluate", model.name, scores, model.id)
        return scores

    def extra(self, stage: str, name: str, settings: dict[str, Any], inputs: dict[str, str]) -> str:
        """A figure or a probe. One that loads a calibrator runs that method's code."""
        modules = {module for i in inputs.values() if i.startswith("fits/") for module in self.artefacts[i].modules}
        artefact_id = self.add(stage, name, settings, inputs, 100_000, modules)
        self.grouping.add("inspect", self.study.name, artefact_id)
        return artefact_id

    def finish(self, stage: str, rule: str, settings: dict[str, Any], inputs: dict[str, str]) -> None:
        """The artefact that is published."""
        self.grouping.add(rule, self.study.name, self.add(stage, self.study.name, settings, inputs, 1000 * len(inputs)))
