"""`auto` beside other methods on the worlds' tasks: `python development/compare.py`. It prints mean ECE in per cent."""

from concurrent.futures import ProcessPoolExecutor

import pandas as pd
import torch
from tasks import adaptation, drawn, generalization, is_mild
from worlds import FOLDER

from shiftcal import calibrator, metrics

PROTOCOLS = {adaptation: (10, "cot"), generalization: (2, "md_ts")}  # Draws from each world, and the rival.


def kinds(about, name, source, test):
    if name == "home":
        return ["no shift"]
    mild = is_mild(source, test)
    found = {"all shifts": True, "logits alone": about["bare"], "squared classes": about["pairs"]}
    if frequencies := about.get("frequencies"):
        return [*filter(found.get, found), f"{frequencies} classes", *[f"mild, {frequencies} classes"] * mild]
    return [*filter(found.get, found), *["mild"] * mild]


def scores(path):
    torch.set_num_threads(1)
    rows = []
    for protocol, (draws, rival) in PROTOCOLS.items():
        for about, roles, tests in drawn(protocol, path, draws):
            names = {
                "ts_source": "ts_source",
                "rival": "ts" if about["bare"] and rival == "md_ts" else rival,
                "auto": "auto",
            }
            fits = {label: calibrator(name).fit(**roles) for label, name in names.items()}
            for name, test in tests.items():
                fits["ts_oracle"] = calibrator("ts_oracle").fit(oracle=test)
                eces = {label: 100 * metrics.ece(fit.predict_proba(test), test.labels) for label, fit in fits.items()}
                for kind in kinds(about, name, roles["source"], test):
                    rows.append({"protocol": protocol.__name__, "tasks": kind, **eces})
    return pd.DataFrame(rows)


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        groups = pd.concat(pool.map(scores, sorted(FOLDER.glob("*.safetensors")))).groupby(["protocol", "tasks"])
    print(groups.mean().assign(cases=groups.size()).round(1).to_string())
