"""The papers' printed figures beside ours.

printed.caligen.csv is from Leelar and Kull (ECML PKDD 2023), its supplement and its released results.
printed.ecl.csv is from Dong, Jiang and Yang (ICML 2026, arXiv 2605.21552v1).
"""

from pathlib import Path
from typing import Any

import pandas as pd

from shiftcal.claims.verdicts import Entries, first_entry
from shiftcal.report.pivot import AVERAGE

COLUMNS = [
    "table",
    "metric",
    "backbone",
    "network",
    "target",
    "method",
    "printed",
    "printed_std",
    "ours",
    "ours_std",
    "status",
]
METRICS = {"ECE": "ece", "Error": "error", "CwECE": "class_wise_ece", "ECE_KDE": "kde_ece"}
PARADIGMS = {"ece": "top_label", "class_wise_ece": "class_wise", "kde_ece": "canonical"}
CLASSES = {"Digit": 10, "PACS": 7, "ImageNet-Sketch": 1000}
METHODS = {
    **{"Uncalibrated": "uncalibrated", "TS Source": "ts_source", "TS Oracle": "ts_oracle", "TS": "ts", "CPCS": "cpcs"},
    **{"TransCal": "transcal", "HB-TL": "top_label_histogram", "Cluster NN": "cluster_nn", "Cluster LR": "cluster_lr"},
    **{"Cluster Ensemble": "cluster_ensemble", "CaliGen TS": "caligen_ts", "CaliGen Ensemble": "caligen_ensemble"},
    **{"Uncal": "uncalibrated", "Soft-ECE": "soft_ece", "DECE": "dece", "KDE": "kde", "DRL": "drl"},
    **{"PseudoCal": "pseudocal", "Oracle": "soft_ece_oracle"},
}
CALIGEN: dict[str, dict] = {
    "CaliGen": {"lacks": {"rho": 0, "hidden": []}},
    "CaliGen, rho=0": {"has": {"rho": 0}},
    "CaliGen, unmodified head": {"has": {"hidden": []}},
}


def printed(paper: str) -> pd.DataFrame:
    table = pd.read_csv(Path(__file__).with_name(f"printed.{paper}.csv"), dtype={"table": str})
    table = table[table["method"] != "dACC"].rename(columns={"network": "backbone"})
    # Averaged over K classes, class-wise ECE cannot exceed 2/K.
    impossible = (table["metric"] == "CwECE") & (table["mean"] > 200 / table["dataset"].map(CLASSES))
    return table.assign(impossible=impossible).fillna({"calibrated_on": "", "target": ""})


def beside_printed(spec: dict[str, Any], scores: pd.DataFrame, entries: Entries) -> pd.DataFrame:
    """A line for each printed cell that the study has a counterpart of. Figures are in per cent, and
    `network` is the paper's.

    `scores` has each line's `group` of targets.
    """
    table, lines = printed(spec["paper"]), []
    table, scores = table[table["dataset"] == spec["dataset"]], scores[scores["evaluated_on"] == "target"]
    scores = scores[scores["protocol"] == {"caligen": "generalization", "ecl": "adaptation"}[spec["paper"]]]
    value = "mean" if spec["paper"] == "caligen" else "full"
    for backbone, own in scores.groupby("backbone", sort=False):
        loss = "focal" if set(own["objective"]) == {"focal"} else "cross-entropy"
        ours = {
            key: 100 * part.groupby("group")[value].agg(["mean", "std"])
            for key, part in own.groupby(["label", "metric"])
        }
        groups = {spec["targets"].get(group, group).casefold(): group for group in own["group"].unique()}
        whole = set(table["target"].str.casefold()) - {"average"} <= set(
            groups
        )  # Else the averages are of other things.
        shown = {*groups, "average"} if whole else set(groups)
        for cell in table[table["backbone"] == spec["networks"].get(backbone, backbone)].to_dict("records"):
            metric, target = METRICS[cell["metric"]], cell["target"] or next(iter(groups))
            cells = ours.get((_label(cell, metric, spec["paper"], entries), metric))
            if cells is None or cell.get("loss", loss) != loss or target.casefold() not in shown:
                continue
            mean, std = (cells["mean"].mean(), None) if target == AVERAGE else cells.loc[groups[target.casefold()]]
            method = cell["method"] + " without source" * (cell.get("calibrated_on") == "calibration")
            status = _status(cell, mean, spec["same_settings"])
            where = cell["table"], metric, backbone, cell["backbone"], target, method
            lines.append((*where, cell["mean"], cell["std"], mean, std, status))
    return pd.DataFrame(lines, columns=COLUMNS)


def _status(cell: dict[str, Any], ours: float, same_settings: bool) -> str:
    if cell["impossible"]:
        return "impossible as printed"
    if not same_settings:
        return "not comparable"
    return "reproduced" if abs(ours - cell["mean"]) <= cell["std"] else "not reproduced"


def _label(cell: dict[str, Any], metric: str, paper: str, entries: Entries) -> str | None:
    alone, name = cell.get("calibrated_on") == "calibration", cell["method"]
    entries = {label: entry for label, entry in entries.items() if entry["without_source"] == alone}
    if name in CALIGEN:
        return first_entry({"method": "caligen", **CALIGEN[name]}, entries)
    if name == "ECL":
        wanted = {"method": "ecl_end_to_end", "has": {"paradigm": PARADIGMS[metric], "form": "mini_batch"}}
        return first_entry(wanted, entries) or first_entry({"method": f"ecl_{PARADIGMS[metric]}"}, entries)
    return first_entry({"method": "ts_source" if (paper, name) == ("ecl", "TS") else METHODS[name]}, entries)
