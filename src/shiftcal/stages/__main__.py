"""`python -m shiftcal.stages JOB` runs one job of the current plan. Every Snakemake rule calls this."""

import gc
import os
import sys

from shiftcal.stages.runner import run_job

# Collecting garbage while torch is imported, and taking it apart at exit, cost a quarter of a short job.
gc.set_threshold(200_000)
status = run_job(sys.argv[1])
sys.stdout.flush()
os._exit(status)
