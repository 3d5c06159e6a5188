"""Getting a named data set's files: from each source in turn, checked, and unpacked into place whole."""

import gzip
import shutil
import tarfile
import zipfile
import zlib
from pathlib import Path

from shiftcal.datasets.folder import files_in
from shiftcal.datasets.named import Dataset, Download
from shiftcal.errors import InputError
from shiftcal.progress import log

ARCHIVES = "archives"  # Holds what was downloaded. A folder that has files, but not this, is the user's own copy.
RETRIES = 2
TIMEOUT = 60  # Seconds without a byte.
IMAGES = {".jpeg", ".jpg", ".png"}


class Unusable(Exception):
    """What a source served is not the file."""


def lacking(dataset: Dataset, root: Path, domains: list[str]) -> list[Download]:
    """The downloads that would complete these domains. Refuses if none can, or if the folder is not ours to fill."""
    absent = sorted({path for d in domains for path in dataset.reader.needs(root, d) if not path.exists()})
    downloads = {root / download.gives: download for download in dataset.downloads}
    wanted = {}
    for path in absent:
        place = next((place for place in downloads if path.is_relative_to(place)), None)
        if place is None or place.exists():
            remedy = dataset.by_hand if place is None else f"Move {place} away, and it will be unpacked again."
            raise InputError(f"{dataset.title} lacks {path}. {remedy}")
        wanted[place] = downloads[place]
    if wanted and root.exists() and not (root / ARCHIVES).is_dir() and (root.is_file() or any(root.iterdir())):
        raise InputError(
            f"{root} is your own copy, so it is left as it is, but it lacks {absent[0].relative_to(root)}. "
            f"Name the folder that holds {dataset.title}, or make {root / ARCHIVES} to have the rest downloaded here."
        )
    return list(wanted.values())


def fetch(download: Download, root: Path) -> None:
    file = root / ARCHIVES / download.file
    file.parent.mkdir(parents=True, exist_ok=True)
    if file.exists():  # From an earlier run, or put there by hand.
        try:
            return _install(download, file, root)
        except Unusable as error:
            raise InputError(f"{file} was left as it is, but {error}. Replace it, or move it away.") from None
    failures = []
    for url in download.urls:
        log.info("downloading %s, about %g MB, from %s", download.file, download.megabytes, url)
        try:
            _retrieve(url, file)
            return _install(download, file, root)  # If this is interrupted, the next run starts from the file.
        except Unusable as error:
            failures.append(f"  {url}: {error}")
            file.unlink(missing_ok=True)
    remedy = f"Get it by hand and put it at {file}, or name an unpacked copy with --data."
    raise InputError("\n".join([f"could not download {download.file}:", *failures, remedy]))


def _retrieve(url: str, file: Path) -> None:
    import pooch
    import requests

    pooch.get_logger().setLevel("WARNING")
    source = pooch.create(file.parent, "", registry={file.name: None}, urls={file.name: url}, retry_if_failed=RETRIES)
    try:
        source.fetch(file.name, downloader=pooch.HTTPDownloader(timeout=TIMEOUT, chunk_size=2**20))
    except requests.HTTPError as error:
        raise Unusable(f"the server answered {getattr(error.response, 'status_code', 'with an error')}") from None
    except requests.exceptions.ChunkedEncodingError:
        raise Unusable("the transfer was cut off") from None
    except requests.RequestException:
        raise Unusable("it could not be reached") from None


def _install(download: Download, file: Path, root: Path) -> None:
    """Check the file, and move what it gives into place with one rename."""
    import pooch

    with file.open("rb") as content:
        if content.read(200).lstrip().lower().startswith((b"<!doctype html", b"<html")):
            raise Unusable("it is a web page, not the file")
    if download.checksum:
        algorithm, _, expected = download.checksum.partition(":")
        if (found := pooch.file_hash(str(file), algorithm)) != expected:
            raise Unusable(f"its {algorithm} is {found}, not the official {expected}")

    partial, place = root / ARCHIVES / "unpacking", root / download.gives
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    try:
        if download.inside:
            made = _unpacked(download, file, partial)
        else:
            opener = gzip.open if download.file == f"{place.name}.gz" else open
            with opener(file, "rb") as content, (made := partial / place.name).open("wb") as copy:
                shutil.copyfileobj(content, copy)
        place.parent.mkdir(parents=True, exist_ok=True)
        made.rename(place)
    finally:
        shutil.rmtree(partial)


def _unpacked(download: Download, file: Path, folder: Path) -> Path:
    try:
        if download.file.endswith(".zip"):
            with zipfile.ZipFile(file) as zipped:
                zipped.extractall(folder)  # It drops ".." and roots from every name, and makes no links.
        else:
            with tarfile.open(file) as tarred:
                tarred.extractall(folder, filter="data")
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError) as error:
        raise Unusable(f"it cannot be unpacked safely ({error})") from None
    top = next((found for pattern in download.inside for found in folder.glob(pattern)), None)
    if top is None:
        raise Unusable(f"it has no folder {download.inside[0]}")
    count = sum(path.suffix.lower() in IMAGES for path in files_in(top).values()) if download.images else None
    if count != download.images:
        raise Unusable(f"it has {count:,} images, not the official {download.images:,}")
    return top
