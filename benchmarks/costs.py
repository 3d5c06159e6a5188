"""Each paper study's disk and a rough count of its GPU hours, from its plan. docs/experiments.md has the method."""

import math
from functools import cache
from pathlib import Path

import torch
from torch.utils.flop_counter import FlopCounterMode

from shiftcal.models.networks import new_network
from shiftcal.study.config import read_study
from shiftcal.study.inventory import Domain, Inventory
from shiftcal.study.planner import Planner

FLOPS, LEAST_STEP, HEAD_STEP = 30e12, 0.01, 0.001  # Assumed, not measured: FLOP/s, and seconds.
PASSES = {"ecl_end_to_end": 7, "drl": 6}  # Forward passes' worth of work for each training image. Otherwise 3.


@cache
def forward_flops(architecture, size):
    network = new_network(architecture, 2, size).eval()
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, size, size, 3))
    return counter.get_total_flops()


def seconds(artefact, plan, images):
    settings = artefact.settings
    if artefact.stage == "backbones":
        recipe, size = settings["recipe"], settings["image_size"]
        work = recipe["batch_size"] * PASSES.get(settings["objective"], 3) * forward_flops(recipe["architecture"], size)
        steps = math.ceil(sum(images(*part) for part in settings["roles"]["train"]) / recipe["batch_size"])
        return recipe["epochs"] * steps * max(work / FLOPS, LEAST_STEP)
    if artefact.stage == "features":
        backbone = plan.artefacts[artefact.inputs["backbone"]].settings
        count = images(settings["domain"], "large") + images(settings["domain"], "small")
        return count * forward_flops(backbone["recipe"]["architecture"], backbone["image_size"]) / FLOPS
    if settings.get("method") == "caligen":
        own, samples = settings["settings"], sum(images(*p) for parts in settings["roles"].values() for p in parts)
        passes = 0.8 + (own["folds"] - 1) * isinstance(own["rho"], list)
        return own["max_epochs"] * passes * samples / own["batch_size"] * HEAD_STEP
    return 0


def costs(path):
    study = read_study(path)
    dataset, sizes = study.data.named, study.data.named.official_sizes
    inventory = Inventory(list(map(str, range(dataset.classes))), {name: Domain(n) for name, n in sizes.items()})
    plan = Planner(study, inventory).plan(from_features=False)

    def images(domain, part):
        return sizes[domain] * {"large": 1 - study.split.small, "small": study.split.small}.get(
            part, study.split.small / 2
        )

    gigabytes = [
        2 * sum(download.megabytes for download in dataset.downloads) / 1e3,
        3 * sum(sizes.values()) * study.data.image_size**2 / 1e9,
        sum(artefact.size for artefact in plan.artefacts.values()) / 1e9,
    ]
    backbones = sum(artefact.stage == "backbones" for artefact in plan.artefacts.values())
    hours = sum(seconds(artefact, plan, images) for artefact in plan.artefacts.values()) / 3600
    return [backbones, *(f"{float(f'{value:.2g}'):,g}" for value in (*gigabytes, hours))]


if __name__ == "__main__":
    print("| study | backbones | data GB | scratch GB | store GB | GPU hours |\n|---|---:|---:|---:|---:|---:|")
    for path in sorted(Path("config/studies").glob("*.yaml")):
        if not path.stem.startswith(("dev-", "dvc", "ecl-simulation", "held-out-")) and not path.stem.endswith("-cpu"):
            print(f"| `{path.stem}` | {' | '.join(map(str, costs(path)))} |", flush=True)
