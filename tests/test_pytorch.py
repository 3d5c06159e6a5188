from dataclasses import fields

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch.utils.data import DataLoader, TensorDataset
from toys import seeded

from shiftcal import InputError, Outputs, calibrator, collect, wrap
from shiftcal.calibrators import CALIBRATORS
from shiftcal.roles import Role

INPUTS, LABELS = torch.randn(150, 6, generator=seeded(0)), torch.randint(3, (150,), generator=seeded(1))
LOADER = DataLoader(TensorDataset(INPUTS, LABELS), batch_size=32)
THROUGH_NUMPY = {"isotonic", "multi_domain_isotonic"}


@pytest.fixture
def model():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(6, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Dropout(), nn.Linear(8, 3))


def fitted(name, outputs):
    quick = {f.name: 2 for f in fields(CALIBRATORS[name]) if f.name in ("epochs", "max_epochs", "max_iterations")}
    shifted = Outputs(outputs.logits, outputs.features + 1)  # So that methods adapt.
    return calibrator(name, **quick).fit(**dict.fromkeys(Role, outputs) | {Role.TARGET: shifted})


def test_collect_runs_in_evaluation_mode_and_leaves_the_model_as_it_was(model):
    model[1].eval()
    outputs = collect(model, LOADER)
    assert [layer.training for layer in model] == [True, False, True, True, True]
    assert not model[4]._forward_hooks
    assert_close((outputs.logits, outputs.features, outputs.labels), (model.eval()(INPUTS), model[:4](INPUTS), LABELS))
    assert not collect(model, DataLoader(INPUTS, batch_size=32)).has_labels
    assert_close(collect(model, [{"input": INPUTS, "labels": LABELS}]).labels, LABELS)


def test_collect_refuses_features_that_are_not_behind_the_output(model):
    with pytest.raises(InputError, match="remove a final softmax"):
        collect(nn.Sequential(model, nn.Softmax(1)), LOADER)
    with pytest.raises(InputError, match='layer "0"'):
        collect(model, LOADER, head="0")


@pytest.mark.parametrize("name", sorted(set(CALIBRATORS) - THROUGH_NUMPY))
def test_a_wrapped_model_survives_export_with_any_batch_size(name, model, tmp_path):
    outputs = collect(model, LOADER)
    method = fitted(name, outputs)
    wrapped, expected = wrap(model, method), method.predict_proba(outputs)
    assert model.training
    assert_close(wrapped(INPUTS), expected)
    program = torch.export.export(wrapped, (INPUTS[:4].clone(),), dynamic_shapes=[{0: torch.export.Dim("batch")}])
    torch.export.save(program, tmp_path / "model.pt2")
    assert_close(torch.export.load(tmp_path / "model.pt2").module()(INPUTS), expected)


def test_a_calibrators_tensors_are_in_the_state_dict(model):
    outputs = collect(model, LOADER)
    first, second = (wrap(model, fitted("caligen_ensemble", o)) for o in (outputs, outputs[:50]))
    second.load_state_dict(first.state_dict())
    assert_close(second(INPUTS), first(INPUTS))


@pytest.mark.parametrize("name", ["auto", "caligen"])
def test_a_calibrator_keeps_its_precision_in_a_model_that_is_cast(name, model):
    wrapped = wrap(model, fitted(name, collect(model, LOADER)))
    expected = wrapped(INPUTS)
    assert (wrapped.half()(INPUTS.half()) - expected).abs().mean() < 1e-3


def test_wrap_refuses_what_cannot_work(model):
    outputs = collect(model, LOADER)
    for name in THROUGH_NUMPY:
        with pytest.raises(InputError, match="does not run in torch alone"):
            wrap(model, fitted(name, outputs))
    with pytest.raises(InputError, match="fitted on 8 features"):
        wrap(nn.Linear(6, 3), fitted("cluster_nn", outputs))
    with pytest.raises(InputError, match="has 3 classes, and the model 5"):
        wrap(nn.Linear(6, 5), fitted("ts", outputs))(INPUTS)
