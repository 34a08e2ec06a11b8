"""Choosing among LSTD settings by cross-validation over trajectories."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from gym_walls.arrays import Floats
from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import Diverged, UnsupportedData
from gym_walls.evaluation.fixed_point import LinearValue, Transitions

Setting = TypeVar("Setting")

TARGET_LAMBDA = 0.98


def halves(data: Dataset, batch: Transitions, seed: int) -> tuple[Transitions, Transitions]:
    """Whole episodes dealt into two parts; a lone episode is cut in the middle."""
    if data.episodes > 1:
        first = data.fold_ids(2, seed) == 0
    else:
        first = np.arange(len(batch)) < len(batch) // 2
    return batch[first], batch[~first]


def cross_validate(
    fit: Callable[[Transitions, Setting], LinearValue],
    settings: Sequence[Setting],
    parts: tuple[Transitions, Transitions],
) -> Setting:
    """The setting whose fit to each part best predicts the other part's returns.

    ``settings`` run from coarse to fine. Held-out TD errors would favour smooth values, so the
    targets are long λ-returns. They bootstrap from the finest fit to their own part, which keeps
    their noise independent of the fit being judged.
    """
    if len(settings) == 1:
        return settings[0]
    fits = {}
    for setting in settings:
        try:
            fits[setting] = [fit(part, setting) for part in parts]
        except (Diverged, UnsupportedData):
            continue  # half of the data cannot support this setting
    if not fits:
        return settings[0]
    finest = list(fits.values())[-1]
    targets = [_returns(part, pilot) for part, pilot in zip(parts, finest, strict=True)]

    def full_data_error(setting: Setting) -> float:
        # The fits' squared difference is twice their variance, half of which all the data removes.
        error = 0.0
        for own, (part, target) in enumerate(zip(parts, targets, strict=True)):
            trained, held_out = (fits[setting][i](part.states) for i in (own, 1 - own))
            error += float(np.sum((held_out - target) ** 2 - (held_out - trained) ** 2 / 4))
        return error

    return min(fits, key=full_data_error)


def _returns(part: Transitions, pilot: LinearValue) -> Floats:
    """(n,) λ-returns, with traces cut as in Retrace so that off-policy variance stays bounded."""
    values = pilot(part.states)
    errors = part.rewards + part.discounts * pilot(part.next_states) - values
    return values + part.traced(errors, TARGET_LAMBDA * np.minimum(part.ratios, 1))
