"""Arrays from the columns of a CSV or Parquet table."""

import re
from collections import defaultdict
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from shiftcal.errors import InputError

HEADER = re.compile(r"""^(?=.*(?:logit|prob)\w*[_ ]\S.*?([,;\t|])\W*(?:logit|prob)).*$""", re.IGNORECASE | re.MULTILINE)


def read_columns(path: Path, meanings: dict[str, str]) -> dict[str, Any]:
    """`logit_cat` is one column of the logits; a Parquet column `logits` holds whole rows. Others are ignored."""
    table = _read_parquet(path) if path.suffix.lower() == ".parquet" else _read_csv(path)
    parts: dict[str, dict[str, pd.Series]] = defaultdict(dict)
    for name, column in table.items():
        kind, suffix = [*re.split(r"[_ ]", str(name).strip(), maxsplit=1), ""][:2]
        meaning = meanings.get(kind.lower())
        if meaning in ("logits", "probs", "features") or (meaning == "labels" and not suffix):
            if suffix in parts[meaning]:
                raise InputError(f'the column "{name}" is there twice. Remove one.')
            parts[meaning][suffix] = column

    arrays: dict[str, Any] = {}
    for meaning in ("features", "logits" if "logits" in parts else "probs"):
        if not (columns := parts.get(meaning)):
            continue
        if "" in columns and len(columns) == 1 and isinstance(columns[""].iloc[0], np.ndarray):
            if len({np.shape(row) for row in columns[""]}) > 1:
                raise InputError(f"the rows of {meaning} differ in length.")
            arrays[meaning] = np.stack(columns[""])
            continue
        names = sorted(columns, key=int) if all(map(str.isdecimal, columns)) else list(columns)
        names = sorted(names) if meaning == "features" and not all(map(str.isdecimal, names)) else names
        arrays[meaning] = np.stack([_numbers(columns[name]) for name in names], axis=1)
        if meaning != "features":
            arrays["classes"] = names
    if "labels" in parts and (labels := parts["labels"][""]).notna().any():
        arrays["labels"] = (labels.astype(int) if labels.dtype == bool else labels).astype(str).fillna("").to_numpy(str)
    return arrays


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        table = pd.read_parquet(path)
    except ValueError as error:
        raise InputError(f"this is not a Parquet file, or it is damaged ({error}).") from None
    if table.empty:
        raise InputError("it has no rows.")
    return table


def _read_csv(path: Path) -> pd.DataFrame:
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError('this is not UTF-8 text. Save it as "CSV UTF-8".') from None
    if not (header := HEADER.search(text[: 2**20])):
        raise InputError("it has no header. Name the columns logit_0, logit_1 … or prob_0, prob_1 …, and label.")
    options: dict[str, Any] = {"sep": header[1], "header": None, "skipinitialspace": True, "keep_default_na": False}
    names = pd.read_csv(StringIO(header[0]), dtype=str, **options).iloc[0]
    as_text = {place: str for place, name in enumerate(names) if name.strip().lower() in ("label", "labels")}
    try:
        table = pd.read_csv(StringIO(text[header.end() :]), dtype=as_text, na_values=[""], low_memory=False, **options)
    except pd.errors.EmptyDataError:
        raise InputError("it has no rows.") from None
    except pd.errors.ParserError as error:
        raise InputError(f"its rows differ in length ({str(error).strip()}, counting from the header).") from None
    if table.iloc[:, len(names) :].notna().any(axis=None) or (table.shape[1] < len(names) and names.iloc[-1]):
        raise InputError(f"the header has {len(names)} columns, but the rows have {table.shape[1]}.")
    table = table.reindex(columns=range(len(names))).set_axis(names, axis=1)
    return table.dropna(how="all").reset_index(drop=True)


def _numbers(column: pd.Series) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    # A spreadsheet in much of Europe writes 0,25. Scores never reach the thousands, so a comma means no other thing.
    words = column.astype(str).str.strip().str.replace(",", ".").str.replace("−", "-")
    values = pd.to_numeric(words, errors="coerce")
    if (bad := values.isna() & column.notna()).any():
        row = int(bad.argmax())
        raise InputError(f'column "{column.name}", row {row} (from 0) has "{column.iloc[row]}", which is not a number.')
    return values.to_numpy(float, na_value=np.nan)
