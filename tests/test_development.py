"""The scripts that `auto`'s fitted weights come from."""

import compare
import fit
import numpy as np
import pytest
import tasks
import torch
import worlds
from safetensors.torch import save_file
from torch.testing import assert_close
from toys import domain

from shiftcal.calibrators.verdict import estimated_accuracy


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "set_num_threads", lambda count: None)
    made = {f"toy {shift}": domain(1000, classes=10, width=16, shift=shift / 4, seed=shift) for shift in range(8)}
    inputs = {name: own.features for name, own in made.items()}
    labels = {name: own.labels.numpy() for name, own in made.items()}
    inputs["toy 0"], labels["toy 0"] = inputs["toy 0"].repeat(2, 1), np.tile(labels["toy 0"], 2)
    arrays = worlds.world("toy", inputs, labels, torch.nn.Identity, (10, 11), True, np.random.default_rng(0))
    save_file(arrays, tmp_path / "toy.safetensors")
    return tmp_path / "toy.safetensors"


def test_the_fit_recovers_weights_that_explain_the_accuracies_exactly(world):
    measured, weights = fit.stacked(fit.measured(world)), torch.tensor([0.8, 0.1, 0.5, 0.3], dtype=torch.float64)
    measured["accuracy"] = estimated_accuracy(measured["at_home"], measured["means"], measured["chance"], weights)
    assert_close(fit.accuracy_weights(measured), weights, atol=0.05, rtol=0)


def test_the_comparison_scores_both_protocols(world, monkeypatch):
    monkeypatch.setattr(
        compare, "PROTOCOLS", {protocol: (1, rival) for protocol, (_, rival) in compare.PROTOCOLS.items()}
    )
    scores = compare.scores(world)
    assert set(scores["protocol"]) == {"adaptation", "generalization"}
    assert scores[["ts_source", "rival", "auto", "ts_oracle"]].stack().between(0, 100).all()


def test_a_pair_is_right_only_if_both_its_images_are():
    single = domain(500)
    pair, order = tasks.paired(single, np.random.default_rng(0)), np.random.default_rng(0).permutation(500)
    assert torch.equal(fit.right(pair), fit.right(single) * fit.right(single[order]))
