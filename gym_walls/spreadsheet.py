"""CSV files in which text stays text when a spreadsheet opens them."""

import csv
import re

import pandas as pd

from .files import FilePath, replacing

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)


def write_table(frame: pd.DataFrame, path: FilePath) -> None:
    """Write ``frame`` without its index, all at once, as UTF-8.

    Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers keep every
    digit.
    """
    table = frame.rename(columns=_inert)
    has_text = False
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            has_text = True
            cells = [_inert(cell) for cell in table.iloc[:, position]]
            table.isetitem(position, pd.array(cells, dtype=object))
    with replacing(path) as stream:
        table.to_csv(
            stream,
            index=False,
            encoding="utf-8",
            lineterminator="\n",
            # Quoted text is not split at a semicolon or tab, where a formula could begin.
            quoting=csv.QUOTE_NONNUMERIC if has_text else csv.QUOTE_MINIMAL,
        )


def _inert(cell: object) -> object:
    text = str(cell)
    if isinstance(cell, float) or not _FORMULA.match(text) or _NUMBER.fullmatch(text):
        return cell
    return f"'{text}"
