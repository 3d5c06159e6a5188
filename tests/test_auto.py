"""The mathematics of `auto`, and the promises that it makes."""

import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from torch.nn.functional import one_hot
from torch.testing import assert_close
from toys import domain, roles, seeded

from shiftcal import InputError, Outputs, calibrator, load, metrics
from shiftcal.calibrators import experts, witnesses
from shiftcal.calibrators.shift import unexplained_shift
from shiftcal.calibrators.views import squared_distances


def skewed(outputs):
    return outputs[torch.rand(len(outputs), generator=seeded(0)) < torch.tensor([1, 0.5, 0.1, 0.02])[outputs.labels]]


def ece(fitted, test):
    return metrics.ece(fitted.predict_proba(test), test.labels)


@pytest.mark.parametrize("target", [None, domain(1000, seed=5), domain(100, seed=5), skewed(domain(2000, seed=5))])
def test_with_no_shift_or_only_new_frequencies_it_is_the_source_temperature(target):
    source, test = domain(1000, seed=2), domain(300, seed=9)
    fitted = calibrator("auto").fit(source=source, target=target)
    assert torch.equal(fitted.predict_proba(test), calibrator("ts_source").fit(source=source).predict_proba(test))


def test_the_shift_test_is_quiet_under_its_null_and_recovers_the_frequencies():
    found = []
    for seed in range(40):
        source, target = domain(400, seed=seed), skewed(domain(800, seed=100 + seed))
        found.append(unexplained_shift(source.features, source.labels, target.features, 4))
    assert sum(shift.sigmas > witnesses.QUIET for shift in found) <= 4
    source, target = domain(3000), skewed(domain(3000, seed=1))  # Noisy class means would pull it toward even.
    estimate = unexplained_shift(source.features, source.labels, target.features, 4).frequencies
    assert_close(estimate, torch.tensor([1, 0.5, 0.1, 0.02]) / 1.62, atol=0.05, rtol=0)
    assert unexplained_shift(source.features, source.labels, target.features + 0.5, 4).sigmas > 10


@pytest.mark.parametrize("with_features", [True, False])
def test_under_a_shift_it_keeps_the_top_class_and_beats_the_source_temperature(with_features):
    source, target, test = domain(1000, seed=2), domain(1000, shift=1.5, seed=5), domain(4000, shift=1.5, seed=9)
    fitted = calibrator("auto").fit(source=source, target=target if with_features else target.without_features())
    assert fitted.reads_features == with_features
    assert torch.equal(fitted.predict_proba(test).argmax(1), test.logits.argmax(1))
    assert ece(fitted, test) < 0.6 * ece(calibrator("ts_source").fit(source=source), test)


def test_the_discriminant_is_shrinkage_lda():
    data = domain(4000)
    slope, _, means = witnesses._calibrated_discriminant(data.features, data.labels, 4, seeded(0))
    plain = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=witnesses.SHRINKAGE).fit(data.features, data.labels)
    assert_close(means, torch.tensor(plain.means_).float(), atol=1e-5, rtol=0)
    ours, theirs = (w - w.mean(1, keepdim=True) for w in (slope, torch.tensor(plain.coef_.T).float()))
    assert_close(ours / ours.norm(), theirs / theirs.norm(), atol=1e-3, rtol=0)


def test_balancing_reaches_the_frequencies_but_leaves_noise_alone():
    logits, wanted = domain(500, shift=1.5).logits / 2, torch.full((4,), 0.25)
    assert_close((logits + witnesses._balancing(logits, wanted, 0)).softmax(1).mean(0), wanted, atol=1e-3, rtol=0)
    assert witnesses._balancing(logits, wanted, 1).abs().max() < 1e-5


def test_a_left_out_part_is_scored_as_by_kernel_ridge_regression_without_it():
    data, part = domain(300), torch.arange(60)
    truth = one_hot(data.labels).float()
    kernel, (scores,) = experts._kernel_ridge(data, truth, 0, data.features, [part])
    plain = KernelRidge(alpha=experts.RIDGE, kernel="rbf", gamma=1 / kernel["width"])
    assert_close(
        scores, torch.tensor(plain.fit(data.features[60:], truth[60:]).predict(data.features[:60])), atol=0.03, rtol=0
    )
    similarity = (squared_distances(data.features, data.features) / -kernel["width"]).exp()
    whole = torch.tensor(plain.fit(data.features, truth).predict(data.features))
    assert_close(similarity @ kernel["weights"], whole, atol=0.03, rtol=0)


def test_calibration_domains_lower_the_error_and_a_strange_sample_gets_less_confidence():
    others, test = [domain(400, shift=shift, seed=3) for shift in (1, 2)], domain(2000, shift=1.5, seed=9)
    fitted = calibrator("auto").fit(source=domain(400), calibration=others)
    probs = fitted.predict_proba(test)
    assert metrics.error(probs, test.labels) < metrics.error(test.logits.softmax(1), test.labels) - 0.03
    strange = Outputs(test.logits, 30 * torch.randn(2000, 8, generator=seeded(0)))
    assert fitted.predict_proba(strange).amax(1).mean() < probs.amax(1).mean() - 0.1


def test_it_remembers_whether_it_reads_features(tmp_path):
    data = roles()
    calibrator("auto").fit(source=data["source"].without_features(), target=data["target"]).save(tmp_path / "logits")
    fitted = load(tmp_path / "logits")
    assert torch.equal(fitted.predict_proba(data["oracle"]), fitted.predict_proba(data["oracle"].without_features()))
    with pytest.raises(InputError, match="fitted on 4 classes and 8 features, but the batch has 4 classes"):
        calibrator("auto").fit(**data).predict_proba(data["oracle"].without_features())
    with pytest.raises(InputError, match="needs source= or calibration="):
        calibrator("auto").fit(target=data["target"])


def test_a_masked_class_does_not_overflow():
    def masked(outputs):
        logits = torch.cat([outputs.logits, torch.full((len(outputs), 1), torch.finfo(torch.float32).min)], 1)
        return Outputs(logits, labels=outputs.labels)

    source, shifted = masked(domain()), masked(domain(shift=2, seed=1))
    for role in ("target", "calibration"):
        assert calibrator("auto").fit(source=source, **{role: shifted}).predict_proba(shifted).isfinite().all()
