"""One domain: its labels and each image's identity in the store, and its decoded pixels in the scratch folder."""

import hashlib
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from filelock import FileLock

from shiftcal.datasets.decoding import decode
from shiftcal.datasets.listing import domain_checksum, files_checksum, list_images
from shiftcal.errors import InputError
from shiftcal.files import replacing, write_atomically, write_json
from shiftcal.progress import Progress
from shiftcal.stages.task import Task
from shiftcal.store.hashes import sha256

CHUNK = 256  # Images in memory at once.
UNLABELLED = -1
STORED = "images.npy"  # Data that comes from no file is small, and is kept in the store.


def make(task: Task) -> None:
    settings = task.settings
    path = task.out / STORED if settings["in_store"] else _cache(task, task.name)
    with FileLock(_cache(task, task.name).with_suffix(".lock")):
        arrays, files = _write_pixels(task, settings, path)
    images = np.load(path, mmap_mode="r")
    if files:
        write_json(task.out / "files.json", files, indent=None)
        if describe := settings["reader"] and getattr(import_module(settings["reader"]), "describe", None):
            arrays |= describe([file["file"] for file in files], arrays["labels"], images)
    identities = np.frombuffer(b"".join(hashlib.sha256(image).digest()[:8] for image in images), "<i8")
    arrays["identities"] = identities[arrays.pop("original", slice(None))]
    for name, array in arrays.items():
        np.save(task.out / f"{name}.npy", array)


def pixels(task: Task, domain: str) -> np.ndarray:
    """The domain's images, memory-mapped. They are decoded again only if the scratch copy is gone or damaged."""
    settings = task.settings_of(f"data/{domain}")
    if settings["in_store"]:
        return np.load(task.inputs[f"data/{domain}"] / STORED, mmap_mode="r")
    path = _cache(task, task.inputs[f"data/{domain}"].name)
    with FileLock(path.with_suffix(".lock")):
        seal = path.with_suffix(".sha256")
        if not (path.exists() and seal.exists() and seal.read_bytes() == sha256(path).encode()):
            _write_pixels(task, settings, path)
    return np.load(path, mmap_mode="r")


def start_array(file: BinaryIO, shape: Iterable[int], dtype: str) -> None:
    """Begin an .npy file that is then written a batch at a time."""
    np.lib.format.write_array_header_1_0(file, {"descr": dtype, "fortran_order": False, "shape": tuple(shape)})


def _cache(task: Task, artefact: str) -> Path:
    return task.scratch / "images" / f"{artefact}.npy"


def _write_pixels(task: Task, settings: dict[str, Any], path: Path) -> tuple[dict[str, np.ndarray], list[dict]]:
    """Return the labels and any split that the data set has, and the files if each image has one."""
    if settings["reader"] and hasattr(reader := import_module(settings["reader"]), "read"):
        root, domain, files = task.user_files.get("data"), settings["domain"], []
        images, labels, small = reader.read(root, domain, settings["image_size"], settings["most_images"])
        if root and _checksum(*reader.needs(root, domain)) != settings["checksum"]:
            raise InputError(f"{domain} in {root} changed after the run began. Run it again.")
        with replacing(path) as partial, partial.open("wb") as file:
            np.save(file, np.ascontiguousarray(images))
        arrays = {"labels": labels} | ({} if small is None else {"small": small})
    else:
        files, number = _decode_domain(task, settings, path), {name: i for i, name in enumerate(settings["classes"])}
        arrays = {"labels": np.array([number[file["class"]] if file["class"] else UNLABELLED for file in files])}
    if not settings["in_store"]:
        write_atomically(path.with_suffix(".sha256"), sha256(path).encode())
    return arrays, files


@cache
def _checksum(*paths: Path) -> str:
    """Once for all the domains that are made from the same files."""
    return files_checksum(paths, sha256)


def _decode_domain(task: Task, settings: dict[str, Any], path: Path) -> list[dict[str, str]]:
    """Write the array, and describe the file behind each of its rows."""
    root = task.user_files["data"]
    files = list_images(root, settings["domain"], settings["exclude"], settings["reader"])
    size, names = settings["image_size"], list(files)
    checksums, unreadable = {}, []

    def read(name: str) -> bytes:
        content = files[name][0].read_bytes()
        checksums[name] = hashlib.sha256(content).hexdigest()
        try:
            return decode(content, size).tobytes()
        except Exception as error:  # Pillow's decoders raise a dozen kinds.
            cause = "not an image that Pillow reads" if "cannot identify" in str(error) else error
            unreadable.append(f"  {name}: {cause}")
            return b""

    progress = Progress("image", len(names))
    threads = int(os.environ.get("OMP_NUM_THREADS", 1))
    with replacing(path) as partial, partial.open("wb") as file, ThreadPoolExecutor(threads) as pool:
        start_array(file, (len(names), size, size, 3), "|u1")
        for start in range(0, len(names), CHUNK):
            file.writelines(pool.map(read, names[start : start + CHUNK]))
            progress(len(checksums))
        if unreadable:
            raise InputError(
                f"unreadable images in {root}. Repair or remove them, or list them under data.exclude:\n"
                + "\n".join(sorted(unreadable))
            )
        if domain_checksum(files, checksums) != settings["checksum"]:
            raise InputError(f"{settings['domain']} in {root} changed after the run began. Run it again.")
    return [{"file": name, "class": label, "sha256": checksums[name]} for name, (_, label) in files.items()]
