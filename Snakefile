"""Runs the study given by --configfile, or the demo. docs/pipeline.md explains receipts and the store."""

import sys

from shiftcal.control.workflow import HAS_GPU, Pipeline

pipeline = Pipeline(workflow)
# The jobs report their own progress, and --quiet has no level that hides just these two lines.
logger.addFilter(lambda record: not str(record.msg).startswith(("Select jobs", "Execute ")))

PYTHON = sys.executable
RUN_JOB = "{PYTHON:q} -m shiftcal.stages {rule}/{wildcards.job:q}"
# The local profile allows one of these at a time. The Slurm profile asks for real GPUs instead.
LOCAL_GPU = int(HAS_GPU)


def run_with_torch(rule, wildcards, threads):
    if not pipeline.run_forked(rule, wildcards, threads):
        shell(RUN_JOB)


wildcard_constraints:
    job=r"[\w.+-]+-[0-9a-f]{16}",


rule all:
    input:
        pipeline.receipts,


include: "workflow/rules/data.smk"
include: "workflow/rules/backbones.smk"
include: "workflow/rules/calibration.smk"
include: "workflow/rules/report.smk"


onstart:
    pipeline.start()


onsuccess:
    pipeline.succeeded()


onerror:
    pipeline.failed()
