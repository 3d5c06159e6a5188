"""What planning must ask of the registries. They import torch, so the answers are cached."""

import compileall
import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from shiftcal.errors import InputError, unknown
from shiftcal.files import read_json, write_json
from shiftcal.paths import PACKAGE, caches
from shiftcal.store.hashes import sha256
from shiftcal.store.keys import DATA, STAGE_CODE, digest, fingerprint
from shiftcal.study.config import Misplaced, NamedMethod, Study, at


def resolve(study: Study) -> dict[str, Any]:
    """The study's `methods` and `backbones` as plain data, and the fingerprint of all the `code` it runs."""
    if any(":" in entry.method for entry in study.methods):
        return json.loads(json.dumps(_ask(study)))  # Which of the user's files matter is known only once imported.
    files = (path for path in PACKAGE.rglob("*.*") if path.suffix in (".py", *DATA))
    sources = {str(path.relative_to(PACKAGE)): sha256(path) for path in files}
    question = study.model_dump(mode="json", include={"methods", "backbones", "evaluation"})
    cache = caches() / f"methods-{digest([question, study.data.image_size, study.data.dataset, sources])[:16]}.json"
    with suppress(FileNotFoundError, ValueError):
        return read_json(cache)
    write_json(cache, _ask(study))
    return read_json(cache)


def _ask(study: Study) -> dict[str, Any]:
    # Python trusts bytecode whose source has its old size and date, and would run old code under a new key.
    compileall.compile_dir(PACKAGE, force=True, quiet=2)

    from shiftcal.calibrators import CALIBRATORS, Calibrator
    from shiftcal.methods import Method
    from shiftcal.metrics import METRICS
    from shiftcal.models.networks import measure
    from shiftcal.models.objectives import OBJECTIVES

    modules = set().union(*STAGE_CODE.values(), study.data.named.modules if study.data.named else [])

    def describe(method: Method) -> dict[str, Any]:
        code = method.modules() | (_users_code(method.name) if ":" in method.name else set())
        modules.update(code)
        settings = {name: value for name, value in method.settings.items() if name != "seed"}
        described = {"name": method.name, "settings": settings, "modules": sorted(code)}
        described |= {"needs": sorted(method.needs), "optional": sorted(method.optional)}
        if not isinstance(method, Calibrator):
            return described | {"trains": True}
        base = method.builds_on()
        return described | {
            "trains": False,
            "costly": method.costly,
            "keeps_samples": method.keeps_samples,
            "uses_features": method.uses_features,
            "base": base and describe(base),
        }

    def create(entry: NamedMethod) -> dict[str, Any]:
        if "seed" in entry.settings:
            raise InputError("a method takes its seed from the study's seeds. Remove it from the settings.")
        if CALIBRATORS.adopt(entry.method) not in {*CALIBRATORS, *OBJECTIVES}:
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


def _users_code(path: str) -> set[str]:
    """The user declares no modules, so all count that could matter: their own that are loaded, and our library."""
    package, here = path.partition(":")[0].partition(".")[0], Path.cwd()
    library = [file for part in ("calibrators", "losses", "metrics") for file in (PACKAGE / part).glob("[!_]*.py")]
    code = {f"shiftcal.{file.parent.name}.{file.stem}" for file in library}
    for name, module in list(sys.modules.items()):
        top, file = name.partition(".")[0], here / (getattr(module, "__dict__", {}).get("__file__") or "")
        beside_study = file.is_relative_to(here / top) or file == here / f"{top}.py"
        if file.suffix == ".py" and (top == package or beside_study) and top != "shiftcal":
            code.add(name)
    return code
