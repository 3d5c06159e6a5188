"""A tiny project in a temporary folder, driven as a user would drive it."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[1]
CLASSES = ["cat", "dog", "owl"]
STUDY = {
    "name": "tiny",
    "data": {"folder": "data/images", "image_size": 16},
    "protocol": {"name": "adaptation", "combinations": [{"source": "a", "target": "c"}]},
    "backbones": {"architecture": "lenet5", "epochs": 4, "batch_size": 16, "learning_rate": 3e-3, "shift": 1},
    "methods": ["uncalibrated", "ts_source", "utdc", "ts_oracle"],
    "evaluation": {"draws": 3, "draw_size": 20, "metrics": ["ece", "error"]},
}


def write_images(root, domains="abc", classes=CLASSES, each=20):
    """Noise with a faint bar whose place tells the class. Each domain is brighter than the last."""
    rng = np.random.default_rng(0)
    for brightness, domain in enumerate(domains):
        for label, name in enumerate(classes):
            (root / domain / name).mkdir(parents=True)
            for number in range(each):
                pixels = rng.normal(70 + 20 * brightness, 45, (16, 16, 3))
                pixels[5 * label : 5 * label + 5] += 25
                Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(root / domain / name / f"{number}.png")


def write_study(path, **changes):
    path.parent.mkdir(parents=True, exist_ok=True)
    YAML(typ="safe").dump({key: value for key, value in (STUDY | changes).items() if value is not None}, path)
    return path


class Project:
    """It has its own copy of the code, so that tests can edit that."""

    def __init__(self, folder):
        self.folder = folder

    @classmethod
    def create(cls, folder, **changes):
        for name in ("src", "workflow", "profiles"):
            shutil.copytree(ROOT / name, folder / name, symlinks=True)
        shutil.copy(ROOT / "Snakefile", folder)
        write_images(folder / "data/images")
        write_study(folder / "config/config.yaml", **changes)
        return cls(folder)

    def copy(self, folder):
        return Project(shutil.copytree(self.folder, folder, symlinks=True))

    def __truediv__(self, name):
        return self.folder / name

    def study(self, **changes):
        write_study(self / "config/config.yaml", **changes)

    def edit(self, module, old, new):
        """The date is put back, as an edit made on another machine might leave it."""
        path = self / "src/shiftcal" / module
        text, stat = path.read_text(), path.stat()
        assert old in text
        path.write_text(text.replace(old, new, 1))
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))

    def start(self, *command, **variables):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("SHIFTCAL_", "MLFLOW_TRACKING", "GIT_"))}
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = (
            inherited | {"PATH": path, "PYTHONPATH": str(self / "src"), "CUDA_VISIBLE_DEVICES": ""} | variables
        )
        return subprocess.Popen(
            list(map(str, command)),
            cwd=self.folder,
            env=environment,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def call(self, *command, fails=False, **variables):
        process = self.start(*command, **variables)
        self.output, _ = process.communicate(timeout=900)
        assert bool(process.returncode) == fails, self.output
        return self.output

    def run(self, *options, **variables):
        """Run the study, and return the names of the artefacts that this computed."""
        with self.computed() as names:
            self.call("shiftcal", "run", *options, **variables)
        return names

    @contextmanager
    def computed(self):
        def snapshot():
            manifests = (self / "results/store").glob("[!.]*/*/manifest.json")
            return {(path.parent, path.stat().st_ino, path.read_bytes()) for path in manifests}

        before, names = snapshot(), set()
        yield names
        names.update(f"{folder.parent.name}/{folder.name.rpartition('-')[0]}" for folder, *_ in snapshot() - before)

    def artefact(self, name):
        (folder,) = (self / "results/store").glob(f"{name}-{'[0-9a-f]' * 16}")
        return folder

    def manifest(self, name):
        return json.loads((self.artefact(name) / "manifest.json").read_text())

    @property
    def scores(self):
        return (self / "results/tiny/scores.csv").read_bytes()


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def fits(*methods, source="a", seed=0):
    return {f"fits/{method}-lenet5-{source}-s{seed}" for method in methods}


def scores(*methods, source="a", target="c", seed=0):
    return {f"scores/{method}-lenet5-{source}-s{seed}-on-{target}" for method in methods}


def run_here(**changes):
    """Run a study's jobs one after another in this process: no Snakemake, no MLflow, and far quicker."""
    from shiftcal.control.survey import Survey
    from shiftcal.datasets.named import cifar10c
    from shiftcal.datasets.table import read_table
    from shiftcal.paths import PLAN
    from shiftcal.stages import data, fits, runner
    from shiftcal.study.planner import plan_study

    runner._contents.clear()
    for remembered in (fits.read_outputs, read_table, data._checksum, cifar10c._counts, cifar10c._pictures):
        remembered.cache_clear()
    plan = plan_study(write_study(Path("study.yaml"), **changes))
    plan.save(PLAN)
    for job in Survey(plan).jobs:
        if not job.id.startswith("track/"):
            assert runner.run_job(job.id) == 0, job.log.read_text()
    return plan
