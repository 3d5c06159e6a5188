"""What a named data set holds. Until it is downloaded, its official sizes stand in."""

from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from shiftcal.datasets.listing import files_checksum
from shiftcal.datasets.named import Dataset
from shiftcal.store.hashes import remembered
from shiftcal.study.config import Data


def most_images(data: Data, domain: str) -> int | None:
    return next((most for pattern, most in data.most_images.items() if fnmatchcase(domain, pattern)), None)


def array_domains(dataset: Dataset, data: Data, root: Path | None, domains: list[str]) -> dict[str, tuple[int, str]]:
    """The size and checksum of each domain of a data set that comes as arrays."""

    @cache
    def checksum(*paths: Path) -> str:
        with remembered(str(paths)) as of_file:
            return files_checksum(paths, of_file)

    return {
        domain: (
            sum(min(size, most_images(data, domain) or size) for size in dataset.reader.sizes(root, domain)),
            checksum(*dataset.reader.needs(root, domain)) if root else "",
        )
        for domain in domains
    }
