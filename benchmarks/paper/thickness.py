"""How the results on the two-room map depend on the wall's thickness and the inputs' scaling."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
from matplotlib.figure import Figure

from gym_walls.arrays import Floats
from gym_walls.plotting.curves import Curve, draw_curves, panel_grid, use_log_scale
from gym_walls.plotting.style import add_legend, looks_for, set_title, style_axes
from gym_walls.study.statistics import bootstrap_band, paired_difference

from ..pages import comparison_cell, listed, markdown
from .claims import CLAIMS, SUPPORTED, Claim, unrewarded_estimate
from .experiments import SCALINGS, THICKNESSES, variant
from .results import Results

JUDGED = [claim for claim in CLAIMS if not claim.needs_discounts]
CELLS = list(product(SCALINGS, THICKNESSES))
METHODS = {"mc": "MC", "td": "TD"}
# Each gives (seeds,) values from the results, a method's label and a task's.
SCORES: dict[str, Callable[[Results, str, str], Floats]] = {
    "MSVE": lambda results, label, name: results.score(label, name),
    "Leakage": lambda results, label, name: results.score(label, name, "leakage"),
    "Mean estimate in the empty room": unrewarded_estimate,
}


def dependence(results: Results) -> dict[str, str]:
    """The claims whose margin grows or shrinks with each factor, averaged over the other."""

    def moved(first: Sequence[str], second: Sequence[str]) -> tuple[str, str]:
        changes = {
            claim.number: paired_difference(
                _margin(results, claim, first), _margin(results, claim, second)
            )
            for claim in JUDGED
        }
        told = {number: change.mean for number, change in changes.items() if change.distinguishable}
        return listed(n for n in told if told[n] > 0), listed(n for n in told if told[n] < 0)

    thinnest, thickest = ([variant(THICKNESSES[end], s) for s in SCALINGS] for end in (0, -1))
    standard, unit = ([variant(t, scaling) for t in THICKNESSES] for scaling in SCALINGS)
    return {
        **dict(zip(("stronger_thin", "weaker_thin"), moved(thinnest, thickest), strict=True)),
        **dict(zip(("stronger_unit", "weaker_unit"), moved(unit, standard), strict=True)),
    }


def table(results: Results) -> str:
    """TD's error over MC's for each wall and scaling, with the claims that are not supported."""

    def cells(name: str) -> list[str]:
        others = (claim.number for claim in JUDGED if claim.verdict(results, name) != SUPPORTED)
        return [comparison_cell(CLAIMS[0].test(results, name)), listed(others)]

    rows = [[s, f"{t:g}", *cells(variant(t, s))] for s, t in CELLS]
    return markdown([["Scaling", "Wall", CLAIMS[0].measure, "Claims not supported"], *rows])


def figure(results: Results) -> Figure:
    lines = {f"{METHODS[m]}, {s} scaling": (m, s) for s, m in product(SCALINGS, METHODS)}
    looks, places = looks_for(lines), np.arange(len(THICKNESSES))
    picture, axes = panel_grid(len(SCORES), height=3.1, legend_entries=len(lines))
    for ax, (title, score) in zip(axes, SCORES.items(), strict=True):
        for line, (label, scaling) in lines.items():
            values = [score(results, label, variant(t, scaling)) for t in THICKNESSES]
            band = bootstrap_band(np.column_stack(values), nonnegative=title == "MSVE")
            draw_curves(ax, {line: Curve(places, *band)}, looks)
        if title == "MSVE":
            use_log_scale(ax, "y")
        style_axes(ax, "Thickness of the wall")
        ax.set_xticks(places, [f"{thickness:g}" for thickness in THICKNESSES])
        set_title(ax, title)
    add_legend(picture, looks)
    return picture


def _margin(results: Results, claim: Claim, names: Sequence[str]) -> Floats:
    return np.asarray(np.mean([claim.margins(results, name) for name in names], axis=0))
