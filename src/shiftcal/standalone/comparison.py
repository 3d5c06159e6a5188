"""Fitting several methods on the user's outputs, and comparing them on data that none of them saw."""

from typing import Any

import torch

from shiftcal.calibrators import Calibrator
from shiftcal.calibrators.sampling import stratified_folds
from shiftcal.errors import InputError
from shiftcal.metrics.predictions import Predictions
from shiftcal.outputs import Outputs
from shiftcal.progress import log
from shiftcal.standalone.reading import Saved, read_saved

FOLDS = 3  # Without a test set, one of these is kept back from each labelled file.


def read_roles(
    files: dict[str, Any], classes: list[str] | None, methods: list[Calibrator]
) -> tuple[dict[str, list[Outputs]], list[str] | None]:
    """Each role's files, checked against each other and the methods' needs, and the classes' names if any has them."""
    saved: list[tuple[str, Saved]] = []
    for role, paths in files.items():
        for path in paths or []:
            saved.append((role, read_saved(path, classes, with_labels=role != "target")))
            classes = classes or saved[-1][1].classes
    first, widths = saved[0][1], {file.features.shape[1]: file.path for _, file in saved if file.features is not None}
    if len(widths) > 1:
        found = ", ".join(f"{path} has {width}" for width, path in widths.items())
        raise InputError(f"the files must come from one model, but their features differ: {found}.")
    for role, file in saved:
        if file.labels is None and role != "target":
            raise InputError(f'{file.path} has no "labels", which --{role} needs.')
        if (count := file.scores.shape[1]) != first.scores.shape[1]:
            raise InputError(f"{first.path} has {first.scores.shape[1]} classes, but {file.path} has {count}.")
        for method in methods:
            if method.uses_features and role in {"test", *method.needs, *method.optional} and file.features is None:
                raise InputError(f'{file.path} has no "features", which "{method.name}" needs.')
    roles = {role: [file.outputs for own, file in saved if own == role] for role in files}
    if not all(test.has_features for test in roles["test"]):  # A method that only prefers them must do without.
        roles = {role: [outputs.without_features() for outputs in sets] for role, sets in roles.items()}
    return roles, classes


def compare(
    methods: list[Calibrator], roles: dict[str, list[Outputs]], test: Outputs | None, seed: int
) -> dict[str, Predictions]:
    """Each method's predictions on held-out data. Afterwards every method is fitted on all of `roles`."""
    fit_on: dict[str, Any] = roles
    if test is None:
        generator, kept_back = torch.Generator().manual_seed(seed), []
        fit_on = roles | {"source": [], "calibration": []}
        for role in ("source", "calibration"):
            for domain in roles[role]:
                held, *rest = stratified_folds(domain.labels, FOLDS, generator)
                kept_back.append(domain[held])
                fit_on[role].append(domain[torch.cat(rest)])
        test = Outputs.concat(kept_back)
    predictions = {}
    for method in methods:
        log.info("fitting %s", method.name)
        predictions[method.name] = Predictions(method.fit(**fit_on).predict_proba(test), test.labels)
        if fit_on is not roles:
            method.fit(**roles)
    return predictions
