"""From a study file to its plan."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any

from shiftcal.errors import InputError
from shiftcal.paths import scratch
from shiftcal.roles import Role
from shiftcal.store.keys import STAGE_CODE, Artefact, keyed
from shiftcal.study import entries, protocols
from shiftcal.study.config import Combination, Entry, Misplaced, Study, at, read_study
from shiftcal.study.inventory import Inventory, data_root, recorded_inventory, take_inventory
from shiftcal.study.jobs import Grouping
from shiftcal.study.plan import Plan
from shiftcal.study.resolve import resolve
from shiftcal.study.tables import planned_tables

BEFORE_FEATURES = {"data", "weights", "splits", "backbones", "features", "mixtures"}


def plan_study(path: Path, from_features: bool = False) -> Plan:
    """Everything that can be refused without decoding an image is refused here."""
    study = read_study(path)
    try:
        inventory = recorded_inventory(study) if from_features else take_inventory(study)
        return Planner(study, inventory).plan(from_features)
    except Misplaced as error:
        raise InputError(f"{path}, {error}") from None


@dataclass(frozen=True)
class Trained:
    """A planned backbone."""

    id: str
    name: str
    seed: int
    modules: list[str]
    width: int


class Planner:
    """Each method adds one artefact, after its inputs, and returns its id. Equal work gets equal ids."""

    def __init__(self, study: Study, inventory: Inventory) -> None:
        self.study, self.inventory = study, inventory
        self.combinations: dict[str, list[Combination]] = {}
        for index, protocol in enumerate(study.protocol):
            with at(f"protocol[{index}]"):
                self.combinations[protocol.name] = protocols.expand(protocol, list(inventory.domains))
        self.resolved = resolve(study)
        self.artefacts: dict[str, Artefact] = {}
        self.grouping = Grouping(self.artefacts)
        self.memo: dict[tuple, Any] = {}

    def plan(self, from_features: bool) -> Plan:
        rows: list[dict[str, Any]] = []
        for index, (entry, method) in enumerate(zip(self.study.methods, self.resolved["methods"], strict=True)):
            with at(f"methods[{index}]"):
                entries.check_roles(method, entry)
                for protocol in self.protocols_for(entry, method):
                    cases = range(len(self.study.backbones)), self.study.seeds, self.combinations[protocol]
                    rows += [self.row(entry, method, protocol, *case) for case in product(*cases)]
        inputs = {str(index): row.pop("scores") for index, row in enumerate(rows)}
        settings: dict[str, Any] = {
            "study": self.study.name,
            "notes": self.study.notes,
            "inventory": asdict(self.inventory),
        }
        settings |= {"rows": rows, "tables": planned_tables(self.study, rows)}
        self.grouping.add("tables", self.study.name, self.add("tables", self.study.name, settings, inputs, 0, ()))

        if from_features:
            self.grouping.start_from({"features", "mixtures"}, BEFORE_FEATURES)
        files = {self.inventory.checkpoints[b.name]: b.checkpoint for b in self.study.backbones if b.checkpoint}
        user_files = {name: str(path) for name, path in (files | {"data": data_root(self.study.data)}).items() if path}
        jobs = self.grouping.jobs(self.study.name)
        return Plan(self.study.name, self.artefacts, jobs, self.resolved["code"], user_files, str(scratch()))

    def protocols_for(self, entry: Entry, method: dict[str, Any]) -> list[str]:
        usable: list[str] = []
        refusals = []
        for protocol in entry.protocol or self.combinations:
            try:
                if protocol not in self.combinations:
                    raise InputError(f"the study has no {protocol} protocol. Add it, or remove it here.")
                for combination in self.combinations[protocol]:
                    entries.supplied(method, entry.roles, protocol, combination)
                usable.append(protocol)
            except InputError as error:
                refusals.append(error)
        if refusals and (entry.protocol or not usable):
            raise refusals[0]
        return usable

    def row(
        self,
        entry: Entry,
        method: dict[str, Any],
        protocol: str,
        index: int,
        seed: int,
        combination: Combination,
    ) -> dict[str, Any]:
        """One entry on one backbone and combination."""
        if method["trains"]:
            objective, training_roles, fitted, roles = method, entry.roles, self.resolved["uncalibrated"], {}
        else:
            objective, training_roles, fitted = self.resolved["backbones"][index]["objective"], {}, method
            roles = entries.supplied(method, entry.roles, protocol, combination)
        seen = entries.supplied(objective, training_roles, protocol, combination)
        seen.setdefault(Role.SOURCE, protocols.supply(protocol, combination, Role.SOURCE))  # For the curves.
        backbone = self.backbone(index, objective, seed, seen)
        fit = self.fit(backbone, fitted, roles, entry.own_job)
        return {
            "protocol": protocol,
            "backbone": self.study.backbones[index].name,
            "objective": objective["name"],
            "seed": seed,
            **{group: "+".join(domains) for group, domains in protocols.groups(combination).items()},
            "method": entry.method,
            "label": entry.name,
            "oracle": entries.is_oracle(roles, combination) or entries.is_oracle(seen, combination),
            "scores": self.scores(backbone, fit, fitted, combination),
        }

    def add(
        self,
        stage: str,
        name: str,
        settings: dict,
        inputs: dict[str, str],
        size: int,
        modules: Iterable[str] = (),
    ) -> str:
        code = {module: self.resolved["code"][module] for module in sorted({*STAGE_CODE[stage], *modules})}
        artefact_id = f"{stage}/{keyed(name, [settings, inputs, code])}"
        self.artefacts.setdefault(artefact_id, Artefact(artefact_id, settings, inputs, list(code), size + 4096))
        return artefact_id

    def domain(self, domain: str) -> dict[str, str]:
        """The domain's data and its split, as inputs."""
        if ("domain", domain) not in self.memo:
            data, count = self.study.data, self.inventory.domains[domain].images
            settings: dict[str, Any] = {
                "domain": domain,
                "builtin": data.builtin,
                "checksum": self.inventory.domains[domain].checksum,
            }
            settings |= {"classes": self.inventory.classes, "image_size": data.image_size, "images": count}
            settings |= {"exclude": sorted(name for name in data.exclude if data.csv or name.startswith(f"{domain}/"))}
            each = 3 * data.image_size**2 if data.builtin else 120
            images = self.add("data", domain, settings, {}, count * (16 + each))
            self.grouping.add("fetch" if data.builtin else "decode", "data", images)
            split = self.add(
                "splits",
                domain,
                {"domain": domain, **self.study.split.model_dump()},
                {"data": images},
                8 * count,
            )
            self.grouping.add("split", "domains", split)
            self.memo["domain", domain] = {f"data/{domain}": images, f"split/{domain}": split}
        return self.memo["domain", domain]

    def backbone(self, index: int, objective: dict[str, Any], seed: int, roles: entries.Supplied) -> Trained:
        spec, facts, size = (
            self.study.backbones[index],
            self.resolved["backbones"][index],
            self.study.data.image_size,
        )
        inputs = {name: id_ for parts in roles.values() for d, _ in parts for name, id_ in self.domain(d).items()}
        if spec.pretrained or spec.checkpoint:
            wanted = {"architecture": spec.architecture, "image_size": size}
            if spec.checkpoint:
                wanted |= {"checksum": self.inventory.checkpoints[spec.name], "classes": len(self.inventory.classes)}
                wanted["needs_head"] = not spec.epochs
            inputs["weights"] = self.add("weights", spec.architecture, wanted, {}, 4 * facts["weights"])
            self.grouping.add("fetch", spec.architecture, inputs["weights"])
        settings = {"recipe": spec.recipe, "objective": objective["name"], "settings": objective["settings"]}
        settings |= {"seed": seed, "roles": roles, "classes": len(self.inventory.classes), "image_size": size}
        sources = "+".join(domain for domain, _ in roles[Role.TRAIN])
        name = f"{spec.architecture}-{objective['name']}-{sources}-s{seed}".replace("-cross_entropy", "")
        backbone = self.add("backbones", name, settings, inputs, 4 * facts["weights"], objective["modules"])
        trained = Trained(backbone, name, seed, objective["modules"], facts["features"])
        self.grouping.add("train", trained.name, backbone, backbone)
        return trained

    def outputs(self, stage: str, backbone: Trained, domain: str, part: str | None = None) -> str:
        """The backbone's `features` of a domain, or its `mixtures` of one part of it."""
        if (key := (stage, backbone.id, domain, part)) not in self.memo:
            settings = {"domain": domain} | ({"part": part, "seed": backbone.seed} if part else {})
            inputs = {"backbone": backbone.id, **self.domain(domain)}
            size = (
                4
                * self.inventory.domains[domain].images
                * (len(self.inventory.classes) + (0 if part else backbone.width) + 4)
            )
            self.memo[key] = self.add(stage, f"{backbone.name}-on-{domain}", settings, inputs, size, backbone.modules)
            self.grouping.add("features", backbone.name, self.memo[key], backbone.id)
        return self.memo[key]

    def fit(self, backbone: Trained, method: dict[str, Any], roles: entries.Supplied, own_job: bool | None) -> str:
        inputs = {}
        for role, parts in roles.items():
            for domain, part in parts:
                if role is Role.MIXED_TARGET:
                    inputs[f"mixtures/{domain}/{part}"] = self.outputs("mixtures", backbone, domain, part)
                else:
                    inputs[f"features/{domain}"] = self.outputs("features", backbone, domain)
        if method["base"]:
            inputs["base"] = self.fit(backbone, method["base"], roles, own_job)
        settings = {"method": method["name"], "settings": method["settings"] | {"seed": backbone.seed}}
        settings |= {"roles": roles, "backbone": backbone.id}
        heavy = method["costly"] or method["base"]
        size = 4 * backbone.width * (700 if heavy else len(self.inventory.classes))
        fit = self.add("fits", f"{method['name']}-{backbone.name}", settings, inputs, size, method["modules"])
        if method["costly"] if own_job is None or method["base"] else own_job:
            self.grouping.add("fit_costly", f"{method['name']}-{backbone.name}", fit, fit)
        else:
            self.grouping.add("fit", backbone.name, fit, backbone.id)
        return fit

    def scores(self, backbone: Trained, fit: str, method: dict[str, Any], combination: Combination) -> str:
        groups, evaluation = protocols.groups(combination), self.study.evaluation
        domains = [domain for group in groups.values() for domain in group]
        inputs = {"fit": fit} | {f"features/{d}": self.outputs("features", backbone, d) for d in domains}
        settings = {"domains": groups, **evaluation.model_dump()}
        size = 5 * sum(self.inventory.domains[d].images for group in evaluation.evaluated_on for d in groups[group])
        name = f"{method['name']}-{backbone.name}-on-{combination.target}"
        scores = self.add("scores", name, settings, inputs, size + 4096, method["modules"])
        self.grouping.add("evaluate", backbone.name, scores, backbone.id)
        return scores
