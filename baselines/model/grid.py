"""The square grid on which the model is solved. Lengths are in steps."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gym_walls.arrays import Floats, Ints
from gym_walls.evaluation.contracts import UnsupportedData

MARGIN = 2.0  # steps between the grid's low corner and the data; also keeps coordinates positive
MOST_CELLS = 150_000


class Grid(NamedTuple):
    """Cells of side ``spacing`` from (``low``, ``low``), with a node at the centre of each."""

    low: float
    spacing: float
    columns: int
    rows: int

    @classmethod
    def around(cls, points: Floats, cells: int) -> Grid:
        """About ``cells`` cells over (n, 2) points, or more where a step would span under six."""
        extent = points.max(axis=0) - MARGIN
        area = float(np.prod(extent + 1))
        finest = np.sqrt(area / max(MOST_CELLS, cells))
        if finest > 0.5:
            raise UnsupportedData(
                f"the data spans {extent[0]:.0f} × {extent[1]:.0f} steps, and the model's grid "
                f"holds an area of at most {max(MOST_CELLS, cells) // 4:,} square steps"
            )
        spacing = float(min(np.sqrt(area / cells), max(finest, 1 / 6)))
        border = int(np.ceil(0.5 / spacing))
        columns, rows = (int(count) + 1 + 2 * border for count in extent / spacing)
        return cls(MARGIN - border * spacing, spacing, columns, rows)

    @property
    def shape(self) -> tuple[int, int]:
        return self.columns, self.rows

    @property
    def nodes(self) -> Floats:
        """(columns, rows, 2) the centres of the cells."""
        return self.low + (np.moveaxis(np.indices(self.shape), 0, -1) + 0.5) * self.spacing

    def cells(self, points: Floats) -> tuple[Ints, Ints]:
        """The column and row of each of (n, 2) points, or of the cell nearest to it."""
        places = np.clip((points - self.low) / self.spacing, 0, np.array(self.shape) - 1)
        return places[:, 0].astype(np.int64), places[:, 1].astype(np.int64)
