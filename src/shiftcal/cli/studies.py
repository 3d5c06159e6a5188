"""The commands that work on studies."""

import os
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from shiftcal.errors import InputError
from shiftcal.files import write_atomically
from shiftcal.paths import PACKAGE, PROJECT, default_study

StudyFile = Annotated[Path | None, typer.Argument(help="A study file. By default config/config.yaml, the demo.")]


def run(
    context: typer.Context,
    study: StudyFile = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", "-n", help="Say what would run and why.")] = False,
    data: Annotated[Path | None, typer.Option(help="The data's folder or CSV file, in place of the study's.")] = None,
    scratch: Annotated[Path | None, typer.Option(help="Where decoded images and checkpoints go.")] = None,
    from_features: Annotated[bool, typer.Option("--from-features", help="Use cached features, and no images.")] = False,
    profile: Annotated[str, typer.Option(help="local, slurm, or the folder of a Snakemake profile.")] = "local",
) -> None:
    """Run a study, or the part of it that has changed. Options after -- go to Snakemake."""
    from shiftcal.control.lock import lock_folder
    from shiftcal.control.preview import preview
    from shiftcal.control.workflow import summary, survey_study

    for name, value in (("DATA", data), ("SCRATCH", scratch), ("FROM_FEATURES", from_features and 1)):
        if value:
            os.environ[f"SHIFTCAL_{name}"] = str(value)
    shipped = PROJECT / "workflow" / "profiles" / profile
    if not shipped.is_dir() and not Path(profile).is_dir():
        raise InputError(f'there is no profile "{profile}". Give local, slurm, or a folder with a config.yaml.')
    study = study or default_study()
    if dry_run:
        print(preview(survey_study(study)))
        return
    lock = lock_folder()
    survey = survey_study(study)
    if not survey.jobs and not context.obj:
        print(f"{survey.plan.name}: nothing to do.\n{summary(survey.plan)}")
        return
    lock.release()
    options = ["--snakefile", PROJECT / "Snakefile", "--configfile", study]
    options += ["--workflow-profile", shipped if shipped.is_dir() else profile]
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", *map(str, options), *context.obj])


def init(folder: Annotated[Path, typer.Argument(help="Where the project goes.")] = Path()) -> None:
    """Write a commented starter study."""
    study = folder / "config" / "config.yaml"
    if study.exists():
        raise InputError(f"{study} exists, and was left as it is. Name another folder.")
    write_atomically(study, (PACKAGE / "starter.yaml").read_bytes())
    print(f"Wrote {study}. Point its data at your images, then try `shiftcal run --dry-run` in {folder.resolve()}.")


def prune(
    delete: Annotated[bool, typer.Option("--delete", help="Delete them, not just list them.")] = False,
) -> None:
    """List the artefacts that no study uses any more."""
    from rich.filesize import decimal

    from shiftcal.control.lock import lock_folder
    from shiftcal.control.prune import size_of, unused

    with lock_folder():
        sizes = {path: size_of(path) for path in unused()}
        for path, size in sizes.items():
            print(f"{decimal(size):>10}  {path}")
            if delete and path.is_dir():
                shutil.rmtree(path)
            elif delete:
                path.unlink()
    outcome = "deleted" if delete else "unused. Run `shiftcal prune --delete` to delete them"
    print(f"{len(sizes)} items, {decimal(sum(sizes.values()))}, {outcome}." if sizes else "Nothing to prune.")
