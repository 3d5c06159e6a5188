"""The numbers behind the report's small charts, which its template draws."""

from collections import Counter, defaultdict
from collections.abc import Callable
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
import pandas as pd

from shiftcal.files import read_json
from shiftcal.metrics.binned import diagram
from shiftcal.paths import STORE
from shiftcal.report.paired import Contest, Samples

LEAST_EFFECTIVE_SAMPLES = 10
WORRIES = {
    "temperature_at_bound": "the temperature is at a bound",
    "reached_epoch_cap": "training was still improving at the last epoch allowed",
    "search_reached_epoch_cap": "the search for ρ was still improving at the last epoch allowed",
    "reached_iteration_cap": "the optimiser ran out of iterations",
    "classes_left_uncalibrated": "some classes had too few samples, and were left as they were",
    "too_few_samples_to_adapt": "there were too few samples to adapt to the target",
    "effective_sample_size": f"the importance weights rest on fewer than {LEAST_EFFECTIVE_SAMPLES} samples",
    "best_epoch": "no epoch was better than the start, so the model is unchanged",
}


def reliability(contest: Contest, rows: list[dict], read: Callable[[int], tuple[Samples, int]], bins: int) -> dict:
    """Each method's bins as (share, confidence, accuracy), with every combination and seed counting equally."""
    totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((3, bins)))
    for number, row in enumerate(rows):
        if (row["protocol"], row["backbone"]) == (contest.protocol, contest.backbone):
            samples, _ = read(number)
            sums = diagram(samples["confidence"], samples["correct"], bins)
            totals[row["label"]] += sums / len(samples["correct"])
    return {
        label: [(n / own[0].sum(), confidence / n, right / n) for n, confidence, right in own.T if n]
        for label, own in totals.items()
    }


def worries(diagnostics: pd.DataFrame) -> list[dict[str, Any]]:
    """For each method and kind of trouble, how many of its fits have it."""
    name, value = diagnostics["diagnostic"], diagnostics["value"]
    wrong = np.select(
        [name == "effective_sample_size", name == "best_epoch"],
        [value < LEAST_EFFECTIVE_SAMPLES, value == 0],
        value > 0,
    )
    groups = diagnostics.assign(wrong=wrong)[name.isin(WORRIES)].groupby(["label", "diagnostic"], sort=False)
    return [
        {"label": label, "what": WORRIES[diagnostic], "rows": own["row"][own["wrong"]].tolist(), "of": len(own)}
        for (label, diagnostic), own in groups
        if own["wrong"].any()
    ]


def curves(record: dict[str, Any]) -> list[dict[str, Any]]:
    """The training curves of each backbone that is in the store, with its seeds together."""
    runs = defaultdict(list)
    for artefact in record["artefacts"]:
        if artefact["id"].startswith("backbones/") and (settings := artefact.get("settings")):
            sources = "+".join(domain for domain, _ in settings["roles"]["train"])
            variant = [str(settings["settings"][name]) for name in ("paradigm", "form") if name in settings["settings"]]
            title = " ".join([settings["recipe"]["architecture"], settings["objective"], *variant, "on", sources])
            same = str([settings[name] for name in ("recipe", "settings", "roles")])
            runs[title, same].append(read_json(STORE / artefact["id"] / "training.json")["curves"])
    return [
        {
            "title": title,
            "epochs": max(map(len, seeds)),
            "top": max(point[name] for seed in seeds for point in seed for name in ("train_loss", "source_nll")) or 1,
            "error": np.mean([seed[-1]["source_error"] for seed in seeds]),
            "seeds": [seed[: -1 : 1 + len(seed) // 40] + seed[-1:] for seed in seeds],
        }
        for (title, _), seeds in sorted(runs.items())
        if all(seeds)
    ]


def stages(record: dict[str, Any]) -> list[dict[str, Any]]:
    """Each stage after those that it reads, with its artefacts and their time."""
    count: Counter[str] = Counter()
    seconds: dict[str, float] = defaultdict(float)
    parents: dict[str, set[str]] = defaultdict(set)
    names = [artefact["id"].partition("/")[0] for artefact in record["artefacts"]]
    for name, artefact in zip(names, record["artefacts"], strict=True):
        count[name] += 1
        seconds[name] += artefact.get("seconds", 0)
        parents[name] |= {names[place] for place in artefact["inputs"]} - {name}
    order = list(TopologicalSorter({name: sorted(own) for name, own in parents.items()}).static_order())
    return [
        {"name": name, "count": count[name], "seconds": seconds[name], "after": sorted(map(order.index, parents[name]))}
        for name in order
    ]
