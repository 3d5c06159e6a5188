"""`auto` beside the best other method, from the committed results: `python benchmarks/auto_contests.py`."""

from pathlib import Path

import pandas as pd

GOALS = {"adaptation": 2 / 3, "generalization": 1 / 2}
HEADINGS = "study | protocol | `ts_source` | rival | `auto` | `ts_oracle` | points ahead | gap closed | Brier behind"
STUDIES = ["held-out-*", "pacs-[ag]*", "cifar10c-cpu", "digits-adaptation-cpu", "dev-*"]


def contest(standings, label_of):
    """The standings are by ECE, with each method's paired interval against the first."""
    by_label, protocol = standings.set_index("label"), standings["protocol"].iloc[0]
    ece, rival = 100 * by_label["ece"], by_label[~by_label["oracle"]].drop("auto").index[0]
    plain, oracle = ece[label_of["ts_source"]], ece[label_of["ts_oracle"]]
    wins, lead = by_label.index[0] == "auto", ece[rival] - ece["auto"]
    ends = by_label.loc[rival if wins else "auto", ["ece_behind_low", "ece_behind_high"]] * (100 if wins else -100)
    brier = by_label["brier"]["auto"] - by_label["brier"][rival]
    share = 0 if not wins else 1 if ece["auto"] <= oracle else lead / (ece[rival] - oracle)
    closed = {0: "none", 1: "all"}.get(share, f"{share:.0%}")
    cells = [protocol, f"{plain:.1f}", f"{rival} {ece[rival]:.1f}", f"{ece['auto']:.1f}", f"{oracle:.1f}"]
    cells += [f"{lead:z.1f} ({min(ends):z.1f} to {max(ends):z.1f})"]
    cells += [f"**{closed}**" if share >= GOALS[protocol] and brier <= 0 else closed, f"{brier:+z.3f}"]
    return " | ".join(cells).replace(" -", " −").replace("(-", "(−")


if __name__ == "__main__":
    print(f"| {HEADINGS} |\n|---|---|---:|---|---:|---:|---:|---:|---:|")
    eces = {protocol: {} for protocol in GOALS}
    for folder in (folder for pattern in STUDIES for folder in sorted(Path("results").glob(pattern))):
        label_of = pd.read_csv(folder / "scores.csv").groupby("method")["label"].first()
        for protocol, standings in pd.read_csv(folder / "standings.csv").groupby("protocol"):
            print(f"| `{folder.name}` | {contest(standings, label_of)} |")
            eces[protocol][folder.name] = label_of.map(100 * standings.set_index("label")["ece"])
    for protocol, studies in eces.items():
        means = pd.DataFrame(studies).dropna().mean(axis=1).sort_values()
        print(f"\nMeans of the methods in all {len(studies)} {protocol} studies:", means.round(1).to_dict())
