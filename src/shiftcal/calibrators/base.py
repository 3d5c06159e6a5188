"""The interface that every calibrator shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, ClassVar, Self

import torch
from pydantic import NonNegativeInt
from torch import Tensor

from shiftcal.calibrators import storage
from shiftcal.errors import InputError, unknown
from shiftcal.methods import Method, Registry
from shiftcal.outputs import Outputs
from shiftcal.roles import Role

CHUNK = 4096  # Rows predicted at once, so that no method needs memory in proportion to the batch.


class FitData:
    """The data handed to one calibrator: for each role that it declared, one `Outputs` a domain."""

    def __init__(self, domains: dict[Role, list[Outputs]]) -> None:
        self._domains = domains

    def __contains__(self, role: Role) -> bool:
        return role in self._domains

    def __getitem__(self, role: Role) -> Outputs:
        """The role's domains, pooled."""
        return Outputs.concat(self._domains[role])

    def domains(self, *roles: Role) -> list[Outputs]:
        """The separate domains of whichever of these roles are present."""
        return [domain for role in roles for domain in self._domains.get(role, [])]

    @property
    def held_out_domains(self) -> list[Outputs]:
        """Every labelled domain that the backbone did not train on."""
        return self.domains(Role.SOURCE, Role.CALIBRATION)

    @property
    def held_out(self) -> Outputs:
        return Outputs.concat(self.held_out_domains)


@dataclass(kw_only=True)
class Calibrator(Method):
    """Subclasses write `learn` and `calibrated_logits`.

    Fitted state lives in attributes that end in `_`, and is what `save` stores: tensors, numbers, text,
    other calibrators, and lists and dicts of those.
    """

    code = "arrays outputs calibrators.storage"
    uses_features: ClassVar[bool] = False
    prefers_features: ClassVar[bool] = False  # It is handed them if every set has them.
    keeps_top_class: ClassVar[bool] = False
    keeps_samples: ClassVar[int] = 0  # About how many samples' features it may store, for a study to plan its disk.
    costly: ClassVar[bool] = False  # A study gives each fit of a costly method a job of its own.

    seed: NonNegativeInt = 0

    def learn(self, data: FitData) -> None:
        """Set the fitted state, and note in `diagnostics_` any number that tells how the fit went."""
        raise NotImplementedError

    def calibrated_logits(self, batch: Outputs) -> Tensor:
        """N × K scores whose softmax is the calibrated probability. Each row depends on its own sample."""
        raise NotImplementedError

    def builds_on(self) -> "Calibrator | None":
        """A calibrator to fit first, on the same data, as `base_`. A study fits it once for all its users."""
        return None

    def fit(self, base: "Calibrator | None" = None, /, **roles: Outputs | Sequence[Outputs] | None) -> Self:
        """Fit on `source=`, `calibration=`, `train=`, `target=` and so on: each an `Outputs` or a list.

        The method is handed the roles that it declares and nothing else, and never the target's labels.
        `base` is what `builds_on` returns, if the caller has fitted that already.
        """
        domains = self._select(roles)
        shapes = {_shape(domain): role for role, sets in domains.items() for domain in sets}
        if len(shapes) > 1:
            found = "; ".join(f"{role} has {_describe(*shape)}" for shape, role in shapes.items())
            raise InputError(f'"{self.name}" needs outputs of one model, but {found}.')
        for name in self.state:
            delattr(self, name)
        if not type(self).__module__.startswith("shiftcal."):  # The tests hold our own to leaving their data as it is.
            domains = {role: [outputs.clone() for outputs in sets] for role, sets in domains.items()}
        self.diagnostics_: dict[str, float] = {}
        if (first := self.builds_on()) is not None:
            self.base_: Calibrator = base or first.fit(**roles)
        with torch.inference_mode(False), torch.enable_grad(), torch.autocast("cpu", enabled=False):
            self.learn(FitData(domains))
        self.diagnostics_ = {name: v if isinstance(v, int) else float(v) for name, v in self.diagnostics_.items()}
        self.shape_ = list(next(iter(shapes), ()))
        return self

    def predict_proba(self, batch: Outputs) -> Tensor:
        """N × K float32 probabilities whose rows sum to 1."""
        self._require_fitted()
        self._check(batch, "the batch")
        shape = _shape(batch if self.reads_features else batch.without_features())
        if self.shape_ and list(shape) != self.shape_:
            raise InputError(
                f'"{self.name}" was fitted on {_describe(*self.shape_)}, but the batch has {_describe(*shape)}.'
            )
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            inputs, probs = batch.without_labels(), torch.empty_like(batch.logits)
            for start in range(0, len(batch), CHUNK):
                rows = slice(start, start + CHUNK)
                probs[rows] = self.calibrated_logits(inputs[rows].clone()).softmax(dim=1)
        return probs

    @property
    def reads_features(self) -> bool:
        """Whether it does, now that it is fitted."""
        return bool(self.shape_ and self.shape_[1])

    @property
    def state(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name.endswith("_")}

    def save(self, path: str | PathLike[str]) -> None:
        """Write one safetensors file, which `shiftcal.load` reads."""
        self._require_fitted()
        storage.write(path, self)

    def _select(self, roles: dict[str, Any]) -> dict[Role, list[Outputs]]:
        domains = {}
        for name, given in roles.items():
            if name not in set(Role):
                raise InputError(unknown("role", name, Role))
            if (role := Role(name)) not in self.needs | self.optional or given is None:
                continue
            sets = list(given) if isinstance(given, Sequence) else [given]
            for outputs in sets:
                self._check(outputs, f"{role}=", labelled=role is not Role.TARGET)
            if sets:
                domains[role] = [o.without_labels() for o in sets] if role is Role.TARGET else sets
        if missing := sorted(self.needs - set(domains)):
            raise InputError(f'"{self.name}" needs {" and ".join(f"{role}=" for role in missing)} in fit().')
        if self.optional and not domains:
            raise InputError(f'"{self.name}" needs {" or ".join(f"{r}=" for r in sorted(self.optional))} in fit().')
        present = all(outputs.has_features for sets in domains.values() for outputs in sets)
        if self.uses_features or (self.prefers_features and present):
            return domains
        return {role: [outputs.without_features() for outputs in sets] for role, sets in domains.items()}

    def _check(self, outputs: Outputs, what: str, labelled: bool = False) -> None:
        if not isinstance(outputs, Outputs):
            raise InputError(f"{what} is a {type(outputs).__name__}. Wrap it: Outputs(logits=...).")
        if self.uses_features and not outputs.has_features:
            raise InputError(f'"{self.name}" needs features, but {what} has none. Pass Outputs(features=...).')
        if labelled and not outputs.has_labels:
            raise InputError(f'"{self.name}" needs labels in {what}. Pass Outputs(labels=...).')

    def _require_fitted(self) -> None:
        if "shape_" not in vars(self):
            raise InputError(f'"{self.name}" has not been fitted. Call fit() first.')


def _shape(outputs: Outputs) -> tuple[int, int]:
    return outputs.num_classes, outputs.features.shape[1] if outputs.has_features else 0


def _describe(classes: int, features: int) -> str:
    return f"{classes} classes" + (f" and {features} features" if features else "")


CALIBRATORS: Registry[Calibrator] = Registry("method", "shiftcal.calibrators")
register = CALIBRATORS.register


def calibrator(name: str, /, **settings: Any) -> Calibrator:
    """The named calibrator, not yet fitted. `shiftcal methods` lists the names."""
    return CALIBRATORS.create(name, **settings)


def load(path: str | PathLike[str]) -> Calibrator:
    """A calibrator that `save` wrote. Nothing in the file is run or unpickled."""
    return storage.read(path, calibrator)
