"""One domain: its labels and each image's identity in the store, and its decoded pixels in the scratch folder."""

import hashlib
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from filelock import FileLock

from shiftcal.datasets import builtin
from shiftcal.datasets.decoding import decode
from shiftcal.datasets.listing import domain_checksum, list_images
from shiftcal.errors import InputError
from shiftcal.files import replacing, write_atomically, write_json
from shiftcal.progress import Progress
from shiftcal.stages.task import Task
from shiftcal.store.hashes import sha256

CHUNK = 256  # Images in memory at once.
UNLABELLED = -1


def make(task: Task) -> None:
    settings = task.settings
    if settings["builtin"]:
        images, labels = builtin.make_domain(settings["domain"], settings["image_size"])
        np.save(task.out / "images.npy", images)
    else:
        path = _cache(task, task.name)
        with FileLock(path.with_suffix(".lock")):
            files = _decode_domain(task, settings, path)
        images, number = np.load(path, mmap_mode="r"), {name: i for i, name in enumerate(settings["classes"])}
        labels = np.array([number[file["class"]] if file["class"] else UNLABELLED for file in files])
        write_json(task.out / "files.json", files, indent=None)
    np.save(task.out / "labels.npy", labels)
    identities = b"".join(hashlib.sha256(image).digest()[:8] for image in images)
    np.save(task.out / "identities.npy", np.frombuffer(identities, "<i8"))


def pixels(task: Task, domain: str) -> np.ndarray:
    """The domain's images, memory-mapped. They are decoded again only if the scratch copy is gone or damaged."""
    settings = task.settings_of(f"data/{domain}")
    if settings["builtin"]:
        return np.load(task.inputs[f"data/{domain}"] / "images.npy", mmap_mode="r")
    path = _cache(task, task.inputs[f"data/{domain}"].name)
    with FileLock(path.with_suffix(".lock")):
        seal = path.with_suffix(".sha256")
        if not (path.exists() and seal.exists() and seal.read_bytes() == sha256(path).encode()):
            _decode_domain(task, settings, path)
    return np.load(path, mmap_mode="r")


def start_array(file: BinaryIO, shape: Iterable[int], dtype: str) -> None:
    """Begin an .npy file that is then written a batch at a time."""
    np.lib.format.write_array_header_1_0(file, {"descr": dtype, "fortran_order": False, "shape": tuple(shape)})


def _cache(task: Task, artefact: str) -> Path:
    return task.scratch / "images" / f"{artefact}.npy"


def _decode_domain(task: Task, settings: dict[str, Any], path: Path) -> list[dict[str, str]]:
    """Write the array, and describe the file behind each of its rows."""
    root = task.user_files["data"]
    files = list_images(root, settings["domain"], settings["exclude"])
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
    write_atomically(path.with_suffix(".sha256"), sha256(path).encode())
    return [{"file": name, "class": label, "sha256": checksums[name]} for name, (_, label) in files.items()]
