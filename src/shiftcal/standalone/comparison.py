"""Fitting several methods on the user's outputs, and comparing them on data that none of them saw."""

from typing import Any

import torch

from shiftcal.calibrators import Calibrator
from shiftcal.calibrators.sampling import stratified_folds
from shiftcal.metrics.predictions import Predictions
from shiftcal.outputs import Outputs
from shiftcal.progress import log

FOLDS = 3  # Without a test set, one of these is kept back from each labelled file.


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
