"""The tables and figures that a study asks for, checked against the scores that it will have."""

from typing import Any

from shiftcal.errors import InputError, unknown
from shiftcal.study.config import Study, at
from shiftcal.study.layout import Figure, Table
from shiftcal.study.protocols import matching

Rows = list[dict[str, Any]]

# Figures that compare methods: the metric that each is made from, and the methods that it compares against.
DERIVED = {
    "accuracy_change": ("error", ["uncalibrated"]),
    "improvement_ratio": ("ece", ["ts_source", "ts_oracle"]),
}
DIAGNOSTIC = "diagnostics."
MOST_PANELS = 48


def planned_tables(study: Study, rows: Rows) -> list[dict[str, Any]]:
    tables = study.tables or [
        table
        for metric in study.evaluation.metrics
        for table in (Table(name=metric, metric=metric), Table(name=f"{metric}-full", metric=metric, over="full"))
    ]
    scored = [row | {"evaluated_on": on} for row in rows for on in study.evaluation.evaluated_on if row[on]]
    planned = []
    for index, table in enumerate(tables):
        with at(f"tables[{index}]"):
            where, shown = _chosen(table.where, scored)
            for metric in [table.metric] + ["accuracy_change"] * bool(table.accuracy_change_of):
                _check_metric(metric, study, scored, [scored[index] for index in shown])
            if table.accuracy_change_of not in {None, *(scored[index]["label"] for index in shown)}:
                raise InputError(f'accuracy_change_of is "{table.accuracy_change_of}", which the table does not show.')
        planned.append(table.model_dump() | {"where": where})
    return planned


def target_groups(study: Study, rows: Rows) -> dict[str, str]:
    """The group of each target that is in one, in the order of the groups."""
    groups: dict[str, str] = {}
    with at("target_groups"):
        for group, patterns in study.target_groups.items():
            for target in matching(patterns, dict.fromkeys(row["target"] for row in rows), "target"):
                if groups.setdefault(target, group) != group:
                    raise InputError(f'"{target}" is in both "{groups[target]}" and "{group}". Leave it in one.')
    return groups


def figure_rows(figure: Figure, study: Study, rows: Rows, entries: dict[str, Any], classes: int) -> dict[int, dict]:
    """What the figure must know of each row that it shows, by the row's number."""
    if "target" not in study.evaluation.evaluated_on:
        raise InputError("figures show the target. Add it to evaluation.evaluated_on.")
    if figure.kind == "simplex" and classes != 3:
        raise InputError(f"a simplex figure needs 3 classes, but the data has {classes}. Use class_wise.")
    groups, shown = target_groups(study, rows), {}
    for index in _chosen(figure.where, [row | {"evaluated_on": "target"} for row in rows])[1]:
        row = rows[index]
        shown[index] = {"label": row["label"] + " †" * row["oracle"], "backbone": row["backbone"]}
        shown[index]["target"] = groups.get(row["target"], row["target"])
        if figure.kind == "sweep":
            shown[index]["x"] = value = entries[row["label"]]["settings"].get(figure.setting)
            if not isinstance(value, int | float):
                raise InputError(f'"{row["label"]}" has no one number for {figure.setting}. Leave it out with where.')
    if len({rows[index]["protocol"] for index in shown}) > 1:
        raise InputError("it would mix the two protocols. Choose one with where.")
    if figure.kind != "sweep" and len({row["backbone"] for row in shown.values()}) > 1:
        raise InputError("it would mix backbones. Choose one with where.")
    if figure.kind != "sweep" and len({(row["label"], row["target"]) for row in shown.values()}) > MOST_PANELS:
        raise InputError(f"it would have over {MOST_PANELS} panels. Choose labels or targets with where.")
    return shown


def _chosen(where: dict[Any, list[str]], rows: Rows) -> tuple[dict[str, list[str]], list[int]]:
    """The conditions with their patterns spelt out, and the rows that meet them."""
    where = {c: matching(values, dict.fromkeys(str(row[c]) for row in rows), c) for c, values in where.items()}
    shown = [index for index, row in enumerate(rows) if all(str(row[c]) in values for c, values in where.items())]
    if not shown:
        raise InputError("no score meets all the conditions under where. Loosen one.")
    return where, shown


def _check_metric(name: str, study: Study, rows: Rows, shown: Rows) -> None:
    metric, references = DERIVED.get(name, (name, []))
    if metric not in study.evaluation.metrics and not metric.startswith(DIAGNOSTIC):
        known = unknown("metric", name, [*study.evaluation.metrics, *DERIVED])
        raise InputError(f'the study does not score "{metric}". Add it to evaluation.metrics.' if references else known)
    methods = {(row["protocol"], row["method"]) for row in rows}
    for method in references:
        if any((row["protocol"], method) not in methods for row in shown):
            raise InputError(f'{name} compares against "{method}". Add that method.')
