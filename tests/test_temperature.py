import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from torch.nn.functional import cross_entropy
from toys import at_temperature, roles, seeded

from shiftcal import Outputs, calibrator, metrics
from shiftcal.calibrators.solver import BOUNDS, fit_temperature, search_temperature


def test_cifar10_figures_match_the_caligen_authors_code(shared):
    val, test = (Outputs(**np.load(shared / f"data/cifar10_resnet50_{part}.npz")) for part in ("val", "test"))
    assert calibrator("ts").fit(source=val).temperature_ == pytest.approx(1.0626, abs=2e-4)
    published = {
        "uncalibrated": {"error": 0.0498, "ece": 0.015516, "mce": 0.14894, "nll": 0.175509, "brier": 0.080055},
        "ts": {"error": 0.0498, "ece": 0.00972, "mce": 0.1302, "nll": 0.173842, "brier": 0.079461},
    }
    for name, figures in published.items():
        probs = calibrator(name).fit(source=val).predict_proba(test)
        for metric, figure in figures.items():
            tolerance = 1e-4 if metric == "mce" else 1e-5
            assert getattr(metrics, metric)(probs, test.labels) == pytest.approx(figure, abs=tolerance)


def test_closed_form():
    fitted = calibrator("ts_source").fit(source=Outputs([[6, 0]] * 4, labels=[0, 0, 0, 1]))
    assert fitted.temperature_ == pytest.approx(6 / math.log(3), rel=1e-6)
    assert not fitted.diagnostics_["temperature_at_bound"]


@pytest.mark.parametrize("mask", [-1e4, -1e20, torch.finfo(torch.float32).min])
def test_a_masked_class_leaves_the_temperature_as_it_was(mask):
    data = at_temperature(2, 2000)
    masked = torch.cat([data.logits, torch.full((len(data), 1), mask)], dim=1)
    assert fit_temperature(masked, data.labels) == pytest.approx(fit_temperature(data.logits, data.labels), 1e-5)


@given(st.floats(0.01, 300), st.floats(0.1, 20), st.integers(2, 40), st.integers(1, 300), st.booleans())
def test_no_temperature_in_bounds_has_a_lower_nll(scale, truth, classes, samples, weighted):
    data = at_temperature(truth, samples, classes)
    logits = data.logits * scale
    weights = torch.rand(samples, generator=seeded(0)).double() if weighted else torch.ones(samples).double()

    def nll(t):
        return float(weights @ cross_entropy(logits.double() / t, data.labels, reduction="none")) / samples

    reference = minimize_scalar(lambda u: nll(math.exp(u)), bounds=np.log(BOUNDS), options={"xatol": 1e-9})
    found = fit_temperature(logits, data.labels, weights=weights if weighted else None)
    assert BOUNDS[0] <= found <= BOUNDS[1]
    assert nll(found) <= reference.fun * (1 + 1e-6) + 1e-8


@pytest.mark.parametrize(("labels", "expected"), [([0, 1], BOUNDS[0]), ([1, 0], BOUNDS[1])])
def test_all_right_or_all_wrong_ends_at_a_bound_and_says_so(labels, expected):
    data = Outputs([[3.0, 0], [0, 2.0]], labels=labels)
    fitted = calibrator("ts").fit(source=data)
    assert fitted.temperature_ == expected
    assert fitted.diagnostics_["temperature_at_bound"]
    assert metrics.nll(fitted.predict_proba(data), labels) <= metrics.nll(data.logits.softmax(1), labels)


def test_constant_logits_are_left_alone():
    assert fit_temperature(torch.ones(5, 3), torch.tensor([0, 1, 2, 0, 0])) == 1


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_logits_count_as_their_float32_values(dtype):
    data = at_temperature(2, 500)
    half, full = (
        Outputs(data.logits.to(dtype), labels=data.labels),
        Outputs(data.logits.to(dtype).float(), None, data.labels),
    )
    assert torch.equal(*(calibrator("ts").fit(source=o).predict_proba(o) for o in (half, full)))


def test_each_method_reads_its_own_role():
    data = roles()
    expected = {
        "ts_source": data["source"],
        "ts": Outputs.concat([data["source"], *data["calibration"]]),
        "ts_oracle": data["oracle"],
    }
    for name, outputs in expected.items():
        assert calibrator(name).fit(**data).temperature_ == fit_temperature(outputs.logits, outputs.labels)


def test_search_finds_the_deeper_of_two_minima_and_leaves_a_plateau_near_one():
    assert search_temperature(lambda t: min(abs(math.log(t / 30)), 0.3 + abs(math.log(t)))) == pytest.approx(30, 1e-4)
    assert search_temperature(lambda t: 0.0) == pytest.approx(1, abs=1e-3)
    assert search_temperature(lambda t: t) == pytest.approx(BOUNDS[0])
