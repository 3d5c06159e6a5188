import math
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from toys import seeded

from shiftcal import InputError
from shiftcal.losses import ECLoss
from shiftcal.losses.ecl import simplex_anchors

PARADIGMS = ["top_label", "class_wise", "canonical"]
# Three steps of the authors' released code (NeuroDong/ECL).
KNOWN = np.load(Path(__file__).parent / "data" / "ecl_loss.npz")


def batch(paradigm, classes=3, samples=30, seed=0):
    generator = seeded(seed)
    logits = 2 * torch.randn(4, samples, classes, generator=generator)
    posteriors = logits[2:].softmax(-1)
    return [*logits[:2], *(posteriors[..., 0] if paradigm == "top_label" else posteriors)]


def as_printed(loss, z_s, z_t, p_s, p_t):
    """Each group's bins in turn, in float64: the direct form, and the first step of the mini-batch form."""
    s_s, s_t, p_s, p_t = z_s.double().softmax(1), z_t.double().softmax(1), p_s.double(), p_t.double()
    groups = {
        "top_label": lambda: [(s_s.amax(1, True), s_t.amax(1, True), p_s[:, None], p_t[:, None])],
        "class_wise": lambda: [[x[:, [k]] for x in (s_s, s_t, p_s, p_t)] for k in range(z_s.shape[1])],
        "canonical": lambda: [(s_s, s_t, p_s, p_t)],
    }[loss.paradigm]()

    def shrink(v, t):
        return v.sign() * (v.abs() - t).clamp(min=0)

    direct = mini_batch = 0
    for s_s, s_t, p_s, p_t in groups:
        w_s, w_t = ((-(s[:, None] - loss.anchors).square().sum(2) / loss.tau).softmax(1) for s in (s_s, s_t))
        for j in range(len(loss.anchors)):
            n_s, n_t, eps = w_s[:, j].sum(), w_t[:, j].sum(), torch.finfo(torch.float32).eps
            share, sum_s, sum_t = n_t / w_t.sum(), w_s[:, j] @ p_s, w_t[:, j] @ p_t
            direct += share * (sum_s / (n_s + eps) - sum_t / (n_t + eps)).norm() / len(groups)
            if min(n_s, n_t) < eps:
                continue
            u_t = 0
            for _ in range(loss.proximal_steps):
                u_s = u_t + shrink(sum_s / n_s - u_t, share / (2 * n_s))
                u_t = u_s + shrink(sum_t / n_t - u_s, share / (2 * n_t))
            mini_batch += w_s[:, j] @ (u_s - p_s).square().sum(1) + w_t[:, j] @ (u_t - p_t).square().sum(1)
    return {"direct": direct, "mini_batch": mini_batch / (1 if loss.paradigm == "top_label" else z_s.shape[1])}


@pytest.mark.parametrize("paradigm", PARADIGMS)
def test_values_and_gradients_match_the_released_code(paradigm):
    known = {name.partition(".")[2]: torch.tensor(KNOWN[name]) for name in KNOWN if name.startswith(paradigm)}
    loss = ECLoss(paradigm, num_classes=4)
    for step in range(3):
        source, target = (known[f"{d}_logits"][step].requires_grad_() for d in ("source", "target"))
        value = loss(source, target, known["source_posterior"][step], known["target_posterior"][step])
        value.backward()
        assert_close(value, known["loss"][step], rtol=2e-6, atol=0)
        assert_close(source.grad, known["source_grad"][step], rtol=0, atol=2e-6)
        assert_close(target.grad, known["target_grad"][step], rtol=0, atol=2e-6)


@pytest.mark.parametrize("form", ["direct", "mini_batch"])
@pytest.mark.parametrize("paradigm", PARADIGMS)
@pytest.mark.parametrize("options", [{}, {"bins": 7, "tau": 1e-3, "proximal_steps": 2}])
def test_matches_the_printed_algorithm(paradigm, form, options):
    loss, inputs = ECLoss(paradigm, 3, form=form, **options), batch(paradigm)
    assert_close(loss(*inputs).double(), as_printed(loss, *inputs)[form], rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("paradigm", PARADIGMS)
def test_direct_form_is_near_zero_on_the_example_of_theorem_3_1(paradigm):
    def sample(mean, seed, posterior):
        x = mean + torch.randn(100_000, generator=seeded(seed))
        x = x[x.abs() < 2]
        s, p = torch.stack([1 - x**2 / 4, x**2 / 4], 1), torch.stack([posterior(x), 1 - posterior(x)], 1)
        return s.clamp(min=1e-9).log(), p.gather(1, s.argmax(1, True))[:, 0] if paradigm == "top_label" else p

    def loss(posterior):
        (z_s, p_s), (z_t, p_t) = sample(-0.5, 0, posterior), sample(0.5, 1, posterior)
        return ECLoss(paradigm, 2, form="direct")(z_s, z_t, p_s, p_t)

    assert loss(lambda x: 1 - x.abs() / 2) < 0.003
    assert loss(lambda x: 0.5 + x / 4) > 0.015  # Without the symmetry the same shift does matter.


def test_anchors_are_the_smallest_grid_with_enough_points():
    assert_close(simplex_anchors(2, 15)[:, 0].sort().values, (torch.arange(15) + 0.5) / 15)
    assert [len(simplex_anchors(k, 15)) for k in (3, 4, 10, 1000)] == [15, 20, 55, 1000]
    assert_close(simplex_anchors(10, 15).sum(1), torch.ones(55))
    assert ECLoss("canonical", 10).tau == pytest.approx(-1 / (55**2 * math.log(0.9)))


def test_state_moves_only_in_training_and_survives_state_dict():
    loss, resumed = ECLoss("class_wise", 3), ECLoss("class_wise", 3)
    loss.eval()(*batch("class_wise"))
    assert not loss.centres.any()
    loss.train()(*batch("class_wise"))
    resumed.load_state_dict(loss.state_dict())
    assert loss.centres.any()
    assert loss(*batch("class_wise", seed=1)) == resumed(*batch("class_wise", seed=1))
    assert torch.equal(loss.centres, resumed.centres)


def test_averaging_rate_is_the_share_of_the_new_centres():
    slow, fast = ECLoss("top_label", 3, averaging_rate=0.25), ECLoss("top_label", 3, averaging_rate=1)
    slow(*batch("top_label")), fast(*batch("top_label"))
    assert_close(slow.centres, fast.centres / 4)


@pytest.mark.parametrize("paradigm", PARADIGMS)
def test_autocast_changes_nothing(paradigm):
    inputs = [part.bfloat16() for part in batch(paradigm)]
    with torch.autocast("cpu", torch.bfloat16):
        value = ECLoss(paradigm, 3)(*inputs)
    assert value == ECLoss(paradigm, 3)(*(part.float() for part in inputs))


@pytest.mark.parametrize("form", ["direct", "mini_batch"])
@pytest.mark.parametrize("paradigm", PARADIGMS)
def test_identical_saturated_domains_give_finite_gradients(paradigm, form):
    logits, _, posterior, _ = batch(paradigm, classes=20)
    logits = (100 * logits).requires_grad_()
    ECLoss(paradigm, 20, form=form)(logits, logits, posterior, posterior).backward()
    assert logits.grad.isfinite().all()


def test_mistakes_are_named():
    with pytest.raises(InputError, match='Did you mean "class_wise"'):
        ECLoss("classwise", 3)
    with pytest.raises(InputError, match=r"posterior of shape \(N,\)"):
        ECLoss("top_label", 3)(*batch("canonical"))
