"""All that made each cell of each table, in one file that is published with the results.

`artefacts` is a list, and all else refers to an artefact or an environment by its place in a list.
"""

from collections.abc import Iterable
from typing import Any

from shiftcal.report.pivot import Table
from shiftcal.store.artefacts import FORMAT, content, read_manifest
from shiftcal.store.keys import STAGE_CODE, fingerprint

FILE = "lineage.json"
ROW = ("label", "seed", "source", "calibration", "target")
TERSE = ("scores", "figures", "probes")  # Their settings are the study's own.


def lineage(settings: dict[str, Any], inputs: dict[str, str], tables: dict[str, Table]) -> dict[str, Any]:
    artefacts: list[dict[str, Any]] = []
    environments: list[dict[str, Any]] = []
    places: dict[str, int] = {}
    code = {module: fingerprint(module) for module in STAGE_CODE["tables"]}

    def place(artefact_id: str, known_content: str = "") -> int:
        if artefact_id not in places:
            record: dict[str, Any] = {"id": artefact_id, "content": known_content[:16], "inputs": []}
            if manifest := read_manifest(artefact_id):  # Absent, above the features, if only those were pulled.
                code.update(manifest["code"])
                environment = {name: value for name, value in manifest["environment"].items() if name != "finished"}
                environments.extend([environment] * (environment not in environments))
                record |= {
                    "content": content(manifest)[:16],
                    "inputs": sorted({place(each["id"], each["content"]) for each in manifest["inputs"].values()}),
                    "seconds": manifest["seconds"],
                    "environment": environments.index(environment),
                }
                if not artefact_id.startswith(TERSE):
                    record["settings"] = {
                        k: v for k, v in manifest["settings"].items() if k not in ("classes", "backbone")
                    }
            places[artefact_id] = len(artefacts)
            artefacts.append(record)
        return places[artefact_id]

    scores = {name: place(artefact_id) for name, artefact_id in inputs.items()}
    return {
        "format": FORMAT,
        "study": settings["study"],
        "data": {name: domain["checksum"] for name, domain in settings["inventory"]["domains"].items()}
        | {f"the checkpoint of {name}": checksum for name, checksum in settings["inventory"]["checkpoints"].items()},
        "code": dict(sorted(code.items())),
        "row_columns": ["scores", *ROW],
        "rows": [[scores[str(index)], *map(row.get, ROW)] for index, row in enumerate(settings["rows"])],
        "tables": {name: _cells(table) for name, table in tables.items()},
        "artefacts": artefacts,
        "environments": environments,
    }


def behind(record: dict[str, Any], rows: Iterable[int]) -> list[dict[str, Any]]:
    """The artefacts behind these rows, each before its inputs."""
    found, waiting = set(), [record["rows"][row][0] for row in rows]
    while waiting:
        if (place := waiting.pop()) not in found:
            found.add(place)
            waiting += record["artefacts"][place]["inputs"]
    return [record["artefacts"][place] for place in sorted(found, reverse=True)]


def _cells(table: Table) -> dict[str, Any]:
    """Each cell is its mean, and the rows that it is made from."""
    blocks = [
        {
            "caption": block.caption,
            "columns": block.columns,
            "rows": {name: [cell and [round(cell.mean, 4), cell.rows] for cell in cells] for name, cells in block.rows},
        }
        for block in table.blocks
    ]
    return {"title": table.title, "blocks": blocks}
