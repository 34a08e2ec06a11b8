"""Intervals and paired comparisons over seeds. The same numbers always give the same answer."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from ..arrays import Floats, as_floats

ALPHA = 0.05
RESAMPLES = 4096
FEW_SEEDS = 10  # below this, resampling alone gives intervals that are too narrow
MIN_SEEDS_TO_TELL = 6  # by luck alone, five seeds all agree one time in 16


@dataclass(frozen=True)
class Interval:
    """A mean over ``n`` seeds and its 95% interval, whose ends are NaN for one seed."""

    mean: float
    low: float
    high: float
    n: int


@dataclass(frozen=True)
class Difference(Interval):
    """The mean of first minus second, seed by seed."""

    p_value: float  # two-sided, from flipping the differences' signs

    @property
    def distinguishable(self) -> bool:
        return self.p_value <= ALPHA and (self.low > 0 or self.high < 0)

    def verdict(self, first: str = "the first", second: str = "the second") -> str:
        """The outcome in words, for a figure where lower is better."""
        if self.distinguishable:
            return f"{first if self.mean < 0 else second} is better"
        return "cannot be told apart" + (" (too few seeds)" if self.n < MIN_SEEDS_TO_TELL else "")


def bootstrap_interval(values: ArrayLike, *, nonnegative: bool = False) -> Interval:
    """The mean of (n,) values with its interval. See :func:`bootstrap_band`."""
    column = as_floats(values)
    if column.ndim != 1:
        raise ValueError(f"expected one value per seed, got shape {column.shape}")
    mean, low, high = bootstrap_band(column[:, None], nonnegative=nonnegative)
    return Interval(float(mean[0]), float(low[0]), float(high[0]), len(column))


def bootstrap_band(
    values: ArrayLike, *, nonnegative: bool = False
) -> tuple[Floats, Floats, Floats]:
    """The (k,) means of (seeds, k) values, and the low and high ends of their 95% intervals.

    The interval is a BCa bootstrap, widened for the number of seeds. ``nonnegative`` says that the
    quantity cannot go below zero, as an MSVE cannot, and keeps the low end from doing so.
    """
    table = as_floats(values)
    if table.ndim != 2 or not len(table):
        raise ValueError(f"expected a row of values for at least one seed, got shape {table.shape}")
    if not np.isfinite(table).all():
        raise ValueError("values must be finite: leave failed runs out, and say that you did")
    if nonnegative and (table < 0).any():
        raise ValueError(f"values said to be nonnegative include {table.min():g}")
    table = np.sort(table, axis=0)  # so that the order of the seeds does not matter
    mean = table.mean(axis=0)
    if len(table) == 1:
        return mean, np.full_like(mean, np.nan), np.full_like(mean, np.nan)

    low, high = mean.copy(), mean.copy()
    spread = np.ptp(table, axis=0)
    varies = spread > 1e-12 * np.abs(mean)
    if varies.any():
        centre, unit = mean[varies], spread[varies]
        below, above = _margins((table[:, varies] - centre) / unit) * unit
        low[varies], high[varies] = centre - below, centre + above
        if nonnegative:
            # A margin that passes every seed is taken on a log scale, which cannot reach zero.
            floor = np.minimum(centre * np.exp(-below / centre), table[0, varies])
            low[varies] = np.maximum(low[varies], floor)
    return mean, low, high


def paired_difference(first: ArrayLike, second: ArrayLike) -> Difference:
    """Compare (n,) scores of two methods on the same n datasets, in the same order."""
    a, b = as_floats(first), as_floats(second)
    if a.shape != b.shape:
        raise ValueError(f"paired scores must have the same shape, got {a.shape} and {b.shape}")
    differences = a - b
    interval = bootstrap_interval(differences)
    return Difference(**vars(interval), p_value=_sign_flip_p_value(np.sort(differences)))


def _margins(centred: Floats) -> Floats:
    """(2, k) how far the interval reaches below and above the mean of (n, k) centred values."""
    n = len(centred)
    student = stats.t.ppf(1 - ALPHA / 2, n - 1)
    # Resampling understates the spread by sqrt((n - 1) / n), and treats it as known.
    level = min(1 - 2 * float(stats.norm.sf(student * np.sqrt(n / (n - 1)))), 0.999)
    ends = stats.bootstrap(
        (centred,),
        np.mean,
        n_resamples=RESAMPLES,
        batch=max(1, 2_000_000 // centred.size),
        confidence_level=level,
        rng=np.random.default_rng(0),
    ).confidence_interval
    least = student * centred.std(axis=0, ddof=1) / np.sqrt(n) if n < FEW_SEEDS else 0
    return np.asarray(np.maximum(np.array([-ends.low, ends.high]), least))


def _sign_flip_p_value(differences: Floats) -> float:
    """How often random signs give so large a sum: exact for up to 12 seeds."""
    n = len(differences)
    if 2**n <= RESAMPLES:
        signs = np.array(list(product((1, -1), repeat=n)))
    else:
        signs = np.random.default_rng(0).choice((1, -1), (RESAMPLES, n))
        signs[0] = 1
    sums = np.abs(signs @ differences)
    return float(np.mean(sums >= sums[0] * (1 - 1e-12)))
