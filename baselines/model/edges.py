"""A smooth edge between two outcomes: a hard-margin support vector machine."""

import numpy as np
from scipy.optimize import nnls
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from gym_walls.arrays import Bools, Floats

WIDTHS = (3.0, 1.5, 0.75, 0.375)  # of the Gaussian kernel, in RMS radii of the edge
NEIGHBOURS = 10
MOST_POINTS = 1500


def smooth_sides(points: Floats, sides: Bools, queries: Floats) -> Bools | None:
    """(m,) the side on which each query lies of the smoothest curve that separates (n, 2) points.

    It is None if no kernel in ``WIDTHS`` separates them, or the edge has too many or few points.
    """
    if len(points) < NEIGHBOURS:
        return None
    at_edge = (sides[KDTree(points).query(points, NEIGHBOURS)[1]] != sides[:, None]).any(axis=1)
    if not NEIGHBOURS <= at_edge.sum() <= MOST_POINTS:
        return None
    centres, signs = points[at_edge], 2.0 * sides[at_edge] - 1
    for width in np.sqrt(centres.var(axis=0).sum()) * np.array(WIDTHS):
        weights = _widest_margin(_gaussian(centres, centres, width), signs)
        if np.array_equal(_gaussian(points, centres, width) @ weights > 0, sides):
            return np.asarray(_gaussian(queries, centres, width) @ weights > 0)
    return None


def _gaussian(first: Floats, second: Floats, width: float) -> Floats:
    return np.exp(cdist(first, second, "sqeuclidean") / (-2 * width**2))


def _widest_margin(gram: Floats, signs: Floats) -> Floats:
    """(n,) kernel weights, up to scale: Lawson and Hanson's least-distance programme."""
    spectrum, vectors = np.linalg.eigh(gram)
    kept = spectrum > 1e-12 * spectrum[-1]
    roots, vectors = np.sqrt(spectrum[kept]), vectors[:, kept]
    constraints = np.vstack([(vectors * roots * signs[:, None]).T, np.ones(len(signs))])
    target = np.append(np.zeros(len(roots)), 1.0)
    multipliers = nnls(constraints, target, maxiter=100 * len(signs))[0]
    return np.asarray(vectors / roots @ (constraints[:-1] @ multipliers))
