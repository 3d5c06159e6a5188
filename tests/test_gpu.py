"""What only a GPU can show. The other tests use one too, where there is one."""

import warnings
from contextlib import contextmanager

import pytest
import torch
from test_pytorch import INPUTS, LOADER, THROUGH_NUMPY, fitted, model  # noqa: F401
from test_training import RECIPE, images, start
from torch.testing import assert_close
from toys import roles, seeded

from shiftcal import calibrator, collect, wrap
from shiftcal.calibrators import CALIBRATORS, heads
from shiftcal.losses import ECLoss
from shiftcal.models.objectives import OBJECTIVES
from shiftcal.models.training import train
from shiftcal.roles import Role

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@contextmanager
def on_waiting(mode):
    """What happens when the host waits for the GPU."""
    torch.cuda.set_sync_debug_mode(mode)
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("form", ["mini_batch", "direct"])
@pytest.mark.parametrize("paradigm", ["top_label", "class_wise", "canonical"])
def test_an_ecl_step_is_the_cpus_and_never_waits(paradigm, form):
    def steps(device):
        loss, results = ECLoss(paradigm, 5, form=form).to(device), []
        batches = torch.randn(3, 2, 2, 64, 5, generator=seeded(0)).to(device)
        with on_waiting("error"), torch.autocast(device, torch.bfloat16):
            for logits, guesses in batches:
                logits, posteriors = (3 * logits).requires_grad_(), guesses.softmax(2)
                value = loss(*logits, *(posteriors[..., 0] if paradigm == "top_label" else posteriors))
                results += [value, *torch.autograd.grad(value, logits)]
        return results

    assert_close(steps("cuda"), steps("cpu"), check_device=False, rtol=1e-3, atol=1e-4)


def test_caligen_waits_as_often_for_many_epochs_as_for_two(recwarn):
    def waits(epochs):
        recwarn.clear()
        warnings.simplefilter("always")
        with on_waiting("warn"):
            calibrator("caligen", rho=0.5, max_epochs=epochs).fit(**roles())
        return sum("called a synchronizing" in str(warning.message) for warning in recwarn)

    waits(2)
    assert 0 < waits(heads.LOOK_EVERY) == waits(2)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", OBJECTIVES)
def test_every_objective_learns_from_images_kept_on_the_gpu_and_resumes(name, precision, tmp_path):
    data = {Role.TRAIN: images(True, 0), Role.SOURCE: images(True, 1), Role.TARGET: images(False, 2)}
    for epochs in (2, 25):
        recipe = RECIPE.model_copy(
            update={"epochs": epochs, "patience": 25, "learning_rate": 3e-3, "precision": precision}
        )
        network, objective = start(name, recipe)
        history = train(network.cuda(), recipe, objective, data, 0, tmp_path / "checkpoint", 0 if epochs == 2 else 99)
        if epochs == 2:
            first = history.curves[0]
    assert history.curves[0] == first
    assert history.curves[-1]["source_error"] < 0.2
    assert all(part._resident.is_cuda for part in data.values())


@pytest.mark.parametrize("name", sorted(set(CALIBRATORS) - THROUGH_NUMPY))
def test_a_model_on_the_gpu_is_collected_and_wrapped(name, model):  # noqa: F811
    outputs = collect(model.cuda(), LOADER)
    method = fitted(name, outputs)
    probs = wrap(model, method)(INPUTS.cuda())
    assert probs.is_cuda
    assert_close(probs.cpu(), method.predict_proba(outputs), rtol=1e-3, atol=1e-4)
