"""A computed verdict on each of the papers' claims, for each backbone of a study."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML

from shiftcal.report.paired import Contest, Estimate

ALIGNED = 0.95  # The cosine from which two gradients count as pointing the same way.
ROOT_N = -0.4  # The slope of log error on log n that counts as 1/√n, whose own is −0.5.
UNTESTED = "not tested"

Entries = dict[str, dict[str, Any]]  # Each label's method and settings.


@dataclass
class Verdict:
    paper: str
    claim: str
    backbone: str
    verdict: str
    evidence: str
    wins: str = ""


def verdicts(contests: list[Contest], entries: Entries, probes: dict[str, list[dict]]) -> list[Verdict]:
    found = []
    for claim in YAML(typ="safe", pure=True).load(Path(__file__).with_suffix(".yaml")):
        suited = [contest for contest in contests if contest.protocol == claim["protocol"]]
        for contest in suited:
            if "better" in claim:
                outcome = _compared(claim, contest, entries)
            else:
                outcome = _probed(claim["test"], probes.get(contest.backbone, []))
            found.append(Verdict(claim["paper"], claim["claim"], contest.backbone, *outcome))
        if not suited:
            reason = f"No target is scored under {claim['protocol']}."
            found.append(Verdict(claim["paper"], claim["claim"], "", UNTESTED, reason))
    return found


def first_entry(wanted: dict[str, Any], entries: Entries) -> str | None:
    for label, entry in entries.items():
        has, lacks = ([entry["settings"].get(k) == v for k, v in wanted.get(n, {}).items()] for n in ("has", "lacks"))
        if entry["method"] == wanted["method"] and all(has) and not any(lacks):
            return label
    return None


def above(estimate: Estimate, threshold: float = 0) -> str:
    return "supported" if estimate.low > threshold else "contradicted" if estimate.high < threshold else "inconclusive"


def _compared(claim: dict[str, Any], contest: Contest, entries: Entries) -> tuple[str, ...]:
    own = {label: entries[label] for label in contest.labels if label not in contest.oracles}
    better, worse = (first_entry(claim[side], own) for side in ("better", "worse"))
    if better is None or worse is None:
        return UNTESTED, f"The study has no such entry of {claim['worse' if better else 'better']['method']}."
    if claim.get("test") == "trend":
        # The shift is measured by the model's own error on the target.
        shifts = contest.by_combination(worse, "error")
        if len(shifts) < 3 or not np.ptp(shifts[:, 0]):
            return UNTESTED, "A trend needs three combinations that differ."
        gains = contest.by_combination(worse, "ece") - contest.by_combination(better, "ece")
        centred = shifts - shifts.mean(axis=0)
        slope = Estimate.of((centred * gains).sum(axis=0) / (centred**2).sum(axis=0).clip(min=1e-12))
        return above(slope), f"{better} gains {slope.text(1)} points of ECE for each point of uncalibrated error."
    metric = claim.get("metric", "ece")
    lead, name = contest.lead(better, worse, metric), metric.replace("ece", "ECE")
    wins = "; ".join(f"{target}: {won} of {of}" for target, (won, of) in contest.wins(better, worse, metric).items())
    return above(lead), f"{name} of {worse} less that of {better}: {lead.text()} points.", wins


def _probed(test: str, probes: list[dict]) -> tuple[str, str]:
    if not probes:
        return UNTESTED, "The study has no ECL method beside a plain backbone with features."
    measured = {name: Estimate.of(np.mean([probe[name] for probe in probes], axis=0)) for name in probes[0]}
    if test == "convergence":
        slope = measured["slope"]
        verdict = above(Estimate(-slope.value, -slope.high, -slope.low), -ROOT_N)
        return verdict, f"The slope of log error on log n is {slope.text(1)}; 1/√n has −0.5."
    cosine, control = measured["to_direct"], measured["to_own"]
    evidence = (
        f"The mean mini-batch gradient has a cosine of {cosine.text(1)} to the direct form's full gradient, "
        f"and of {control.text(1)} to its own form's."
    )
    # Noise lowers both, so a low cosine counts only if it is clearly below the control's too.
    noisy = cosine.high < ALIGNED and cosine.high >= control.low
    return "inconclusive" if noisy else above(cosine, ALIGNED), evidence
