"""What the stages compute, with the jobs run in this process."""

import shutil
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from projects import STUDY, run_here, write_images, write_study
from safetensors.numpy import load_file
from toys import domain

from shiftcal import InputError, Outputs, calibrator, load, metrics
from shiftcal.calibrators import CALIBRATORS
from shiftcal.files import read_json
from shiftcal.metrics import METRICS
from shiftcal.models.networks import new_network
from shiftcal.models.objectives import OBJECTIVES
from shiftcal.paths import STORE
from shiftcal.report import tracking

QUICK = {"epochs": 2, "max_epochs": 2, "max_iterations": 3, "hidden": [8], "warmup_steps": 2}
BOTH = [
    {"name": "generalization", "combinations": {"source": "a", "calibration": "b", "target": "c"}},
    {"name": "adaptation", "combinations": {"source": "a", "target": "c"}},
]


def every_method():
    return [
        {"method": name, "settings": {f.name: QUICK[f.name] for f in fields(method) if f.name in QUICK}}
        for name, method in {**CALIBRATORS, **OBJECTIVES}.items()
        if ":" not in name
    ]


def folder(plan, stage, name=""):
    (found,) = (STORE / i for i in plan.artefacts if i.startswith(f"{stage}/{name}"))
    return found


def read_scores():
    return pd.read_csv("results/tiny/scores.csv", keep_default_na=False)


def test_every_method_runs_and_shuffled_target_labels_change_only_the_oracles(images, monkeypatch):
    def fitted():
        plan = run_here(protocol=BOTH, methods=every_method(), evaluation={"metrics": list(METRICS)})
        learned = [a for a in plan.artefacts.values() if a.stage in ("backbones", "mixtures", "fits")]
        return {a.id: read_json(STORE / a.id / "manifest.json")["files"] for a in learned}

    honest, scores = fitted(), read_scores()
    assert set(scores["method"]) == {entry["method"] for entry in every_method()}
    assert set(scores["metric"]) == set(METRICS)
    assert np.isfinite(scores["full"]).all()
    assert set(scores.loc[scores["oracle"], "method"]) == {"ts_oracle", "soft_ece_oracle"}
    assert set(scores.loc[scores["method"] == "cot", "protocol"]) == {"adaptation"}

    # The same study again, but the target's labels are shuffled as soon as it has been split.
    from shiftcal.stages import splits

    def split_then_shuffle(task, split=splits.make):
        split(task)
        if task.settings["domain"] == "c":
            path = task.inputs["data"] / "labels.npy"
            np.save(path, np.random.default_rng(0).permutation(np.load(path)))

    monkeypatch.setattr(splits, "make", split_then_shuffle)
    shutil.rmtree("results")
    shuffled = fitted()
    changed = {name.partition("-")[0] for name in honest if honest[name] != shuffled[name]}
    assert changed == {"fits/ts_oracle", "fits/soft_ece_oracle"}


def test_scores_are_what_the_library_gives_on_the_stored_files(images):
    plan = run_here(evaluation=STUDY["evaluation"] | {"evaluated_on": ["target", "source"], "bins": 7})
    assert list(read_scores())[:12] == [
        *("protocol", "backbone", "objective", "seed", "source", "calibration", "target", "evaluated_on"),
        *("method", "label", "oracle", "metric"),
    ]
    for on, name in (("target", "c"), ("source", "a")):
        part = folder(plan, "features", f"lenet5-a-s0-on-{name}") / "large"
        outputs = Outputs(np.load(part / "logits.npy"), labels=np.load(part / "labels.npy"))
        probs = load(folder(plan, "fits", "utdc") / "calibrator.safetensors").predict_proba(outputs)
        expected = metrics.score(probs, outputs.labels, draws=3, draw_size=20, bins=7)["ece"]
        (row,) = read_scores().query("method == 'utdc' and metric == 'ece' and evaluated_on == @on").itertuples()
        assert (row.mean, row.std, row.full) == pytest.approx(
            (expected.draws.mean(), expected.draws.std(ddof=1), expected.full)
        )
        assert (row.n, row.evaluated_on) == (48, on)
        assert load_file(folder(plan, "scores", "utdc") / "samples.safetensors")[f"{on}.confidence"] == pytest.approx(
            probs.amax(1).numpy()
        )


def test_copies_of_source_images_are_left_out_of_the_target_and_small_targets_are_marked(images):
    shutil.copytree(images / "a/cat", images / "c/cat", dirs_exist_ok=True)
    run_here(evaluation={})
    assert read_scores()[["n", "left_out", "draws"]].drop_duplicates().values.tolist() == [[32, 16, 1]]
    page = Path("results/tiny/README.md").read_text()
    assert "c ‡" in page
    assert "16 images" in page


def test_held_out_copies_of_training_images_are_left_out_of_fits(images):
    for number in range(10):
        shutil.copy(images / f"a/cat/{number}.png", images / f"b/cat/{number + 10}.png")
    plan = run_here(protocol=BOTH[0], methods="ts", split={"small": 0.5})
    a, b = (folder(plan, "features", f"lenet5-a-s0-on-{name}") for name in "ab")
    seen = np.isin(np.load(b / "small/identities.npy"), np.load(a / "large/identities.npy"))
    source, other = (Outputs(np.load(f / "small/logits.npy"), None, np.load(f / "small/labels.npy")) for f in (a, b))
    diagnostics = read_json(folder(plan, "fits") / "diagnostics.json")
    assert diagnostics["copies_left_out"] == seen.sum() > 0
    assert diagnostics["temperature"] == calibrator("ts").fit(source=source, calibration=other[~seen]).temperature_


def test_pseudocal_with_nothing_to_blend_stops_no_other_method(images):
    with pytest.raises(AssertionError, match="tables/"):
        run_here(methods=["ts", "pseudocal"], backbones={"architecture": "lenet5", "epochs": 1, "learning_rate": 1e-9})
    assert "PseudoCal found no two" in next(Path("results/logs/features").iterdir()).read_text()
    assert [path.name.partition("-")[0] for path in STORE.glob("scores/*")] == ["ts"]


def test_litter_excluded_files_and_a_csv_listing_give_the_same_scores(images):
    run_here()
    clean = read_scores()
    for litter in (
        "a/.DS_Store",
        "a/cat/Thumbs.db",
        "a/cat/._0.png",
        "__MACOSX/a/x.png",
        "a/notes.txt",
        "c/owl/bad.JPG",
    ):
        (images / litter).parent.mkdir(parents=True, exist_ok=True)
        (images / litter).write_text("not an image")
    (images / "a/dog/3.png").rename(images / "a/dog/3.PNG")
    run_here(data=STUDY["data"] | {"exclude": "c/owl/bad.JPG"})
    pd.testing.assert_frame_equal(read_scores(), clean)

    files = [path.relative_to(images.parent) for path in images.glob("?/*/[0-9]*")]
    table = pd.DataFrame({"Domain": f.parts[1], "Label": f.parts[2], "Path": str(f).replace("/", "\\")} for f in files)
    Path("data/list.csv").write_text(f"My images\n\n{table.to_csv(sep=';')};;;\n", "utf-8-sig", newline="\r\n")
    run_here(data={"csv": "data/list.csv", "image_size": 16})
    pd.testing.assert_frame_equal(read_scores(), clean)


def test_names_stay_text_everywhere(workspace):
    odd = ["=cmd|' <b>$(touch hacked)", "é_%&{x} `y`"]
    write_images(workspace / "data/images", odd, ["@a;b", "ç d", "$HOME"])
    run_here(protocol="adaptation")
    assert not list(workspace.rglob("hacked"))
    assert set(read_scores()["target"]) == {f"'{odd[0]}", odd[1]}
    assert r"=cmd\|' \<b\>\$(touch hacked)" in Path("results/tiny/tables/ece.md").read_text()
    assert r"é\_\%\&\{x\}" in Path("results/tiny/tables/ece.tex").read_text()


def test_a_target_without_labels_gets_calibrators_and_predictions(images, shiftcal):
    for path in list(images.glob("c/*/*")):
        path.rename(images / "c" / f"{path.parent.name}-{path.name}")
    with pytest.raises(InputError, match='"ts_oracle" needs the target\'s labels'):
        run_here(protocol="adaptation")
    plan = run_here(
        protocol="adaptation", methods=["uncalibrated", "cot"], backbones=STUDY["backbones"] | {"epochs": 15}
    )
    assert not Path("results/tiny/scores.csv").exists()
    table = pd.read_csv("results/tiny/predictions/c-cot-lenet5-from-a+b-s0.csv")
    assert len(table) == 60
    assert (table["prediction"] == table["file"].str[2:5]).mean() > 0.8  # So each row is beside its own file.
    assert load("results/tiny/calibrators/c-cot-lenet5-from-a+b-s0.safetensors").classes_ == ["cat", "dog", "owl"]
    assert len(list(tracking.runs_of(plan))) == 3


def test_cached_outputs_stand_in_for_images(workspace, shiftcal):
    Path("outputs").mkdir()
    for seed, name in enumerate(["home", "near", "far"]):
        made = domain(300, shift=seed / 2, seed=seed, sharpness=4)
        np.savez(f"outputs/{name}.npz", logits=made.logits, features=made.features, labels=made.labels)
    study = {"data": {"features": "outputs", "trained_on": "home"}, "backbones": None, "protocol": "generalization"}
    assert "2 combinations" in shiftcal("run", "-n", write_study(Path("study.yaml"), **study, methods="ts"))
    run_here(**study, methods=["uncalibrated", "cluster_nn"], evaluation={})
    ece = read_scores().query("metric == 'ece'").pivot(index="target", columns="method", values="full")
    assert list(ece.index) == ["far", "near"]
    assert (ece["cluster_nn"] < ece["uncalibrated"]).all()
    with pytest.raises(InputError, match='"focal" needs images'):
        run_here(**study, methods="focal")

    np.savez("outputs/far.npz", logits=made.logits, features=made.features)
    run_here(**study, methods="uncalibrated")
    table = pd.read_csv(next(Path("results/tiny/predictions").iterdir()))
    assert table["confidence"].to_numpy() == pytest.approx(made.logits.softmax(1).amax(1).numpy(), abs=1e-6)


@pytest.mark.parametrize("settings", [{"epochs": 0}, {"frozen": True, "epochs": 2, "shift": 0}])
def test_a_checkpoint_is_used_as_it_is_or_under_a_new_last_layer(images, settings):
    import timm

    theirs = timm.create_model("resnet10t", num_classes=3).eval()
    torch.save({"epoch": 3, "state_dict": {f"module.{n}": t for n, t in theirs.state_dict().items()}}, "mine.pt")
    plan = run_here(backbones={"architecture": "resnet10t", "checkpoint": "mine.pt", **settings}, methods="ts")
    rows = np.load(folder(plan, "splits", "c") / "small.npy")
    pixels = torch.tensor(np.load(next(Path(".shiftcal/scratch/images").glob("c-*.npy")))[rows]) / 255
    inputs = (
        (pixels - torch.tensor(theirs.pretrained_cfg["mean"])) / torch.tensor(theirs.pretrained_cfg["std"])
    ).permute(0, 3, 1, 2)
    stored = folder(plan, "features", "resnet10t-a-s0-on-c") / "small"
    with torch.no_grad():
        features = theirs.forward_head(theirs.forward_features(inputs), pre_logits=True)
        assert np.allclose(np.load(stored / "features.npy"), features, atol=1e-4)
        assert np.allclose(np.load(stored / "logits.npy"), theirs(inputs), atol=1e-4) == (settings["epochs"] == 0)


def test_unusable_checkpoints_are_refused_before_training(images):
    torch.save(torch.nn.Linear(2, 2), "pickled.pt")
    torch.save(new_network("lenet5", 3, 28).state_dict(), "larger.pt")
    torch.save(new_network("lenet5", 5, 16).state_dict(), "five.pt")
    for name, message in (
        ("pickled", "need unpickling"),
        ("larger", "is not a lenet5"),
        ("five", "no last layer for 3"),
    ):
        with pytest.raises(AssertionError, match=message):
            run_here(backbones={"architecture": "lenet5", "checkpoint": f"{name}.pt", "epochs": 0})
    assert not (STORE / "backbones").exists()


OWN = """
from dataclasses import dataclass
from shiftcal.calibrators import Calibrator, Role
from my_constants import SCALE

@dataclass(kw_only=True)
class Cooler(Calibrator):
    needs = frozenset({Role.SOURCE})
    extra: float = 1.0

    def learn(self, data):
        self.temperature_ = SCALE * self.extra

    def calibrated_logits(self, batch):
        return batch.logits / self.temperature_
"""


def test_the_users_own_calibrator_joins_a_study_and_is_refitted_when_its_helper_changes(project):
    (project / "my_methods.py").write_text(OWN)
    (project / "my_constants.py").write_text("SCALE = 2")
    project.study(methods=["uncalibrated", {"method": "my_methods:Cooler", "settings": {"extra": 3}}])
    made = {"fits/my_methods_Cooler-lenet5-a-s0", "scores/my_methods_Cooler-lenet5-a-s0-on-c", "tables/tiny"}
    assert project.run() == made
    saved = project.artefact("fits/my_methods_Cooler-lenet5-a-s0") / "calibrator.safetensors"
    with pytest.raises(InputError, match="first"):
        load(saved)
    assert "my_methods" not in sys.modules  # A file alone never makes code run.
    (project / "my_constants.py").write_text("SCALE = 20")
    assert "my_constants was edited" in project.call("shiftcal", "run", "--dry-run")


def test_mlflow_gets_curves_settings_scores_and_diagnostics_once(project, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{project / 'mlflow.db'}")

    def runs():
        found = client.search_runs([client.get_experiment_by_name("tiny").experiment_id])
        assert len({run.info.run_name for run in found}) == len(found)
        return {run.info.run_name: run for run in found}

    logged = runs()
    assert len(logged) == 5
    assert [m.step for m in client.get_metric_history(logged["lenet5-a-s0"].info.run_id, "source_nll")] == [1, 2, 3, 4]
    utdc = logged["utdc: a → c"].data
    (row,) = pd.read_csv(project / "results/tiny/scores.csv").query("method == 'utdc' and metric == 'ece'").itertuples()
    assert (utdc.metrics["target_ece"], utdc.metrics["target_ece_full"]) == pytest.approx((row.mean, row.full))
    assert utdc.params["settings.bins"] == "15"
    assert {"temperature", "temperature_at_bound"} <= set(utdc.metrics)

    client.set_terminated(logged["ts_source: a → c"].info.run_id, "KILLED")
    project.study(methods=STUDY["methods"][:3])
    project.run()
    after = runs()
    assert {name for name in logged if logged[name].info.run_id != after[name].info.run_id} == {"ts_source: a → c"}
    assert {name for name, run in after.items() if run.data.tags["current"] == "false"} == {"ts_oracle: a → c"}
