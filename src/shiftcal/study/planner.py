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
from shiftcal.study.graph import Graph, Model
from shiftcal.study.inventory import Inventory, recorded_inventory, take_inventory, user_files
from shiftcal.study.plan import Plan
from shiftcal.study.protocols import Case
from shiftcal.study.resolve import resolve
from shiftcal.study.tables import figure_rows, planned_tables, target_groups

MOST_PROBES = 24


def plan_study(path: Path, from_features: bool = False, recorded: bool = False) -> Plan:
    """Everything that can be refused without decoding an image is refused here.

    `recorded` plans every stage, but on the data as the published results describe it.
    """
    study = read_study(path)
    try:
        return Planner(study, (recorded_inventory if from_features or recorded else take_inventory)(study)).plan(
            from_features
        )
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
        self.probed: dict[tuple[str, str], tuple[Model, Case]] = {}  # The first of each backbone on each target.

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

        settings = {"study": study.record, "inventory": asdict(self.inventory), "rows": self.rows}
        if self.scored:
            graph.finish("tables", "tables", settings | self.plan_report(), self.results)
        elif from_features or study.tables or study.figures:
            raise Misplaced("data", "the target has no labels, so neither tables nor --from-features can be used.")
        else:
            graph.finish("predictions", "predict", settings, self.results)
        if from_features:
            graph.grouping.start_from_features()
        jobs, files = graph.grouping.jobs(study.name), user_files(study, self.inventory)
        own_methods = [entry.method for entry in study.methods if ":" in entry.method]
        where = files, str(scratch()), study.data.dataset or "", self.inventory.downloads
        return Plan(study.name, graph.artefacts, jobs, self.resolved["code"], own_methods, *where)

    def plan_report(self) -> dict[str, Any]:
        """Add the figures and probes, and return what the tables must know beside the study itself."""
        study, graph = self.study, self.graph
        described = {
            entry.name: {"method": entry.method, "settings": method["settings"]}
            | {"without_source": not entry.roles.get(Role.SOURCE, True)}
            for entry, method in zip(study.methods, self.resolved["methods"], strict=True)
        }
        for index, figure in enumerate(study.figures):
            with at(f"figures[{index}]"):
                rows = figure_rows(figure, study, self.rows, described, graph.classes)
            inputs = {}
            for place, row in enumerate(rows):
                scores = graph.artefacts[self.results[str(row)]]
                inputs[f"scores/{place}"] = scores.id
                if figure.kind != "sweep":
                    inputs[f"fit/{place}"] = scores.inputs["fit"]
                    inputs[f"features/{place}"] = scores.inputs[f"features/{self.rows[row]['target']}"]
            settings: dict[str, Any] = {"kind": figure.kind, "setting": figure.setting, "rows": list(rows.values())}
            settings |= {"bins": study.evaluation.bins, "notes": study.notes}
            self.results[f"figures/{figure.name}"] = graph.extra("figures", figure.name, settings, inputs)

        probed = self.probed if any(entry.method.startswith("ecl_") for entry in study.methods) else {}
        for index, (model, case) in enumerate(probed.values()):
            inputs = {f"source/{domain}": graph.outputs(model, domain) for domain in case.source}
            inputs["target"] = graph.outputs(model, case.target)
            self.results[f"probes/{index}"] = graph.extra("probes", f"{model.name}-on-{case.target}", {}, inputs)

        sizes = {name: domain.images for name, domain in self.inventory.domains.items()}
        official = bool(study.data.named and sizes == study.data.named.official_sizes)
        return {
            "tables": planned_tables(study, self.rows),
            "groups": target_groups(study, self.rows),
            "entries": described,
            "probes": [model.label for model, _ in probed.values()],
            "as_published": bool(study.published and study.published.same_settings and official),
        }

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
        if case.protocol == "adaptation" and backbone.width and not method["trains"] and len(self.probed) < MOST_PROBES:
            self.probed.setdefault((backbone.label, case.target), (backbone, case))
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
