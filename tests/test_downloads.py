"""Downloads, from a server on loopback that serves small archives with the official layout."""

import gzip
import hashlib
import io
import shutil
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import miniatures
import pytest
from projects import Project, write_study
from ruamel.yaml import YAML

from shiftcal import InputError
from shiftcal.datasets import download
from shiftcal.datasets.named import Download, catalogue


class Handler(BaseHTTPRequestHandler):
    """/FAULT/FILE serves the file with that fault. "flaky" is cut off the first time only."""

    def do_GET(self):
        _, fault, name = self.path.split("/")
        self.server.asked.append(fault)
        if fault == "gone":
            return self.send_error(404)
        body = {"page": b"\n<!DOCTYPE html><p>Quota exceeded", "wrong": b"other bytes"}.get(
            fault, self.server.files[name]
        )
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        cut = fault == "cut" or (fault == "flaky" and self.server.asked.count(fault) == 1)
        self.wfile.write(body[: len(body) // 2] if cut else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time.sleep", lambda _: None)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked = {}, []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def served(server, official, content, *faults):
    """The official download, but of this content and from this server."""
    server.files[official.file] = content
    urls = [f"http://127.0.0.1:{server.server_port}/{fault}/{official.file}" for fault in faults or ["sound"]]
    return replace(official, urls=urls, checksum=official.checksum and f"md5:{hashlib.md5(content).hexdigest()}")


def as_published(official, root):
    """The file that unpacks to what a miniature copy holds."""
    place = root / official.gives
    if not official.inside:
        return gzip.compress(place.read_bytes()) if official.file.endswith(".gz") else place.read_bytes()
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for file in place.rglob("*.*"):
            archive.write(file, file.relative_to(root))
    return content.getvalue()


def contents(root):
    return {file.relative_to(root): file.read_bytes() for file in root.rglob("*") if file.is_file()}


TEXT = Download("list.txt", "list.txt", [], 0, checksum="md5:")


@pytest.mark.parametrize("name", ["digits", "pacs", "office-home", "domainnet"])
def test_each_data_set_ends_up_where_its_reader_looks(name, server, tmp_path):
    miniatures.WRITERS[name](original := tmp_path / "original")
    shutil.rmtree(original / "svhn_crops", ignore_errors=True)
    dataset, root = catalogue()[name], tmp_path / "downloaded"
    wanted = download.lacking(dataset, root, list(dataset.sizes))
    assert len(wanted) == len(dataset.downloads)
    for official in wanted:
        images = official.images and len(contents(original))
        download.fetch(replace(served(server, official, as_published(official, original)), images=images), root)
    assert download.lacking(dataset, root, list(dataset.sizes)) == []
    assert {k: v for k, v in contents(root).items() if k.parts[0] != "archives"} == contents(original)


def test_each_bad_source_gives_way_to_the_next(server, tmp_path):
    download.fetch(served(server, TEXT, b"the list" * 999, "gone", "page", "wrong", "cut", "flaky"), tmp_path)
    assert (tmp_path / "list.txt").read_bytes() == b"the list" * 999
    assert [server.asked.count(fault) for fault in ("cut", "flaky")] == [1 + download.RETRIES, 2]


def test_when_all_fail_the_message_says_why_and_what_to_put_where(server, tmp_path):
    wanted = served(server, TEXT, b"the list" * 999, "gone", "page", "wrong", "cut")
    with pytest.raises(
        InputError, match=r"(?s)answered 404.*a web page.*not the official.*cut off.*put it at"
    ) as error:
        download.fetch(wanted, tmp_path)
    assert contents(tmp_path) == {}

    place = tmp_path / "archives/list.txt"
    assert str(place) in str(error.value)
    place.write_bytes(b"half a list")
    with pytest.raises(InputError, match="was left as it is, but its md5"):
        download.fetch(wanted, tmp_path)
    assert place.read_bytes() == b"half a list"
    place.write_bytes(b"the list" * 999)
    download.fetch(wanted, tmp_path)
    assert (tmp_path / "list.txt").exists()


def test_an_archive_with_no_official_checksum_must_have_the_official_number_of_images(server, tmp_path):
    miniatures.WRITERS["pacs"](tmp_path / "original")
    (official,) = catalogue()["pacs"].downloads
    with pytest.raises(InputError, match="it has 144 images, not the official 9,991"):
        download.fetch(served(server, official, as_published(official, tmp_path / "original")), tmp_path / "new")


def test_a_damaged_zip_is_refused_and_an_interrupted_unpacking_keeps_the_download(server, tmp_path, monkeypatch):
    with zipfile.ZipFile(zipped := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("top/file", "text" * 99)
    sound, wanted = zipped.getvalue(), Download("a.zip", "top", [], 0, inside=["top"])
    with pytest.raises(InputError, match="cannot be unpacked safely"):
        download.fetch(served(server, wanted, sound[:38] + b"\xff" * 4 + sound[42:]), tmp_path)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(download, "_unpacked", lambda *_: 1 / 0)
        download.fetch(served(server, wanted, sound), tmp_path)
    download.fetch(wanted, tmp_path)  # It has no address now.
    assert (tmp_path / "top/file").exists()


@pytest.mark.parametrize("member", ["../../../escaped", "top/link"])
def test_unpacking_cannot_write_outside_its_folder(member, server, tmp_path):
    root, entry = tmp_path / "a/root", tarfile.TarInfo(member)
    if member == "top/link":
        entry.type, entry.linkname = tarfile.SYMTYPE, str(tmp_path)
    with tarfile.open(fileobj=(tarred := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(entry)
    with pytest.raises(InputError, match="cannot be unpacked safely"):
        download.fetch(served(server, Download("a.tar.gz", "top", [], 0, inside=["top"]), tarred.getvalue()), root)
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        for name in ("top/file", member, f"{tmp_path}/escaped"):
            archive.writestr(name, "text")
    download.fetch(served(server, Download("a.zip", "top", [], 0, inside=["top"]), zipped.getvalue()), root)
    assert all(path.parts[:2] == ("a", "root") for path in contents(tmp_path))


def test_the_users_own_copy_is_never_changed(workspace, shiftcal):
    miniatures.digits(root := workspace / "mine")
    write_study(workspace / "study.yaml", data={"dataset": "digits", "image_size": 16}, protocol="adaptation")
    assert "downloaded" not in shiftcal("run", "study.yaml", "--data", root, "--dry-run")
    (root / "usps.bz2").unlink()
    before = contents(root)
    assert "is your own copy, so it is left as it is, but it lacks usps.bz2" in shiftcal(
        "run", "study.yaml", fails=True
    )
    assert contents(root) == before


def test_imagenet_gets_a_message_that_says_what_to_put_where(workspace, shiftcal):
    write_study(workspace / "study.yaml", data={"dataset": "imagenet-sketch"}, protocol="adaptation")
    assert "imagenet/train/<wnid>/<image>" in shiftcal("run", "study.yaml", fails=True)


def test_one_command_downloads_and_runs_and_the_keys_are_those_of_a_copy(server, tmp_path):
    miniatures.WRITERS["pacs"](original := tmp_path / "original")
    (official,) = catalogue()["pacs"].downloads
    protocol = {"name": "adaptation", "combinations": [{"source": "photo", "target": "sketch"}]}
    project = Project.create(tmp_path / "project", data={"dataset": "pacs", "image_size": 16}, protocol=protocol)
    facts = YAML(typ="safe").load(path := project / "src/shiftcal/datasets/named/catalogue.yaml")
    urls = served(server, official, as_published(official, original), "page", "sound").urls
    facts["pacs"]["downloads"][0] |= {"urls": urls, "images": 144}
    YAML(typ="safe").dump(facts, path)

    assert "would be downloaded to data/pacs" in project.call("shiftcal", "run", "--dry-run")
    assert not server.asked
    assert "tables/tiny" in project.run()
    assert "Li, Yang, Song and Hospedales 2017. Terms: No licence" in project.output
    assert project.run("--data", original) == set()
    assert server.asked == ["page", "sound"]
