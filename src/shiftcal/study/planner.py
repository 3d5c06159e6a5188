"""From a study file to its plan."""

from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Any

from shiftcal.errors import InputError
from shiftcal.paths import scratch
from shiftcal.roles import Role
from shiftcal.study import entries, protocols
from shiftcal.study.config import Entry, Misplaced, Study, at, read_study
from shiftcal.study.graph import Graph
from shiftcal.study.inventory import Inventory, recorded_inventory, take_inventory, user_files
from shiftcal.study.plan import Plan
from shiftcal.study.protocols import Case
from shiftcal.study.resolve import resolve
from shiftcal.study.tables import planned_tables


def plan_study(path: Path, from_features: bool = False) -> Plan:
    """Everything that can be refused without decoding an image is refused here."""
    study = read_study(path)
    try:
        return Planner(study, recorded_inventory(study) if from_features else take_inventory(study)).plan(from_features)
    except Misplaced as error:
        raise InputError(f"{path}, {error}") from None


class Planner:
    def __init__(self, study: Study, inventory: Inventory) -> None:
        self.study, self.inventory = study, inventory
        self.cases: dict[str, list[Case]] = {}
        labelled = {name: domain.labelled for name, domain in inventory.domains.items()}
        for index, protocol in enumerate(study.protocol):
            with at(f"protocol[{index}]"):
                self.cases[protocol.name] = protocols.expand(protocol, labelled, study.data.trained_on)
        self.scored = all(labelled.values())
        self.resolved = resolve(study)
        self.graph = Graph(study, inventory, self.resolved)
        self.rows: list[dict[str, Any]] = []
        self.results: dict[str, str] = {}  # The inputs of the study's last artefact.

    def plan(self, from_features: bool) -> Plan:
        study, graph = self.study, self.graph
        for index, (entry, method) in enumerate(zip(study.methods, self.resolved["methods"], strict=True)):
            with at(f"methods[{index}]"):
                entries.check_roles(method, entry)
                if study.data.features:
                    entries.check_cached(method, self.inventory.width)
                for protocol in self.protocols_for(entry, method):
                    for variant in product(range(len(study.backbones) or 1), study.seeds, self.cases[protocol]):
                        self.add_row(entry, method, *variant)

        settings = {"study": study.name, "notes": study.notes, "inventory": asdict(self.inventory), "rows": self.rows}
        if self.scored:
            graph.finish("tables", "tables", settings | {"tables": planned_tables(study, self.rows)}, self.results)
        elif from_features or study.tables:
            raise Misplaced("data", "the target has no labels, so neither tables nor --from-features can be used.")
        else:
            graph.finish("predictions", "predict", settings, self.results)
        if from_features:
            graph.grouping.start_from_features()
        jobs, files = graph.grouping.jobs(study.name), user_files(study, self.inventory)
        own_methods = [entry.method for entry in study.methods if ":" in entry.method]
        where = files, str(scratch()), study.data.dataset or "", self.inventory.downloads
        return Plan(study.name, graph.artefacts, jobs, self.resolved["code"], own_methods, *where)

    def protocols_for(self, entry: Entry, method: dict[str, Any]) -> list[str]:
        usable: list[str] = []
        refusals = []
        for protocol in entry.protocol or self.cases:
            try:
                if protocol not in self.cases:
                    raise InputError(f"the study has no {protocol} protocol. Add it, or remove it here.")
                for case in self.cases[protocol]:
                    entries.supplied(method, entry.roles, case)
                usable.append(protocol)
            except InputError as error:
                refusals.append(error)
        if refusals and (entry.protocol or not usable):
            raise refusals[0]
        return usable

    def add_row(self, entry: Entry, method: dict[str, Any], index: int, seed: int, case: Case) -> None:
        """One entry on one backbone and combination."""
        case = replace(case, retrained=bool(self.study.backbones and self.study.backbones[index].with_calibration))
        graph, fitted = self.graph, self.resolved["uncalibrated"] if method["trains"] else method
        roles = {} if method["trains"] else entries.supplied(method, entry.roles, case)
        if self.study.data.features:
            backbone, seen = graph.users_model(seed), {}
        else:
            objective = method if method["trains"] else self.resolved["backbones"][index]["objective"]
            seen = entries.supplied(objective, entry.roles if method["trains"] else {}, case)
            seen.setdefault(Role.SOURCE, case.supply(Role.SOURCE))  # For the curves.
            backbone = graph.backbone(index, objective, seed, seen)
        fit, key = graph.fit(backbone, fitted, roles, entry.own_job), str(len(self.rows))
        if self.scored:
            self.results[key] = graph.scores(backbone, fit, fitted, case)
        else:
            self.results |= {key: fit, f"features/{key}": graph.outputs(backbone, case.target)}
            self.results |= {} if self.study.data.features else graph.domain(case.target)
        self.rows.append(
            {
                "protocol": case.protocol,
                "backbone": backbone.label,
                "objective": backbone.objective,
                "seed": seed,
                **{group: "+".join(domains) for group, domains in case.groups.items()},
                "method": entry.method,
                "label": entry.name,
                "oracle": entries.is_oracle(roles, case) or entries.is_oracle(seen, case),
            }
        )
