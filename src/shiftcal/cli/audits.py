"""The commands that check published results. They change nothing."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from shiftcal.cli.library import Json
from shiftcal.cli.studies import StudyFile
from shiftcal.paths import RESULTS, default_study
from shiftcal.progress import show_progress


def audit(
    study: StudyFile = None,
    data: Annotated[Path | None, Option(help="The data's folder or CSV file, in place of the study's.")] = None,
    refit: Annotated[int, Option(min=0, help="Also fit this many calibrators again.")] = 0,
    against: Annotated[str | None, Option(help="Only compare with a folder of results, or a git revision.")] = None,
    as_json: Json = False,
) -> None:
    """Check every link from the data to the tables. Exits with 1 on any mismatch."""
    if against:
        from shiftcal.audit.differences import compared, other_run, read_lineage

        folder = _results(study)
        lines = compared(other_run(against, folder), read_lineage(folder))
        text = "\n".join([f"From {against} to {folder}:", *lines]) if lines else "The two runs do not differ."
        print(json.dumps(lines, indent=1) if as_json else text)
        sys.exit(int(bool(lines)))

    from shiftcal.audit import run

    if data:
        os.environ["SHIFTCAL_DATA"] = str(data)
    show_progress()
    found = run.audit(study or default_study(), refit)
    print(json.dumps(found.as_data(), indent=1) if as_json else found.as_text())
    sys.exit(int(bool(found.failed)))


def trace(
    study: StudyFile = None,
    table: Annotated[str | None, Option(help="Its file's name, such as ece-full.  [default: the first]")] = None,
    row: Annotated[str | None, Option(help="As the table prints it: usually a method.")] = None,
    column: Annotated[str | None, Option(help="Usually a target.  [default: Average]")] = None,
    block: Annotated[str | None, Option(help="Words of its caption, if the row is in several blocks.")] = None,
    as_json: Json = False,
) -> None:
    """Show all that made one table cell."""
    from shiftcal.audit import trace

    traced = trace.trace(_results(study), table, row, column, block)
    print(json.dumps(traced, indent=1) if as_json else trace.as_text(traced))


def _results(study: Path | None) -> Path:
    from shiftcal.study.config import read_study

    return RESULTS / read_study(study or default_study()).name
