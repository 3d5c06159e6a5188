"""What `shiftcal run --dry-run` prints."""

import shutil
from collections import Counter
from pathlib import Path

from rich.filesize import decimal

from shiftcal.control.survey import Survey
from shiftcal.datasets.named import catalogue


def preview(survey: Survey) -> str:
    plan = survey.plan
    rows = plan.product.settings["rows"]
    combinations = {(row["protocol"], row["source"], row["calibration"], row["target"]) for row in rows}
    backbones = {artefact.settings["backbone"] for artefact in plan.artefacts.values() if artefact.stage == "fits"}
    lines = [f"{plan.name}: {len(combinations)} combinations, {len(backbones)} backbones, {len(rows)} rows of results."]
    if not survey.jobs:
        return f"{lines[0]}\nNothing to do."

    if plan.downloads:
        dataset = catalogue()[plan.dataset]
        size = decimal(int(1e6 * sum(each.megabytes for each in dataset.downloads if each.file in plan.downloads)))
        lines += [
            dataset.notice,
            f"About {size} would be downloaded to {plan.user_files['data']}, and as much unpacked.",
        ]
        lines.append("Until then, the figures below rest on the data set's official sizes.")

    reasons: Counter[tuple[str, str, str]] = Counter()
    store = scratch = 0
    for job in survey.jobs:
        rule = job.id.partition("/")[0]
        if not job.artefacts:
            reasons[rule, "", {"publish": f"results/{plan.name}", "track": "MLflow"}[rule] + " is behind"] = 1
        for artefact in survey.pending(job):
            reasons[rule, artefact.settings.get("method", ""), survey.why(artefact.id)] += 1
            store += artefact.size
            if rule == "decode" and artefact.stage == "data":
                scratch += 3 * artefact.settings["images"] * artefact.settings["image_size"] ** 2
            scratch += 4 * artefact.size * (rule == "train")  # A checkpoint holds the optimiser too.

    lines += [f"{len(survey.jobs)} jobs would run, to make:", ""]
    order = [job.id.partition("/")[0] for job in survey.jobs]
    width = max(len(f"{rule} {method}") for rule, method, _ in reasons)
    for (rule, method, why), count in sorted(reasons.items(), key=lambda item: order.index(item[0][0])):
        lines.append(f"  {count:>5}  {f'{rule} {method}':<{width}}  {why}")
    lines += ["", f"Disk: about {decimal(store)} in results/store ({_free(Path('results/store'))} free)"]
    lines.append(f"      and up to {decimal(scratch)} in {plan.scratch} ({_free(Path(plan.scratch))} free).")
    return "\n".join(lines)


def _free(folder: Path) -> str:
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    return decimal(shutil.disk_usage(existing).free)
