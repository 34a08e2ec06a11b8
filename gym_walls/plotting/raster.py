"""Turning values at scattered states into an image that respects walls."""

import numpy as np
import shapely
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from ..arrays import Floats, Ints, States, as_floats, as_states
from ..world.dynamics import dynamics_of
from ..world.layouts.layout import Layout

NEIGHBOURS = (5, 30)  # the second try is for pixels whose nearest states are all behind a wall


class Raster:
    """Pixels over a layout, each a blend of the nearest (n, 2) ``states`` that it can see.

    Building one is the costly part, so keep it to draw many fields on the same states.
    """

    def __init__(self, layout: Layout, states: ArrayLike, pixels: int = 320) -> None:
        points = as_states(states)
        if not len(points):
            raise ValueError("a field needs at least one state")
        x0, y0, x1, y1 = layout.bounds
        size = max(x1 - x0, y1 - y0) / pixels
        columns, rows = (max(1, round(length / size)) for length in (x1 - x0, y1 - y0))
        self.layout = layout
        self.extent = (x0, x1, y0, y1)
        self.shape = (rows, columns)
        xs = x0 + (np.arange(columns) + 0.5) * (x1 - x0) / columns
        ys = y0 + (np.arange(rows) + 0.5) * (y1 - y0) / rows
        centres = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2).astype(np.float32)

        pixel, state, distances = _neighbours_in_sight(layout, centres, points, size)
        weights = 1 / (distances**2 + size**2)
        totals = np.bincount(pixel, weights, minlength=len(centres))
        self._blank = totals == 0
        self._blend = csr_array(
            (weights / totals[pixel], (pixel, state)),
            shape=(len(centres), len(points)),
        )

    def image(self, values: ArrayLike) -> Floats:
        """(rows, columns) from (n,) values, bottom row first; NaN in walls and unvisited space."""
        blended = np.asarray(self._blend @ column_of(values, self._blend.shape[1]))
        return np.where(self._blank, np.nan, blended).reshape(self.shape)


def column_of(values: ArrayLike, n: int) -> Floats:
    """(n,) floats from values of shape (n,) or (n, 1)."""
    column = as_floats(values)
    if column.shape not in ((n,), (n, 1)):
        raise ValueError(f"expected one value for each of {n} states, got shape {column.shape}")
    return column.reshape(n)


def _neighbours_in_sight(
    layout: Layout, centres: States, states: States, size: float
) -> tuple[Ints, Ints, Floats]:
    """(pixel, state, distance) for the few states that each free pixel of ``size`` sees nearby."""
    tree = KDTree(states)
    spacings, _ = tree.query(states[:: max(1, len(states) // 500)], [min(4, len(states))])
    reach = max(layout.step_length / 2, 1.5 * float(np.quantile(spacings, 0.9)), 2 * size)
    dynamics = dynamics_of(layout)
    # Exact tests are slow, so only pixels within reach of a wall get one.
    outline = shapely.get_coordinates(layout.free_space.boundary.segmentize(size))
    clearance = np.asarray(KDTree(outline).query(centres, distance_upper_bound=reach + size)[0])

    found = []
    blank = np.flatnonzero(dynamics.is_free(centres))
    for count in NEIGHBOURS:
        distances, nearest = map(
            np.asarray, tree.query(centres[blank], count, distance_upper_bound=reach)
        )
        row, rank = np.nonzero(np.isfinite(distances))
        pixel, state, distance = blank[row], nearest[row, rank], distances[row, rank]
        hidden = distance > clearance[pixel] - size
        hidden[hidden] = dynamics.blocked(centres[pixel[hidden]], states[state[hidden]])
        found.append((pixel[~hidden], state[~hidden], distance[~hidden]))
        blank = np.setdiff1d(pixel, pixel[~hidden])
    pixel, state, distance = (np.concatenate(column) for column in zip(*found, strict=True))
    return pixel, state, distance
