"""The plan as the Snakefile sees it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from shiftcal.control.forking import run_forked
from shiftcal.control.lock import lock_folder
from shiftcal.control.survey import Survey
from shiftcal.datasets.named import catalogue
from shiftcal.errors import InputError
from shiftcal.paths import FAILURES, PLAN, RECEIPTS, STATE, default_study
from shiftcal.report import publishing, tracking
from shiftcal.store.artefacts import set_aside
from shiftcal.store.keys import keyed
from shiftcal.store.provenance import commit
from shiftcal.study.plan import Job, Plan
from shiftcal.study.planner import plan_study

HAS_GPU = shutil.which("nvidia-smi") is not None
FORKED = ("train/", "features/", "fit/", "fit_costly/", "evaluate/")


def survey_study(path: Path) -> Survey:
    return Survey(plan_study(path, from_features=os.environ.get("SHIFTCAL_FROM_FEATURES") == "1"))


def summary(plan: Plan) -> str:
    logged = f"MLflow:  {tracking.where()}" if tracking.is_tracked(plan) else "MLflow:  not logged yet"
    credit = f"Data:    {catalogue()[plan.dataset].notice}\n" if plan.dataset else ""
    return publishing.summary(plan) + credit + logged


class Pipeline:
    """On the controller this plans the study, and leaves a receipt for each job that has nothing to do.

    A cluster job parses the Snakefile again, and reads the controller's plan instead of making its own.
    """

    def __init__(self, workflow: Any) -> None:
        if not workflow.is_main_process:
            self.plan, self.forks = Plan.load(PLAN), False
            return
        self.workflow = workflow
        try:
            files = workflow.config_settings.configfiles
            if len(files) > 1 or workflow.config_settings.config:
                raise InputError("a study is one file, so that results can be traced to it. Edit or copy the file.")
            self.lock = lock_folder()
            self.survey = survey_study(Path(os.path.relpath(files[0])) if files else default_study())
            self.plan = self.survey.plan
            self._leave_receipts()
            # CUDA does not survive a fork. On a cluster these jobs run elsewhere, and never ask.
            self.forks = not HAS_GPU and sum(job.id.startswith(FORKED) for job in self.survey.jobs) >= 3
        except (InputError, OSError) as error:
            print(f"Error: {error}", file=sys.stderr, flush=True)
            os._exit(2)  # Snakemake would print a traceback for any exception.

    @property
    def receipts(self) -> list[str]:
        return [str(job.receipt) for job in self.plan.jobs.values()]

    def inputs(self, rule: str) -> Any:
        return lambda wildcards: [str(self.plan.jobs[job].receipt) for job in self._job(rule, wildcards).after]

    def resources(self, rule: str) -> dict[str, Any]:
        """Sized from the data, and doubled at each retry."""
        return {
            "mem_mb": lambda wildcards, attempt: self._job(rule, wildcards).memory_mb * 2 ** (attempt - 1),
            "runtime": lambda wildcards, attempt: self._job(rule, wildcards).minutes * 2 ** (attempt - 1),
        }

    def run_forked(self, rule: str, wildcards: Any, threads: int) -> bool:
        """False if the job must start a Python of its own."""
        if not self.forks or threads > 1:
            return False
        if status := run_forked(job := self._job(rule, wildcards).id):
            raise subprocess.CalledProcessError(status, job)
        return True

    def start(self) -> None:
        # Under a rate limit, each finished job leaves a timer that replans every second for ever after, until the
        # controller has a core to itself. No option lifts the default limit. One that the user set is kept.
        if vars(self.workflow.scheduling_settings.max_jobs_per_timespan) == {"max_jobs": 100, "timespan": 1}:
            self.workflow.scheduler.job_rate_limiter = None
        shutil.rmtree(FAILURES, ignore_errors=True)
        if self.plan.downloads:
            return
        for artefact_id, fault in self.survey.damaged.items():
            print(f"{fault}. Set aside as {set_aside(artefact_id)}.", file=sys.stderr)
        publishing.withdraw(self.plan)
        self.plan.save(STATE / "plans" / f"{self.plan.name}.json")
        print(f"{self.plan.name}: {len(self.survey.jobs)} jobs to run.", file=sys.stderr)

    def succeeded(self) -> None:
        if self.plan.downloads:  # The keys cover the files' contents, so only now can the rest be planned.
            os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
        print(summary(self.plan), flush=True)

    def failed(self) -> None:
        failures = sorted(path.read_text("utf-8") for path in FAILURES.glob("[!.]*"))
        if not failures:  # Killed from outside, with no chance to say why.
            unfinished = [job for job in self.survey.jobs if job.log.exists() and not job.receipt.exists()]
            failures = [f"{job.id} did not finish.\n  Log: {job.log}" for job in unfinished]
        lines = [f"\n{self.plan.name} did not finish. What was made is kept, and the next run goes on from there."]
        print(*lines, *failures, sep="\n", file=sys.stderr, flush=True)

    def _job(self, rule: str, wildcards: Any) -> Job:
        return self.plan.jobs[f"{rule}/{wildcards.job}"]

    def _leave_receipts(self) -> None:
        shutil.rmtree(RECEIPTS, ignore_errors=True)
        if self.plan.downloads:
            self.survey.jobs = [Job(f"download/{keyed(self.plan.dataset, self.plan.downloads)}", [], [])]
            self.plan.jobs = {job.id: job for job in self.survey.jobs}
        pending = {job.id for job in self.survey.jobs}
        for job in self.plan.jobs.values():
            if job.id not in pending:
                # It may share a parent job with new work, but none of that work is an input of its own.
                job.after = [parent for parent in job.after if parent not in pending]
                job.receipt.parent.mkdir(parents=True, exist_ok=True)
                job.receipt.touch()
        self.plan.commit = commit()
        self.plan.save(PLAN)
