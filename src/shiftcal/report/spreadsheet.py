"""CSV that is safe to open in a spreadsheet."""

from pathlib import Path

import pandas as pd


def spreadsheet(frame: pd.DataFrame) -> str:
    """Text that would run as a formula gets a leading apostrophe. A plain number does not need one."""
    safe = frame.replace(r"^(?='*[=+\-@\t\r])(?![+-][\d.]+$)", "'", regex=True)
    return safe.to_csv(index=False, float_format="%.8g", lineterminator="\n")


def read_spreadsheet(path: Path, text: list[str]) -> pd.DataFrame:
    """What `spreadsheet` was given. The `text` columns stay text, even if they read "1" or "NA"."""
    frame = pd.read_csv(path, dtype=dict.fromkeys(text, str), keep_default_na=False, na_values={"std": "", "value": ""})
    return frame.replace(r"^'(?='*[=+\-@\t\r])", "", regex=True)
