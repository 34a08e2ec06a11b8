"""How the results on the two-room map depend on the wall's thickness and the inputs' scaling."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
from matplotlib.figure import Figure

from gym_walls.arrays import Floats
from gym_walls.plotting.curves import Curve, draw_curves, panel_grid, use_log_scale
from gym_walls.plotting.style import add_legend, looks_for, set_title, style_axes
from gym_walls.study.statistics import bootstrap_band, bootstrap_interval, paired_difference

from ..pages import listed, markdown, spread
from .claims import CLAIMS, Claim, unrewarded_estimate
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
    held = {
        claim.number: [claim.verdict(results, variant(t, s)) == "holds" for s, t in CELLS]
        for claim in JUDGED
    }
    return {
        **dict(zip(("stronger_thin", "weaker_thin"), moved(thinnest, thickest), strict=True)),
        **dict(zip(("stronger_unit", "weaker_unit"), moved(unit, standard), strict=True)),
        "always": listed(number for number, cells in held.items() if all(cells)),
        "never": listed(number for number, cells in held.items() if not any(cells)),
    }


def verdict_table(results: Results) -> str:
    rows = [
        [s, f"{t:g}", *(claim.verdict(results, variant(t, s)) for claim in JUDGED)]
        for s, t in CELLS
    ]
    return markdown([["Scaling", "Wall", *(claim.number for claim in JUDGED)], *rows])


def score_table(results: Results) -> str:
    def cell(score: str, label: str, name: str) -> str:
        values = SCORES[score](results, label, name)
        return spread(bootstrap_interval(values, nonnegative=score == "MSVE"))

    columns = list(product(SCORES, METHODS))
    rows = [[s, f"{t:g}", *(cell(*column, variant(t, s)) for column in columns)] for s, t in CELLS]
    header = [f"{score}: {METHODS[label]}" for score, label in columns]
    return markdown([["Scaling", "Wall", *header], *rows])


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
