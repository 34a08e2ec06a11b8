"""Each alternative against its default, as sentences and a table."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from gym_walls.study.tables import number

from ..pages import HIGHER, LOWER, direction, listed, markdown, span, tally
from ..scale import ratio_between
from .alternatives import Group

ARROWS = {LOWER: " ↓", HIGHER: " ↑"}


class Comparison:
    """``columns`` are tables of runs, each of which may leave some alternatives out."""

    def __init__(self, groups: Sequence[Group], columns: Mapping[str, pd.DataFrame]) -> None:
        self._groups = groups
        self._errors = {name: _by_seed(runs) for name, runs in columns.items()}
        self.seeds = list(next(iter(self._errors.values())).index)
        self._ratios = {
            label: {
                name: ratio_between(errors, label, default)
                for name, errors in self._errors.items()
                if label in errors
            }
            for default, *alternatives in groups
            for label in alternatives
        }

    def tally(self) -> str:
        ratios = (ratio for found in self._ratios.values() for ratio in found.values())
        return tally(map(direction, ratios), "comparisons")

    def always_lower(self) -> list[str]:
        """The alternatives that beat their default in every column."""
        return [
            k for k, found in self._ratios.items() if {*map(direction, found.values())} == {LOWER}
        ]

    def factors(self) -> str:
        """What each alternative multiplies the error by."""
        means = {k: [r.mean for r in found.values() if r] for k, found in self._ratios.items()}
        return listed(f"{span(found)} with {label}" for label, found in means.items() if found)

    def table(self) -> str:
        rows = [
            [label if label in self._ratios else f"**{label}**"]
            + [self._cell(label, name) for name in self._errors]
            for group in self._groups
            for label in group
        ]
        return markdown([["Method", *self._errors], *rows])

    def _cell(self, label: str, name: str) -> str:
        if label not in self._errors[name]:
            return ""
        errors = self._errors[name][label]
        if lost := errors.isna().sum():
            return f"no score on {lost} of {len(errors)} seeds"
        arrow = ARROWS.get(direction(self._ratios.get(label, {}).get(name)), "")
        return number(100 * np.exp(np.log(errors).mean())) + arrow


def _by_seed(runs: pd.DataFrame) -> pd.DataFrame:
    """Seeds × labels: the geometric mean of the relative MSVE over tasks; NaN if any has none."""
    logs = np.log(runs["relative_msve"].where(runs["status"] == "ok"))
    means = logs.groupby([runs["seed"], runs["label"]]).agg(lambda own: own.mean(skipna=False))
    return pd.DataFrame(np.exp(means.unstack()))
