"""The commands, timed as a user calls them, each in a new process."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from shiftcal.calibrators import CALIBRATORS
from shiftcal.models.objectives import OBJECTIVES


def timed(name, folder, *arguments):
    started = time.perf_counter()
    command = [sys.executable, "-m", "shiftcal", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    print(f"| {name} | {(seconds := time.perf_counter() - started):.1f} |", flush=True)
    return seconds, done.stderr


def busy_seconds():
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


def demo(folder):
    before = busy_seconds()
    seconds, log = timed("The demo, from nothing", folder, "run")
    # A job's clock starts once its process has. All other work counts as starting, Snakemake's and planning too.
    working = sum(float(line.split(" in ")[-1].split()[0]) for line in log.splitlines() if ": done in " in line)
    print(f"| … its share of CPU time outside any job | {seconds * (1 - working / (busy_seconds() - before)):.1f} |")
    timed("The demo, with nothing to do", folder, "run")
    timed("`audit` of the demo", folder, "audit")
    timed("`trace` of one cell", folder, "trace", "--row", "caligen")


def dry_run(folder):
    rng = np.random.default_rng(0)
    for domain, label, number in np.ndindex(6, 10, 100):
        (file := folder / f"images/{domain}/{label}/{number}.png").parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(8, 8, 3), dtype=np.uint8)).save(file)
    study = {
        "data": {"folder": "images"},
        "protocol": [{"name": "generalization", "sources": 2}, "adaptation"],
        "backbones": "resnet50",
        "methods": [*CALIBRATORS, *OBJECTIVES],
    }
    (folder / "wide.yaml").write_text(json.dumps(study))
    for which in ("the first time", "again"):
        timed(f"A dry run: 6 domains, 66 combinations, every method, {which}", folder, "run", "wide.yaml", "--dry-run")


def files(folder, samples, classes):
    rng = np.random.default_rng(0)
    for name, scale in (("source", 1), ("target", 0.5)):
        labels = rng.integers(classes, size=samples)
        logits = rng.normal(size=(samples, classes)) + 3 * scale * np.eye(classes)[labels]
        np.savez(folder / name, logits=2 * logits.astype(np.float32), labels=labels)
    size, roles = f"{samples:,} × {classes}", ["--source", "source.npz", "--target", "target.npz"]
    timed(f"`evaluate`, {size}", folder, "evaluate", "source.npz")
    timed(f"`calibrate` with `auto`, {size}", folder, "calibrate", *roles, "-m", "auto", "--force")
    timed(f"`apply`, {size}", folder, "apply", "calibrated/auto.safetensors", "target.npz", "-o", "out.npz", "--force")


if __name__ == "__main__":
    print("| command | seconds |\n|---|---:|")
    with tempfile.TemporaryDirectory() as temporary:
        timed("`--help`", folder := Path(temporary), "--help")
        demo(folder)
        dry_run(folder)
        files(folder, 2400, 65)
        files(folder, 50_000, 345)
