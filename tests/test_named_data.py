"""The readers of the papers' data sets, and their traps."""

import hashlib
import pickle
import tarfile

import miniatures
import numpy as np
import pytest
from PIL import Image
from projects import run_here
from scipy import ndimage

from shiftcal import InputError
from shiftcal.datasets import corruptions
from shiftcal.datasets.named import (
    catalogue,
    cifar10c,
    digits,
    domainnet,
    imagenet_sketch,
    office_home,
    pacs,
    simulation,
)
from shiftcal.paths import STORE


def test_digits_keep_their_labels_and_their_official_split(tmp_path):
    miniatures.digits(tmp_path)
    for domain in ("mnist", "usps", "svhn"):
        images, labels, small = digits.read(tmp_path, domain, 28, None)
        assert images.shape == (60, 28, 28, 3)
        assert labels.tolist() == list(range(10)) * 6  # USPS counts from 1, and SVHN stores 0 as 10.
        assert small.tolist() == [False] * 40 + [True] * 20
        assert digits.sizes(tmp_path, domain) == [40, 20]
    assert digits.read(tmp_path, "svhn_crops", 16, 30)[2].tolist() == [False] * 30 + [True] * 20


def test_the_real_digits_have_their_official_sizes(shared, tmp_path):
    with tarfile.open(shared / "data/digits.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    for domain in ("mnist", "usps"):
        assert sum(digits.sizes(tmp_path, domain)) == catalogue()["digits"].sizes[domain]


def test_cifar_has_76_test_domains_and_no_training_image_is_used_twice(tmp_path, monkeypatch):
    miniatures.cifar(tmp_path)
    monkeypatch.setattr(cifar10c, "corrupt", lambda images, *_: images)
    used, tests = [], set()
    for domain in cifar10c.SIZES:
        images, labels, small = cifar10c.read(tmp_path, domain, 32, None)
        assert ((~small).sum(), small.sum()) == cifar10c.sizes(tmp_path, domain)
        assert sorted(labels[small]) == list(range(10))
        used += [image.tobytes() for image in (images[small] if domain in cifar10c.TESTED else images)]
        tests |= {images[~small].tobytes()} if domain in cifar10c.TESTED else set()
    assert len(cifar10c.TESTED) == 76
    assert len(tests) == 1
    assert len(set(used)) == len(used)
    assert cifar10c.sizes(tmp_path / "official", "train-clean") == (26_800, 200)
    assert cifar10c.sizes(tmp_path / "official", "train-pixelate") == (200, 200)


def test_cifars_pickles_are_read_only_with_their_official_checksums(tmp_path, monkeypatch):
    from torchvision.datasets import CIFAR10

    (folder := tmp_path / cifar10c.BATCHES).mkdir()
    batch = {
        "data": np.random.default_rng(0).integers(256, size=(1200, 3072), dtype=np.uint8),
        "labels": [*range(10)] * 120,
    }
    files = {"data_batch_1": batch, "test_batch": batch, "batches.meta": {"label_names": cifar10c.CLASSES}}
    for name, content in files.items():
        (folder / name).write_bytes(pickle.dumps(content))
    with pytest.raises(InputError, match="not the official CIFAR-10, so it was not unpickled"):
        cifar10c.read(tmp_path, "clean", 32, None)
    md5 = {name: hashlib.md5((folder / name).read_bytes()).hexdigest() for name in files}
    monkeypatch.setattr(CIFAR10, "train_list", [["data_batch_1", md5["data_batch_1"]]])
    monkeypatch.setattr(CIFAR10, "test_list", [["test_batch", md5["test_batch"]]])
    monkeypatch.setattr(CIFAR10, "meta", CIFAR10.meta | {"md5": md5["batches.meta"]})
    assert np.array_equal(cifar10c.read(tmp_path, "clean", 32, None)[0][0].transpose(2, 0, 1).ravel(), batch["data"][0])


SMOOTH = ndimage.zoom(np.random.default_rng(0).uniform(30, 220, (8, 8, 8, 3)), (1, 4, 4, 1), order=1).astype(np.uint8)


def corrupted(name, level, images=SMOOTH):
    return corruptions.corrupt(images, name, level, np.random.default_rng(1))


@pytest.mark.parametrize("name", corruptions.CORRUPTIONS)
def test_a_corruption_is_seeded_and_grows_with_its_level(name, monkeypatch):
    monkeypatch.setattr(corruptions, "FOG_MAPS", 4)
    mild, severe = (np.abs(corrupted(name, level) - SMOOTH.astype(int)).mean() for level in (1, 5))
    assert 0 < mild < severe
    assert np.array_equal(corrupted(name, 3), corrupted(name, 3))
    corruptions._clouds.cache_clear()


def test_corruptions_have_the_strengths_that_they_state():
    grey = np.full((50, 32, 32, 3), 128, np.uint8)
    for name, sigma in {
        "gaussian_noise": 0.08,
        "speckle_noise": 0.15 * 0.502,
        "shot_noise": (0.502 / 60) ** 0.5,
    }.items():
        assert (corrupted(name, 1, grey) / 255).std() == pytest.approx(sigma, rel=0.02)
    assert (corrupted("impulse_noise", 5, grey) != 128).mean() == pytest.approx(0.12, rel=0.03)
    assert set(corrupted("brightness", 2, grey).ravel()) == {128 + 51}
    assert corrupted("contrast", 1).std(axis=(1, 2)) == pytest.approx(0.4 * SMOOTH.std(axis=(1, 2)), rel=0.02)
    plain = ndimage.gaussian_filter(SMOOTH.astype(float), (0, 2, 2, 0), mode="nearest")
    assert np.abs(corrupted("gaussian_blur", 2) - plain).max() < 0.51
    disc = np.hypot(*np.ogrid[-3:4, -3:4]) <= 3
    plain = ndimage.convolve(SMOOTH.astype(float), disc[None, :, :, None] / disc.sum(), mode="mirror")
    assert np.abs(corrupted("defocus_blur", 1) - plain).max() < 0.51


def test_the_simulation_has_the_papers_distributions_and_labels():
    points = {domain: simulation.read(None, domain, 0, None)[0][:, 0, 0] for domain in simulation.SIZES}
    assert points["normal_target"].mean(axis=0) == pytest.approx([2, 2], abs=0.25)
    assert points["normal_source"].var(axis=0) == pytest.approx([5, 5], rel=0.15)
    assert [points["uniform_target"].min(), points["uniform_target"].max()] == pytest.approx([-1.5, 3.5], abs=0.03)
    assert simulation.label(np.array([[0, 4], [np.pi, 0], [-6, -1.5]])).tolist() == [0, 1, 2]


def test_office_home_and_pacs_are_found_however_they_are_laid_out(tmp_path):
    miniatures.WRITERS["office-home"](tmp_path)
    names = list(office_home.list_images(tmp_path, "Real World"))
    (top := tmp_path / "OfficeHomeDataset_10072016").joinpath("Real World").rename(top / "Real_World")
    assert list(office_home.list_images(top, "Real World")) == names
    assert names[0] == "Real World/Alarm_Clock/00001.jpg"
    for name in (pacs.BLANK, "sketch/dog/5281.png"):
        miniatures.picture(tmp_path / "PACS" / name, 0)
    assert list(pacs.list_images(tmp_path, "sketch")) == ["sketch/dog/5281.png"]


def test_domainnet_takes_only_the_cleaned_lists(tmp_path):
    miniatures.domainnet(tmp_path)
    listing = domainnet.list_images(tmp_path, "painting")
    assert len(listing) == 60 < len(list(tmp_path.glob("painting/*/*")))
    assert len({label for _, label in listing.values()}) == 3
    (tmp_path / "painting_test.txt").write_text("painting/../../secret.jpg 1\n")
    with pytest.raises(InputError, match=r"painting_test\.txt, line 1: expected painting/<class>/<file>"):
        domainnet.list_images(tmp_path, "painting")


def test_domainnets_real_lists_give_its_official_sizes(shared, tmp_path):
    with tarfile.open(shared / "data/file_lists.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    for domain in ("clipart", "painting"):
        listing = domainnet.list_images(tmp_path / "file_lists/domainnet", domain)
        assert len(listing) == catalogue()["domainnet"].sizes[domain]
        assert len({label for _, label in listing.values()}) == 345


def test_mirrored_and_turned_sketches_stay_on_one_side_and_imagenets_val_is_held_out(workspace):
    miniatures.imagenet(root := workspace / "data/imagenet-sketch")
    for number, file in enumerate(sorted(root.glob("sketch/*/*"))):
        Image.open(file).transpose(Image.Transpose(number % 7)).save(file.with_stem(f"{file.stem}_copy"), quality=90)
    run_here(
        data={"dataset": "imagenet-sketch", "image_size": 16}, protocol={"name": "adaptation", "targets": "sketch"}
    )

    def small(domain):
        names = list(imagenet_sketch.list_images(root, domain))
        return [names[row] for row in np.load(next(STORE.glob(f"splits/{domain}-*/small.npy")))]

    assert len({name.replace("_copy", "") for name in small("sketch")}) == len(small("sketch")) / 2 == 7
    assert {name.split("/")[1] for name in small("imagenet")} == {"val"}
