"""The package as a whole: its declared code, its layers, its memory, its docs and its installation."""

import ast
import re
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from projects import ROOT, Project

from shiftcal.calibrators import CALIBRATORS
from shiftcal.datasets.named import catalogue
from shiftcal.metrics import METRICS
from shiftcal.models.objectives import OBJECTIVES
from shiftcal.store.keys import PLUMBING, STAGE_CODE
from shiftcal.study import config


def imports_of(module):
    found = set()
    for node in ast.walk(ast.parse(Path(find_spec(module).origin).read_text())):
        if isinstance(node, ast.Import):
            assert not any(alias.name.startswith("shiftcal") for alias in node.names)
        if isinstance(node, ast.ImportFrom) and node.module.startswith("shiftcal"):
            is_package = find_spec(node.module).submodule_search_locations
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                found.add(name if is_package and find_spec(name) else node.module)
    return found


@pytest.mark.parametrize("name", [*STAGE_CODE, *CALIBRATORS, *OBJECTIVES, *catalogue()])
def test_declared_code_covers_all_that_it_imports(name):
    if name in STAGE_CODE:
        declared = STAGE_CODE[name]
    elif name in catalogue():
        declared = STAGE_CODE["data"] | set(catalogue()[name].modules)
    else:
        method = (CALIBRATORS if name in CALIBRATORS else OBJECTIVES).create(name)
        base = name in CALIBRATORS and method.builds_on()
        declared = method.modules() | (base.modules() if base else set())
    assert set().union(*map(imports_of, declared)) - declared - PLUMBING == set()


def python(code):
    return subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout


def test_the_library_knows_nothing_of_the_pipeline_and_the_command_starts_without_torch():
    loaded = python("import sys; from shiftcal import *; calibrator('ts'); print(*sys.modules)").split()
    assert not {"snakemake", "dvc", "mlflow", "shiftcal.store", "shiftcal.study"} & set(loaded)
    loaded = python("import sys, shiftcal.cli, shiftcal.control.workflow; print(*sys.modules)").split()
    assert not {"torch", "pandas", "mlflow", "snakemake"} & set(loaded)


LARGE = """
import resource, torch
from shiftcal import metrics
from shiftcal.losses import ECLoss

metrics.kde_ece(torch.randn(50_000, 345).softmax(1), torch.randint(345, (50_000,)))
for paradigm in ("class_wise", "canonical"):
    for form in ("mini_batch", "direct"):
        logits = torch.randn(2, 256, 1000, requires_grad=True)
        ECLoss(paradigm, 1000, form=form)(*logits, *logits.detach().softmax(2)).backward()
        assert logits.grad.isfinite().all()
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
def test_kde_ece_on_50_000_samples_and_ecl_with_1000_classes_stay_under_2_gb():
    assert int(python(LARGE)) * 1024 < 2e9


def test_the_docs_name_every_method_metric_and_key(shiftcal):
    def named_in(page):
        return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", (ROOT / "docs" / page).read_text()))))

    methods = {name: registry.create(name) for registry in (CALIBRATORS, OBJECTIVES) for name in registry}
    assert {*methods, *(name for method in methods.values() for name in method.settings)} - named_in(
        "methods.md"
    ) == set()
    assert set(METRICS) - named_in("metrics.md") == set()
    assert {key for section in config.Section.__subclasses__() for key in section.model_fields} - named_in(
        "studies.md"
    ) == set()
    assert set(methods) <= set(shiftcal("methods").split())


def test_the_python_in_the_docs_runs(workspace):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(6, 12), torch.nn.ReLU(), torch.nn.Linear(12, 10))
    loader = [(torch.randn(20, 6), torch.randint(10, (20,))) for _ in range(2)]
    names = {"model": model, "images": torch.randn(40, 6), "target_images": 9 * torch.randn(40, 6)}
    names |= dict.fromkeys(["val_loader", "other_loader", "target_loader", "test_loader", "train_loader"], loader)
    blocks = [
        re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)
        for page in ("README.md", "docs/your-model.md")
    ]
    assert min(map(len, blocks)) > 0
    for block in blocks[0] + blocks[1]:
        exec(block, names)
    assert torch.allclose(names["program"].module()(names["images"]).sum(1), torch.ones(40))


def installed(source, folder):
    """The command, in a new environment that borrows this one's dependencies but not its copy of shiftcal."""
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    (next(folder.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip = [folder / "bin/python", "-m", "pip", "--quiet"]
    options, wanted = ["--no-deps", "--no-build-isolation"], f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", *options, "--wheel-dir", folder, ROOT], check=True)
        wanted = next(folder.glob("*.whl"))
    subprocess.run([*pip, "install", *options, "--ignore-installed", wanted], check=True)
    assert str(folder) in Project(folder).call(pip[0], "-c", "from shiftcal.paths import PROJECT; print(PROJECT)")
    return folder / "bin/shiftcal"


@pytest.mark.slow
def test_installed_copies_run_the_demo_to_the_same_bytes_with_one_job_at_a_time_or_two(tmp_path):
    results = []
    for source, cores in (("wheel", 2), ("git", 1)):
        command = installed(source, tmp_path / source)
        (empty := tmp_path / f"empty for {source}").mkdir()
        assert "ecl_canonical" in Project(empty).call(command, "run", "--", "--cores", cores)
        assert "nothing to do" in Project(empty).call(command, "run")
        results.append((empty / "results/demo/scores.csv").read_bytes())
    assert results[0] == results[1]
