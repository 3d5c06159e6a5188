"""What differs between two runs of a study, from their published lineages."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from shiftcal.errors import InputError
from shiftcal.files import read_json
from shiftcal.report.lineage import FILE
from shiftcal.store.artefacts import FORMAT

Record = dict[str, Any]


def read_lineage(folder: Path, required: bool = True) -> Record:
    """Empty if it is not there and not required."""
    record = {}
    with suppress(FileNotFoundError, ValueError):
        record = read_json(folder / FILE)
    if required and not record:
        raise InputError(f"{folder} has no readable {FILE}. Run the study first; its target must have labels.")
    if record.get("format", 0) > FORMAT:
        raise InputError(f"{folder / FILE} was written by a newer shiftcal. Upgrade to read it.")
    return record


def other_run(name: str, folder: Path) -> Record:
    """From a folder of results, or from `folder` as it was at a git revision."""
    if Path(name).is_dir():
        return read_lineage(Path(name))
    shown = subprocess.run(["git", "show", "--end-of-options", f"{name}:./{folder / FILE}"], capture_output=True)
    if shown.returncode:
        raise InputError(f'"{name}" is neither a folder of results nor a git revision that has {folder / FILE}.')
    return json.loads(shown.stdout)


def between(old: Record, new: Record) -> list[str]:
    """The causes: settings, data and code."""
    lines = [f"setting {line}" for line in _changes(old["study"], new["study"])]
    for name in {**old["data"], **new["data"]}:
        if name not in old["data"] or name not in new["data"]:
            lines.append(f'data: "{name}" was {"added" if name in new["data"] else "removed"}')
        elif old["data"][name] != new["data"][name]:
            lines.append(f'data: the files of "{name}" differ')
    lines += [f"code: {name} differs" for name, value in new["code"].items() if old["code"].get(name, value) != value]
    return lines


def compared(old: Record, new: Record) -> list[str]:
    """The causes, then what no key covers, then the effect on the tables."""
    lines = between(old, new)
    setups = [{name: _values(record, name) for name in ("python", "device", "packages")} for record in (old, new)]
    lines += [f"environment: {line}" for line in _changes(setups[0], setups[1])]
    contents = {artefact["id"]: artefact["content"] for artefact in old["artefacts"]}
    remade = [each["id"] for each in new["artefacts"] if contents.get(each["id"], each["content"]) != each["content"]]
    lines += [f"same key, other bytes: {len(remade)} artefacts, from {remade[0]} on"] if remade else []
    before, after = dict(_cells(old)), dict(_cells(new))
    if moved := {cell: after[cell] - before[cell] for cell in after if before.get(cell, after[cell]) != after[cell]}:
        cell = max(moved, key=lambda cell: abs(moved[cell]))
        lines.append(f"tables: {len(moved)} cells differ; most, {cell}: {before[cell]:g} → {after[cell]:g}")
    return lines


def _values(record: Record, name: str) -> Any:
    values = [environment[name] for environment in record["environments"]]
    return {k: v for value in values for k, v in value.items()} if name == "packages" else sorted(set(values))


def _cells(record: Record) -> Iterator[tuple[str, float]]:
    for name, table in record["tables"].items():
        for block in table["blocks"]:
            for row, cells in block["rows"].items():
                pairs = zip(block["columns"], cells, strict=True)
                yield from ((f"{name} ({block['caption']}), {row}, {column}", c[0]) for column, c in pairs if c)


def _changes(old: Any, new: Any, place: str = "") -> Iterator[str]:
    old, new = _by_name(old), _by_name(new)
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            if key in old and key in new:
                yield from _changes(old[key], new[key], f"{place}{key}.")
            else:
                value = new.get(key, old.get(key))
                detail = "" if isinstance(value, dict) else f" ({json.dumps(value, ensure_ascii=False)})"
                yield f"{place}{key} was {'added' if key in new else 'removed'}{detail}"
    elif old != new:
        yield f"{place[:-1]}: {json.dumps(old, ensure_ascii=False)} → {json.dumps(new, ensure_ascii=False)}"


def _by_name(value: Any) -> Any:
    """A list of sections is compared by their names, so that adding one does not shift the rest."""
    keys = ("label", "name", "method", "architecture")
    if isinstance(value, list) and value and all(isinstance(item, dict) and any(map(item.get, keys)) for item in value):
        return {next(filter(None, map(item.get, keys))): item for item in value}
    return value
