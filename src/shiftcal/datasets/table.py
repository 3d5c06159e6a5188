"""Images listed in a CSV file with the columns path, label and domain."""

import csv
import re
import unicodedata
from functools import cache
from pathlib import Path

from shiftcal.errors import InputError

COLUMNS = ("path", "label", "domain")
MOST_TITLE_LINES = 20


@cache
def read_table(path: Path) -> dict[str, dict[str, tuple[Path, str]]]:
    """For each domain, each image's file and class by its path as written. Other columns are ignored."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    start, separator, places = _find_header(path, lines)
    domains: dict[str, dict[str, tuple[Path, str]]] = {}
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if not "".join(cells).strip():
            continue
        where = f"{path}, line {start + reader.line_num}"
        file, label, domain = (cells[place].strip() if place < len(cells) else "" for place in places)
        if not file or not domain:
            raise InputError(f"{where}: the {'domain' if file else 'path'} is empty. Fill it in, or remove the line.")
        file = file.replace("\\", "/")
        name, label, domain = (unicodedata.normalize("NFC", text) for text in (file, label, domain))
        if name in domains.setdefault(domain, {}):
            raise InputError(f'{where}: "{file}" is listed twice in "{domain}". Remove one.')
        # pandas writes whole numbers as 3.0 once any label is missing.
        domains[domain][name] = path.parent / file, re.sub(r"^(\d+)\.0$", r"\1", label)
    return {domain: dict(sorted(images.items())) for domain, images in domains.items()}


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[int]]:
    """The line after the header, the separator, and the place of each column."""
    for number, line in enumerate(lines[:MOST_TITLE_LINES], 1):
        for separator in ",;\t|":
            names = [
                name.strip().lower()
                for name in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            ]
            if set(COLUMNS) <= set(names):
                if any(names.count(column) > 1 for column in COLUMNS):
                    raise InputError(f"{path}, line {number}: a column is named twice. Remove one.")
                return number, separator, [names.index(column) for column in COLUMNS]
    raise InputError(f"{path} has no header with the columns path, label and domain. Add one.")
