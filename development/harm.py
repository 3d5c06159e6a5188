"""`auto` against `ts_source` where there is little or nothing to adapt to, on the features of finished studies.

`python development/harm.py STUDY…` takes their names, and prints each scenario's mean ECE in per cent.
"""

import sys
from collections import defaultdict

import numpy as np
import torch
from tasks import is_mild, shuffled, skewed

from shiftcal import Outputs, calibrator, metrics
from shiftcal.paths import STATE, STORE
from shiftcal.stages.fits import read_outputs
from shiftcal.study.plan import Plan

REPEATS = 3


def combinations(study):
    plan = Plan.load(STATE / "plans" / f"{study}.json")
    for index, row in enumerate(plan.product.settings["rows"]):
        if row["method"] == "uncalibrated":
            scores = plan.artefacts[plan.product.inputs[str(index)]]

            def read(group, part, scores=scores):
                folders = (STORE / scores.inputs[f"features/{domain}"] for domain in scores.settings["domains"][group])
                return [read_outputs(folder / part, labelled=True) for folder in folders]

            sets = Outputs.concat(read("source", "small")), read("calibration", "small")
            yield row, *sets, *read("target", "small"), *read("target", "large")


def uneven_halves(outputs, rng):
    """A target and a test set whose class frequencies are one draw from a Dirichlet(0.5)."""
    kept = skewed(outputs, 0.5, rng)
    return kept[::2], kept[1::2]


def scenarios(study, rng):
    """Each scenario's name, its roles and its test set."""
    seen = set()
    for row, source, calibration, target, test in combinations(study):
        mild = is_mild(source, test)
        if row["protocol"] == "adaptation":
            few = shuffled(target, rng)[:100]
            yield f"{'mild' if mild else 'larger'} shift, 100 target samples", {"source": source, "target": few}, test
            if mild:
                yield "mild shift", {"source": source, "target": target}, test
            unlabelled, scored = uneven_halves(shuffled(test, rng), rng)
            name = f"{'mild' if mild else 'larger'} shift and new class frequencies"
            yield name, {"source": source, "target": unlabelled}, scored
        elif mild:
            yield "generalization, mild shift", {"source": source, "calibration": calibration}, test
        if (key := (row["protocol"], row["source"], row["calibration"])) not in seen:
            seen.add(key)
            for _ in range(1 if calibration else REPEATS):  # The held-out source stands in for the target.
                mixed = shuffled(source, rng)
                known, rest = mixed[::2], mixed[1::2]
                if calibration:
                    yield "generalization, no shift", {"source": known, "calibration": calibration}, rest
                    continue
                yield "no shift", {"source": known, "target": rest[::2]}, rest[1::2]
                yield "no shift, 100 target samples", {"source": known, "target": rest[::2][:100]}, rest[1::2]
                unlabelled, scored = uneven_halves(rest, rng)
                yield "new class frequencies alone", {"source": known, "target": unlabelled}, scored


if __name__ == "__main__":
    torch.set_num_threads(1)
    results = defaultdict(list)
    for study in sys.argv[1:]:
        for name, roles, test in scenarios(study, np.random.default_rng(0)):
            fits = (calibrator(method).fit(**roles) for method in ("ts_source", "auto"))
            results[name].append([100 * metrics.ece(fit.predict_proba(test), test.labels) for fit in fits])
    print("| scenario | cases | `ts_source` | `auto` | worst case, points above |\n|---|---:|---:|---:|---:|")
    for name, pairs in sorted(results.items()):
        plain, auto = np.array(pairs).T
        print(f"| {name} | {len(pairs)} | {plain.mean():.2f} | {auto.mean():.2f} | {(auto - plain).max():.1f} |")
