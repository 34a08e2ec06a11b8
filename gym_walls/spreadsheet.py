"""CSV files in which text stays text when a spreadsheet opens them."""

import csv
import re
from collections.abc import Iterable

import pandas as pd
from pandas.api.types import is_numeric_dtype

from .files import FilePath, replacing

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)


def write_table(frame: pd.DataFrame, path: FilePath) -> None:
    """Write ``frame`` without its index, all at once, as UTF-8.

    Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers keep every
    digit.
    """
    write_blocks([frame], path)


def write_blocks(frames: Iterable[pd.DataFrame], path: FilePath) -> None:
    """As :func:`write_table`, for a table that comes as consecutive blocks of rows."""
    with replacing(path) as stream:
        for index, frame in enumerate(frames):
            table = frame.rename(columns=_inert)
            texts = [at for at, dtype in enumerate(table.dtypes) if not is_numeric_dtype(dtype)]
            for position in texts:
                cells = [_inert(cell) for cell in table.iloc[:, position]]
                table.isetitem(position, pd.array(cells, dtype=object))
            table.to_csv(
                stream,
                header=index == 0,
                index=False,
                encoding="utf-8",
                lineterminator="\n",
                # Quoted text is not split at a semicolon or tab, where a formula could begin.
                quoting=csv.QUOTE_NONNUMERIC if texts else csv.QUOTE_MINIMAL,
            )


def _inert(cell: object) -> object:
    text = str(cell)
    if isinstance(cell, float) or not _FORMULA.match(text) or _NUMBER.fullmatch(text):
        return cell
    return f"'{text}"
