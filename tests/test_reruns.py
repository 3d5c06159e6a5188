"""Exactly what a change affects is computed again, and nothing else."""

import os
import re
import shutil

import numpy as np
import pytest
from projects import ROOT, STUDY, Project, fits, scores, write_study

METHODS = STUDY["methods"]
TABLES = {"tables/tiny"}


def test_a_first_run_makes_everything_and_says_where(finished):
    images = {f"{stage}/{domain}" for stage in ("data", "splits") for domain in "ac"}
    network = {"backbones/lenet5-a-s0", "features/lenet5-a-s0-on-a", "features/lenet5-a-s0-on-c"}
    assert finished.made == images | network | fits(*METHODS) | scores(*METHODS) | TABLES
    for expected in ("ECE %, mean of 3 draws of 20", "ts_oracle †", "results/tiny/scores.csv", "mlflow.db"):
        assert expected in finished.output
    assert finished.manifest("backbones/lenet5-a-s0")["environment"]["threads"] == 1


def test_touching_moving_and_commenting_rerun_nothing(project):
    before = project.scores
    for path in sorted(project.folder.rglob("*"), reverse=True):
        os.utime(path, follow_symlinks=False)
    project.edit("models/training.py", '"""The one training loop.', '# A comment.\n"""Another docstring.')
    project.edit("calibrators/accuracy.py", "ATC: the share", "ATC is the share")
    moved = Project(project.folder.rename(project.folder.with_name("elsewhere")))
    assert "Nothing to do" in moved.call("shiftcal", "run", "--dry-run")
    assert moved.run() == set()
    assert "ts_oracle" in moved.output
    assert "Nothing to be done" in moved.call("snakemake")
    assert moved.scores == before


def test_a_setting_reruns_its_method_and_changing_it_back_reruns_nothing(project):
    before = project.scores
    project.study(methods=[*METHODS[:2], {"method": "utdc", "settings": {"bounds": [3, 4]}}, METHODS[3]])
    assert "setting bounds changed" in project.call("shiftcal", "run", "--dry-run")
    assert project.scores == before
    assert project.run() == fits("utdc") | scores("utdc") | TABLES
    assert project.scores != before

    listed = project.call("shiftcal", "prune")
    assert "3 items" in listed
    assert "fits/utdc" in listed
    project.study()
    assert project.run() == set()
    assert project.scores == before

    assert "3 items" in project.call("shiftcal", "prune", "--delete")
    assert project.manifest("fits/utdc-lenet5-a-s0")["settings"]["settings"]["bounds"] == [0.05, 200]
    assert project.run() == set()


def test_an_added_method_target_or_seed_makes_only_the_new_work(project):
    methods = [*METHODS, "atc"]
    protocol = {"name": "adaptation", "combinations": [{"source": "a", "target": target} for target in "cb"]}
    project.study(methods=methods)
    with project.computed() as made:
        project.call("snakemake", "--configfile", "config/config.yaml")
    assert made == fits("atc") | scores("atc") | TABLES

    project.study(methods=methods, protocol=protocol)
    domain = {"data/b", "splits/b", "features/lenet5-a-s0-on-b"}
    assert project.run() == domain | fits("utdc", "atc", "ts_oracle") | scores(*methods, target="b") | TABLES
    assert "train " not in project.output  # Its job would wait for a GPU only to find nothing to do.

    project.study(seeds=[0, 1])
    network = {"backbones/lenet5-a-s1", "features/lenet5-a-s1-on-a", "features/lenet5-a-s1-on-c"}
    assert project.run() == network | fits(*METHODS, seed=1) | scores(*METHODS, seed=1) | TABLES


def test_an_edited_module_reruns_only_what_it_decides(project):
    project.edit("calibrators/accuracy.py", "float(above.double().mean())", "float(above.double().mean()) / 2")
    assert "shiftcal.calibrators.accuracy was edited" in project.call("shiftcal", "run", "-n")
    assert project.run() == fits("utdc") | scores("utdc") | TABLES

    project.edit("report/render.py", "Every table is", "EVERY TABLE IS")  # The same size and date as before.
    assert project.run() == TABLES
    assert "EVERY TABLE" in (project / "results/tiny/README.md").read_text()

    project.edit("metrics/scoring_rules.py", "(~predictions.correct)", "(1 - predictions.correct)")
    assert project.run() == scores(*METHODS) | TABLES


@pytest.mark.parametrize("change", ["changed", "added", "removed"])
def test_an_image_of_the_target_reruns_what_depends_on_the_target(project, change):
    image, other = project / "data/images/c/cat/0.png", (project / "data/images/b/cat/0.png").read_bytes()
    project.call("shiftcal", "run", "-n")  # So that its checksum is remembered.
    if change == "removed":
        image.unlink()
    elif change == "added":
        image.with_name("new.png").write_bytes(other)
    else:
        stat = image.stat()
        image.write_bytes(other)
        os.utime(image, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    domain = {"data/c", "splits/c", "features/lenet5-a-s0-on-c"}
    assert project.run() == domain | fits("utdc", "ts_oracle") | scores(*METHODS) | TABLES


def test_damaged_artefacts_are_set_aside_named_and_made_again(project):
    before = project.scores
    shutil.rmtree(project.artefact("backbones/lenet5-a-s0"))
    logits = project.artefact("features/lenet5-a-s0-on-c") / "large/logits.npy"
    np.save(logits, np.load(logits) * 2)
    fit = project.artefact("fits/ts_source-lenet5-a-s0") / "calibrator.safetensors"
    fit.write_bytes(fit.read_bytes()[:20])
    manifest = project.artefact("scores/utdc-lenet5-a-s0-on-c") / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"draws": 3', '"draws": 4'))
    (project / "results/tiny/scores.csv").write_text("edited")
    shutil.rmtree(project / ".shiftcal/scratch")

    # Each comes out as it was, so nothing that needs them has been affected.
    network = {"backbones/lenet5-a-s0", "features/lenet5-a-s0-on-c"}
    assert project.run() == network | fits("ts_source") | scores("utdc")
    for path in (logits, fit, manifest):
        assert str(path.relative_to(project.folder)) in project.output
    assert len(list((project / "results/set-aside").glob("*/*/manifest.json"))) == 3
    assert project.scores == before


def test_a_backbone_that_comes_out_different_takes_all_that_needs_it_along(project):
    """As on a GPU. Here the CPU's arithmetic is changed instead."""
    shutil.rmtree(project.artefact("backbones/lenet5-a-s0"))
    network = {"backbones/lenet5-a-s0", "features/lenet5-a-s0-on-a", "features/lenet5-a-s0-on-c"}
    made = project.run(ATEN_CPU_CAPABILITY="default")
    assert made == network | fits(*METHODS[1:]) | scores(*METHODS) | TABLES


def test_a_second_study_with_the_same_backbones_trains_nothing(project):
    write_study(project / "second.yaml", name="second", methods=["ts_source", "cot"])
    assert project.run("second.yaml") == fits("cot") | scores("cot") | {"tables/second"}
    assert "Nothing to prune" in project.call("shiftcal", "prune")


def test_dvc_drives_the_study_and_a_clone_or_an_old_commit_reruns_nothing(project, tmp_path):
    def commit():
        project.call("git", "add", ".")
        project.call("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "A run")

    for name in (".gitignore", ".dvcignore", "requirements.lock"):
        shutil.copy(ROOT / name, project.folder)
    (project / "dvc.yaml").write_text((ROOT / "dvc.yaml").read_text().replace("results/demo", "results/tiny"))
    (project / ".dvc").mkdir()
    for name in ("config", ".gitignore"):
        shutil.copy(ROOT / ".dvc" / name, project / ".dvc")
    project.call("git", "init")
    assert project.call("dvc", "config", "core.analytics").strip() == "false"
    project.call("dvc", "remote", "add", "--default", "mine", tmp_path / "remote")
    project.call("dvc", "add", "data/images")
    project.call("dvc", "repro")
    first = project.scores
    commit()
    project.study(methods=[*METHODS, "atc"])
    with project.computed() as made:
        project.call("dvc", "repro")
    assert made == fits("atc") | scores("atc") | TABLES
    assert "didn't change" in project.call("dvc", "repro")
    commit()
    assert "adaptation.lenet5.atc.ece" in project.call("dvc", "metrics", "diff", "HEAD~", "HEAD")
    project.call("dvc", "push", "--all-commits")

    project.call("git", "clone", ".", tmp_path / "clone")
    project.call("git", "clone", ".", tmp_path / "colleague")
    clone, colleague = Project(tmp_path / "clone"), Project(tmp_path / "colleague")
    clone.call("dvc", "pull")
    assert clone.run() == set()
    project.call("git", "checkout", "HEAD~")
    project.call("dvc", "checkout")
    assert project.run() == set()
    assert project.scores == first

    assert "dvc pull" in colleague.call("shiftcal", "run", "--from-features", fails=True)
    colleague.call("dvc", "pull", "results/store/features")
    assert not (colleague / "data/images").exists()
    assert "Nothing to prune" in colleague.call("shiftcal", "prune")
    assert colleague.run("--from-features") == fits(*METHODS, "atc") | scores(*METHODS, "atc") | TABLES
    assert colleague.scores == clone.scores

    # Any other study goes through the stage for all of them.
    write_study(clone / "config/studies/other.yaml", name="other", methods=["ts"])
    stages = (ROOT / "config/studies/dvc.yaml").read_text()
    (clone / "config/studies/dvc.yaml").write_text(re.sub(r"( +- pacs.*\n)+", "      - other\n", stages))
    clone.call("dvc", "repro", "config/studies/dvc.yaml:study@other")
    clone.call("dvc", "repro")
    assert "results/other/metrics.json" in clone.call("dvc", "metrics", "show")
    assert "up to date" in clone.call("dvc", "status", "demo")
