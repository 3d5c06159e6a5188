import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)  # The tensors here are tiny.


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and published figures, which is no part of the project."""
    if not (folder := os.environ.get("SHIFTCAL_SHARED")):
        pytest.skip("SHIFTCAL_SHARED does not name the folder of real data")
    return Path(folder)
