"""File checksums, remembered so that a run with nothing to do reads no file twice."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from shiftcal.files import read_json, write_json
from shiftcal.paths import caches
from shiftcal.store.keys import digest

SETTLED_NS = 2 * 10**9  # A younger file could change again within one tick of a coarse clock.


class Checksum(Protocol):
    def __call__(self, path: Path, /) -> str: ...


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def remembered(topic: str) -> Iterator[Checksum]:
    """`sha256`, skipped for a file whose size, inode and times are as before.

    The change time is among them, and no program can set that back, so an edit cannot hide behind an old date.
    """
    memory = caches() / f"hashes-{digest(topic)[:16]}.json"
    known: dict[str, list] = {}
    with suppress(FileNotFoundError, ValueError):
        known = read_json(memory)
    seen = {}

    def checksum(path: Path) -> str:
        stat = path.stat()
        stamp = [stat.st_size, stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns]
        *old_stamp, value = known.get(str(path), [None])
        if old_stamp != stamp:
            value = sha256(path)
        if time.time_ns() - stat.st_ctime_ns > SETTLED_NS:
            seen[str(path)] = [*stamp, value]
        return value

    yield checksum
    if seen != known:
        write_json(memory, seen, indent=None)
