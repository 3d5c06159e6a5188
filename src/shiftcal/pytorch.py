"""The user's own PyTorch model: its outputs in one call, and a calibrated copy of it in another."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy, deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from shiftcal.calibrators import Calibrator
from shiftcal.errors import InputError
from shiftcal.hardware import full_precision
from shiftcal.outputs import Outputs, unchecked


@torch.no_grad()
def collect(model: nn.Module, loader: Iterable[Any], *, features: bool = True, head: str | None = None) -> Outputs:
    """Run the model, in evaluation mode and on its own device, over every batch.

    A batch is the inputs, `(inputs, labels)`, or a dict of keyword arguments with optional `labels`. The
    features are what enters `head`, the linear layer that makes the logits: by default the model's last.
    """
    seen: list[Tensor] = []

    def remember(_: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        seen[:] = inputs[0], output

    hook = model.get_submodule(_head_name(model, head)).register_forward_hook(remember) if features else None
    modes = {module: module.training for module in model.modules()}
    device, parts = next(model.parameters(), torch.empty(0)).device, []
    try:
        model.eval()
        for batch in loader:
            seen.clear()
            if isinstance(batch, Mapping):
                labels = batch.get("labels")
                logits = _logits(model(**{key: value.to(device) for key, value in batch.items() if key != "labels"}))
            else:
                inputs, *rest = [batch] if isinstance(batch, Tensor) else batch
                labels = rest[0] if rest else None
                logits = _logits(model(inputs.to(device)))
            if features and not (seen and torch.equal(seen[1].to(logits.dtype), logits)):
                raise InputError(
                    f'the model\'s output is not that of its layer "{_head_name(model, head)}". Name the layer that '
                    "makes the logits with head=, remove a final softmax, or pass features=False."
                )
            # Copied, because a model may write its next batch over this one.
            parts.append(Outputs(logits.clone(), seen[0].clone() if features else None, labels))
    finally:
        if hook:
            hook.remove()
        for module, training in modes.items():
            module.training = training
    if not parts:
        raise InputError("the loader gave no batches.")
    return Outputs.concat(parts)


def wrap(model: nn.Module, calibrator: Calibrator, *, head: str | None = None) -> nn.Module:
    """A copy of the model, in evaluation mode, that returns calibrated probabilities. It survives `torch.export`."""
    model, calibration = deepcopy(model), Calibration(calibrator)
    calibration.to(next(model.parameters(), torch.empty(0)).device)
    if not calibrator.reads_features:
        return CalibratedModel(model, calibration).eval()
    model = nn.Sequential(model) if isinstance(model, nn.Linear) else model
    name = _head_name(model, head)
    layer: Any = model.get_submodule(name)
    if [layer.out_features, layer.in_features] != calibrator.shape_:
        raise InputError(
            f'"{calibrator.name}" was fitted on {calibrator.shape_[1]} features and {calibrator.shape_[0]} classes, '
            f'but the layer "{name}" has {layer.in_features} and {layer.out_features}. Name the right one with head=.'
        )
    model.set_submodule(name, CalibratedHead(layer, calibration))
    return CalibratedModel(model, nn.Identity()).eval()


class Calibration(nn.Module):
    """A fitted calibrator whose tensors are buffers, so that they move, save and export with the model."""

    def __init__(self, calibrator: Calibrator) -> None:
        super().__init__()
        calibrator._require_fitted()
        self.calibrator = deepcopy(calibrator)
        _with_tensors(calibrator, lambda tensor: self.register_buffer(f"state{len(self._buffers)}", tensor.clone()))
        classes, width = calibrator.shape_ or (2, 0)
        try:  # On tensors with no values, a method that leaves torch fails at once.
            deepcopy(self).to("meta")(*(torch.empty(2, size, device="meta") for size in (classes, width)))
        except (TypeError, RuntimeError):
            raise InputError(f'"{calibrator.name}" does not run in torch alone. Use its predict_proba.') from None

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """Follow the model to another device, but not to half precision: a calibrator needs its digits."""
        return super()._apply(lambda tensor: tensor.to(fn(tensor).device), recurse)

    def forward(self, logits: Tensor, features: Tensor | None = None) -> Tensor:
        if self.calibrator.shape_ and logits.shape[1] != self.calibrator.shape_[0]:
            raise InputError(
                f"the calibrator has {self.calibrator.shape_[0]} classes, and the model {logits.shape[1]}."
            )
        names = iter(self._buffers)
        calibrator = _with_tensors(self.calibrator, lambda _: getattr(self, next(names)))
        with torch.autocast("cpu", enabled=False) if logits.is_meta else full_precision(logits):
            batch = unchecked(logits.float(), None if features is None else features.float(), None)
            return calibrator.calibrated_logits(batch)


class CalibratedHead(nn.Module):
    def __init__(self, layer: nn.Linear, calibration: Calibration) -> None:
        super().__init__()
        self.layer, self.calibration = layer, calibration

    def forward(self, features: Tensor) -> Tensor:
        return self.calibration(self.layer(features), features)


class CalibratedModel(nn.Module):
    def __init__(self, model: nn.Module, calibration: nn.Module) -> None:
        super().__init__()
        self.model, self.calibration = model, calibration

    def forward(self, inputs: Tensor | None = None, **named: Any) -> Tensor:
        output = self.model(**named) if inputs is None else self.model(inputs, **named)
        return self.calibration(_logits(output)).softmax(dim=1).float()


def _with_tensors(value: Any, change: Callable[[Tensor], Any]) -> Any:
    """A copy of a calibrator's state, with each tensor changed, always in the same order."""
    if isinstance(value, Calibrator):
        changed = copy(value)
        vars(changed).update(_with_tensors(value.state, change))
        return changed
    if isinstance(value, dict):
        return {key: _with_tensors(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_tensors(item, change) for item in value]
    return change(value) if isinstance(value, Tensor) else value


def _head_name(model: nn.Module, head: str | None) -> str:
    linear = [name for name, module in model.named_modules() if isinstance(module, nn.Linear)]
    if head not in (None, *linear) or not linear:
        raise InputError(f"features come from an nn.Linear named by head=. This model's last are {linear[-5:]}.")
    return linear[-1] if head is None else head


def _logits(output: Any) -> Tensor:
    if not isinstance(logits := getattr(output, "logits", output), Tensor):
        raise InputError(f"the model must return logits, but returned a {type(output).__name__}.")
    return logits
