"""The mathematics of `auto`, and the promises that it makes."""

import pytest
import torch
from sklearn.covariance import ShrunkCovariance
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from sklearn.neighbors import NearestNeighbors
from torch.nn.functional import one_hot
from torch.testing import assert_close
from toys import domain, roles, seeded

from shiftcal import InputError, Outputs, calibrator, load, metrics
from shiftcal.calibrators import discriminant, experts, kernel, verdict, witnesses
from shiftcal.calibrators.alignment import aligned, fit_alignment
from shiftcal.calibrators.auxiliary import fit_heads
from shiftcal.calibrators.shift import Shift, unexplained_shift
from shiftcal.calibrators.views import bearings


def skewed(outputs):
    return outputs[torch.rand(len(outputs), generator=seeded(0)) < torch.tensor([1, 0.5, 0.1, 0.02])[outputs.labels]]


def ece(fitted, test):
    return metrics.ece(fitted.predict_proba(test), test.labels)


@pytest.mark.parametrize("target", [None, domain(1000, seed=5), domain(100, seed=5), skewed(domain(2000, seed=5))])
def test_with_no_shift_or_only_new_frequencies_it_is_the_source_temperature(target):
    source, test = domain(1000, seed=2), domain(300, seed=9)
    fitted = calibrator("auto").fit(source=source, target=target)
    assert torch.equal(fitted.predict_proba(test), calibrator("ts_source").fit(source=source).predict_proba(test))


def test_the_shift_test_is_quiet_under_its_null_and_grows_with_a_shift():
    alarms = 0
    for seed in range(40):
        source, target = domain(400, seed=seed), skewed(domain(800, seed=100 + seed))
        alarms += unexplained_shift(source, target, seeded(0)).sigmas > verdict.QUIET
    assert alarms <= 4
    small, large = (
        unexplained_shift(source, Outputs(target.logits, target.features + by), seeded(0)) for by in (0.5, 1)
    )
    assert small.sigmas > 10
    assert large.size == pytest.approx(2 * small.size, rel=0.25)


def test_the_shift_test_finds_new_frequencies_and_gives_an_absent_class_none():
    source, target = domain(2000), skewed(domain(5000, seed=5))
    source, target = source[source.labels != 1], target[target.labels != 1]
    found = unexplained_shift(source, target, seeded(0)).frequencies
    assert_close(found, target.labels.bincount() / len(target), atol=0.04, rtol=0)
    assert found[1] == 0


@pytest.mark.parametrize(("with_features", "share"), [(True, 0.75), (False, 0.8)])
def test_under_a_shift_it_keeps_the_top_class_and_beats_the_source_temperature(with_features, share):
    source, target, test = domain(1000, seed=2), domain(1000, shift=1.5, seed=5), domain(4000, shift=1.5, seed=9)
    fitted = calibrator("auto").fit(source=source, target=target if with_features else target.without_features())
    assert fitted.reads_features == with_features
    assert torch.equal(fitted.predict_proba(test).argmax(1), test.logits.argmax(1))
    assert ece(fitted, test) < share * ece(calibrator("ts_source").fit(source=source), test)


def test_it_estimates_the_accuracy_and_its_mean_confidence_is_the_estimate():
    source, target = domain(2000, seed=2), domain(3000, shift=4, seed=5)
    fitted = calibrator("auto").fit(source=source, target=target)
    before, after = (1 - metrics.error(each.logits.softmax(1), each.labels) for each in (source, target))
    estimate = fitted.diagnostics_["estimated_accuracy"]
    assert abs(estimate - after) < (before - after) / 2
    assert fitted.predict_proba(domain(3000, shift=4, seed=6)).amax(1).mean() == pytest.approx(estimate, abs=0.03)


def test_a_shift_that_misleads_nothing_costs_little():
    def moved(outputs):  # The model ignores the new feature, and the classes are a little uneven.
        return Outputs(outputs.logits, torch.cat([outputs.features, torch.ones(len(outputs), 1)], 1), outputs.labels)

    source, target = moved(domain(2000, seed=2)), moved(domain(6000, seed=5))
    source.features[:, -1] = 0
    target = target[torch.rand(6000, generator=seeded(0)) < torch.tensor([1, 0.7, 0.5, 0.5])[target.labels]]
    fitted = calibrator("auto").fit(source=source, target=target[:1000])
    assert fitted.diagnostics_["witness_weight"] == 1
    assert ece(fitted, target[1000:]) < ece(calibrator("ts_source").fit(source=source), target[1000:]) + 0.02


@pytest.mark.parametrize(("sources", "targets"), [(200, 1), (200, 19), (4, 200)])
def test_with_too_few_samples_it_says_so_and_does_not_adapt(sources, targets):
    source, test = domain(sources), domain(50, shift=30)
    fitted = calibrator("auto").fit(source=source, target=domain(targets, shift=30, seed=5))
    assert fitted.diagnostics_["too_few_samples_to_adapt"] is True
    assert torch.equal(fitted.predict_proba(test), calibrator("ts_source").fit(source=source).predict_proba(test))


@pytest.mark.parametrize("shares", [(0.5, 0.95), (0.95, 0.5)])
def test_a_mild_shift_with_very_different_frequencies_leaves_an_accurate_model_sure(shares):
    def draw(share, shift, seed):
        labels = (torch.rand(1000, generator=seeded(seed)) > share).long()
        features = torch.randn(1000, 16, generator=seeded(seed + 9)) + shift
        features[:, 0] += 5 * labels - 2.5
        return Outputs(features[:, :1] * torch.tensor([-3, 3]), features, labels)

    fitted = calibrator("auto").fit(source=draw(shares[0], 0, 0), target=draw(shares[1], 0.3, 1))
    assert fitted.diagnostics_["witness_weight"] == 1
    assert ece(fitted, draw(shares[1], 0.3, 2)) < 0.06


def apart(samples, frequencies, shift=0.0, seed=0):
    """Classes far enough apart for the model to be right most of the time."""
    centres = torch.randn(len(frequencies), 32, generator=seeded(7)) * 0.7
    labels = torch.multinomial(torch.as_tensor(frequencies).float(), samples, True, generator=seeded(seed))
    features = centres[labels] + torch.randn(samples, 32, generator=seeded(seed + 50)) + shift
    return Outputs(features @ centres.T - centres.square().sum(1) / 2, features, labels)


@pytest.mark.parametrize("frequencies", [[1, 1, 0, 0], [1, 0, 0, 0]])
def test_classes_missing_from_a_slightly_shifted_target_are_not_taken_for_mistakes(frequencies):
    target = apart(1500, frequencies, shift=0.1, seed=1)
    fitted = calibrator("auto").fit(source=apart(2000, [1] * 4), target=target)
    assert fitted.diagnostics_["witness_weight"] == 1
    assert ece(fitted, target) < 0.06


def test_new_frequencies_are_no_shift_beside_calibration_domains_or_with_two_samples_a_class():
    others, target = [apart(500, [1] * 4, shift=0.6, seed=2)], apart(1000, [9, 1, 0, 0], seed=1)
    fits = [calibrator("auto").fit(source=apart(1000, [1] * 4), calibration=others, target=target)]
    for seed in range(1, 6):
        target = apart(1000, 1 / torch.arange(1, 101) ** 2, seed=seed)
        fits.append(calibrator("auto").fit(source=apart(210, [1] * 100, seed=10 + seed), target=target))
    assert [fitted.diagnostics_["witness_weight"] for fitted in fits] == [0] * 6


def test_huge_logits_and_a_source_with_no_mistakes_keep_the_models_answers():
    def huge(outputs):
        return Outputs(1e4 * outputs.logits, outputs.features, outputs.logits.argmax(1))

    source, other, test = (huge(apart(300, [1] * 4, seed=seed)) for seed in range(3))
    assert metrics.error(calibrator("auto").fit(source=source, calibration=other).predict_proba(test), test.labels) == 0


@pytest.mark.parametrize("role", ["target", "calibration"])
def test_a_class_with_no_labelled_sample_is_left_to_the_model(role):
    source, other, test = domain(1000, seed=2), domain(1000, shift=2, seed=3), domain(500, seed=9)
    fitted = calibrator("auto").fit(source=source[source.labels < 3], **{role: other[other.labels < 3]})
    unknown = test[test.logits.argmax(1) == 3]
    assert_close(fitted.predict_proba(unknown), (unknown.logits / fitted.temperature_).softmax(1))
    assert not torch.allclose(fitted.predict_proba(test), (test.logits / fitted.temperature_).softmax(1), atol=0.01)


@pytest.mark.parametrize(("scale", "others"), [(60, None), (1, domain(50).without_features())])
def test_logits_alone_show_the_same_shift_whatever_their_scale_and_with_calibration_domains(scale, others):
    def sigmas(scale, others):
        source, target = (
            Outputs(scale * o.logits, labels=o.labels) for o in (domain(500, seed=1), domain(500, shift=2))
        )
        return calibrator("auto").fit(source=source, calibration=others, target=target).diagnostics_["shift_sigmas"]

    assert sigmas(scale, others) == pytest.approx(sigmas(1, None), rel=0.3)


def test_the_discriminant_is_shrinkage_lda_on_bearings():
    data = domain(4000)
    points = bearings(data, data.features.mean(0))
    slope = discriminant.fit_discriminant(points, data.labels, 4, seeded(0))[0]["slope"]
    plain = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=discriminant.SHRINKAGE).fit(points, data.labels)
    ours, theirs = (w - w.mean(1, keepdim=True) for w in (slope, torch.tensor(plain.coef_.T).float()))
    assert_close(ours / ours.norm(), theirs / theirs.norm(), atol=1e-3, rtol=0)


def test_neighbours_are_scikit_learns_and_never_the_sample_itself():
    data = domain(300)
    opinions, points = data.logits.softmax(1), bearings(data, data.features.mean(0))
    index = NearestNeighbors(n_neighbors=witnesses.NEIGHBOURS, metric="cosine").fit(points[:200])
    nearest = [index.kneighbors(rest, return_distance=False) for rest in (None, points[200:])]
    assert_close(witnesses._hearsay(points, opinions, 200), torch.cat([opinions[rows].mean(1) for rows in nearest]))


def test_alignment_undoes_a_shrinking_and_a_bias_but_not_new_frequencies():
    source, clean = domain(20_000, sharpness=1), domain(40_000, seed=5, sharpness=1)
    clean = clean[torch.rand(len(clean), generator=seeded(0)) < torch.tensor([1, 0.6, 0.4, 0.4])[clean.labels]]
    target, truth = Outputs(0.5 * clean.logits + torch.tensor([0, 0.4, 0, -0.2])), clean.labels.bincount() / len(clean)
    alignment, weights = fit_alignment(source, target, 1.0, Shift(truth, 9, 0))
    found, misled = (
        (probs - clean.logits.softmax(1)).abs().mean()
        for probs in (aligned(alignment, target), target.logits.softmax(1))
    )
    assert found < 0.1 * misled
    assert_close(source.labels.bincount(weights), truth, atol=0.01, rtol=0)


def test_masks_do_not_move_the_alignment():
    def masked(outputs, every):
        rows = torch.arange(len(outputs))[:, None] % every == 0
        return Outputs(outputs.logits.masked_fill(rows & (torch.arange(4) == 3), -1e4), labels=outputs.labels)

    source, target = masked(domain(5000), 20), masked(domain(5000, seed=5), 5)
    alignment, _ = fit_alignment(source, target, 2.0, Shift(torch.full((4,), 0.25), 9, 0))
    assert (aligned(alignment, target) - (target.logits / 2).softmax(1)).abs().mean() < 0.015


def test_the_estimate_is_the_sources_accuracy_until_a_witness_withdraws_support():
    weights, before = torch.tensor(verdict.ACCURACY_WEIGHTS), torch.tensor([0.8, 1.0, 0.7, 0.6])

    def estimate(after):
        return float(verdict.estimated_accuracy(torch.tensor(0.83), torch.stack([before, after]), 0.1, weights))

    assert estimate(before) == pytest.approx(0.83)
    assert all(estimate(before - fall) < 0.82 for fall in 0.2 * torch.eye(4))
    assert estimate(torch.full((4,), 0.1)) == pytest.approx(0.1, abs=0.01)


def test_an_adapted_fit_stores_no_sample():
    def sizes(state):
        parts = state.values() if isinstance(state, dict) else []
        return state.numel() if torch.is_tensor(state) else sum(map(sizes, parts))

    fitted = calibrator("auto").fit(source=domain(500), target=domain(500, shift=2, seed=5))
    assert fitted.verdict_
    assert sizes(fitted.state) < 100


def test_the_discriminant_gives_ecl_a_better_posterior_on_a_shifted_target():
    source, target = domain(2000), domain(2000, shift=1.5, seed=5)
    right = (target.logits.argmax(1) == target.labels).float()

    def miss(kind):
        _, head = fit_heads(kind, [source[:1000]], source[1000:], target.without_labels(), True, seeded(0))
        return (head(target) - right).square().mean()

    assert miss("discriminant") < 0.8 * miss("linear")


def test_a_left_out_part_is_scored_as_by_kernel_ridge_regression_without_it():
    data, part = domain(300), torch.arange(60)
    truth = one_hot(data.labels).float()
    fits = kernel.fit_kernels(data.features, truth, data.features, [part])
    for fit, rows in zip(fits, (slice(None), slice(60, None)), strict=True):
        plain = KernelRidge(alpha=kernel.RIDGE, kernel="rbf", gamma=1 / fit["width"]).fit(
            data.features[rows], truth[rows]
        )
        expected = torch.tensor(plain.predict(data.features[:60]))
        assert_close(kernel.regressed(fit, data.features[:60])[0], expected, atol=0.03, rtol=0)


def test_the_distance_to_a_class_is_mahalanobis():
    data = domain(400)
    fitted, _ = experts.fit_experts(data, 200, [200], seeded(0))
    means = torch.stack([data.features[data.labels == label].mean(0) for label in range(4)])
    shrunk = ShrunkCovariance(shrinkage=experts.SHRINKAGE, assume_centered=True).fit(data.features - means[data.labels])
    expected = torch.stack([torch.tensor(shrunk.mahalanobis(data.features - mean)) for mean in means]).amin(0)
    assert_close(experts._evidence(fitted, data.logits, data.features)[1][1], expected.log().float(), atol=0.01, rtol=0)


def test_with_many_classes_and_few_samples_the_experts_leave_a_good_model_as_good():
    data = {"source": apart(150, [1] * 50), "calibration": apart(150, [1] * 50, shift=0.1, seed=2)}
    test = apart(3000, [1] * 50, seed=9)
    ours, plain = (calibrator(name).fit(**data).predict_proba(test) for name in ("auto", "ts_source"))
    assert metrics.brier(ours, test.labels) < metrics.brier(plain, test.labels) + 0.02


def test_calibration_domains_lower_the_error_and_a_strange_sample_gets_less_confidence():
    others, test = [domain(400, shift=shift, seed=3) for shift in (1, 2)], domain(2000, shift=1.5, seed=9)
    fitted = calibrator("auto").fit(source=domain(400), calibration=others)
    probs = fitted.predict_proba(test)
    assert metrics.error(probs, test.labels) < metrics.error(test.logits.softmax(1), test.labels) - 0.03
    strange = Outputs(test.logits, 30 * torch.randn(2000, 8, generator=seeded(0)))
    assert fitted.predict_proba(strange).amax(1).mean() < probs.amax(1).mean() - 0.1


def test_calibration_domains_do_no_harm_where_nothing_shifts():
    others, test = [domain(400, width=32, shift=by, seed=3) for by in (-2, 2)], domain(4000, width=32, seed=9)
    sources = [domain(600, width=32, seed=20 + seed) for seed in range(5)]
    ours, plain = (
        sum(ece(calibrator(name).fit(source=source, calibration=others), test) for source in sources) / 5
        for name in ("auto", "ts_source")
    )
    assert ours < plain + 0.01


def test_it_remembers_whether_it_reads_features(tmp_path):
    data = roles()
    calibrator("auto").fit(source=data["source"].without_features(), target=data["target"]).save(tmp_path / "logits")
    fitted = load(tmp_path / "logits")
    assert torch.equal(fitted.predict_proba(data["oracle"]), fitted.predict_proba(data["oracle"].without_features()))
    assert not calibrator("auto").fit(source=data["source"]).reads_features
    with pytest.raises(InputError, match="fitted on 4 classes and 8 features, but the batch has 4 classes"):
        calibrator("auto").fit(**data).predict_proba(data["oracle"].without_features())
    with pytest.raises(InputError, match="needs source= or calibration="):
        calibrator("auto").fit(target=data["target"])


@pytest.mark.parametrize("with_features", [True, False])
@pytest.mark.parametrize("given", [["target"], ["calibration"], ["target", "calibration"]])
def test_a_masked_class_gets_no_probability(given, with_features):
    def masked(outputs):
        logits = outputs.logits.scatter(1, (outputs.labels[:, None] + 1) % 4, torch.finfo(torch.float32).min)
        return Outputs(logits, outputs.features if with_features else None, outputs.labels)

    shifted = masked(domain(500, shift=2, seed=1))
    others = {"target": shifted, "calibration": masked(domain(shift=-1, seed=3))}
    fitted = calibrator("auto").fit(source=masked(domain(500)), **{role: others[role] for role in given})
    probs = fitted.predict_proba(shifted)
    assert_close(probs.sum(1), torch.ones(500))
    assert probs[shifted.logits < -1e30].max() < 1e-20
