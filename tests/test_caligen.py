import math

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy, kl_div
from torch.testing import assert_close
from toys import at_temperature, domain, roles, seeded

from shiftcal import InputError, Outputs, calibrator, metrics
from shiftcal.calibrators.heads import Recipe, forward, train_heads
from shiftcal.calibrators.sampling import stratified_folds
from shiftcal.losses import focal_loss

SMALL = {"hidden": (16, 8), "learning_rate": 1e-2, "max_epochs": 8, "patience": 3, "precision": "float32"}


def one_plain_head(recipe, rho, hard_loss, data, soft, split, seed):
    """The paper's recipe in ordinary PyTorch, drawing its random numbers in the same order."""
    generator, sizes = seeded(seed), [data.features.shape[1], *recipe.hidden, data.num_classes]
    layers = [nn.Linear(sizes[i], sizes[i + 1]) for i in range(len(sizes) - 1)]
    for layer in layers:
        limit = math.sqrt(6 / (layer.in_features + layer.out_features))
        layer.weight.data = torch.empty(layer.weight.shape[::-1]).uniform_(-limit, limit, generator=generator).T.clone()
        layer.bias.data.zero_()
    optimiser = torch.optim.Adam(nn.ModuleList(layers).parameters(), recipe.learning_rate, eps=1e-7)

    def logits(x, training):
        for layer in layers:
            if training:
                x = x * (torch.rand(x.shape, generator=generator) >= recipe.dropout) / (1 - recipe.dropout)
            x = layer(x) if layer is layers[-1] else layer(x).relu()
        return x

    def loss(rows, training):
        z = logits(data.features[rows], training)
        divergence = kl_div(z.log_softmax(1), soft[rows], reduction="batchmean")
        penalty = recipe.l2 * sum(layer.weight.square().sum() for layer in layers[:-1])
        return (1 - rho) * hard_loss(z, data.labels[rows]) + rho * divergence + penalty

    best = (math.inf, 0, None)
    for epoch in range(1, recipe.max_epochs + 1):
        for rows in split[0][torch.randperm(len(split[0]), generator=generator)].split(recipe.batch_size):
            optimiser.zero_grad()
            loss(rows, True).backward()
            optimiser.step()
        if (value := loss(split[1], False).item()) < best[0]:
            best = (value, epoch, logits(data.features, False).detach())
        if epoch - best[1] >= recipe.patience:
            break
    return best[1:]


@pytest.mark.parametrize(("loss", "hard_loss"), [("nll", cross_entropy), ("focal", focal_loss)])
def test_batched_heads_equal_plain_heads_trained_one_at_a_time(loss, hard_loss):
    data, rhos = domain(150), [0.0, 0.5, 1.0]
    soft, split = (data.logits / 2).softmax(1), torch.arange(150).split(110)
    recipe = Recipe(**SMALL | {"max_epochs": 60, "patience": 2}, dropout=0.3, l2=0.01, batch_size=32)
    objective = calibrator("caligen", loss=loss)._loss(torch.tensor(rhos), data.labels, soft)
    together = train_heads(recipe, objective, 3, 4, data.features, data.labels, split, seed=5)
    assert len(set(together.epochs.tolist())) > 1  # So some heads trained on after others had left the batch.
    for head, rho in enumerate(rhos):
        epoch, logits = one_plain_head(recipe, rho, hard_loss, data, soft, split, seed=5)
        assert together.epochs[head] == epoch
        assert_close(forward(together.layers, data.features)[head], logits, atol=1e-3, rtol=1e-3)
        assert together.errors[head] == pytest.approx((logits.argmax(1) != data.labels)[110:].float().mean())


def test_rho_with_the_least_cross_validated_error_is_chosen():
    # The logits point at the wrong class, so a head that only imitates them (ρ = 1) must lose.
    data = domain(300)
    misleading = Outputs(data.logits.roll(1, 1), data.features, data.labels)
    fitted = calibrator("caligen", rho=[1.0, 0.1], teacher="uncalibrated", dropout=0, **SMALL).fit(
        calibration=misleading
    )
    assert fitted.rho_ == 0.1
    assert fitted.diagnostics_["cv_error_at_rho_0.1"] + 0.2 < fitted.diagnostics_["cv_error_at_rho_1"]


def test_each_domain_has_its_own_teacher_temperature():
    for truth in (0.5, 4):
        data = at_temperature(truth, features=torch.zeros(20_000, 1))
        assert_close(calibrator("caligen")._soft_targets(data), (data.logits / truth).softmax(1), atol=0.02, rtol=0)


def test_source_joins_the_calibration_domains_when_given():
    data, settings = roles(), SMALL | {"rho": 0.5}
    joined = calibrator("caligen", **settings).fit(source=data["source"], calibration=data["calibration"])
    listed = calibrator("caligen", **settings).fit(calibration=[data["source"], *data["calibration"]])
    alone = calibrator("caligen", **settings).fit(calibration=data["calibration"])
    assert torch.equal(joined.predict_proba(data["oracle"]), listed.predict_proba(data["oracle"]))
    assert not torch.equal(joined.predict_proba(data["oracle"]), alone.predict_proba(data["oracle"]))


def test_it_calibrates_an_overconfident_model_on_an_unseen_domain():
    data, test = roles(400, sharpness=6), domain(4000, shift=0.5, seed=9, sharpness=6)
    fitted = calibrator("caligen", hidden=[64], dropout=0.1, learning_rate=1e-2, max_epochs=30, rho=0.5).fit(**data)
    assert metrics.ece(fitted.predict_proba(test), test.labels) < metrics.ece(test.logits.softmax(1), test.labels) / 2


def test_the_epoch_cap_is_reported():
    def capped(**settings):
        return calibrator("caligen", rho=0.5, **SMALL | settings).fit(**roles()).diagnostics_["reached_epoch_cap"]

    assert capped(max_epochs=2)
    assert not capped(max_epochs=500, patience=1)


def test_the_unmodified_head_is_one_linear_layer():
    fitted = calibrator("caligen", rho=0.5, dropout=0, **SMALL | {"hidden": []}).fit(**roles())
    assert [layer.shape for layer in fitted.layers_] == [(1, 8, 4), (1, 1, 4)]


def test_folds_are_disjoint_and_balanced_even_for_a_class_of_one():
    labels = torch.tensor([0] * 30 + [1] * 9 + [2])
    folds = stratified_folds(labels, 3, seeded(0))
    assert torch.cat(folds).sort().values.tolist() == list(range(40))
    assert [labels[fold].bincount()[:2].tolist() for fold in folds] == [[10, 3]] * 3


def test_too_few_samples_and_unknown_teachers_are_refused():
    with pytest.raises(InputError, match="at least 5 labelled samples"):
        calibrator("caligen").fit(calibration=domain(3))
    with pytest.raises(InputError, match='unknown method "tss"'):
        calibrator("caligen", teacher="tss")


def test_bfloat16_learns_what_float32_does():
    test, settings = domain(1000, seed=9), SMALL | {"rho": 0.5, "patience": 8}
    plain, low = (
        calibrator("caligen", **settings | {"precision": precision}).fit(**roles()).predict_proba(test)
        for precision in ("float32", "bfloat16")
    )
    assert 0 < (plain - low).abs().mean() < 0.01
