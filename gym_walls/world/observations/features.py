"""Fixed random Fourier features of the position.

Feature k is cos 2π(w_k · u + φ_k), where u is the position's offset from the arena's middle, in
units of its longer side. The first two span a quarter of a period along x and along y, over which
the cosine is strictly monotonic, so the map is one-to-one. The other frequencies are nearly
Gaussian. Only IEEE arithmetic is used, and no library cosine, so all machines get the same bits.
"""

import math
import random
from functools import partial

import numpy as np

from ...arrays import Floats, Observations, States, frozen
from ...compiled import kernel
from ..layouts.layout import Layout
from .sensor import Sensor

CYCLES = 2.0  # the frequencies' standard deviation, in periods along the arena's longer side
# The Taylor series of cos in powers of the squared angle, highest first: within 1e-12 up to π.
_SERIES = tuple((-1) ** k / math.factorial(2 * k) for k in range(12, -1, -1))


def feature_sensor(layout: Layout, count: int) -> Sensor:
    """``count`` features between -1 and 1. A smaller count gives the first of a larger one's."""
    low, high = np.reshape(layout.bounds, (2, 2))
    draw = random.Random(0).random  # Python promises that this sequence never changes

    def frequency() -> float:
        return CYCLES * (math.fsum(draw() for _ in range(12)) - 6)

    waves = [(0.25, 0, -0.25), (0, 0.25, -0.25)]
    waves += [(frequency(), frequency(), draw()) for _ in range(count - 2)]
    frame = np.array([*(low + high) / 2, (high - low).max()])
    least, most = (frozen(np.full(count, bound, dtype=np.float32)) for bound in (-1, 1))
    return Sensor(
        "features",
        partial(_cosines, frame, np.transpose(waves).copy()),
        least,
        most,
        one_to_one=True,
    )


@kernel
def _cosines(frame: Floats, waves: Floats, positions: States) -> Observations:
    """(n, d) features, from the arena's (middle x, middle y, side) and (3, d) rows wx, wy, φ."""
    features = np.empty((len(positions), waves.shape[1]), dtype=np.float32)
    for i in range(len(positions)):
        u, v = (positions[i, 0] - frame[0]) / frame[2], (positions[i, 1] - frame[1]) / frame[2]
        for k in range(waves.shape[1]):
            turns = waves[0, k] * u + waves[1, k] * v + waves[2, k]
            angle = 2 * np.pi * (turns - np.rint(turns))
            cosine = 0.0
            for term in range(len(_SERIES)):
                cosine = cosine * (angle * angle) + _SERIES[term]
            features[i, k] = cosine
    return features
