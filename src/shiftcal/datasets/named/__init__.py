"""The data sets that a study can name. `catalogue.yaml` holds their facts, and a module here reads each.

A reader has `needs(root, domain)`, the files or folders behind a domain if there are any, and one of:

- `list_images(root, domain)`, for image files. An optional `describe(names, labels, images)` gives the mask of the
  `small` part, or for each image the row of its `original`, to join near-copies.
- `read(root, domain, size, most)`, which gives images, labels and the mask of the small part (None leaves the split
  to the study), with `CLASSES` and `sizes(root, domain)`, the number of images in each part.
"""

from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from ruamel.yaml import YAML


@dataclass(frozen=True)
class Download:
    file: str
    gives: str  # Where it ends up, below the data's folder.
    urls: list[str]  # The official source first.
    megabytes: float
    checksum: str | None = None  # Official ones only. Where none is published, the `images` are counted.
    images: int | None = None
    inside: list[str] = field(default_factory=list)  # For an archive: patterns for its folder to keep.


@dataclass(frozen=True)
class Dataset:
    name: str
    title: str
    credit: str
    terms: str
    classes: int
    sizes: dict[str, int] = field(default_factory=dict)  # Each domain's, officially. The reader may list them itself.
    stand_ins: list[str] = field(default_factory=list)  # Domains that are read only if a study names them.
    downloads: list[Download] = field(default_factory=list)
    by_hand: str = ""  # How to get whatever has no download.
    code: str = ""  # The modules that the reader imports, beyond the data stage's own.
    needs_no_files: bool = False
    points: bool = False  # Points in the plane, not images.

    @property
    def notice(self) -> str:
        return f"{self.title}. Credit: {self.credit}. Terms: {self.terms}"

    @property
    def modules(self) -> list[str]:
        return [f"{__name__}.{self.name.replace('-', '_')}", *(f"shiftcal.{module}" for module in self.code.split())]

    @property
    def reader(self) -> ModuleType:
        return import_module(self.modules[0])

    @property
    def official_sizes(self) -> dict[str, int]:
        return self.sizes or self.reader.SIZES


@cache
def catalogue() -> dict[str, Dataset]:
    listed = YAML(typ="safe", pure=True).load(Path(__file__).with_name("catalogue.yaml"))
    return {
        name: Dataset(name, **facts | {"downloads": [Download(**each) for each in facts.get("downloads", [])]})
        for name, facts in listed.items()
    }
