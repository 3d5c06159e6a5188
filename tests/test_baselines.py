"""Each baseline's own mathematics: against a closed form, a plain transcription or an independent library."""

import numpy as np
import pytest
import torch
from scipy.optimize import linprog, minimize, minimize_scalar
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from torch.nn.functional import cross_entropy, one_hot
from torch.testing import assert_close
from toys import at_temperature, domain, roles, seeded

from shiftcal import Outputs, calibrator, metrics
from shiftcal.calibrators.accuracy import thresholded_accuracy, transported_accuracy
from shiftcal.calibrators.density_ratio import effective_sample_size, log_density_ratio
from shiftcal.calibrators.feature_learning import park_weights
from shiftcal.calibrators.importance import estimated_error
from shiftcal.calibrators.posterior import fit_posterior
from shiftcal.calibrators.sampling import halves
from shiftcal.calibrators.solver import fit_temperature
from shiftcal.calibrators.top_label import with_confidence
from shiftcal.losses import ECLoss, soft_ece
from shiftcal.models.mixing import mix_target


def best_temperature(loss, low=0.2, high=30):
    return minimize_scalar(lambda t: float(loss(t)), bounds=(low, high), options={"xatol": 1e-6}).x


def binary(confidence, correct):
    """Two-class outputs that predict class 0 with these confidences."""
    confidence = np.asarray(confidence, float)
    return Outputs(np.log(np.stack([confidence, 1 - confidence], 1)), labels=1 - np.asarray(correct, int))


def confidence_of(fitted, outputs):
    return fitted.predict_proba(outputs).amax(1).numpy()


def gaussian(mean, samples, seed):
    return Outputs(torch.zeros(samples, 2), torch.randn(samples, 2, generator=seeded(seed)) + torch.tensor(mean))


@pytest.mark.parametrize("sizes", [(8000, 8000), (30_000, 3000)])
def test_importance_weights_recover_a_gaussian_density_ratio(sizes):
    mean, at = [1.0, -0.5], gaussian([0, 0], 200, seed=2)
    found = log_density_ratio(gaussian([0, 0], sizes[0], seed=0), gaussian(mean, sizes[1], seed=1), at)
    assert_close(found.float(), at.features @ torch.tensor(mean) - 1.25 / 2, atol=0.15, rtol=0)
    assert effective_sample_size(torch.tensor([1.0, 1, 2]).log()) == pytest.approx(16 / 6)


@pytest.mark.parametrize("name", ["weighted_ts", "cpcs"])
def test_weighted_temperatures_minimise_their_weighted_loss(name):
    data = roles(500)
    source, weights = data["source"], log_density_ratio(data["train"], data["target"], data["source"]).exp()

    def loss(t):
        if name == "weighted_ts":
            return weights @ cross_entropy(source.logits.double() / t, source.labels, reduction="none")
        return weights @ ((source.logits.double() / t).softmax(1) - one_hot(source.labels)).square().sum(1)

    assert calibrator(name).fit(**data).temperature_ == pytest.approx(best_temperature(loss), rel=5e-3)


def test_transcal_error_estimate_is_the_two_control_variates():
    rng = np.random.default_rng(0)
    v, a = rng.lognormal(size=100), (rng.random(100) < 0.7).astype(float)
    u = v * (1 - a) - np.cov(v * (1 - a), v)[0, 1] / v.var(ddof=1) * (v - 1)
    expected = u.mean() - np.cov(u, a)[0, 1] / a.var(ddof=1) * (a.mean() - 0.8)
    assert estimated_error(torch.tensor(v), torch.tensor(a), 0.8) == pytest.approx(expected)
    assert estimated_error(torch.tensor(v), torch.tensor(a), 0.8, False) == pytest.approx((v * (1 - a)).mean())
    assert estimated_error(torch.ones(100).double(), torch.ones(100).double(), 0.8) == 0


@pytest.mark.parametrize("name", ["transcal", "atc", "cot"])
def test_mean_target_confidence_equals_the_estimated_accuracy(name):
    data = roles(600, sharpness=4)
    fitted = calibrator(name).fit(**data)
    estimate = fitted.diagnostics_["estimated_accuracy"]
    assert confidence_of(fitted, data["target"]).mean() == pytest.approx(estimate, abs=1e-3)
    assert estimate == pytest.approx(
        1 - metrics.error(data["oracle"].logits.softmax(1), data["oracle"].labels), abs=0.1
    )


def test_atc_by_hand():
    source = binary([0.6, 0.7, 0.8, 0.9], [1, 0, 1, 0])  # Two are wrong, so the threshold is 0.7.
    assert thresholded_accuracy(source, binary([0.55, 0.69, 0.71, 0.75, 0.99], [1] * 5)) == pytest.approx(3 / 5)


def test_utdc_minimises_its_rescaled_equal_mass_ece():
    data = roles(600, sharpness=3)
    source, target = data["source"], data["target"]
    confidence, predicted = source.logits.softmax(1).max(1)
    correct = (predicted == source.labels)[confidence.argsort()].double()
    wanted = correct.view(15, -1).mean(1) * thresholded_accuracy(source, target) / correct.mean()
    ranked = target.logits[target.logits.softmax(1).amax(1).argsort()]

    def loss(t):
        return float(((ranked / t).softmax(1).amax(1).view(15, -1).mean(1) - wanted.clamp(max=1)).abs().mean())

    assert loss(calibrator("utdc").fit(**data).temperature_) <= min(map(loss, np.linspace(0.5, 10, 400))) + 1e-5


def test_cot_equals_the_transport_programme():
    probs, counts = domain(20, classes=3).logits.softmax(1).double(), np.array([10, 6, 4])
    rows, columns = np.kron(np.eye(20), np.ones(3)), np.kron(np.ones(20), np.eye(3))
    cost = linprog(1 - probs.numpy().ravel(), A_eq=np.vstack([rows, columns]), b_eq=np.r_[np.ones(20), counts] / 20).fun
    assert transported_accuracy(probs, torch.tensor(counts * 7)) == pytest.approx(1 - cost)


def two_regions():
    """Far-apart clusters whose true temperatures are 1 and 3."""
    noise = torch.randn(2, 5000, 3, generator=seeded(0)) / 10
    return [at_temperature(t, 5000, seed=i, features=noise[i] + 10 * i) for i, t in enumerate((1, 3))]


def test_cluster_methods_find_each_regions_temperature():
    regions = two_regions()
    own = [fit_temperature(region.logits, region.labels) for region in regions]
    fitted = {
        kind: calibrator(f"cluster_{kind}", clusters=2).fit(calibration=regions) for kind in ("nn", "lr", "ensemble")
    }
    for region, temperature in zip(regions, own, strict=True):
        assert_close(fitted["nn"].predict_proba(region), (region.logits / temperature).softmax(1))
    test = Outputs(torch.tensor([[2.0, 0, 0, 0, 0]] * 2), torch.tensor([[4.0] * 3, [-100.0] * 3]))
    line = LinearRegression().fit([region.features.mean(0) for region in regions], own).predict(test.features)
    assert line[1] < 0  # Which would flip the prediction.
    regressed = test.logits / torch.tensor([[line[0]], [own[0]]]).float()
    assert_close(fitted["lr"].predict_proba(test), regressed.softmax(1), atol=1e-4, rtol=0)
    pooled = calibrator("ts").fit(calibration=regions).temperature_
    mean = (regressed + test.logits / own[0] + test.logits / pooled) / 3
    assert_close(fitted["ensemble"].predict_proba(test), mean.softmax(1), atol=1e-4, rtol=0)


@pytest.mark.parametrize("samples", [10, 300])
def test_md_ts_is_a_ridge_regression_to_each_domains_temperature(samples):
    domains = [domain(samples, width=30, shift=i / 2, seed=i, sharpness=1 + i) for i in range(2)]
    own = [fit_temperature(d.logits, d.labels) for d in domains]
    pooled = Outputs.concat(domains)
    ridge = Ridge(0.1 * len(pooled) * pooled.features.var(0, correction=0).mean().item())
    line = ridge.fit(pooled.features, np.repeat(own, samples)).predict(pooled.features).clip(min(own))
    expected = (pooled.logits / torch.tensor(line).float()[:, None]).softmax(1)
    assert_close(calibrator("md_ts").fit(calibration=domains).predict_proba(pooled), expected, atol=1e-4, rtol=0)


def test_top_label_histogram_by_hand():
    data = binary([0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.2], [1, 1, 1, 0, 1, 1, 1, 1, 0])
    fitted = calibrator("top_label_histogram", points_per_bin=4).fit(source=data)
    # Class 1 was predicted once, which is too seldom to bin.
    assert confidence_of(fitted, binary([0.51, 0.74, 0.99, 0.3], [1] * 4)) == pytest.approx([0.75, 0.75, 1, 0.7], 1e-5)


def test_a_new_confidence_keeps_the_class_and_the_other_classes_order():
    logits = torch.tensor([[0.5, 0.4, 0.06, 0.04]] * 3).log()
    probs = with_confidence(logits, torch.tensor([0.8, 0.3, 0.0]).double()).exp().float()
    assert_close(probs[0], torch.tensor([0.8, 0.16, 0.024, 0.016]))
    assert_close(probs[:, 0], torch.tensor([0.8, 0.3, 0.25]), atol=1e-3, rtol=0)
    assert_close(probs.sum(1), torch.ones(3))
    assert (probs.diff(dim=1) < 0).all()


def test_multi_domain_isotonic_solves_the_pooled_and_the_worst_case_programme():
    rng, levels = np.random.default_rng(0), np.linspace(0.55, 0.95, 6)
    picks = [rng.integers(6, size=n) for n in (900, 100)]
    correct = [rng.random(len(p)) < truth[p] for p, truth in zip(picks, (levels - 0.05, 1.55 - levels), strict=True)]
    domains = [binary(levels[p], a) for p, a in zip(picks, correct, strict=True)]

    def losses(g):
        return np.array([((g[p] - a) ** 2).mean() for p, a in zip(picks, correct, strict=True)])

    def fitted(**settings):
        return confidence_of(
            calibrator("multi_domain_isotonic", **settings).fit(source=domains), binary(levels, [1] * 6)
        )

    pooled = IsotonicRegression().fit(levels[np.concatenate(picks)], np.concatenate(correct)).predict(levels)
    assert fitted(robust=False) == pytest.approx(pooled.clip(0.5005), abs=1e-4)
    constraints = {"type": "ineq", "fun": lambda x: np.r_[x[6] - losses(x[:6]), np.diff(x[:6])]}
    worst = minimize(lambda x: x[6], np.r_[levels, 1], constraints=constraints, tol=1e-10).fun
    assert losses(fitted()).max() == pytest.approx(worst, abs=2e-4)
    assert losses(pooled).max() > worst + 0.002


def one_against_rest(fit_class, data, test):
    probs, new = data.logits.softmax(1).numpy(), test.logits.softmax(1).numpy()
    columns = [fit_class(probs[:, k], data.labels.numpy() == k, new[:, k]) for k in range(data.num_classes)]
    mapped = np.stack(columns, 1) + 1e-6 * new
    return mapped / mapped.sum(1, keepdims=True)


def plain_histogram(p, y, new):
    bins = [(p > j / 15) & (p <= (j + 1) / 15) for j in range(15)]
    means = np.array([y[rows].mean() if rows.any() else (j + 0.5) / 15 for j, rows in enumerate(bins)])
    return means[np.ceil(new * 15).astype(int).clip(1) - 1]


def plain_isotonic(p, y, new):
    return IsotonicRegression(out_of_bounds="clip").fit(p.astype(float), y).predict(new.astype(float))


def plain_beta(p, y, new):
    x, new = (np.stack([np.log(q, dtype=float), -np.log1p(-q)], 1) for q in (p, new))
    return LogisticRegression(C=np.inf, tol=1e-9).fit(x, y).predict_proba(new)[:, 1]


@pytest.mark.parametrize(
    ("name", "plain", "tolerance"),
    [("histogram", plain_histogram, 1e-5), ("isotonic", plain_isotonic, 1e-5), ("beta", plain_beta, 3e-3)],
)
def test_one_against_rest_methods_match_plain_versions(name, plain, tolerance):
    data, test = domain(1500, sharpness=1.3), domain(200, seed=1, sharpness=1.3)
    data = Outputs(data.logits.round(decimals=0), labels=data.labels)  # With many ties.
    found = calibrator(name).fit(source=data).predict_proba(test).numpy()
    np.testing.assert_allclose(found, one_against_rest(plain, data, test), atol=tolerance)


def test_vector_scaling_undoes_a_known_distortion():
    truth = at_temperature(1)
    weight, bias = torch.tensor([0.5, 1, 2, 3, 1.5]), torch.tensor([1.0, 0, -1, 2, 0])
    distorted = Outputs((truth.logits - bias) / weight, labels=truth.labels)
    fitted = calibrator("vector_scaling").fit(source=distorted)
    assert_close(fitted.weight_, weight, rtol=0.05, atol=0)
    assert (fitted.predict_proba(distorted) - truth.logits.softmax(1)).abs().mean() < 0.004


def test_unpenalised_dirichlet_is_logistic_regression_on_log_probabilities():
    data = domain(1500, shift=0.7)
    log_p = data.logits.log_softmax(1).double()
    expected = LogisticRegression(C=np.inf, tol=1e-9, max_iter=2000).fit(log_p, data.labels).predict_proba(log_p)
    np.testing.assert_allclose(
        calibrator("dirichlet", penalty=0).fit(source=data).predict_proba(data), expected, atol=0.01
    )


def test_dirichlet_penalises_all_but_the_diagonal_and_cross_validation_sets_how_much():
    data = domain(1500)
    strong = calibrator("dirichlet", penalty=1e4).fit(source=data).map_
    assert strong[torch.eye(5, 4) == 0].abs().max() < 1e-3
    assert strong.diagonal().std() > 1e-3
    permuted = Outputs(data.logits.roll(1, 1), labels=data.labels)  # Only off-diagonal weights can mend this.
    assert calibrator("dirichlet").fit(source=permuted).diagnostics_["penalty"] <= 0.01
    assert calibrator("dirichlet").fit(source=domain(150, classes=20)).diagnostics_["penalty"] >= 1


def test_feature_learning_aligns_the_domains_and_still_classifies():
    def shifted(shift, seed):
        data = domain(600, seed=seed)
        nuisance = torch.randn(600, 1, generator=seeded(seed + 50)) / 3 + shift
        return Outputs(data.logits, torch.cat([data.features, nuisance], 1), data.labels)

    source, target = shifted(0, 1), shifted(4, 2)

    def fit(seen):
        fitted = calibrator("fl_iw_temp", width=16, epochs=150, learning_rate=3e-3)
        return fitted.fit(train=shifted(0, 0), source=source, target=seen)

    def distance(fitted):
        a, b = fitted._embed(source.features), fitted._embed(target.features)
        return (a.mean(0) - b.mean(0)).norm() / a.var(0).sum().sqrt()

    adapted, unadapted = fit(target), fit(shifted(0, 3))
    assert distance(adapted) < distance(unadapted) / 2
    assert metrics.error(adapted.predict_proba(target), target.labels) < 0.45  # Chance is 0.75, and the best 0.31.
    assert_close(park_weights(torch.tensor([0.5, 0.2, 0.0])), torch.tensor([1.5, 4.5, 1000.5]))


def test_pseudocal_blends_pixels_of_pairs_from_every_batch():
    images = torch.eye(40) * 10  # Each image is its own number, and the model gives it away.
    model = torch.cat([torch.eye(2).repeat_interleave(20, 0) * 100, torch.eye(40)], 1)
    mixed = mix_target(lambda x: x @ model, images, batch_size=8)
    shares, members = mixed.logits[:, 2:].topk(2)
    assert_close(shares, torch.tensor([[6.5, 3.5]]).expand_as(shares))
    assert torch.equal(mixed.labels, members[:, 0] // 20)
    assert (members[:, 0] // 20 != members[:, 1] // 20).all()
    assert set((members[:, 0] // 8).tolist()) == set(range(5))
    blends = at_temperature(2, 2000)
    assert calibrator("pseudocal").fit(mixed_target=blends).temperature_ == fit_temperature(
        blends.logits, blends.labels
    )


def test_soft_ece_oracle_finds_the_true_temperature():
    data = at_temperature(2.5)
    found = calibrator("soft_ece_oracle").fit(oracle=data).temperature_
    assert found == pytest.approx(2.5, rel=0.03)
    assert found == pytest.approx(best_temperature(lambda t: soft_ece(data.logits / t, data.labels), 1, 5), rel=1e-2)


def test_caligen_variants_are_their_definitions():
    data, settings = roles(), {"hidden": [16], "max_epochs": 5, "rho": 0.5}
    pooled, test = Outputs.concat([data["source"], *data["calibration"]]), data["oracle"]
    head = calibrator("caligen", **settings).fit(**data)
    scaled = head.calibrated_logits(test) / fit_temperature(head.calibrated_logits(pooled), pooled.labels)
    mean = (head.calibrated_logits(test) + test.logits / fit_temperature(pooled.logits, pooled.labels)) / 2
    for name, logits in (("caligen_ts", scaled), ("caligen_ensemble", mean)):
        assert_close(calibrator(name, **settings).fit(**data).predict_proba(test), logits.softmax(1))
        assert calibrator(name, **settings).fit(head, **data).base_ is head


@pytest.mark.parametrize("teacher", ["isotonic", "cluster_nn", "utdc"])
def test_any_calibrator_can_teach_caligen(teacher):
    data = domain()
    expected = calibrator(teacher).fit(source=data, target=data).predict_proba(data)
    assert torch.equal(calibrator("caligen", teacher=teacher)._soft_targets(data), expected)


def test_auxiliary_head_recovers_a_linear_posterior():
    train, check, test = (domain(3000, seed=seed, sharpness=1) for seed in range(3))
    head = fit_posterior([train], check, False, seeded(0))
    assert (head(test) - test.logits.softmax(1)).abs().mean() < 0.04
    right = fit_posterior([train], check, True, seeded(0))(test)
    assert right.mean() == pytest.approx(1 - metrics.error(test.logits.softmax(1), test.labels), abs=0.03)


def test_post_hoc_ecl_minimises_the_direct_form():
    data, generator = roles(400), seeded(0)
    source, target = data["source"], data["target"]
    half, check = halves(source, generator)
    head, ecl = fit_posterior([half, data["train"]], check, True, generator), ECLoss("top_label", 4, form="direct")

    def loss(t):
        return float(ecl(source.logits / t, target.logits / t, head(source), head(target)))

    found = calibrator("ecl_post_hoc").fit(**data).temperature_
    assert 1 <= found <= 50
    assert loss(found) <= min(map(loss, range(1, 51))) + 1e-6


@pytest.mark.parametrize("paradigm", ["top_label", "class_wise", "canonical"])
@pytest.mark.parametrize("form", ["mini_batch", "direct"])
def test_last_layer_ecl_is_adam_on_its_objective(paradigm, form):
    source, target, generator = domain(120), domain(80, shift=1, seed=1), seeded(0)
    half, check = halves(source, generator)
    head, ecl = fit_posterior([half], check, paradigm == "top_label", generator), ECLoss(paradigm, 4, form=form)
    layer = torch.nn.Linear(8, 4)
    optimiser = torch.optim.Adam([torch.nn.init.zeros_(tensor) for tensor in layer.parameters()], 1e-3)
    for _ in range(10):
        s, t = half[torch.randperm(60, generator=generator)], target[torch.randint(80, (60,), generator=generator)]
        z_s, z_t = s.logits + layer(s.features), t.logits + layer(t.features)
        optimiser.zero_grad()
        weight = 10 if paradigm == "canonical" else 0.5
        (weight * cross_entropy(z_s, s.labels) + ecl(z_s, z_t, head(s), head(t))).backward()
        optimiser.step()
    fitted = calibrator(f"ecl_{paradigm}", form=form, epochs=10, keep="last").fit(source=source, target=target)
    assert_close(fitted.weight_, layer.weight.T.detach(), atol=2e-5, rtol=0)
    chosen = calibrator(f"ecl_{paradigm}", form=form, epochs=10).fit(source=source, target=target)
    assert chosen.diagnostics_["bound"] <= fitted.diagnostics_["bound"]
