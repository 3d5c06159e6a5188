import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, dirichlet
from sklearn.metrics import brier_score_loss, log_loss, zero_one_loss
from toys import at_temperature, seeded

from shiftcal import InputError, metrics
from shiftcal.losses.ecl import simplex_anchors
from shiftcal.metrics.predictions import draw_rows


def sample(samples=300, classes=4, seed=0):
    data = at_temperature(2, samples, classes, seed)
    return (data.logits.double() / 1.5).softmax(1).numpy(), data.labels.numpy()


def binned_gap(values, outcomes, index):
    return sum(np.linalg.norm((values - outcomes)[index == j].sum(0)) for j in np.unique(index)) / len(values)


@given(st.integers(2, 400), st.integers(2, 12), st.integers(1, 30), st.integers(0, 99))
def test_metrics_match_independent_versions(samples, classes, bins, seed):
    from torchmetrics.functional.classification import multiclass_calibration_error as reference

    probs, labels = sample(samples, classes, seed)
    for metric, norm in ((metrics.ece, "l1"), (metrics.mce, "max")):
        expected = reference(torch.tensor(probs), torch.tensor(labels), classes, bins, norm).item()
        assert metric(probs, labels, bins=bins) == pytest.approx(expected, abs=1e-5)
    assert metrics.error(probs, labels) == pytest.approx(zero_one_loss(labels, probs.argmax(1)))
    assert metrics.nll(probs, labels) == pytest.approx(log_loss(labels, probs, labels=range(classes)))
    expected = brier_score_loss(labels, probs, labels=range(classes), scale_by_half=False)
    assert metrics.brier(probs, labels) == pytest.approx(expected)

    truth = np.eye(classes)[labels]
    each = [binned_gap(probs[:, k], truth[:, k], np.ceil(probs[:, k] * bins)) for k in range(classes)]
    assert metrics.class_wise_ece(probs, labels, bins) == pytest.approx(np.mean(each))
    nearest = ((probs[:, None] - simplex_anchors(classes, bins).numpy()) ** 2).sum(2).argmin(1)
    assert metrics.canonical_ece(probs, labels, bins) == pytest.approx(binned_gap(probs, truth, nearest))


def test_equal_mass_ece_and_its_ties():
    probs, labels = sample(300)
    order = probs.max(1).argsort()
    gaps = (probs.max(1) - (probs.argmax(1) == labels))[order].reshape(15, 20).mean(1)
    assert metrics.equal_mass_ece(probs, labels) == pytest.approx(np.abs(gaps).mean())
    assert metrics.equal_mass_ece([[0.75, 0.25]] * 40, [0] * 30 + [1] * 10) == 0


def test_kde_ece_is_its_definition():
    probs, labels = sample(40, 3)
    kernel = np.array([[dirichlet.pdf(p_j, p_i / 0.1 + 1) for p_i in probs] for p_j in probs]) * (1 - np.eye(40))
    estimates = kernel @ np.eye(3)[labels] / kernel.sum(1, keepdims=True)
    assert metrics.kde_ece(probs, labels, bandwidth=0.1) == pytest.approx(np.abs(estimates - probs).sum(1).mean())
    assert metrics.kde_ece([[1, 0], [1, 0], [0, 1], [0, 1]], [0, 0, 1, 1]) == pytest.approx(0, abs=1e-9)


def test_kde_ece_leaves_each_sample_out_in_every_block(monkeypatch):
    probs, labels = sample(50)
    whole = metrics.kde_ece(probs, labels)
    monkeypatch.setattr("shiftcal.losses.kde.ROWS", 7)
    assert metrics.kde_ece(probs, labels) == pytest.approx(whole)


@pytest.mark.parametrize(("samples", "sharpness"), [(30, 1), (500, 1), (500, 8)])
def test_noise_floor_is_the_mean_ece_of_labels_drawn_from_the_probabilities(samples, sharpness):
    probs = (sharpness * at_temperature(1, samples).logits).softmax(1)
    labels = torch.multinomial(probs, 2000, replacement=True, generator=seeded(0)).T
    simulated = np.mean([metrics.ece(probs, drawn) for drawn in labels])
    assert metrics.noise_floor(probs, labels[0]) == pytest.approx(simulated, rel=0.03)


def test_noise_floor_is_exact_for_one_confidence():
    k = np.arange(101)
    assert metrics.noise_floor([[0.7, 0.3]] * 100, [0] * 100) == pytest.approx(
        binom.pmf(k, 100, 0.7) @ abs(k / 100 - 0.7)
    )
    assert metrics.noise_floor([[1, 0]] * 5, [0] * 5) == 0


def test_comparisons_between_methods():
    assert metrics.accuracy_change([[0.6, 0.4]] * 4, [[0.6, 0.4], *[[0.4, 0.6]] * 3], [0, 0, 0, 1]) == 0.25
    assert metrics.improvement_ratio(0.08, source_ece=0.20, oracle_ece=0.05) == pytest.approx(0.8)


def test_inputs_on_which_other_tools_have_gone_wrong():
    assert metrics.ece([[0.95, 0.05], [1.0, 0.0]], [0, 1], bins=10) == pytest.approx(0.475)
    assert metrics.class_wise_ece([[1.0, 0.0]], [1]) == 1  # The 0 is counted.
    assert metrics.ece([[0.9, 0.1], [0.8, 0.2]], [0, 0]) == pytest.approx(0.15)
    for logits in ([0.9, 0.1], [2.9, 2.1]):
        assert metrics.ece(torch.tensor([logits]).softmax(1), [0]) == pytest.approx(0.310, abs=5e-4)
    assert np.isfinite(metrics.nll([[1.0, 0.0]], [1]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_bins_are_closed_on_the_right(dtype):
    probs = np.array([[0.6, 0.4], [0.55, 0.45]], dtype)
    assert metrics.ece(probs, [0, 1], bins=10) == pytest.approx(0.075)


def test_more_than_two_to_the_24_samples_in_one_bin_are_counted_exactly():
    samples = 2**24 + 2**20
    probs, labels = np.broadcast_to(np.float32([0.75, 0.25]), (samples, 2)), np.zeros(samples, np.int64)
    assert metrics.ece(probs, labels) == 0.25


def test_every_draw_is_scored_as_if_alone():
    probs, labels = sample(200)
    scores, rows = (
        metrics.score(probs, labels, metrics.METRICS, draws=4, draw_size=50, seed=3),
        draw_rows(200, 4, 50, 3),
    )
    assert all(len(set(draw)) == 50 for draw in rows)
    for name, metric in metrics.METRICS.items():
        assert scores[name].draws == pytest.approx([metric(probs[draw], labels[draw]) for draw in rows])
        assert scores[name].full == pytest.approx(metric(probs, labels))


def test_a_set_smaller_than_a_draw_is_scored_once_on_all_of_it():
    score = metrics.score(*sample(200))["ece"]
    assert score.draws.tolist() == [score.full]


@pytest.mark.parametrize(
    ("probs", "labels", "message"),
    [
        ([[2.9, 2.1]], [0], "apply softmax first"),
        ([[1.5, -0.5]], [0], "non-negative"),
        ([[0.5, 0.5], [np.nan, 0.5]], [0, 0], "row 1"),
        ([[0.5, 0.5]], [-1], "from 0 to 1"),
        ([[0.5, 0.5]], ["cat"], "class numbers"),
        (np.zeros((0, 2)), [], "a row for each sample"),
    ],
)
def test_bad_input_is_named(probs, labels, message):
    with pytest.raises(InputError, match=message):
        metrics.ece(probs, labels)
