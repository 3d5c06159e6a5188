"""The paired bootstrap, the verdicts, and the printed figures."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from toys import seeded

from shiftcal import metrics
from shiftcal.claims import probes
from shiftcal.claims.printed import beside_printed, printed
from shiftcal.claims.verdicts import verdicts
from shiftcal.report.paired import Estimate, contests, resampled


def samples(gap, seed=0, size=1000, accuracy=0.6):
    """Predictions that are overconfident by `gap`. The seed decides the images."""
    correct = np.random.default_rng(seed).random(size) < accuracy
    confidence = np.full(size, accuracy + gap, np.float32)
    return {"rows": np.arange(size), "correct": correct, "confidence": confidence, "brier": (confidence - correct) ** 2}


def contest(make, labels, sources="a", targets="x", seeds=(0,), protocol="generalization"):
    rows = [
        {"protocol": protocol, "backbone": "net", "calibration": "", "oracle": "oracle" in label}
        | {"label": label, "source": source, "target": target, "seed": seed}
        for label, source, target, seed in product(labels, sources, targets, seeds)
    ]
    (found,) = contests(rows, lambda index: (own := make(**rows[index]), len(own["rows"])), 15, {})
    return found


def test_the_observed_values_are_the_metrics_own():
    probs, labels = torch.randn(300, 4, generator=seeded(0)).mul(2).softmax(1).numpy(), np.arange(300) % 4
    own = {"rows": np.arange(300) + 5, "confidence": probs.max(1), "correct": probs.argmax(1) == labels}
    found = resampled(own | {"brier": ((probs - np.eye(4)[labels]) ** 2).sum(1)}, 305, 15)
    for name, values in found.items():
        assert values[0] == pytest.approx(getattr(metrics, name)(probs, labels), abs=1e-6)


def test_intervals_cover_the_truth_as_often_as_they_say():
    intervals = [Estimate.of(resampled(samples(0.2, seed, 400), 400, 15)["ece"]) for seed in range(300)]
    assert np.mean([each.low < 0.2 < each.high for each in intervals]) == pytest.approx(0.95, abs=0.03)


def test_pairing_cancels_what_two_methods_share():
    found = contest(lambda label, **_: samples({"a": 0.2, "b": 0.201}[label]), "ab")
    assert np.allclose(list(vars(found.lead("a", "b", "ece")).values()), 0.001, atol=1e-5)


def test_combinations_that_share_a_target_do_not_narrow_the_interval_but_seeds_that_disagree_widen_it():
    def width(spread=0, **design):
        found = contest(lambda label, seed, **_: samples(0.2 + spread * seed if label == "a" else -0.2), "ab", **design)
        return (lead := found.lead("a", "b", "ece")).high - lead.low

    assert width(sources="abcdefgh") == pytest.approx(width())
    assert width() == pytest.approx(2 * 1.96 * 2 * (0.24 / 1000) ** 0.5, rel=0.15)
    assert width(spread=0.09, seeds=(-1, 0, 1, 2)) > 1.3 * width(seeds=(-1, 0, 1, 2))


def entry(method, **settings):
    return {"method": method, "settings": settings, "without_source": False}


def test_each_of_the_four_verdicts():
    entries = {
        "zero": entry("caligen", rho=0),
        "full": entry("caligen", rho=[0.2]),
        "ts": entry("ts"),
        "cpcs": entry("cpcs"),
    }
    entries["an oracle"] = entry("transcal")
    gaps = {"zero": 0.3, "full": 0.1, "ts": 0.05, "cpcs": -0.1, "an oracle": 0.3}
    found = contest(lambda label, **_: samples(gaps[label], seed=3), entries, sources="ab", targets="xy")
    said = {verdict.claim: verdict for verdict in verdicts([found], entries, {})}
    assert (said["ρ = 0 is worse"].verdict, said["ρ = 0 is worse"].wins) == ("supported", "x: 2 of 2; y: 2 of 2")
    assert said["CaliGen has lower ECE than pooled temperature scaling"].verdict == "contradicted"
    assert said["CaliGen has lower ECE than CPCS"].verdict == "inconclusive"
    assert said["CaliGen has lower ECE than TransCal"].verdict == said["ECL beats PseudoCal"].verdict == "not tested"


@pytest.mark.parametrize(("sign", "verdict"), [(1, "supported"), (-1, "contradicted")])
def test_a_gain_that_grows_with_the_shift(sign, verdict):
    def make(label, target, **_):
        shift = 0.1 * "wxyz".index(target)
        return samples(0.2 - sign * shift / 3 * (label == "ecl"), accuracy=0.7 - shift)

    entries = {"plain": entry("uncalibrated"), "ecl": entry("ecl_top_label", form="mini_batch", auxiliary_head=True)}
    said = verdicts([contest(make, entries, targets="wxyz", protocol="adaptation")], entries, {})
    assert [each.verdict for each in said if "grows" in each.claim] == ["not tested", verdict]


def test_the_probes_find_root_n_and_an_unbiased_gradient_where_those_hold():
    logits = 2 * torch.randn(2, 3000, 3, generator=seeded(0))
    source, target = (logits[0], logits[0, :, 0].sigmoid()), (logits[1], logits[1, :, 0].sigmoid() / 3)
    assert probes.convergence_slope(source, target)[0] == pytest.approx(-0.5, abs=0.08)
    cosines = probes.gradient_cosines(source, target)
    assert cosines["to_own"][0] > 0.98 > cosines["to_direct"][0]


def test_impossible_printed_values_are_flagged():
    flagged = printed("ecl").query("impossible").groupby(["metric", "dataset"]).size()
    assert flagged.to_dict() == {("CwECE", "Digit"): 5, ("CwECE", "ImageNet-Sketch"): 30}


@pytest.mark.parametrize(
    ("same", "statuses"), [(True, ["reproduced", "not reproduced"]), (False, ["not comparable"] * 2)]
)
def test_a_cell_is_reproduced_only_at_the_papers_settings(same, statuses):
    fixed = {"backbone": "mine", "objective": "", "evaluated_on": "target", "metric": "ece", "group": "mnist"}
    fixed["protocol"] = "adaptation"
    scores = pd.DataFrame([fixed | {"label": "plain", "full": 0.28}, fixed | {"label": "soft", "full": 0.5}])
    scores = pd.concat([scores, scores.assign(protocol="generalization", full=0.9)])
    spec = {"paper": "ecl", "dataset": "Digit", "same_settings": same, "networks": {"mine": "LeNet-5"}, "targets": {}}
    found = beside_printed(spec, scores, {"plain": entry("uncalibrated"), "soft": entry("soft_ece")})
    assert set(found["network"]) == {"LeNet-5"}
    assert found[["printed", "status"]].to_numpy().T.tolist() == [[27.3, 27.8], statuses]
