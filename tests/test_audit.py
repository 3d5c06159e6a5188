"""Each link is tampered with, and the audit must name it."""

import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from projects import ROOT, STUDY, run_here, write_study
from safetensors.numpy import load_file, save_file

from shiftcal import load
from shiftcal.cli import main
from shiftcal.files import read_json, write_json
from shiftcal.paths import RESULTS, STORE
from shiftcal.stages import fits, scores
from shiftcal.store import provenance
from shiftcal.store.artefacts import content
from shiftcal.store.hashes import sha256
from shiftcal.store.keys import digest

TINY = RESULTS / "tiny"


@pytest.fixture
def audit(workspace, project, monkeypatch, capsys):
    """Audit a copy of the finished study in this process, and return the links that failed, with what was said."""
    monkeypatch.chdir(project.folder)

    def call(*options):
        fits.read_outputs.cache_clear()
        capsys.readouterr()
        with pytest.raises(SystemExit) as outcome:
            main(["audit", "--json", *options])
        call.links = json.loads(capsys.readouterr().out)
        failed = {name: " ".join(link["faults"]) for name, link in call.links.items() if link["faults"]}
        assert outcome.value.code == bool(failed)
        return failed

    return call


def change(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def forge():
    """What a careful cheat would do: make every checksum agree again, in the store and in the results."""
    index = read_json(TINY / "index.json")
    lineage, contents = read_json(TINY / "lineage.json"), {}
    for artefact in [*index["made_from"], index["artefact"]]:
        if artefact == index["artefact"]:
            for each in lineage["artefacts"]:
                each["content"] = contents[each["id"]][:16]
            write_json(TINY / "lineage.json", lineage)
            shutil.copytree(TINY, STORE / artefact, dirs_exist_ok=True, ignore=shutil.ignore_patterns("index.json"))
        manifest = read_json(path := STORE / artefact / "manifest.json")
        manifest["files"] = {name: sha256(STORE / artefact / name) for name in manifest["files"]}
        for parent in manifest["inputs"].values():
            parent["content"] = contents[parent["id"]]
        del manifest["seal"]
        contents[artefact] = content(manifest)
        write_json(path, manifest | {"seal": digest(manifest)})
    write_json(TINY / "index.json", index | {"files": manifest["files"]})


def test_a_sound_study_passes_and_nothing_is_changed(audit, project):
    def snapshot():
        return {p: (p.stat().st_mtime_ns, p.is_file() and p.read_bytes()) for p in project.folder.rglob("*")}

    before = snapshot()
    assert audit("--refit", "9") == {}
    assert snapshot() == before
    assert {name for name, link in audit.links.items() if link["status"] != "ok"} == {"dvc"}
    assert audit.links["refits"]["sound"] == 3
    forge()  # By itself it breaks nothing, so the tests below fail for their own reasons.
    assert audit() == {}


def test_a_byte_of_the_features(audit, project):
    path = project.artefact("features/lenet5-a-s0-on-c") / "large/features.npy"
    path.write_bytes(path.read_bytes()[:-1] + b"\x01")
    assert list(failed := audit()) == ["store"]
    assert "large/features.npy is truncated or altered" in failed["store"]


def test_a_split(audit, project):
    folder = project.artefact("splits/c")
    small, large = (np.load(folder / f"{part}.npy") for part in ("small", "large"))
    np.save(folder / "small.npy", np.r_[large[:1], small[1:]])
    assert "splits/c-" in audit()["store"]
    forge()
    assert list(failed := audit()) == ["splits"]
    assert "is not the split that its seed gives" in failed["splits"]


def test_an_evaluated_image_that_a_method_was_given(audit, project):
    folder = project.artefact("features/lenet5-a-s0-on-c")
    small, large = (np.load(folder / part / "identities.npy") for part in ("small", "large"))
    np.save(folder / "small/identities.npy", np.r_[large[:2], small[2:]])
    forge()
    assert audit()["leakage"] == 'utdc on "c": 2 evaluated images were given to its fit, as "target"'


def test_a_fault_in_our_own_guard_against_copies_would_be_found(audit, project, monkeypatch):
    for file in (project / "data/images/a/cat").iterdir():
        shutil.copy(file, project / "data/images/c/cat")
    monkeypatch.setattr(scores, "_unseen_rows", lambda task: np.arange(48))
    run_here()
    assert 'given to its backbone, as "train"' in audit()["leakage"]


def test_a_score(audit, project):
    path = project.artefact("scores/utdc-lenet5-a-s0-on-c") / "scores.json"
    scored = read_json(path)
    scored["target"]["metrics"]["ece"]["full"] /= 2
    write_json(path, scored)
    assert "scores.json is truncated or altered" in audit()["store"]
    forge()
    assert "has target.metrics.ece.full = " in (failed := audit())["scores"]
    assert "store" not in failed


def test_the_samples_behind_the_intervals(audit, project):
    path = project.artefact("scores/utdc-lenet5-a-s0-on-c") / "samples.safetensors"
    save_file((samples := load_file(path)) | {"target.correct": ~samples["target.correct"]}, path)
    forge()
    assert "has target.correct = " in audit()["scores"]


def test_a_calibrator_is_found_by_refitting(audit, project):
    fitted = load(path := project.artefact("fits/utdc-lenet5-a-s0") / fits.FILE)
    fitted.temperature_ /= 2
    fitted.save(path)
    forge()
    assert "fits/utdc" in audit("--refit", "9")["refits"]


def test_a_table_cell_and_a_line_of_the_scores(audit):
    cell = (TINY / "tables/ece.md").read_text().split("| utdc | ")[1].split(" ")[0]
    change(TINY / "tables/ece.md", f"| utdc | {cell}", "| utdc | 0.01")
    assert set(audit()) == {"results", "tables"}
    forge()
    assert "tables/ece.md, line 7, has '| utdc | 0.01" in audit()["tables"]
    change(TINY / "scores.csv", "utdc,False,ece,0.", "utdc,False,ece,0.0")
    forge()
    assert "scores.csv, line 6" in audit()["scores"]


def test_an_mlflow_metric(audit):
    with closing(sqlite3.connect("mlflow.db")) as database, database:
        database.execute("UPDATE latest_metrics SET value = 0.001 WHERE key = 'target_ece_full'")
    assert list(failed := audit()) == ["mlflow"]
    assert "has target_ece_full = 0.001, but the store has" in failed["mlflow"]


def test_an_image_and_a_setting(audit, project):
    next((project / "data/images/c/owl").iterdir()).unlink()
    assert audit() == {"data": '"c" in data/images is not the data that the results are from'}
    project.study(backbones=STUDY["backbones"] | {"epochs": 5})
    assert "setting backbones.lenet5.epochs: 4 → 5" in audit()["study"]


def test_edited_code_is_named(project):
    project.edit("calibrators/accuracy.py", "bins: PositiveInt = 15", "bins: PositiveInt = 14")
    assert "code: shiftcal.calibrators.accuracy differs" in project.call("shiftcal", "audit", fails=True)
    assert "The audit failed: study." in project.output


def test_a_fresh_clone_checks_what_it_can_and_says_what_it_could_not(audit, project):
    for name in ("results/store", ".shiftcal", "data"):
        shutil.rmtree(project / name)
    (project / "mlflow.db").unlink()
    assert audit() == {}
    assert {name for name, link in audit.links.items() if link["status"] == "ok"} == {"results", "study", "tables"}
    assert all(link["unchecked"] for link in audit.links.values() if link["status"] != "ok")
    change(TINY / "scores.csv", "utdc,False,ece,0.", "utdc,False,ece,0.0")
    assert set(audit()) == {"results", "tables"}


def test_dvcs_lock_file_and_another_revision(audit, project):
    (project / "dvc.yaml").write_text((ROOT / "dvc.yaml").read_text().replace("demo", "tiny"))
    (project / "requirements.lock").touch()
    shutil.copytree(ROOT / ".dvc", project / ".dvc", ignore=shutil.ignore_patterns("cache", "tmp"))
    project.call("git", "init")
    project.call("dvc", "repro")
    assert audit() == {}
    assert audit.links["dvc"]["status"] == "ok"
    assert audit.links["dvc"]["sound"] > 30

    project.call("git", "add", "results/tiny")
    project.call("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "Record")
    assert project.call("shiftcal", "audit", "--against", "HEAD") == "The two runs do not differ.\n"

    lock = (project / "dvc.lock").read_text()
    change(project / "dvc.lock", lock.split("results/tiny/scores.csv")[1].split("md5: ")[1][:32], "f" * 32)
    assert audit() == {"dvc": "results/tiny/scores.csv is not what dvc.lock records"}
    run_here(methods=["uncalibrated"])
    assert audit("study.yaml") == {}
    assert "not recorded in DVC" in str(audit.links["dvc"]["unchecked"])


def test_two_runs_are_compared_by_setting_and_data(audit, project, capsys):
    shutil.copytree(TINY, "before")
    next((project / "data/images/c/owl").iterdir()).unlink()
    run_here(methods=["uncalibrated", "ts_source", {"method": "utdc", "settings": {"bins": 3}}, "atc"])
    with pytest.raises(SystemExit, match="1"):
        main(["audit", "--against", "before"])
    said = capsys.readouterr().out
    for line in (
        "methods.utdc.settings.bins was added (3)",
        "methods.atc was added",
        'files of "c" differ',
        "cells differ",
    ):
        assert line in said
    assert '"a"' not in said


def test_a_cell_is_traced_to_all_that_made_it(audit, project, shiftcal):
    traced = json.loads(shiftcal("trace", "--table", "ece-full", "--row", "TS_Oracle", "--json"))
    (combination,) = traced["combinations"]
    assert traced["cell"]["value"] == pytest.approx(100 * combination["values"]["ece on the target"]["full"], abs=1e-3)
    assert len(combination["values"]["ece on the target"]["draws"]) == 3
    assert list(traced["artefacts"]) == ["fits", "features", "backbones", "splits", "data"]
    assert [fit["settings"]["method"] for fit in traced["artefacts"]["fits"]] == ["ts_oracle"]
    checksums = {
        name: domain["checksum"] for name, domain in read_json(TINY / "data.json")["inventory"]["domains"].items()
    }
    assert {each["settings"]["checksum"] for each in traced["artefacts"]["data"]} == {checksums["a"], checksums["c"]}
    with closing(sqlite3.connect("mlflow.db")) as database:
        (name,) = database.execute(
            "SELECT name FROM runs WHERE run_uuid = ?", [combination["scores"]["mlflow_run"]]
        ).fetchone()
    assert name == "ts_oracle: a → c"

    shutil.rmtree(STORE)
    assert "torch: 2." in shiftcal("trace", "--row", "utdc")
    assert 'Did you mean "utdc"?' in shiftcal("trace", "--row", "udtc", fails=True)
    assert "name the row with --row. Choose from: uncalibrated; ts_source" in shiftcal("trace", fails=True)


def test_the_commit_is_recorded_and_no_secret_is(project):
    write_study(project / "config/config.yaml", methods=["uncalibrated", "atc"])
    (project / ".gitignore").write_text("__pycache__\n.shiftcal\n.snakemake\nmlflow.db\n")
    project.call("git", "init")
    project.call("git", "add", ".")
    project.call("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "Start")
    head = project.call("git", "rev-parse", "HEAD").strip()
    secrets = {"MLFLOW_TRACKING_URI": "unsupported://me:hunter2@127.0.0.1", "AWS_SECRET_ACCESS_KEY": "hunter2"}
    project.run(**secrets)
    assert f"commit {head}, clean true" in project.call("shiftcal", "trace", "--row", "atc", **secrets)
    assert "hunter2" not in project.output + project.call("shiftcal", "audit", **secrets)
    assert not [path for path in project.folder.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]

    (project / "notes.txt").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.folder)
        assert provenance.commit() == {"commit": head, "clean": False}


def test_what_cannot_be_known_is_not_called_sound_and_an_odd_diagnostic_is_no_trouble(workspace, shiftcal, monkeypatch):
    (workspace / "outputs").mkdir()
    for seed, name in enumerate("ac"):
        np.savez(
            f"outputs/{name}.npz", logits=np.random.default_rng(seed).normal(size=(50, 3)), labels=np.arange(50) % 3
        )
    monkeypatch.setattr("shiftcal.calibrators.temperature.any", lambda _: float("nan"), raising=False)
    run_here(data={"features": "outputs", "trained_on": "a"}, backbones=None, methods=["ts_source"])
    assert (TINY / "diagnostics.csv").read_text().endswith("temperature_at_bound,\n")
    links = json.loads(shiftcal("audit", "study.yaml", "--json"))
    assert (links["leakage"]["status"], links["tables"]["status"]) == ("not checked", "ok")
