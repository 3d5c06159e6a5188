"""`python -m shiftcal.stages JOB` runs one job of the current plan. Every Snakemake rule calls this."""

import sys

from shiftcal.stages.runner import run_job

sys.exit(run_job(sys.argv[1]))
