"""CSV that is safe to open in a spreadsheet."""

import pandas as pd


def spreadsheet(frame: pd.DataFrame) -> str:
    """Text that would run as a formula gets a leading apostrophe. A plain number does not need one."""
    safe = frame.replace(r"^(?=[=+\-@\t\r])(?![+-][\d.]+$)", "'", regex=True)
    return safe.to_csv(index=False, float_format="%.8g", lineterminator="\n")
