"""Every shipped study plans as it should, and runs to its tables on a miniature copy of its data."""

from dataclasses import fields
from pathlib import Path

import miniatures
import numpy as np
import pytest
import torch
from projects import ROOT, STUDY, run_here
from ruamel.yaml import YAML

from shiftcal.calibrators import CALIBRATORS
from shiftcal.datasets.splits import in_half
from shiftcal.models.images import Images
from shiftcal.models.objectives import OBJECTIVES
from shiftcal.models.recipe import Recipe
from shiftcal.models.training import new_model, train
from shiftcal.paths import STORE
from shiftcal.roles import Role
from shiftcal.study.config import read_study

STUDIES = {path.stem: path for path in sorted(ROOT.glob("config/studies/*.yaml")) if path.stem != "dvc"}
# Combinations, and backbones: networks × objectives × seeds × sets of sources.
PAPERS = {
    "office-home": (12, 2 * 4),
    "office-home-focal": (12, 4),
    "office-home-ablations": (12, 4),
    "office-home-retraining": (12, 4 + 12),
    "domainnet": (60, 15),
    "domainnet-rho": (60, 15),
    "cifar10c": (76, 1),
    "ecl-simulation": (2, 5 * 10 * 2),
    "ecl-digits": (3, 3 * 8 * 10 * 3),
    "ecl-pacs": (4, 3 * 8 * 10 * 4),
    "ecl-imagenet-sketch": (1, 3 * 8 * 10),
    "ecl-ablations": (3, 3 * 11 * 5 * 3),
}
QUICK = {"epochs": 1, "max_epochs": 1, "search_epochs": 1, "max_iterations": 2, "warmup_steps": 0, "folds": 2}


def slow_unless(names, *quick):
    return [pytest.param(name, marks=() if name in quick else pytest.mark.slow) for name in names]


@pytest.mark.parametrize("name", slow_unless(PAPERS, "office-home-retraining", "domainnet", "cifar10c", "ecl-digits"))
def test_a_paper_study_dry_runs_with_its_combinations_and_backbones(name, workspace, shiftcal):
    if name == "ecl-imagenet-sketch":
        miniatures.imagenet(workspace / "data/imagenet-sketch")
        (workspace / "data/imagenet-sketch/archives").mkdir()
        (workspace / "data/imagenet-sketch/sketch").rename(workspace / "not downloaded")
    assert "{} combinations, {} backbones".format(*PAPERS[name]) in shiftcal("run", STUDIES[name], "--dry-run")


@pytest.mark.parametrize("name", slow_unless(STUDIES, "office-home-ablations", "ecl-simulation"))
def test_a_study_runs_to_its_tables_on_a_miniature_copy(name, workspace):
    """All is the study's own but the networks' size, the epochs and the seeds."""
    study = YAML(typ="safe").load(STUDIES[name])
    dataset = study["data"].get("dataset", name.removeprefix("held-out-"))
    miniatures.WRITERS.get(dataset, Path)(workspace / "data" / dataset)
    study["data"] |= {"image_size": 16} | ({"most_images": {"*": 40}} if dataset == "pip-digits" else {})
    study["backbones"] = study.get("backbones", [])[: 2 if "retrain" in name else 1]
    for backbone in study["backbones"]:
        backbone |= {"architecture": "mlp" if dataset == "simulation" else "lenet5", "pretrained": False, "epochs": 1}
        backbone |= {"batch_size": 4 if dataset != "simulation" else 100, "learning_rate": 0.01}
    study["methods"] = [{"method": entry} if isinstance(entry, str) else entry for entry in study["methods"]]
    for entry in study["methods"]:
        known = {field.name for field in fields({**CALIBRATORS, **OBJECTIVES}[entry["method"]])}
        entry["settings"] = entry.get("settings", {}) | {key: value for key, value in QUICK.items() if key in known}
        if entry["settings"].get("hidden", "hidden" in known):
            entry["settings"]["hidden"] = [4]
        if entry["method"] == "pseudocal":  # A network that has learned nothing gives it no pairs to blend.
            entry |= {"method": "ts_source", "label": entry.get("label", "pseudocal")}
    run_here(**dict.fromkeys(STUDY) | study | {"name": name, "seeds": [0]})

    published = workspace / "results" / name
    assert {path.stem for path in published.glob("tables/*.tex")} == {table["name"] for table in study["tables"]}
    assert {path.stem for path in published.glob("figures/*")} == {each["name"] for each in study.get("figures", [])}
    assert "nan" not in (published / "summary.txt").read_text().split()
    if "published" in study:
        statuses = {line.rpartition(",")[2] for line in (published / "printed.csv").read_text().splitlines()[1:]}
        assert "not comparable" in statuses  # A miniature is not the paper's data, whatever the study says.
        assert not {"reproduced", "not reproduced"} & statuses


ARCHITECTURES = sorted(
    {(b.architecture, s.data.image_size) for s in map(read_study, STUDIES.values()) for b in s.backbones}, reverse=True
)


@pytest.mark.parametrize("name", slow_unless(dict(ARCHITECTURES), "mlp", "lenet5", "resnet20", "densenet40"))
def test_every_architecture_takes_a_training_step(name, tmp_path):
    size, rng = min(64, dict(ARCHITECTURES)[name]), np.random.default_rng(0)
    pixels = rng.integers(256, size=(4, 1, 1, 2) if name == "mlp" else (4, size, size, 3), dtype=np.uint8)
    recipe, objective = Recipe(architecture=name, epochs=1), OBJECTIVES.create("cross_entropy")
    model = new_model(recipe, objective, 3, size, {})
    first = next(weight for weight in model.parameters() if weight.ndim > 1)
    before = first.detach().clone()
    data = dict.fromkeys([Role.TRAIN, Role.SOURCE], Images([(pixels, np.arange(4))], np.arange(4) % 3))
    assert train(model, recipe, objective, data, 0, tmp_path / "checkpoint").step == 1
    assert not torch.equal(first, before)


@pytest.mark.parametrize(("name", "millions"), [("resnet20", 0.27), ("densenet40", 1.02)])
def test_the_small_networks_have_the_sizes_that_their_papers_give(name, millions):
    model = new_model(Recipe(architecture=name), OBJECTIVES.create("cross_entropy"), 10, 32, {})
    assert sum(weight.numel() for weight in model.parameters()) / 1e6 == pytest.approx(millions, abs=0.005)


def test_a_retrained_backbone_and_its_calibrators_share_no_image(images):
    protocol = {"name": "generalization", "combinations": [{"source": "a", "calibration": "b", "target": "c"}]}
    plan = run_here(protocol=protocol, backbones=STUDY["backbones"] | {"with_calibration": True}, methods=["ts"])
    backbone, fit = (next(a for a in plan.artefacts.values() if a.stage == stage) for stage in ("backbones", "fits"))
    assert backbone.settings["roles"]["train"] == [("a", "large"), ("b", "first_half")]
    assert fit.settings["roles"]["calibration"] == [("b", "second_half")]
    small = [np.load(STORE / fit.inputs["features/b"] / "small" / f"{name}.npy") for name in ("labels", "identities")]
    assert (in_half("first_half", *small) != in_half("second_half", *small)).all()
    assert in_half("first_half", *small).sum() == 6
    assert "copies_left_out" not in (STORE / fit.id / "diagnostics.json").read_text()
