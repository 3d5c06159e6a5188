"""`python -m shiftcal.stages JOB` runs one job of the current plan."""

import sys

from shiftcal.stages.runner import main

main(sys.argv[1])
