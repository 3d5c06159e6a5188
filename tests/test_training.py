"""The training loop, and the mathematics of each objective that plugs into it."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy, one_hot
from torch.testing import assert_close
from toys import domain, seeded

from shiftcal import metrics
from shiftcal.losses import ECLoss, dece, focal_loss, kde_ece, soft_ece
from shiftcal.models.images import Images, augment, batches
from shiftcal.models.objectives import OBJECTIVES
from shiftcal.models.objectives.base import Batch
from shiftcal.models.recipe import Recipe
from shiftcal.models.training import new_model, train
from shiftcal.roles import Role

RECIPE = Recipe(architecture="lenet5", epochs=3, batch_size=8, schedule="cosine", flip=True, shift=1, patience=2)


def images(labelled, seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=24)
    pixels = (rng.normal(80, 20, (24, 16, 16, 3)) + 60 * np.eye(3)[labels][:, None, None]).astype(np.uint8)
    return Images([(pixels, np.arange(24))], labels if labelled else None)


DATA = {Role.TRAIN: images(True, 0), Role.SOURCE: images(True, 1), Role.TARGET: images(False, 2)}


def start(name, recipe=RECIPE, **settings):
    torch.manual_seed(0)
    objective = OBJECTIVES.create(name, **{"warmup_steps": 4} | settings if name == "ecl_end_to_end" else settings)
    return new_model(recipe, objective, 3, 16, {}).cpu(), objective


def one_batch(step=0):
    rows, cpu = np.arange(24), torch.device("cpu")
    labels = {role: DATA[role].labels(rows, cpu) for role in (Role.TRAIN, Role.SOURCE)}
    return Batch({role: part.pixels(rows, cpu) for role, part in DATA.items()}, labels, step)


@pytest.mark.parametrize(
    ("name", "architecture"), [*((name, "lenet5") for name in OBJECTIVES), ("ecl_end_to_end", "resnet10t")]
)
def test_interrupted_training_ends_at_the_same_weights(name, architecture, tmp_path):
    recipe = RECIPE.model_copy(update={"architecture": architecture})
    unbroken, objective = start(name, recipe)
    expected = train(unbroken, recipe, objective, DATA, 0, tmp_path / "unused")

    for stop in (2, 3, 7, None):  # In the middle of an epoch, at its end, and after a best epoch is held.
        model, objective = start(name, recipe)

        def loss(model, batch, real=objective.loss, stop=stop):
            if batch.step == stop:
                raise KeyboardInterrupt
            return real(model, batch)

        objective.loss = loss
        try:
            history = train(model, recipe, objective, DATA, 0, tmp_path / "checkpoint", checkpoint_seconds=0)
        except KeyboardInterrupt:
            assert stop
    assert history.curves == expected.curves
    assert_close(model.state_dict(), unbroken.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", OBJECTIVES)
def test_every_objective_learns(name, precision, tmp_path):
    recipe = Recipe(architecture="lenet5", epochs=25, batch_size=12, learning_rate=3e-3, precision=precision)
    model, objective = start(name, recipe)
    assert train(model, recipe, objective, DATA, 0, tmp_path / "unused").curves[-1]["source_error"] < 0.2


def test_early_stopping_keeps_the_best_epoch(tmp_path):
    recipe = Recipe(architecture="lenet5", epochs=50, batch_size=12, learning_rate=3e-3, patience=3)
    wrong = Images([(DATA[Role.SOURCE].arrays[0], np.arange(24))], (DATA[Role.SOURCE]._labels + 1) % 3)
    model, objective = start("cross_entropy", recipe)
    history = train(model, recipe, objective, DATA | {Role.SOURCE: wrong}, 0, tmp_path / "unused")
    assert len(history.curves) == history.best_epoch + 3
    nll = cross_entropy(model(torch.tensor(wrong.arrays[0]))[1], torch.tensor(wrong._labels)).item()
    assert nll == pytest.approx(min(point["source_nll"] for point in history.curves))


def test_augmentation_only_mirrors_and_moves():
    pixels = torch.arange(25).view(1, 5, 5, 1).expand(200, -1, -1, -1)
    assert {tuple(image[0, :, 0].tolist()) for image in augment(pixels, True, 0)} == {(0, 1, 2, 3, 4), (4, 3, 2, 1, 0)}
    assert set(augment(pixels, False, 1)[:, 2, 2, 0].tolist()) == {6, 7, 8, 11, 12, 13, 16, 17, 18}
    assert [len(batch) for batch in batches(np.arange(9), 8)] == [5, 4]


def test_focal_loss_is_flsd_53():
    logits, labels = torch.tensor([[0.1, 0.9], [0.3, 0.7], [0.8, 0.2]]).log(), torch.zeros(3).long()
    expected = -(0.9**5 * np.log(0.1) + 0.7**3 * np.log(0.3) + 0.2**3 * np.log(0.8)) / 3
    assert focal_loss(logits, labels).item() == pytest.approx(expected)
    assert_close(focal_loss(logits, labels, gamma=0), cross_entropy(logits, labels))


def test_soft_ece_is_its_definition():
    data = domain()
    confidence, predicted = (part.numpy() for part in data.logits.double().softmax(1).max(1))
    u = np.exp(-((confidence[:, None] - (2 * np.arange(1, 16) - 1) / 30) ** 2) / 0.01)
    u /= u.sum(1, keepdims=True)
    n = u.sum(0)
    gaps = ((predicted == data.labels.numpy()) @ u - confidence @ u) / n.clip(1e-5)
    assert soft_ece(data.logits, data.labels).item() == pytest.approx(np.sqrt((n / 200) @ gaps**2), rel=1e-4)


def test_dece_is_its_definition_and_becomes_ece_when_sharp():
    data = domain()
    p = data.logits.double().softmax(1)
    soft_rank = 0.5 + torch.sigmoid(100 * (p[:, :, None] - p[:, None, :])).sum(1)
    a, c = (2 - soft_rank[range(200), data.labels]).clamp(min=0), p.amax(1)
    u = torch.stack([(j * c - sum(m / 15 for m in range(j))) / 0.01 for j in range(1, 16)], 1).softmax(1)
    assert dece(data.logits, data.labels).item() == pytest.approx(((a @ u - c @ u).abs().sum() / 200).item(), rel=1e-4)
    assert dece(data.logits, data.labels, rank_scale=1e7, tau=1e-6).item() == pytest.approx(
        metrics.ece(p, data.labels), 1e-3
    )


@pytest.mark.parametrize("loss", [focal_loss, soft_ece, dece, kde_ece])
@pytest.mark.parametrize("sharpness", [2, 1000])
def test_losses_have_finite_gradients_and_ignore_autocast(loss, sharpness):
    data = domain(sharpness=sharpness)
    logits = data.logits.bfloat16().requires_grad_()
    with torch.autocast("cpu", torch.bfloat16):
        value = loss(logits, data.labels)
    value.backward()
    assert logits.grad.isfinite().all()
    assert value == loss(logits.float(), data.labels)


@pytest.mark.parametrize(("name", "term"), [("soft_ece", soft_ece), ("dece", dece), ("kde", kde_ece)])
def test_source_only_objectives_add_their_term_to_cross_entropy(name, term):
    data = domain()
    expected = cross_entropy(data.logits, data.labels) + 0.3 * term(data.logits, data.labels)
    assert_close(OBJECTIVES.create(name, weight=0.3).logit_loss(data.logits, data.labels), expected)


@pytest.mark.parametrize("paradigm", ["top_label", "class_wise", "canonical"])
def test_end_to_end_ecl_weights_itself_by_the_running_ratio(paradigm):
    options = {"bins": 9, "tau": 0.02, "proximal_steps": 2, "averaging_rate": 0.5}
    model, objective = start(
        "ecl_end_to_end", paradigm=paradigm, gamma=0.8, auxiliary_head=False, warmup_steps=0, **options
    )
    ecl, totals, batch = ECLoss(paradigm, 3, **options), torch.zeros(2), one_batch()
    for step in range(3):
        model.head.weight.data = torch.randn(3, 84, generator=seeded(step)) * 5
        z_s, z_t = (model(batch.images[role])[1] for role in (Role.TRAIN, Role.TARGET))
        p_s, p_t = (z.softmax(1).amax(1) if paradigm == "top_label" else z.softmax(1) for z in (z_s, z_t))
        terms = torch.stack([cross_entropy(z_s, batch.labels[Role.TRAIN]), ecl(z_s, z_t, p_s, p_t)]).detach()
        totals += terms
        assert_close(
            objective.loss(model, batch), terms[0] + (totals[0] / totals[1]) ** 0.8 * terms[1], rtol=1e-3, atol=0
        )


def test_held_out_images_teach_the_auxiliary_head_and_not_the_backbone():
    def gradients(batch):
        model, objective = start(
            "ecl_end_to_end", RECIPE.model_copy(update={"architecture": "resnet10t"}), paradigm="canonical"
        )
        objective.loss(model, replace(batch, step=9)).backward()
        return {name: weight.grad for name, weight in model.named_parameters()} | dict(model.named_buffers())

    other = one_batch()
    other.images[Role.SOURCE] = 255 - other.images[Role.SOURCE]
    first, second = gradients(one_batch()), gradients(other)
    assert {name for name in first if not torch.equal(first[name], second[name])} == {
        "auxiliary.weight",
        "auxiliary.bias",
    }


def test_drl_has_the_papers_gradients():
    model, objective = start("drl")
    batch, (head, domain_head) = one_batch(), (model.head, model.domains.head)
    domain_head.weight.data = torch.randn(2, 84, generator=seeded(0))
    objective.loss(model, batch).backward()
    with torch.no_grad():
        (h_s, _), (h_t, _) = (model.classifier(batch.images[role]) for role in (Role.TRAIN, Role.TARGET))
        (_, d_s), (_, d_t) = (model.domains(batch.images[role]) for role in (Role.TRAIN, Role.TARGET))
        d_s, d_t, y = d_s.softmax(1), d_t.softmax(1), one_hot(batch.labels[Role.TRAIN])
        r_s, r_t = d_s[:, :1] / d_s[:, 1:], d_t[:, :1] / d_t[:, 1:]
        score = (r_s * (h_s @ head.weight.T) + 0.001 * y) / (1 + 0.001 * y) + head.bias
        assert_close(head.weight.grad, (score.softmax(1) - y).T @ h_s / 24)

        score = (r_t * (h_t @ head.weight.T) + 0.001) / 1.001 + head.bias
        assert_close(model(batch.images[Role.TARGET])[1], score)
        m = (score.softmax(1) * score).sum(1)
        through_softmax = (m / d_t[:, 1] + m * d_t[:, 0] / d_t[:, 1] ** 2) * d_t[:, 0] * d_t[:, 1]
        assert_close(domain_head.bias.grad[0], ((d_s[:, 0] - 1).sum() + d_t[:, 0].sum()) / 48 + through_softmax.mean())
    model.zero_grad()
    objective.loss(model, one_batch(step=1)).backward()
    assert domain_head.weight.grad is None
