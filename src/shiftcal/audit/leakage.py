"""Proof, from the hash of each image's pixels, that no evaluated target image was trained on or fitted on."""

from functools import cache

import numpy as np
from safetensors.numpy import load_file

from shiftcal.audit.findings import Link
from shiftcal.datasets.splits import HALVES
from shiftcal.paths import STORE
from shiftcal.study.plan import Plan


def check(link: Link, plan: Plan, sound: set[str]) -> None:
    @cache
    def identities(features: str, part: str) -> np.ndarray:
        return np.load(STORE / features / ("small" if part in HALVES else part) / "identities.npy")

    @cache
    def shared(target: str, features: str, part: str) -> np.ndarray:
        return np.isin(identities(target, "large"), identities(features, part))

    inventory = plan.product.settings["inventory"]
    for index, row in enumerate(plan.product.settings["rows"]):
        scores = plan.artefacts[plan.product.inputs[str(index)]]
        features = {name.removeprefix("features/"): i for name, i in scores.inputs.items() if name != "fit"}
        if "target" not in scores.settings["evaluated_on"]:
            link.skip("rows that score no target")
            continue
        if scores.inputs[f"features/{row['target']}"].startswith("imports/") and not inventory["width"]:
            link.skip("cached logits alone do not tell which samples are the same")
            continue
        if not sound >= {scores.id, *features.values()}:
            link.skip("rows whose features or scores are not in this store, or are damaged")
            continue
        evaluated, fit = load_file(STORE / scores.id / "samples.safetensors")["target.rows"], scores.inputs["fit"]
        settings = plan.artefacts[fit].settings
        backbone = plan.artefacts.get(settings["backbone"])  # None for the user's own model.
        learners = {"its fit": settings["roles"], "its backbone": backbone.settings["roles"] if backbone else {}}
        if not backbone:
            learners["its backbone"] = {"train": [(domain, "large") for domain in scores.settings["domains"]["source"]]}
        leaks = [
            f'{row["label"]} on "{row["target"]}": {count} evaluated images were given to {learner}, as "{role}"'
            for learner, roles in learners.items()
            for role, parts in roles.items()
            for domain, part in parts
            if not (row["oracle"] and (domain, part) == (row["target"], "large"))
            and (count := int(shared(features[row["target"]], features[domain], part)[evaluated].sum()))
        ]
        link.check("; ".join(leaks))
