"""Lossless storage for a table whose rows mostly agree, such as pictures of one map."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Ints
from ..progress import track

BLOCK_BYTES = 2**21
_SAMPLE = 64


def blocks(count: int, row_bytes: int, description: str = "Storing states") -> Iterator[Ints]:
    """The numbers below ``count``, in runs that keep temporary arrays small."""
    size = max(1, BLOCK_BYTES // row_bytes)
    firsts = range(0, count, size)
    for first in track(firsts, description) if len(firsts) > 1 else firsts:
        yield np.arange(first, min(first + size, count))


class PackedRows:
    """``count`` rows, read a block at a time from ``read``: (m,) indices to (m, ...) rows.

    Where it saves memory, only the entries that differ from a typical row are kept.
    """

    def __init__(self, read: Callable[[Ints], NDArray[Any]], count: int) -> None:
        sample = read(np.arange(0, count, -(-count // _SAMPLE)))
        self.count, self.shape, self.dtype = count, sample.shape[1:], sample.dtype
        self.row_bytes = sample[0].nbytes
        self._typical = np.sort(sample.reshape(len(sample), -1), axis=0)[len(sample) // 2].copy()
        changing = np.mean(sample.reshape(len(sample), -1) != self._typical)
        self._starts: Ints | None = None  # (count + 1,) where each row's entries begin
        if self._typical.size < 64 or changing > 1 / 8:
            self._values = np.empty((count, *self.shape), self.dtype)
            for rows in blocks(count, self.row_bytes):
                self._values[rows[0] : rows[-1] + 1] = read(rows)
        else:
            parts = [self._differences(read(rows)) for rows in blocks(count, self.row_bytes)]
            lengths, self._columns, self._values = map(np.concatenate, zip(*parts, strict=True))
            self._starts = np.append(0, np.cumsum(lengths))

    def take(self, rows: Ints) -> NDArray[Any]:
        """(..., *shape) a fresh copy of (...,) rows."""
        if self._starts is None:
            return self._values.take(rows, axis=0)
        flat = np.ravel(rows)
        firsts, lengths = self._starts[flat], self._starts[flat + 1] - self._starts[flat]
        entries = np.repeat(firsts - np.cumsum(lengths) + lengths, lengths)
        entries += np.arange(len(entries))
        table = np.tile(self._typical, (len(flat), 1))
        owners = np.repeat(np.arange(len(flat)), lengths)
        table[owners, self._columns[entries]] = self._values[entries]
        return table.reshape(*np.shape(rows), *self.shape)

    def select(self, rows: Ints) -> "PackedRows":
        """A table of (m,) rows of this one."""
        return PackedRows(lambda chosen: self.take(rows[chosen]), len(rows))

    def _differences(self, block: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        """How many entries of each row differ from the typical row, their columns and values."""
        width = self._typical.size
        places = np.flatnonzero(block.reshape(-1, width) != self._typical)
        owners, columns = np.divmod(places, width)
        lengths = np.bincount(owners, minlength=len(block))
        return lengths, columns.astype(np.min_scalar_type(width)), block.take(places)
