"""What planning must ask of the registries. They import torch, so the answers are cached."""

from contextlib import suppress
from typing import Any

from shiftcal.errors import InputError, unknown
from shiftcal.files import read_json, write_json
from shiftcal.paths import PACKAGE, STATE
from shiftcal.store.hashes import sha256
from shiftcal.store.keys import STAGE_CODE, digest, fingerprint
from shiftcal.study.config import Misplaced, NamedMethod, Study, at


def resolve(study: Study) -> dict[str, Any]:
    """The study's `methods` and `backbones` as plain data, and the fingerprint of all the `code` it runs."""
    sources = {str(path.relative_to(PACKAGE)): sha256(path) for path in PACKAGE.rglob("*.py")}
    question = study.model_dump(mode="json", include={"methods", "backbones", "evaluation"})
    cache = STATE / "cache" / f"methods-{digest([question, study.data.image_size, sources])[:16]}.json"
    with suppress(FileNotFoundError, ValueError):
        return read_json(cache)
    write_json(cache, _ask(study))
    return read_json(cache)


def _ask(study: Study) -> dict[str, Any]:
    from shiftcal.calibrators import CALIBRATORS, Calibrator
    from shiftcal.methods import Method
    from shiftcal.metrics import METRICS
    from shiftcal.models.networks import measure
    from shiftcal.models.objectives import OBJECTIVES

    modules = set().union(*STAGE_CODE.values())

    def describe(method: Method) -> dict[str, Any]:
        modules.update(method.modules())
        settings = {name: value for name, value in method.settings.items() if name != "seed"}
        described = {"name": method.name, "settings": settings, "modules": sorted(method.modules())}
        described |= {"needs": sorted(method.needs), "optional": sorted(method.optional)}
        if not isinstance(method, Calibrator):
            return described | {"trains": True}
        base = method.builds_on()
        return described | {"trains": False, "costly": method.costly, "base": base and describe(base)}

    def create(entry: NamedMethod) -> dict[str, Any]:
        if "seed" in entry.settings:
            raise InputError("a method takes its seed from the study's seeds. Remove it from the settings.")
        if entry.method not in {*CALIBRATORS, *OBJECTIVES}:
            raise InputError(unknown("method", entry.method, {*CALIBRATORS, *OBJECTIVES}))
        registry = OBJECTIVES if entry.method in OBJECTIVES else CALIBRATORS
        return describe(registry.create(entry.method, **entry.settings))

    methods, backbones = [], []
    for index, entry in enumerate(study.methods):
        with at(f"methods[{index}]"):
            methods.append(create(entry))
    for name in (name for name in study.evaluation.metrics if name not in METRICS):
        raise Misplaced("evaluation.metrics", unknown("metric", name, METRICS))
    for index, backbone in enumerate(study.backbones):
        with at(f"backbones[{index}]"):
            objective = describe(OBJECTIVES.create(backbone.objective.method, **backbone.objective.settings))
            features, weights = measure(backbone.architecture, backbone.pretrained, study.data.image_size)
        backbones.append({"objective": objective, "features": features, "weights": weights})
    return {
        "methods": methods,
        "backbones": backbones,
        "uncalibrated": create(NamedMethod(method="uncalibrated")),
        "code": {module: fingerprint(module) for module in sorted(modules)},
    }
