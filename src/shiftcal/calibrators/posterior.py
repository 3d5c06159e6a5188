"""ECL's auxiliary head: an estimate of the true posterior, learned on the source from frozen features."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from shiftcal.calibrators.adam import Adam
from shiftcal.calibrators.sampling import subsample
from shiftcal.calibrators.solver import search_temperature
from shiftcal.losses.soft_ece import soft_calibration_error, soft_ece
from shiftcal.outputs import Outputs

EPOCHS, RATE = 100, 1e-2  # The released notebook's: full-batch Adam.
MOST_SAMPLES = 20_000  # A full-batch step on more would cost much and add little.


@dataclass
class PosteriorHead:
    """A linear layer like the model's own. For top-label it is binary: was the prediction right?"""

    weight: Tensor
    bias: Tensor
    top_label: bool

    def __call__(self, outputs: Outputs) -> Tensor:
        probs = self.logits(outputs.features).softmax(dim=1)
        return probs[:, 1] if self.top_label else probs

    def logits(self, features: Tensor) -> Tensor:
        # Two columns that start at zero stay opposite, and a product with one column is 20 times faster.
        scores = self.bias.addmm(features, self.weight)
        return torch.cat([-scores, scores], dim=1) if self.top_label else scores


def fit_posterior(
    learn_on: list[Outputs], calibrate_on: Outputs, top_label: bool, generator: torch.Generator
) -> PosteriorHead:
    """Train on `learn_on`, then scale by the temperature with the least Soft-ECE on `calibrate_on`.

    Each set in `learn_on` counts equally, however large. The model is nearly always right on its own
    training data, which would otherwise drown the held-out set's mistakes.
    """

    def targets(outputs: Outputs) -> Tensor:
        return (outputs.logits.argmax(dim=1) == outputs.labels).long() if top_label else outputs.labels

    sets = [subsample(outputs, MOST_SAMPLES, generator) for outputs in learn_on]
    examples = [(outputs.features, targets(outputs)) for outputs in sets]
    weight = torch.zeros(calibrate_on.features.shape[1], 1 if top_label else calibrate_on.num_classes)
    bias = torch.zeros(weight.shape[1])
    head, optimiser = PosteriorHead(weight, bias, top_label), Adam([weight, bias], RATE)
    for _ in range(EPOCHS):
        optimiser.step(torch.stack([cross_entropy(head.logits(x), y) for x, y in examples]).mean())

    weight, bias = weight.detach(), bias.detach()
    logits, truth = head.logits(calibrate_on.features).detach(), targets(calibrate_on)

    def miscalibration(temperature: float) -> Tensor:
        if top_label:
            return soft_calibration_error((logits / temperature).softmax(dim=1)[:, 1], truth)
        return soft_ece(logits / temperature, truth)

    temperature = search_temperature(miscalibration)
    return PosteriorHead(weight / temperature, bias / temperature, top_label)
