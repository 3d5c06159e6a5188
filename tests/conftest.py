import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from projects import Project, write_images

from shiftcal.cli import main

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)  # The tensors here are tiny.


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and published figures, which is no part of the project."""
    if not (folder := os.environ.get("SHIFTCAL_SHARED")):
        pytest.skip("SHIFTCAL_SHARED does not name the folder of real data")
    return Path(folder)


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The tiny study, run to its end. Tests that change anything take `project`."""
    project = Project.create(tmp_path_factory.mktemp("finished") / "a project")
    project.made = project.run()
    return project


@pytest.fixture
def project(finished, tmp_path):
    return finished.copy(tmp_path / "a copy")


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """An empty working folder, for tests that run in this process."""
    monkeypatch.chdir(tmp_path)
    for name in ("SHIFTCAL_DATA", "SHIFTCAL_SCRATCH", "SHIFTCAL_FROM_FEATURES", "MLFLOW_TRACKING_URI"):
        monkeypatch.setenv(name, "")  # So that whatever a command sets is undone.
        monkeypatch.delenv(name)
    return tmp_path


@pytest.fixture
def images(workspace):
    write_images(workspace / "data/images")
    return workspace / "data/images"


@pytest.fixture
def shiftcal(workspace, capsys):
    """Call the command in this process, and return what it printed."""

    def call(*arguments, fails=False):
        with pytest.raises(SystemExit) as outcome:
            main(list(map(str, arguments)))
        printed = capsys.readouterr()
        assert outcome.value.code == (2 if fails else 0), printed
        return printed.err if fails else printed.out

    return call
