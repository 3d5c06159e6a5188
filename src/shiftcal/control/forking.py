"""Local jobs as forks of one process that has imported torch, which takes longer than most jobs do."""

import multiprocessing
import os
from multiprocessing.connection import wait
from threading import Lock

from shiftcal.stages.runner import main

# Only other people's code. A job imports shiftcal's own, and then checks it against the plan.
PRELOADED = ["torch", "torch._dynamo", "scipy.optimize", "sklearn.cluster", "sklearn.linear_model", "pydantic.main"]
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

_starting = Lock()  # Starting a process polls the others, and two threads must not read one exit code.


def run_forked(job_id: str) -> int:
    """Run a job with one thread, and return its exit code."""
    context = multiprocessing.get_context("forkserver")
    process = context.Process(target=main, args=[job_id])
    with _starting:
        os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))
        context.set_forkserver_preload(PRELOADED)
        process.start()
    wait([process.sentinel])
    with _starting:
        process.join()
    return process.exitcode or 0
