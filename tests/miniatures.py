"""Tiny copies of the named data sets, in their official layouts."""

import bz2
import struct

import numpy as np
import toys
from PIL import Image
from scipy.io import savemat

from shiftcal.datasets.named import catalogue, cifar10c


def picture(path, seed, side=12):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(256, size=(side, side, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(path, "PNG" if path.suffix == ".png" else "JPEG")


def folders(root, domains, classes, name, each=12):
    """Return each domain's lines, as DomainNet's lists have them."""
    lines = {}
    for d, domain in enumerate(domains):
        for c, label in enumerate(classes):
            for number in range(each):
                file = f"{domain}/{label}/{name.format(domain=domain, label=label, c=c + 1, n=number + 1)}"
                picture(root / file, [d, c, number])
                lines.setdefault(domain, []).append(f"{file} {c}\n")
    return lines


def digits(root, sizes=(40, 20)):
    rng = np.random.default_rng(0)
    (root / "MNIST/raw").mkdir(parents=True)
    for size, mnist, usps, svhn in zip(sizes, ("train", "t10k"), ("usps", "usps.t"), ("train", "test"), strict=True):
        labels = np.arange(size) % 10
        images = struct.pack(">4i", 2051, size, 28, 28) + rng.bytes(size * 784)
        (root / f"MNIST/raw/{mnist}-images-idx3-ubyte").write_bytes(images)
        (root / f"MNIST/raw/{mnist}-labels-idx1-ubyte").write_bytes(
            struct.pack(">2i", 2049, size) + bytes(labels.tolist())
        )
        lines = [
            f"{y + 1} " + " ".join(f"{i + 1}:{v:.4f}" for i, v in enumerate(rng.uniform(-1, 1, 256))) for y in labels
        ]
        (root / f"{usps}.bz2").write_bytes(bz2.compress("\n".join(lines).encode() + b"\n"))
        pixels = rng.integers(256, size=(32, 32, 3, size), dtype=np.uint8)
        savemat(root / f"{svhn}_32x32.mat", {"X": pixels, "y": np.where(labels, labels, 10)[:, None].astype(np.uint8)})
        for number, label in enumerate(labels):
            picture(root / f"svhn_crops/{svhn}/{label}/{number}.png", [size, number])


def cifar(root):
    folders(root, ["train"], cifar10c.CLASSES, "{n:04}.png", each=120)
    for c, label in enumerate(cifar10c.CLASSES):
        for number in range(2):
            picture(root / f"test/{label}/{number}.png", [9, c, number])


def domainnet(root):
    domains = catalogue()["domainnet"].sizes
    lists = folders(root, domains, ["aircraft_carrier", "syringe", "t-shirt"], "{domain}_{c:03}_{n:06}.jpg", each=21)
    for domain, lines in lists.items():
        cleaned = [line for line in lines if "_000021" not in line]
        (root / f"{domain}_train.txt").write_text("".join(cleaned[:40]))  # Each lacks a class.
        (root / f"{domain}_test.txt").write_text("".join(cleaned[40:]))


def imagenet(root):
    folders(
        root, ["imagenet/train", "imagenet/val", "sketch"], ["n01440764", "n01443537", "n01484850"], "{label}_{n}.JPEG"
    )


def languages(root):
    root.mkdir(parents=True)
    for seed, name in enumerate(["de", "sv", "fr", "es", "id", "ja", "ko"]):
        made = toys.domain(shift=seed / 5, seed=seed)
        np.savez(root / name, logits=made.logits, features=made.features, labels=made.labels)


WRITERS = {
    "clothes": lambda root: folders(root, ["plain", "sheared", "cloth", "worn"], ["0", "1", "2"], "{n}.png"),
    "languages": languages,
    "digits": digits,
    "cifar10c": cifar,
    "domainnet": domainnet,
    "imagenet-sketch": imagenet,
    "pacs": lambda root: folders(
        root / "kfold", catalogue()["pacs"].sizes, ["dog", "guitar", "house"], "pic_{n:03}.jpg"
    ),
    "office-home": lambda root: folders(
        root / "OfficeHomeDataset_10072016",
        catalogue()["office-home"].sizes,
        ["Alarm_Clock", "Drill", "TV"],
        "{n:05}.jpg",
    ),
}
