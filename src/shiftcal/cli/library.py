"""The commands that put the library to work on the user's own files."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from shiftcal.errors import InputError
from shiftcal.files import write_atomically, write_json
from shiftcal.progress import show_progress

if TYPE_CHECKING:
    from shiftcal.calibrators import Calibrator

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Force = Annotated[bool, Option("--force", help="Replace files that exist.")]
Bins = Annotated[int, Option(min=1, max=1000, help="Bins of confidence.")]
Classes = Annotated[str | None, Option(help="Class names in column order, with commas, for files that have none.")]


def methods() -> None:
    """List every method, with the data it needs and its source."""
    from rich.console import Console
    from rich.table import Table

    from shiftcal.calibrators import CALIBRATORS
    from shiftcal.models.objectives import OBJECTIVES

    console = Console(markup=False, width=None if sys.stdout.isatty() else 200)
    for title, registry in (("Calibrators", CALIBRATORS), ("Training objectives, for studies", OBJECTIVES)):
        table = Table("name", "needs (uses if present)", "source", title=title, title_justify="left", box=None)
        table.columns[0].no_wrap = True
        for name, method in registry.items():
            needs = ", ".join(sorted(method.needs) + [f"({role})" for role in sorted(method.optional)])
            needs = needs if method.needs else " or ".join(sorted(method.optional, reverse=True)) or "nothing"
            needs += "; features" * getattr(method, "uses_features", False)
            table.add_row(name, needs + "; (features)" * getattr(method, "prefers_features", False), method.citation)
        console.print(table, "")


def calibrate(
    source: Annotated[list[Path] | None, Option(help="Labelled outputs that the model did not train on.")] = None,
    calibration: Annotated[list[Path] | None, Option(help="Labelled outputs of another domain.")] = None,
    target: Annotated[list[Path] | None, Option(help="Outputs where it will be used. Labels are not used.")] = None,
    train: Annotated[list[Path] | None, Option(help="Labelled outputs of the model's training data.")] = None,
    test: Annotated[Path | None, Option(help="Labelled outputs to compare on, in place of a held-out third.")] = None,
    method: Annotated[list[str] | None, Option("--method", "-m", help="A method to fit.  [default: auto]")] = None,
    setting: Annotated[list[str] | None, Option("--set", help="METHOD.SETTING=VALUE")] = None,
    out: Annotated[Path, Option("--out", "-o", help="The folder for the calibrators and the diagram.")] = Path(
        "calibrated"
    ),
    classes: Classes = None,
    bins: Bins = 15,
    seed: Annotated[int, Option(min=0, max=2**32 - 1)] = 0,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Fit calibrators on saved outputs, compare them, and save them. Repeat an option for more files or methods."""
    from shiftcal.calibrators import CALIBRATORS
    from shiftcal.report.reliability import reliability_diagrams
    from shiftcal.standalone.assessment import as_text, assess
    from shiftcal.standalone.comparison import compare, read_roles

    if not source and not calibration:
        raise InputError("name the labelled outputs to learn from, with --source or --calibration.")
    names = list(dict.fromkeys(["uncalibrated", *(method or ["auto"])]))
    settings = _settings(setting or [], names)
    chosen = [CALIBRATORS.create(CALIBRATORS.adopt(name), **{"seed": seed} | settings[name]) for name in names]
    files = {"source": source, "calibration": calibration, "target": target, "train": train, "test": test and [test]}
    for fitted in chosen:
        for role in sorted(str(role) for role in fitted.needs if not files.get(role)):
            remedy = f"Add --{role} FILE." if role in files else "Use it in a study or from Python."
            raise InputError(f'"{fitted.name}" needs {role} data. {remedy}')
    if test and any(test.resolve() == path.resolve() for path in (source or []) + (calibration or []) + (train or [])):
        raise InputError(f"{test} would be both learned from and tested on. Leave out --test to hold out a part.")
    saves = {fitted.name: out / f"{fitted.name.replace(':', '.')}.safetensors" for fitted in chosen[1:]}
    _refuse_to_replace([*saves.values(), out / "reliability.png", out / "comparison.json"], force)

    roles, known = read_roles(files, _split(classes), chosen)
    tests = roles.pop("test")

    show_progress()
    predictions = compare(chosen, roles, tests[0] if tests else None, seed)
    where = str(test) if test else "a third of the labelled files, held out"
    results = {name: assess(each, bins, seed) for name, each in predictions.items()}
    for fitted in chosen[1:]:
        vars(fitted)["classes_"] = known
        fitted.save(saves[fitted.name])
        results[fitted.name] |= {"diagnostics": fitted.diagnostics_, "calibrator": str(saves[fitted.name])}
    report = {"format": 1, "compared_on": where, "methods": results}
    write_atomically(out / "reliability.png", reliability_diagrams(predictions, bins, f"On {where}"))
    write_json(out / "comparison.json", report)
    if as_json:
        print(json.dumps(report, indent=1))
        return
    adapted = {m.name for m in chosen if not test and ("target" in m.needs or "estimated_accuracy" in m.diagnostics_)}
    rows = {name + " *" * (name in adapted): result for name, result in results.items()}
    print(f"Compared on {where} ({results['uncalibrated']['n']} samples).\n\n{as_text(rows)}")
    if adapted:
        print("* Adapted to the target, and these samples are not from it. To judge it, add --test with some that are.")
    for fitted in (m for m in chosen if "estimated_accuracy" in m.diagnostics_):
        print(f"{fitted.name} puts the accuracy on the target at {fitted.diagnostics_['estimated_accuracy']:.1%}.")
    for fitted, name in ((m, name) for m in chosen for name, value in m.diagnostics_.items() if value is True):
        print(f"Note: {fitted.name} reports {name}.")
    print("\nSaved", *saves.values(), out / "reliability.png", out / "comparison.json", sep="\n  ")


def apply(
    calibrator: Annotated[Path, Argument(help="A file that `calibrate` or a study saved.")],
    file: Annotated[Path, Argument(help="The outputs to calibrate.")],
    out: Annotated[Path | None, Option("--out", "-o", help="A .csv, .parquet, .npz or .safetensors to write.")] = None,
    method: Annotated[str | None, Option("--method", "-m", help="module:Class, if the method is your own.")] = None,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Calibrate new outputs. Prints CSV unless told otherwise."""
    from shiftcal.calibrators import CALIBRATORS, load
    from shiftcal.report.spreadsheet import spreadsheet
    from shiftcal.standalone.reading import read_saved
    from shiftcal.standalone.writing import prediction_table, write_probabilities

    _refuse_to_replace([out] if out else [], force)
    if method:
        CALIBRATORS.adopt(method)
    fitted: Calibrator = load(calibrator)
    saved = read_saved(file, fitted.state.get("classes_"))
    if fitted.reads_features and saved.features is None:
        raise InputError(f'{file} has no "features", which {calibrator} was fitted on. Add them, or fit without.')
    try:
        probs = fitted.predict_proba(saved.outputs).numpy()
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    if out:
        write_probabilities(out, probs, saved.classes, saved.labels)
    if as_json:
        result = {"method": fitted.name, "n": len(probs), "classes": saved.classes}
        print(json.dumps(result | ({"written": str(out)} if out else {"probs": probs.tolist()})))
    elif out:
        print(f"Wrote {len(probs)} rows to {out}.")
    else:
        print(spreadsheet(prediction_table(probs, saved.classes, saved.labels)), end="")


def evaluate(
    file: Annotated[Path, Argument(help="Logits or probabilities, with labels.")],
    diagram: Annotated[Path | None, Option(help="A .png, .svg or .pdf for the reliability diagram.")] = None,
    classes: Classes = None,
    bins: Bins = 15,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Score saved outputs, with intervals and the noise floor."""
    from shiftcal.metrics.predictions import Predictions
    from shiftcal.standalone.assessment import as_text, assess
    from shiftcal.standalone.reading import read_saved

    _refuse_to_replace([diagram] if diagram else [], force)
    if diagram and diagram.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{diagram} must end in .png, .svg or .pdf.")
    saved = read_saved(file, _split(classes))
    if saved.labels is None:
        raise InputError(f'{file} has no "labels", so there is nothing to score against.')
    predictions = Predictions(saved.probs, saved.labels)
    result = assess(predictions, bins)
    if diagram:
        from shiftcal.report.reliability import reliability_diagrams

        write_atomically(diagram, reliability_diagrams({file.name: predictions}, bins, "", diagram.suffix[1:].lower()))
    print(json.dumps(result, indent=1) if as_json else as_text({f"{len(predictions)} samples": result}))


def _split(classes: str | None) -> list[str] | None:
    return [name.strip() for name in classes.split(",")] if classes else None


def _settings(assignments: list[str], names: list[str]) -> dict[str, dict[str, Any]]:
    from ruamel.yaml import YAML, YAMLError

    settings: dict[str, dict[str, Any]] = {name: {} for name in names}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        name, _, setting = key.rpartition(".")
        if name not in settings or not equals:
            raise InputError(f'--set "{assignment}" must be METHOD.SETTING=VALUE, for one of {", ".join(names[1:])}.')
        try:
            settings[name][setting] = YAML(typ="safe").load(value)
        except YAMLError:
            raise InputError(f'--set "{assignment}": write the value as in YAML, such as 0.5 or [64, 32].') from None
    return settings


def _refuse_to_replace(paths: list[Path], force: bool) -> None:
    for path in (path for path in paths if path.exists() and not force):
        raise InputError(f"{path} exists. Write elsewhere, or add --force to replace it.")
