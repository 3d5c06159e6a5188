"""The contract that every calibrator keeps. It reads the registry, so a new method is covered at once."""

import json
from dataclasses import fields

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch.testing import assert_close
from toys import domain, roles

from shiftcal import InputError, Outputs, calibrator, load
from shiftcal.calibrators import CALIBRATORS, Calibrator
from shiftcal.calibrators.base import FitData
from shiftcal.roles import Role

QUICK = {"epochs": 2, "max_epochs": 2, "max_iterations": 3, "hidden": (16, 8)}
every_method = pytest.mark.parametrize("name", CALIBRATORS)


def quick(name, **settings):
    known = {field.name for field in fields(CALIBRATORS[name])}
    return calibrator(name, **{key: value for key, value in QUICK.items() if key in known} | settings)


def changed(data, change):
    def one(o):
        logits, features, labels = change(o.logits, o.features, o.labels if o.has_labels else None)
        return Outputs(logits, features, labels if o.has_labels else None)

    return {role: [one(o) for o in sets] if isinstance(sets, list) else one(sets) for role, sets in data.items()}


def tensors_of(data):
    return {role: vars(Outputs.concat(sets) if isinstance(sets, list) else sets) for role, sets in data.items()}


def assert_valid(fitted, test):
    probs = fitted.predict_proba(test)
    assert probs.shape == test.logits.shape
    assert probs.dtype == torch.float32
    assert (probs >= 0).all()
    assert_close(probs.sum(dim=1), torch.ones(len(test)), atol=1e-5, rtol=0)
    if fitted.keeps_top_class:
        assert torch.equal(probs.argmax(dim=1), test.logits.argmax(dim=1))
    for name, value in fitted.diagnostics_.items():
        assert np.isfinite(value), name
        assert value > 0 or not name.endswith("temperature"), name
    return probs


@every_method
def test_contract(name, tmp_path):
    data, test = roles(), domain(300, shift=0.5, seed=9).without_labels()
    fitted = quick(name, seed=3).fit(**data)
    probs = assert_valid(fitted, test)
    assert_close(tensors_of(data), tensors_of(roles()), rtol=0, atol=0)  # A study shares them between methods.
    assert fitted.citation
    json.dumps(fitted.diagnostics_)

    torch.manual_seed(99)  # Nothing may depend on the global generator, or move it.
    before = torch.get_rng_state()
    assert torch.equal(quick(name, seed=3).fit(**data).predict_proba(test), probs)
    assert torch.equal(torch.get_rng_state(), before)

    fitted.save(tmp_path / "calibrator")
    loaded = load(tmp_path / "calibrator")
    assert loaded.settings == fitted.settings
    assert torch.equal(loaded.predict_proba(test), probs)

    for rows in ([7], slice(0, 300, 9)):
        assert_close(fitted.predict_proba(test[rows]), probs[rows], atol=1e-5, rtol=0)
    assert torch.equal(fitted.fit(**roles(shift=2)).fit(**data).predict_proba(test), probs)


@every_method
def test_its_needs_are_enough_and_each_is_needed(name):
    method, data = CALIBRATORS[name], roles()
    if not method.uses_features:
        data = changed(data, lambda z, h, y: (z, None, y))
    needs = {role: data[role] for role in method.needs or method.optional & {Role.SOURCE}}
    with torch.no_grad():
        assert_valid(quick(name).fit(**needs), data["oracle"])
    for role in needs:
        with pytest.raises(InputError, match=f"{role}="):
            quick(name).fit(**{other: sets for other, sets in needs.items() if other != role})


def with_an_outlier():
    data = roles()
    data["source"].features[:2] += 1000
    return data


HARD = {
    "two classes": lambda: roles(classes=2),
    "a thousand classes, most absent": lambda: roles(40, classes=1000),
    "a constant feature": lambda: changed(roles(), lambda z, h, y: (z, h.index_fill(1, torch.tensor(0), 3), y)),
    "only constant features": lambda: changed(roles(), lambda z, h, y: (z, torch.ones_like(h), y)),
    "a tiny cluster": with_an_outlier,
    "six samples": lambda: roles(6),
    "no shift at all": lambda: (data := roles()) | dict.fromkeys(["train", "target", "calibration"], data["source"]),
    "domains that do not overlap": lambda: roles(shift=100),
    "all right": lambda: changed(roles(), lambda z, h, y: (z, h, z.argmax(1))),
    "all wrong": lambda: changed(roles(), lambda z, h, y: (z, h, z.argmin(1))),
    "one class present": lambda: changed(roles(), lambda z, h, y: (z, h, torch.zeros(len(z)))),
    "saturated logits": lambda: roles(sharpness=500),
}


@pytest.mark.parametrize("case", HARD)
@every_method
def test_hard_data_gives_valid_probabilities(name, case):
    data = HARD[case]()
    fitted = quick(name, **{"penalty": 1} if name == "dirichlet" and "thousand" in case else {}).fit(**data)
    assert_valid(fitted, data["oracle"])


def test_a_method_is_handed_only_its_own_roles_and_no_target_labels(monkeypatch):
    handed: list[FitData] = []
    monkeypatch.setattr(CALIBRATORS["utdc"], "learn", lambda self, data: handed.append(data))
    calibrator("utdc").fit(**roles() | {"target": domain()})
    assert [role for role in Role if role in handed[0]] == [Role.SOURCE, Role.TARGET]
    assert not handed[0][Role.TARGET].has_labels


def test_numpy_and_torch_inputs_agree():
    data = domain()
    from_numpy = Outputs(data.logits.double().numpy(), np.asfortranarray(data.features), data.labels.int().numpy())
    assert torch.equal(*(calibrator("cluster_lr").fit(source=o).predict_proba(o) for o in (data, from_numpy)))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: calibrator("calgen"), 'Did you mean "caligen"'),
        (lambda: calibrator("caligen", max_epoch=3), 'Did you mean "max_epochs"'),
        (lambda: calibrator("caligen", dropout=1), 'setting "dropout" is 1'),
        (lambda: calibrator("ts", bounds=(2, 1)), "lower bound"),
        (lambda: calibrator("ts").fit(sorce=domain()), 'Did you mean "source"'),
        (lambda: calibrator("ts").fit(source=domain().logits), "Wrap it"),
        (lambda: calibrator("ts").fit(source=domain().without_labels()), "needs labels in source="),
        (lambda: calibrator("md_ts").fit(source=domain().without_features()), "needs features"),
        (lambda: calibrator("ts").fit(source=domain(), calibration=[domain(classes=3)]), "calibration has 3 classes"),
        (lambda: calibrator("ts").predict_proba(domain()), "Call fit"),
        (lambda: calibrator("ts").fit(source=domain()).predict_proba(domain(classes=3)), "fitted on 4 classes"),
        (lambda: calibrator("md_ts").fit(source=domain()).predict_proba(domain(width=5)), "and 5 features"),
        (lambda: Outputs([[0, 1], [0, float("nan")]]), "row 1 holds NaN"),
        (lambda: Outputs([0.2, 0.8]), "a row for each sample"),
        (lambda: Outputs([[0, 1]], labels=[2]), "from 0 to 1"),
        (lambda: Outputs([[0, 1]], labels=[0.5]), "whole numbers"),
        (lambda: Outputs([[0, 1]], labels=[0, 1]), r"shape \(1,\)"),
        (lambda: Outputs([[0, 1]], features=[[1], [2]]), "1 rows of logits but 2"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()


def test_a_users_method_cannot_change_its_data_or_save_what_would_not_load_the_same(tmp_path):
    class Careless(Calibrator):
        name, needs = "careless", frozenset({Role.SOURCE})

        def learn(self, data):
            self.scale_ = np.float32(data[Role.SOURCE].logits.zero_().sum() + 2)

        def calibrated_logits(self, batch):
            return batch.logits.div_(self.scale_)

    data = domain()
    fitted = Careless().fit(source=data)
    fitted.predict_proba(data)
    assert torch.equal(data.logits, domain().logits)
    fitted.save(tmp_path / "fine")
    fitted.by_class_ = {0: 1.0}
    with pytest.raises(InputError, match="by_class_ cannot be saved"):
        fitted.save(tmp_path / "not")


def test_load_refuses_pickles_and_newer_formats(tmp_path):
    torch.save({"temperature": 2}, tmp_path / "pickled")
    save_file({}, tmp_path / "newer", {"shiftcal": json.dumps({"format": 2})})
    for name, message in (("pickled", "not a calibrator"), ("newer", "newer shiftcal")):
        with pytest.raises(InputError, match=message):
            load(tmp_path / name)
