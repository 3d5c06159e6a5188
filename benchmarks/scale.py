"""One DomainNet-sized combination through `shiftcal run`, and one a tenth of that size: time and memory.

The features are synthetic, and iterative methods are capped. `python benchmarks/scale.py [SHARE…]` needs Linux and
12 GB of temporary disk. It also trains and extracts on a number of images that grows alike.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import fields
from pathlib import Path

import numpy as np
import psutil
from PIL import Image
from safetensors.numpy import save_file

from shiftcal.calibrators import CALIBRATORS

SIZES = {"a": 170_000, "b": 170_000, "c": 50_000, "d": 50_000, "e": 60_000, "target": 100_000}
WIDTH, CLASSES = 2048, 345
CAPS = {"epochs": 1, "max_epochs": 1, "max_iterations": 10}


def write_features(folder, share):
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((CLASSES, WIDTH), np.float32) * 0.09
    folder.mkdir()
    for number, (domain, size) in enumerate(SIZES.items()):
        labels = rng.integers(CLASSES, size=int(share * size))
        features = rng.standard_normal((len(labels), WIDTH), np.float32)
        features += centres[labels] * np.float32(1 - number / 12)
        arrays = {"features": features, "logits": features @ (2 * centres.T), "labels": labels}
        save_file(arrays, folder / f"{domain}.safetensors")


def write_study(path):
    def entry(name):
        settings = {field.name: CAPS[field.name] for field in fields(CALIBRATORS[name]) if field.name in CAPS}
        return {"method": name, "settings": settings}

    study = {
        "data": {"features": "features", "trained_on": ["a", "b"]},
        "split": {"small": 0.1},
        "protocol": [{"name": name, "targets": "target"} for name in ("generalization", "adaptation")],
        "methods": [entry(name) for name in CALIBRATORS if name != "pseudocal"],
    }
    path.write_text(json.dumps(study))


def unmapped_bytes(process):
    """Of the run's largest process: resident memory, less the pages of mapped files."""
    try:
        return max(m.rss - m.shared for m in (p.memory_info() for p in [process, *process.children(recursive=True)]))
    except psutil.Error:
        return 0


def peak_gigabytes(folder, study):
    command = [sys.executable, "-m", "shiftcal", "run", study, "--", "--cores", "1"]
    run, peak = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL), 0
    while run.poll() is None:
        peak = max(peak, unmapped_bytes(run))
        time.sleep(0.05)
    assert run.returncode == 0
    return peak / 1e9


def training_peak(folder, share):
    """At full share, the decoded images take 0.5 GB."""
    rng = np.random.default_rng(0)
    for domain, label, number in np.ndindex(2, 2, int(share * 2500)):
        (file := folder / f"images/{domain}/{label}/{number}.png").parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(4, 4, 3), dtype=np.uint8)).save(file)
    study = {"data": {"folder": "images", "image_size": 128}, "protocol": {"name": "adaptation", "targets": "1"}}
    study |= {"backbones": {"architecture": "lenet5", "epochs": 1, "batch_size": 32}, "methods": "uncalibrated"}
    (folder / "images.yaml").write_text(json.dumps(study))
    return peak_gigabytes(folder, "images.yaml")


def measure(share):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_features(folder / "features", share)
        write_study(folder / "study.yaml")
        peak = peak_gigabytes(folder, "study.yaml")
        seconds = Counter()
        for path in folder.glob("results/store/[fs]*/*/manifest.json"):
            manifest = json.loads(path.read_bytes())
            seconds[manifest["settings"].get("method", "all the scoring")] += manifest["seconds"]
        training = training_peak(folder, share)
    return {"peak GB": peak, "peak GB, training": training, "total s": seconds.total(), **dict(seconds.most_common())}


if __name__ == "__main__":
    shares = list(map(float, sys.argv[1:])) or [0.1, 1.0]
    results = [measure(share) for share in shares]
    print(f"| samples | {' | '.join(f'{share * sum(SIZES.values()):,.0f}' for share in shares)} |")
    print("|---" + "|---:" * len(shares) + "|")
    for name in results[-1]:
        print(f"| {name} | {' | '.join(f'{result[name]:.2f}' for result in results)} |")
