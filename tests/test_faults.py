"""A run that is killed, starved or let down finishes the next time, with the numbers of a clean one."""

import os
import random
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress

import pytest
from projects import ROOT, STUDY, Project, fits, scores, wait_for

METHODS = STUDY["methods"]
LONG = STUDY["backbones"] | {"epochs": 300}


def kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    process.stdout.close()


@pytest.fixture(scope="module")
def duration(tmp_path_factory, finished):
    """Of a clean run, with one job at a time."""
    project, started = Project.create(tmp_path_factory.mktemp("clean") / "project"), time.monotonic()
    project.run("--", "--cores", "1")
    assert project.scores == finished.scores
    return time.monotonic() - started


@pytest.mark.parametrize("seed", [pytest.param(seed, marks=[pytest.mark.slow] * (seed > 1)) for seed in range(20)])
def test_one_rerun_after_kill_9_gives_a_clean_runs_scores(seed, duration, finished, tmp_path):
    project = Project.create(tmp_path)
    process = project.start("shiftcal", "run", SHIFTCAL_CHECKPOINT_SECONDS="0")
    time.sleep(random.Random(seed).uniform(0, 0.9 * duration))
    if seed % 2:  # The controller alone, so that its job lives on beside the next run.
        process.kill()
        process.wait()
    else:
        kill(process)
    project.run()
    kill(process)
    assert project.scores == finished.scores
    assert "MLflow:  mlflow.db" in project.output


def test_a_second_run_is_refused_and_killed_training_resumes(project):
    project.study(backbones=LONG)
    process = project.start("shiftcal", "run", SHIFTCAL_CHECKPOINT_SECONDS="0.2")
    wait_for(lambda: list(project.folder.glob(".shiftcal/scratch/checkpoints/*.pt")))
    os.killpg(process.pid, signal.SIGSTOP)
    for command in (["shiftcal", "run"], ["snakemake"], ["shiftcal", "prune", "--delete"]):
        assert "another run is at work" in project.call(*command, fails=True)
    kill(process)
    assert not (project / "results/tiny/scores.csv").exists()  # Those were another backbone's numbers.
    project.run()
    assert "resuming from step" in project.output
    assert not list(project.folder.glob(".shiftcal/scratch/checkpoints/*.pt"))


def test_one_failing_method_stops_no_other_and_leaves_no_table(project):
    project.edit("calibrators/accuracy.py", "    wrong = int(", "    1 / 0\n    wrong = int(")
    project.study(methods=[*METHODS, "ts"])
    with project.computed() as made:
        output = project.call("shiftcal", "run", fails=True)
    assert made == fits("ts") | scores("ts")
    assert "Traceback" not in output
    assert "fits/utdc" in output
    log = output.rpartition("Log: ")[2].split()[0]
    assert "ZeroDivisionError" in (project / log).read_text()
    assert {path.name for path in (project / "results/tiny").rglob("*.*")} == {"data.json", "index.json"}


def test_code_edited_while_a_job_waits_is_not_stored_under_the_old_key(project):
    project.study(methods=[*METHODS, "atc"])
    project.call("snakemake", "--dry-run")  # Leaves the plan, as for a job in the queue.
    job = next(line for line in (project / ".shiftcal/plan.json").read_text().split('"') if line.startswith("fit/"))
    project.edit("calibrators/accuracy.py", "float(above.double().mean())", "0.5")
    with project.computed() as made:
        assert "changed after the run began" in project.call("python", "-m", "shiftcal.stages", job, fails=True)
    assert made == set()


def test_an_unreachable_tracking_server_loses_nothing_and_no_password_is_kept(project):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"http://me:hunter2@127.0.0.1:{unanswered.getsockname()[1]}"
        project.study(notes="New.")
        project.run(MLFLOW_TRACKING_URI=address, MLFLOW_HTTP_REQUEST_MAX_RETRIES="0")
    assert "No result is lost" in project.output
    assert "New." in (project / "results/tiny/README.md").read_text()
    assert "hunter2" not in project.output
    assert not [path for path in project.folder.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
    assert project.run(MLFLOW_TRACKING_URI="sqlite:///elsewhere.db") == set()
    assert "logged 5 new runs" in project.output


def test_every_unreadable_image_is_named_at_once_before_training(tmp_path):
    project = Project.create(tmp_path)
    (project / "data/images/a/cat/0.png").write_bytes(b"")
    (project / "data/images/c/dog/1.png").write_text("<html>")
    cut = project / "data/images/c/owl/2.png"
    cut.write_bytes(cut.read_bytes()[:200])
    output = project.call("shiftcal", "run", fails=True)
    for expected in ("a/cat/0.png: the file is empty", "c/dog/1.png: not an image", "c/owl/2.png", "data.exclude"):
        assert expected in output
    assert "Traceback" not in output
    assert not (project / "results/logs/train").exists()

    project.study(methods=["calgen"])
    output = project.call("snakemake", fails=True)
    assert 'methods[0]: unknown method "calgen"' in output
    assert "Traceback" not in output


@pytest.mark.slow
@pytest.mark.parametrize("kilobytes", [60, 300, 520])
def test_a_full_disk_costs_one_rerun(kilobytes, finished, tmp_path):
    project = Project.create(tmp_path)
    (results := project / "results").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={kilobytes}k", "tmpfs", results]).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        assert "No space left" in project.call("shiftcal", "run", fails=True)
        subprocess.run(["mount", "-o", "remount,size=50m", results], check=True)
        project.run()
        assert project.scores == finished.scores
    finally:
        subprocess.run(["umount", results], check=True)


@pytest.mark.slow
def test_slurm_with_a_cancelled_job_gives_the_scores_of_a_local_run(tmp_path):
    if os.geteuid() or not all(map(shutil.which, ["slurmctld", "slurmd", "munged", "ip"])):
        pytest.skip("needs root, and Debian's slurm-wlm, munge and iproute2")
    study = {"backbones": LONG | {"epochs": 600}}
    local, cluster = Project.create(tmp_path / "local", **study), Project.create(tmp_path / "cluster", **study)
    local.run()
    script = """
        shiftcal run --profile slurm -- --slurm-no-account \\
            --slurm-init-seconds-before-status-checks 2 --seconds-between-status-checks 2 &
        until ls .shiftcal/scratch/checkpoints/*.pt 2>/dev/null; do kill -0 $! || exit 1; sleep 0.1; done
        scancel --user root
        wait $! && scontrol --oneliner show job > jobs.txt
    """
    cluster.call(ROOT / "tests/with-slurm", "bash", "-c", script, SHIFTCAL_CHECKPOINT_SECONDS="1")
    assert cluster.scores == local.scores
    assert "resuming from step" in next(cluster.folder.glob("results/logs/train/*.log")).read_text()

    lines = (cluster / "jobs.txt").read_text().splitlines()
    jobs = [dict(word.split("=", 1) for word in line.split() if "=" in word) for line in lines if line]
    rules = [job["Comment"].split("_")[1] for job in jobs]
    assert rules == ["decode", "train", "train", "features", "fit", "evaluate"]  # The others ran on the controller.
    assert [rule for rule, job in zip(rules, jobs, strict=True) if "gpu" in job.get("TresPerJob", "")] == rules[1:4]
    assert [job["JobState"] for job in jobs[1:3]] == ["CANCELLED", "COMPLETED"]
    first, second = (int(job["MinMemoryNode"].removesuffix("M")) for job in jobs[1:3])
    assert second == 2 * first
