"""Progress lines for long loops, sent to the `shiftcal` logger."""

import logging
from time import monotonic

log = logging.getLogger("shiftcal")


def show_progress() -> None:
    """For a command. A library leaves logging to its caller."""
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)


class Progress:
    """Call it at every step; it logs a line now and then."""

    def __init__(self, what: str, total: int, seconds: float = 20) -> None:
        self.what, self.total, self.seconds = what, total, seconds
        self.last = monotonic()

    def __call__(self, done: int, detail: str = "") -> None:
        if monotonic() - self.last >= self.seconds:
            self.last = monotonic()
            log.info("%s %d of %d%s", self.what, done, self.total, detail and f", {detail}")
