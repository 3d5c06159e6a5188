"""One run at a time in a folder."""

from filelock import BaseFileLock, FileLock, Timeout

from shiftcal.errors import InputError
from shiftcal.paths import STATE


def lock_folder() -> BaseFileLock:
    """Held until released, or until the process ends however it does: there is never a lock to remove by hand."""
    lock = FileLock(STATE / "run.lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError("another run is at work in this folder. Wait for it to end, or stop it.") from None
    return lock
