"""Time shiftcal beside each peer on the same synthetic input, check that they agree, and print the ratios.

`python benchmarks/run.py [--gpu] [WORD…]` runs the benchmarks whose names hold one of the words. With --gpu, those
that can use one run there on both sides, and at a size that suits it too.
"""

import os
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import baselines
import numpy as np
import torch
from PIL import Image
from sklearn import isotonic
from sklearn.calibration import _TemperatureScaling
from sklearn.linear_model import LogisticRegression
from torchmetrics.functional.classification import multiclass_calibration_error

from shiftcal import Outputs, calibrator, metrics
from shiftcal.datasets.decoding import decode
from shiftcal.losses import ECLoss
from shiftcal.metrics.predictions import draw_rows
from shiftcal.models.extraction import extract
from shiftcal.models.images import Images
from shiftcal.models.objectives import OBJECTIVES
from shiftcal.models.recipe import Recipe
from shiftcal.models.training import new_model, train
from shiftcal.roles import Role

WORDS = [word for word in sys.argv[1:] if word != "--gpu"]
DEVICE = "cuda" if "--gpu" in sys.argv else "cpu"
THREADS = min(os.cpu_count(), 8)  # As the pipeline decodes.


def timed(work):
    """The best of as many runs as fit in a second, and the answer. A GPU's first run loads its kernels."""
    if DEVICE == "cuda":
        work()
    times, deadline = [], time.perf_counter() + 1
    while not times or time.perf_counter() < deadline:
        started = time.perf_counter()
        answer = work()
        if DEVICE == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return min(times), answer


def compare(name, ours, peers, reading, tolerance):
    """Each contender is a function to time. `reading` turns its result into a number on which all must agree."""
    seconds, answer = timed(ours)
    results = {peer: timed(work) for peer, work in peers.items()}
    for peer, (_, theirs) in results.items():
        assert np.isclose(reading(theirs), reading(answer), tolerance), (name, peer, reading(theirs), reading(answer))
    fastest = min(results, key=lambda peer: results[peer][0])
    theirs = results[fastest][0]
    print(
        f"| {name} | {fastest} | {1000 * theirs:,.1f} | {1000 * seconds:,.1f} | {theirs / seconds:.1f}× |", flush=True
    )


def overconfident(samples, classes, width=None):
    torch.manual_seed(0)
    logits = 6 * torch.randn(samples, classes)
    labels = torch.multinomial((logits / 2).softmax(1), 1)[:, 0]
    return Outputs(logits, width and (logits @ torch.randn(classes, width) / 50).relu(), labels)


def temperature(samples, classes):
    from probmetrics.calibrators import get_calibrator
    from probmetrics.distributions import CategoricalLogits

    data = overconfident(samples, classes)
    z, y = data.logits, data.labels
    peers = {
        "probmetrics": lambda: 1 / get_calibrator("temp-scaling").fit_torch(CategoricalLogits(z), y).invtemp_,
        "scikit-learn": lambda: 1 / _TemperatureScaling().fit(z.numpy(), y.numpy()).beta_,
    }

    def ours():
        return calibrator("ts").fit(source=Outputs(z, labels=y)).temperature_

    compare(f"Temperature, {samples:,} × {classes}", ours, peers, float, 1e-3)


def draws(samples, classes):
    data = overconfident(samples, classes)
    probs, labels = data.logits.softmax(1), data.labels

    def theirs():
        rows = torch.from_numpy(draw_rows(samples))
        return [multiclass_calibration_error(probs[r], labels[r], classes).item() for r in [*rows, slice(None)]]

    def ours():
        score = metrics.score(probs, labels, ["ece"])["ece"]
        return [*score.draws, score.full]

    compare(f"ECE, 20 draws and the whole, {samples:,} × {classes}", ours, {"torchmetrics": theirs}, np.mean, 1e-4)


def ecl(paradigm, classes):
    torch.manual_seed(0)
    logits, posteriors = torch.randn(2, 2, 128, classes, device=DEVICE)
    logits, posteriors = logits.mul(3).requires_grad_(), posteriors.softmax(2)
    loss = ECLoss(paradigm, classes, averaging_rate=0).to(DEVICE)  # So that every step is the first.

    def step(function):
        value = function(*logits, *(posteriors[..., 0] if paradigm == "top_label" else posteriors))
        return torch.autograd.grad(value, logits)[0].norm().item()

    printed = {"the printed loops": partial(step, partial(baselines.ecl_as_printed, loss))}
    compare(f"ECL step, {paradigm}, K = {classes}", partial(step, loss), printed, float, 1e-3)


def caligen(epochs=2):
    data = overconfident(2400, 65, 2048)

    def ours():
        found = calibrator("caligen", max_epochs=epochs).fit(calibration=data).diagnostics_
        return np.mean([value for name, value in found.items() if name.startswith("cv_error")])

    plain = partial(baselines.caligen_one_head_at_a_time, data, (data.logits / 2).softmax(1), epochs, DEVICE)
    compare(f"CaliGen, 2,400 × 2,048, K = 65, {epochs} epochs", ours, {"one head at a time": plain}, float, 0.1)


def auto():
    """With a patience of 40, no search by the paper's settings can stop before its 41st epoch."""
    data = overconfident(5000, 7, 512)
    roles = {"source": data[:500], "calibration": [data[500:1000], data[1000:1500]]}
    search = {"CaliGen's shortest search": lambda: calibrator("caligen", max_epochs=41).fit(**roles)}

    def error(fitted):
        return metrics.error(fitted.predict_proba(data[1500:]), data.labels[1500:])

    compare("`auto`, 1,500 × 512, K = 7", lambda: calibrator("auto").fit(**roles), search, error, 0.25)


def maps():
    from netcal.binning import HistogramBinning, IsotonicRegression

    data = overconfident(10_000, 65)
    probs, labels, log_p = data.logits.softmax(1).numpy(), data.labels.numpy(), data.logits.log_softmax(1).numpy()

    def ours(name, **settings):
        fitted = calibrator(name, **settings).fit(source=Outputs(data.logits, labels=labels))
        return lambda: fitted.predict_proba(data)

    def from_netcal(method):
        method.fit(probs, labels)
        return lambda: method.transform(probs)

    def sklearn_isotonic():
        fits = [isotonic.IsotonicRegression().fit(probs[:, k], labels == k) for k in range(65)]
        return lambda: torch.nn.functional.normalize(
            torch.tensor(np.stack([f.predict(p) for f, p in zip(fits, probs.T, strict=True)], 1)), 1
        )

    def sklearn_dirichlet():
        return partial(LogisticRegression(C=0.005, max_iter=200).fit(log_p, labels).predict_proba, log_p)

    def brier(predict):
        return metrics.brier(predict(), labels)

    peers = {"netcal": lambda: from_netcal(IsotonicRegression()), "scikit-learn": sklearn_isotonic}
    compare("Isotonic, 10,000 × 65", partial(ours, "isotonic"), peers, brier, 0.01)
    peers = {"netcal": lambda: from_netcal(HistogramBinning(15))}
    compare("Histogram, 10,000 × 65", partial(ours, "histogram"), peers, brier, 0.01)
    peers = {"scikit-learn, plain L2": sklearn_dirichlet}
    compare("Dirichlet, one penalty, 10,000 × 65", partial(ours, "dirichlet", penalty=0.01), peers, brier, 0.06)


def resnet(count=192, size=112, epochs=2, batch=32):
    with tempfile.TemporaryDirectory() as temporary:
        folder, rng = Path(temporary), np.random.default_rng(0)
        files = [folder / str(number % 7) / f"{number}.jpg" for number in range(count)]
        for file in files:
            file.parent.mkdir(exist_ok=True)
            Image.fromarray(rng.integers(256, size=(28, 28, 3), dtype=np.uint8)).resize((227, 227)).save(file)

        def ours():
            with ThreadPoolExecutor(THREADS) as pool:
                pixels = np.stack(list(pool.map(lambda file: decode(file.read_bytes(), size), files)))
            labels = np.arange(count) % 7
            data = {
                role: Images([(pixels, np.arange(n))], labels) for role, n in ((Role.TRAIN, count), (Role.SOURCE, 32))
            }
            recipe, objective = (
                Recipe(architecture="resnet18", epochs=epochs, batch_size=batch),
                OBJECTIVES["cross_entropy"](),
            )
            train(model := new_model(recipe, objective, 7, size, {}), recipe, objective, data, 0, folder / "checkpoint")
            return torch.cat([features for _, features, _ in extract(model, data[Role.TRAIN], "auto")])

        peers = {
            f"ImageFolder, {n} workers": partial(baselines.image_folder_loop, folder, size, epochs, batch, n, DEVICE)
            for n in ({0, THREADS // 2, THREADS} if count < 1000 else {THREADS, os.cpu_count()})
        }
        # Two trainings never agree in their values, so only the amount of work is checked.
        compare(f"ResNet-18, {count} files at {size} px: {epochs} epochs, then features", ours, peers, torch.numel, 0)


SIZES = [(2400, 65), (50_000, 345)]
ECL = [partial(ecl, *case) for case in [("top_label", 65), ("class_wise", 65), ("canonical", 10)]]
BENCHMARKS = {
    "cpu": [
        *(partial(benchmark, *size) for benchmark in (temperature, draws) for size in SIZES),
        *ECL,
        *map(partial, (caligen, auto, maps, resnet)),
    ],
    "cuda": [*ECL, partial(caligen), partial(caligen, 10), partial(resnet), partial(resnet, 4096, 224, 5, 128)],
}

if __name__ == "__main__":
    if DEVICE == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    warnings.simplefilter("ignore")
    print("| work | fastest peer | its ms | our ms | ratio |\n|---|---|---:|---:|---:|")
    for benchmark in BENCHMARKS[DEVICE]:
        if any(word in benchmark.func.__name__ for word in WORDS or [""]):
            benchmark()
