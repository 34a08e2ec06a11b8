"""The distribution of the heading of a bounded Gaussian action, with no sampling.

Each coordinate's density is a histogram, and so a signed mixture of uniform densities that reach
from 0 to its edges. The action is then a signed mixture of rectangles with a corner at the origin.
In one whose sides have the ratio r, the slope is under t with probability t / 2r if t ≤ r, and
1 − r / 2t otherwise.
"""

import math

import numpy as np

from ..arrays import Floats
from ..compiled import inlined, kernel
from ..world.policies import N_ACTIONS

CELLS, DEVIATIONS = 40, 4.5  # a histogram's cells if nothing is clipped, and how far they reach
SATURATED = 4.5  # beyond this, tanh turns an action by under 0.01°
NARROWEST = 1e-4  # of a coordinate's size. A point mass becomes a cell this wide
ROUNDING = 1e-7  # what the mixture's large weights may leave where there is no probability

QUARTER, LOOKUP = N_ACTIONS // 4, 256
# The slopes between a quadrant's headings, and the first that lies above each y / (x + y).
_SLOPES = np.append(np.tan(np.deg2rad(np.arange(QUARTER) + 0.5)), np.inf)
_FIRST_ABOVE = np.searchsorted(1 / (1 + 1 / _SLOPES), np.arange(LOOKUP + 1) / LOOKUP).astype("u8")


@kernel
def heading_probabilities(
    means: Floats, stds: Floats, noise_clip: float, bound: float, tanh: bool
) -> Floats:
    """(n, 360) from (n, 2) finite means and positive standard deviations.

    The noise is clipped to ±``noise_clip`` and the sum to ±``bound``, before any ``tanh``.
    """
    probabilities = np.zeros((len(means), N_ACTIONS))
    edges, weights = np.empty((2, CELLS + 4)), np.empty((2, CELLS + 4))
    sums, steeper = np.empty((4, QUARTER + 1, 3)), np.empty(QUARTER + 1)
    bound = min(bound, SATURATED) if tanh else bound
    for n in range(len(means)):
        columns = _mixture(means[n, 0], stds[n, 0], noise_clip, bound, tanh, edges[0], weights[0])
        rows = _mixture(means[n, 1], stds[n, 1], noise_clip, bound, tanh, edges[1], weights[1])
        sums[:] = 0  # of weight, weight × r and weight / r, by quadrant and the corner's heading
        for j in range(rows):
            for i in range(columns):
                x, y = abs(edges[0, i]), abs(edges[1, j])
                quadrant = np.uint64((edges[0, i] < 0) + 2 * (edges[1, j] < 0))
                k = _FIRST_ABOVE[np.uint64(LOOKUP * y / (x + y))]
                k += np.uint64(y > _SLOPES[k] * x)
                height = weights[0, i] * weights[1, j]
                sums[quadrant, k, 0] += height * x * y
                sums[quadrant, k, 1] += height * y * y
                sums[quadrant, k, 2] += height * x * x
        for part, (first, turn) in enumerate(((0, 1), (180, -1), (360, -1), (180, 1))):
            steeper[QUARTER] = 0
            for k in range(QUARTER, 0, -1):
                steeper[k - 1] = steeper[k] + sums[part, k, 2]
            total = flatter = before = 0.0
            for k in range(QUARTER + 1):
                total, flatter = total + sums[part, k, 0], flatter + sums[part, k, 1]
                below = total
                if k < QUARTER:
                    below += (steeper[k] * _SLOPES[k] - flatter / _SLOPES[k]) / 2
                if below - before > ROUNDING:
                    probabilities[n, (first + turn * k) % N_ACTIONS] += below - before
                before = below
        probabilities[n] *= 1 / probabilities[n].sum()
    return probabilities


@inlined
def _mixture(
    mean: float,
    std: float,
    noise_clip: float,
    bound: float,
    tanh: bool,
    edges: Floats,
    heights: Floats,
) -> int:
    """Fill in one coordinate's edges, and the density from 0 to each. Returns their number."""
    reach = min(DEVIATIONS * std, noise_clip)
    low, high = min(max(mean - reach, -bound), bound), min(max(mean + reach, -bound), bound)
    widest = 2 * DEVIATIONS / CELLS * (min(std, 1) if tanh else std)
    cells = 1 + int(min((high - low) / widest, CELLS - 1))
    width = (high - low) / cells
    first, last = (math.tanh(low), math.tanh(high)) if tanh else (low, high)
    least = NARROWEST * max(abs(first), abs(last), 1e-60)
    # A histogram's variance is too large by a sixth of the squared width.
    narrower = std * math.sqrt(1 - (width / std) ** 2 / 6)

    # `heights` first holds the probability below each edge. The two end cells hold what is clipped.
    edges[0], heights[0], count = first - least, 0.0, 1
    for cell in range(cells + 2):
        edge, below = last + least, 1.0
        if cell <= cells:
            edge = low + cell * width
            spread = narrower if 0 < cell < cells else std
            below = math.erfc((mean - edge) / (spread * math.sqrt(2))) / 2
            if tanh:
                edge = math.tanh(edge)
                edge += width**2 / 6 * edge * (1 - edge**2) * (0 < cell < cells)  # its curvature
        if edge > edges[count - 1]:
            edges[count] = max(edge, edges[count - 1] + least)
            count += 1
        heights[count - 1] = below

    before = 0.0
    for i in range(count):
        after = (heights[i + 1] - heights[i]) / (edges[i + 1] - edges[i]) if i + 1 < count else 0.0
        heights[i], before = (before - after) * np.sign(edges[i]), after
    for i in range(count):
        edges[i] = edges[i] or least  # an edge at 0 has no weight, and would give 0 / 0
    return count
