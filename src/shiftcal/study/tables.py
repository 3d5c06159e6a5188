"""The tables that a study asks for, checked against the scores that it will have."""

from typing import Any

from shiftcal.errors import InputError, unknown
from shiftcal.study.config import Study, Table, at

# Figures that compare methods: the metric that each is made from, and the labels that it compares against.
DERIVED = {
    "accuracy_change": ("error", ["uncalibrated"]),
    "improvement_ratio": ("ece", ["ts_source", "ts_oracle"]),
}


def planned_tables(study: Study, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    tables = study.tables or [
        table
        for metric in study.evaluation.metrics
        for table in (Table(name=metric, metric=metric), Table(name=f"{metric}-full", metric=metric, over="full"))
    ]
    scored = [row | {"evaluated_on": on} for row in rows for on in study.evaluation.evaluated_on if row[on]]
    for index, table in enumerate(tables):
        with at(f"tables[{index}]"):
            _check(table, study, scored)
    return [table.model_dump() for table in tables]


def _check(table: Table, study: Study, rows: list[dict[str, Any]]) -> None:
    metric, references = DERIVED.get(table.metric, (table.metric, []))
    if metric not in study.evaluation.metrics:
        known = unknown("metric", table.metric, [*study.evaluation.metrics, *DERIVED])
        raise InputError(f'the study does not score "{metric}". Add it to evaluation.metrics.' if references else known)
    for column, values in table.where.items():
        present = {str(row[column]) for row in rows}
        for value in (value for value in values if value not in present):
            raise InputError(unknown(column, value, present))
    shown = [row for row in rows if all(str(row[column]) in values for column, values in table.where.items())]
    if not shown:
        raise InputError("no score meets all the conditions under where. Loosen one.")
    labels = {(row["protocol"], row["label"]) for row in rows}
    for label in references:
        if any((row["protocol"], label) not in labels for row in shown):
            raise InputError(f'{table.metric} compares against "{label}". Add that method, with no other label.')
