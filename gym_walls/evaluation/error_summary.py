"""The figures that any quantity's errors give, on a weighted sample of states."""

import numpy as np

from ..arrays import Floats
from ..oracle.visits import GROUPS, Sample


def weighted_mean(sample: Sample, column: Floats) -> float:
    """The mean of (n,) numbers. A dot product's last bits would depend on the number of threads."""
    return float(np.sum(sample.weights * column))


def error_summary(sample: Sample, truth: Floats, errors: Floats) -> dict[str, float]:
    """``msve``, ``relative_msve``, ``bias`` and ``sampling_error``, from (n,) values and errors."""
    msve = weighted_mean(sample, errors**2)
    variance = weighted_mean(sample, (truth - weighted_mean(sample, truth)) ** 2)
    varies = variance > 1e-12 * weighted_mean(sample, truth**2)  # by more than rounding
    by_group = np.bincount(sample.groups, sample.weights * (errors**2 - msve))
    return {
        "msve": msve,
        "relative_msve": msve / variance if varies else np.nan,
        "bias": weighted_mean(sample, errors),
        "sampling_error": float(np.sqrt(np.sum(by_group**2) * GROUPS / (GROUPS - 1))),
    }
