"""Figures of how embeddings warp the plane. A state keeps its colour from panel to panel."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gym_walls.arrays import Floats
from gym_walls.plotting.maps import draw_layout
from gym_walls.plotting.style import RULE, new_figure, set_title
from gym_walls.world.layouts.layout import Layout
from gym_walls.world.layouts.maps import MAPS
from gym_walls_baselines.embeddings import OracleEmbedding

from .exhibits import EMBEDDINGS
from .experiments import ALL_MAPS, ALPHAS
from .results import Results

CORRIDOR_COLOURS = ("Blues", "Oranges", "Greens")  # from the bottom up; darker to the right


def oracle_separations(results: Results) -> Figure:
    """Figure 8, for the maps with thick walls."""
    alphas = [*ALPHAS, 1.0]
    figure = new_figure(2.4 * len(alphas), 2.4 * len(MAPS))
    for name, axes in zip(MAPS, figure.subplots(len(MAPS), len(alphas)), strict=True):
        layout, states = results.tasks[name].layout, results.exhibits[f"{name}/states"]
        for ax, alpha in zip(axes, alphas, strict=True):
            _scatter(ax, results, name, OracleEmbedding(alpha=alpha)(layout=layout)(states))
            ax.set_aspect("equal", adjustable="datalim")
            set_title(ax, f"{name}, α = {alpha:g}")
    return figure


def learned_embeddings(results: Results) -> Figure:
    """Figure 10, for every map. Each axis is standardised, as it is for the value network."""
    figure = new_figure(2.3 * (1 + len(EMBEDDINGS)), 2.0 * len(ALL_MAPS) + 0.2)
    for name, axes in zip(
        ALL_MAPS, figure.subplots(len(ALL_MAPS), 1 + len(EMBEDDINGS)), strict=True
    ):
        _scatter(axes[0], results, name, results.exhibits[f"{name}/states"])
        draw_layout(axes[0], results.tasks[name].layout, over_field=True)
        set_title(axes[0], name)
        for ax, title in zip(axes[1:], EMBEDDINGS, strict=True):
            _scatter(ax, results, name, results.exhibits[f"{name}/{title}"])
            set_title(ax, title if name == ALL_MAPS[0] else "", width=20)
    return figure


def successor_targets(results: Results) -> Figure:
    """Figure 12."""
    figure = new_figure(3.4 * len(MAPS), 2.9)
    for name, ax in zip(MAPS, figure.subplots(1, len(MAPS)), strict=True):
        _scatter(ax, results, name, results.exhibits[f"{name}/targets"])
        draw_layout(ax, results.tasks[name].layout, over_field=True)
        set_title(ax, name)
    return figure


def _scatter(ax: Axes, results: Results, name: str, points: Floats) -> None:
    colours = _colours(results.tasks[name].layout, results.exhibits[f"{name}/states"])
    # Hard-edged dots in a few shades keep the file small.
    ax.scatter(points[:, 0], points[:, 1], c=colours, s=1.2, linewidths=0, antialiased=False)
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_color(RULE)


def _colours(layout: Layout, states: Floats) -> Floats:
    """(n, 4) a hue for each corridor, shaded along x, with the states in a zone in black."""
    corridor = np.searchsorted(sorted(wall.centroid.y for wall in layout.walls), states[:, 1])
    shades = 0.3 + 0.65 * np.round(states[:, 0] / layout.bounds[2], 1)
    options = np.array([colormaps[hue](shades) for hue in CORRIDOR_COLOURS])
    colours: Floats = options[corridor, np.arange(len(states))]
    for zone in layout.zones:
        colours[np.linalg.norm(states - zone.center, axis=1) <= zone.radius] = (0, 0, 0, 1)
    return colours
