"""`calibrate`, `apply` and `evaluate`, on files as people save them."""

import json
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import save_file
from toys import at_temperature, domain

from shiftcal import calibrator, load, metrics
from shiftcal.metrics.predictions import Predictions
from shiftcal.standalone.assessment import assess
from shiftcal.standalone.reading import read_saved

NAMES = ["cat", "NA", "big dog", "émeu"]
DATA = domain(300, sharpness=4)
LOGITS, FEATURES, LABELS = DATA.logits.numpy(), DATA.features.numpy(), DATA.labels.numpy()


def table(kind="logit", names=NAMES, values=LOGITS):
    columns = {f"{kind}_{name}": values[:, k].astype(float) for k, name in enumerate(names)}
    return pd.DataFrame({"id": range(300), "label": np.array(names)[LABELS], **columns})


def npz(name="val.npz", **arrays):
    np.savez(name, **{k: v for k, v in ({"logits": LOGITS, "labels": LABELS} | arrays).items() if v is not None})
    return name


def text(content, encoding="utf-8", name="val.csv"):
    Path(name).write_text(content, encoding)
    return name


def written(write, name):
    write(name)
    return name


SAME_DATA = {
    "npz": npz,
    "npz of probabilities": lambda: npz(logits=None, Probs=DATA.logits.softmax(1).numpy()),
    "npz with class names": lambda: npz(labels=np.array(NAMES)[LABELS], classes=NAMES),
    "npz with a column of labels": lambda: npz(labels=LABELS[:, None].astype(float)),
    "safetensors": lambda: written(
        lambda p: save_file({"logits": DATA.logits, "labels": DATA.labels}, p), "v.safetensors"
    ),
    "parquet": lambda: written(table().to_parquet, "val.PARQUET"),
    "parquet of lists": lambda: written(
        pd.DataFrame({"logits": list(LOGITS), "label": LABELS}).to_parquet, "v.parquet"
    ),
    "csv from pandas": lambda: text(table().to_csv()),
    "csv from Excel": lambda: text(table().to_csv(sep=";", decimal=",", index=False) + ";;;;;\n", "utf-8-sig"),
    "csv with a title": lambda: text("Logits, probably\n\n" + table().to_csv(sep="\t").replace("\n", "\r\n\r\n")),
    "csv in capitals": lambda: text(table().to_csv(quoting=1).upper()),
    "csv numbered from 1": lambda: text(table(names=list("1234")).to_csv()),
    "csv with columns out of order": lambda: text(table(names=list("0123")).iloc[:, ::-1].to_csv()),
    "csv with named columns and numbered labels": lambda: text(table().assign(label=LABELS).to_csv()),
    "csv of probabilities": lambda: text(table("prob", values=DATA.logits.softmax(1).numpy()).to_csv()),
}


@pytest.mark.parametrize("form", SAME_DATA)
def test_every_form_of_a_file_scores_the_same(form, shiftcal):
    result = json.loads(shiftcal("evaluate", SAME_DATA[form](), "--json"))
    assert result["n"] == 300
    for name in ("ece", "error", "nll", "brier"):
        assert result[name]["value"] == pytest.approx(getattr(metrics, name)(DATA.logits.softmax(1), LABELS), abs=1e-5)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "nothing.npz", "there is no file"),
        (lambda: npz(logits=np.where(np.arange(300)[:, None] == 7, np.nan, LOGITS)), "row 7"),
        (lambda: npz(labels=LABELS[1:]), "labels must have shape (300,)"),
        (lambda: npz(labels=LABELS + 1), "from 0 to 3, but row"),
        (lambda: npz(labels=None), 'no "labels"'),
        (lambda: npz(labels=np.array(NAMES)[LABELS]), "--classes"),
        (lambda: npz(labels=LABELS.astype(object)), "need unpickling"),
        (lambda: npz(features=FEATURES[1:]), "299 of features"),
        (lambda: npz(logits=None, scores=LOGITS), 'no "logits" and no "probs"'),
        (lambda: npz(logits=None, probs=LOGITS), "sum to 1"),
        (lambda: written(lambda p: torch.save(DATA.logits, p), "val.pt"), "Nothing that needs unpickling"),
        (lambda: text("<html>", name="val.npz"), "not an npz archive"),
        (lambda: text("<html>", name="val.parquet"), "not a Parquet file"),
        (lambda: text("0.2,0.8,1\n"), "no header"),
        (lambda: text("logit_0,logit_1,label\n"), "no rows"),
        (lambda: text("logit_0,logit_1,label\n1,2,0\n1,n/a,1\n"), '"n/a", which is not a number'),
        (lambda: text("logit_0,logit_1,label\n1,2,0\n1,2,\n"), "row 1"),
        (lambda: text("logit_0,logit_1,label\n1,5,2,5,0\n"), "the rows have 5"),
        (lambda: text("logit_0,logit_0,label\n1,2,0\n"), "twice"),
    ],
)
def test_faulty_files_are_refused_by_name(make, message, shiftcal):
    name = make()
    refusal = shiftcal("evaluate", name, fails=True)
    assert message in refusal
    assert name in refusal


def test_logits_are_never_guessed_from_their_range(shiftcal):
    for logits in ([0.9, 0.1], [2.9, 2.1]):
        result = json.loads(shiftcal("evaluate", npz(logits=[logits], labels=[0]), "--json"))
        assert result["ece"]["value"] == pytest.approx(0.310, abs=5e-4)


def test_intervals_cover_the_truth_about_as_often_as_they_claim():
    def predictions(samples, seed):
        data = at_temperature(2, samples, seed=seed)
        return Predictions(data.logits.softmax(1), data.labels)

    truth = predictions(400_000, 999)
    results = [assess(predictions(500, seed), bins=15) for seed in range(60)]
    for name in ("ece", "error", "nll"):
        value = getattr(metrics, name)(truth.probs, truth.labels)
        assert np.mean([result[name]["low"] < value < result[name]["high"] for result in results]) >= 0.85
    error = results[0]["error"]
    assert error["high"] - error["value"] == pytest.approx(
        1.96 * (error["value"] * (1 - error["value"]) / 500) ** 0.5, 0.15
    )


def test_calibrate_compares_on_held_out_data_then_saves_a_fit_on_all_of_it(shiftcal):
    # Isotonic regression could nearly memorise labels that are pure noise, were it scored on what it saw.
    noise = npz(labels=np.random.default_rng(0).permutation(LABELS))
    report = json.loads(shiftcal("calibrate", "--source", noise, "-m", "isotonic", "-m", "ts", "--json"))
    assert [result["n"] for result in report["methods"].values()] == [100] * 3
    assert report["methods"]["isotonic"]["nll"]["value"] > np.log(4)
    expected = calibrator("ts").fit(source=read_saved(Path(noise)).outputs).temperature_
    assert load("calibrated/ts.safetensors").temperature_ == expected
    assert Path("calibrated/reliability.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads(Path("calibrated/comparison.json").read_text()) == report


@pytest.mark.parametrize("out", ["new.csv", "new.parquet", "new.npz", "new.safetensors"])
def test_apply_matches_the_library_whatever_the_order_of_the_columns(shiftcal, out):
    source = text(table().to_csv())
    shiftcal("calibrate", "--source", source, "-m", "vector_scaling", "--set", "vector_scaling.max_iterations=20")
    reordered = text(table().iloc[:, ::-1].to_csv(), name="reordered.csv")
    shiftcal("apply", "calibrated/vector_scaling.safetensors", reordered, "--out", out)
    expected = calibrator("vector_scaling", max_iterations=20).fit(source=DATA).predict_proba(DATA).numpy()
    saved = read_saved(Path(out))
    assert saved.probs == pytest.approx(expected, abs=1e-6)
    assert np.array_equal(saved.labels, LABELS)
    printed = pd.read_csv(
        StringIO(shiftcal("apply", "calibrated/vector_scaling.safetensors", npz())), keep_default_na=False
    )
    assert list(printed["prediction"]) == [NAMES[k] for k in expected.argmax(1)]


def test_classes_named_by_numbers_are_never_mixed_up(shiftcal):
    def error(name):
        return json.loads(shiftcal("evaluate", name, "--json"))["error"]["value"]

    names, truth = ["0", "3", "1", "2"], metrics.error(DATA.logits.softmax(1), LABELS)
    assert "class names or column numbers" in shiftcal("evaluate", npz(classes=names), fails=True)
    target = npz("target.npz", labels=np.full(300, -1))
    shiftcal("calibrate", "--source", npz(classes=names, labels=np.array(names)[LABELS]), "--target", target)
    for out in ("new.npz", "new.csv"):
        shiftcal("apply", "calibrated/auto.safetensors", text(table(names=names).to_csv()), "-o", out)
        assert error(out) == truth


@pytest.mark.parametrize("with_features", [True, False])
def test_the_default_is_auto_on_whatever_every_file_has(shiftcal, with_features):
    source, moved = npz(features=FEATURES), npz("moved.npz", logits=LOGITS / 3 + [2, 0, 0, 0], features=FEATURES + 2)
    test = npz("test.npz", **{"features": FEATURES} if with_features else {})
    printed = shiftcal("calibrate", "--source", source, "--target", moved, "--test", test)
    saved = load("calibrated/auto.safetensors")
    assert saved.reads_features == with_features
    assert f"accuracy on the target at {saved.diagnostics_['estimated_accuracy']:.1%}" in printed


def test_mistakes_overwrite_nothing(shiftcal):
    source, wide = npz(features=FEATURES), npz("wide.npz", logits=np.tile(LOGITS, 2))
    shiftcal("calibrate", "--source", source, "-m", "md_ts")
    saved, narrow = "calibrated/md_ts.safetensors", npz("narrow.npz", features=FEATURES[:, :3])
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    for arguments, message in [
        (["calibrate", "--source", source], "--force"),
        (["calibrate", "--source", source, "--force", "-m", "utdc"], "Add --target FILE"),
        (["calibrate", "--source", source, "--force", "--calibration", wide], "wide.npz has 8"),
        (["calibrate", "--source", wide, "--force", "-m", "md_ts"], 'wide.npz has no "features"'),
        (["calibrate", "--source", source, "--force", "--test", source], "both learned from and tested on"),
        (["calibrate", "--source", source, "--force", "--set", "auto.bins=3"], 'unknown setting "bins"'),
        (["calibrate", "--source", source, "--force", "--calibration", narrow], "narrow.npz has 3"),
        (["apply", saved, narrow], "fitted on 4 classes and 8 features"),
        (["apply", saved, source, "--out", source], "--force"),
        (["apply", saved, source, "--out", "new.xlsx"], "must end in"),
        (["apply", source, source], "not a calibrator"),
    ]:
        assert message in shiftcal(*arguments, fails=True)
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_real_logits_through_the_commands(shared, shiftcal):
    val, test = (shared / f"data/cifar10_resnet50_{part}.npz" for part in ("val", "test"))
    assert "1.55 [" in shiftcal("evaluate", test, "--diagram", "diagram.svg")
    assert "0.97 [" in shiftcal("calibrate", "--source", val, "--test", test)
    shiftcal("apply", "calibrated/auto.safetensors", test, "-o", "scaled.npz")
    assert "0.97 [" in shiftcal("evaluate", "scaled.npz")
