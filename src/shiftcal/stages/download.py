"""The job that gets a named data set. The study is planned again afterwards, from the files themselves."""

from pathlib import Path

from shiftcal.datasets.download import fetch
from shiftcal.datasets.named import catalogue
from shiftcal.progress import log
from shiftcal.study.plan import Plan


def run(plan: Plan) -> None:
    dataset, root = catalogue()[plan.dataset], Path(plan.user_files["data"])
    log.info("%s", dataset.notice)
    for download in dataset.downloads:
        if download.file in plan.downloads and not (root / download.gives).exists():
            fetch(download, root)
