"""ECL's two theorems, measured on one backbone and combination. No target label is read."""

import torch

from shiftcal.calibrators.posterior import fit_posterior
from shiftcal.calibrators.sampling import halves, subsample
from shiftcal.claims.probes import convergence_slope, gradient_cosines
from shiftcal.files import write_json
from shiftcal.outputs import Outputs
from shiftcal.stages.fits import read_outputs
from shiftcal.stages.task import Task

MOST_SAMPLES = 10_000


def make(task: Task) -> None:
    generator = torch.Generator().manual_seed(0)
    sources = [
        read_outputs(folder / "small", labelled=True) for name, folder in task.inputs.items() if name != "target"
    ]
    sets = Outputs.concat(sources), read_outputs(task.inputs["target"] / "small", labelled=False)
    source, target = (subsample(outputs, MOST_SAMPLES, generator) for outputs in sets)
    half, check = halves(source, generator)
    head = fit_posterior([half], check, True, generator)
    pools = (source.logits, head(source)), (target.logits, head(target))
    write_json(task.out / "probes.json", gradient_cosines(*pools) | {"slope": convergence_slope(*pools)}, indent=None)
