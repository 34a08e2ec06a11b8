"""The page's plots."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gym_walls.plotting.curves import Curve, curves_figure, draw_curves, panel_grid, use_log_scale
from gym_walls.plotting.style import MUTED, add_legend, looks_for, set_title, style_axes
from gym_walls.runner.settings import FIRST_TUNING_SEED
from gym_walls.study.statistics import Interval, bootstrap_band

from . import walls
from .findings import CONVERGED_LOSS, world_name


def _over_seeds(rows: pd.DataFrame, x: str, y: str) -> Curve:
    table = rows.pivot(index="seed", columns=x, values=y)
    return Curve(table.columns, *bootstrap_band(table, nonnegative=True))


def _through(x: Any, intervals: list[Interval | None]) -> Curve:
    ends = [(i.mean, i.low, i.high) if i else (np.nan,) * 3 for i in intervals]
    return Curve(x, *np.transpose(ends))


def ring_figure(sweep: pd.DataFrame) -> Figure:
    shown = sweep[(sweep["seed"] < FIRST_TUNING_SEED) & (sweep["step_size"] > 0)]
    curves = {
        world_name(*world): _over_seeds(rows, "step_size", "loss")
        for world, rows in shown.groupby(["look", "coherent"], sort=False)
    }
    labels = {"xlabel": "step size", "ylabel": "cross-entropy per look"}
    figure = curves_figure({"": curves}, log_x=True, log_y=False, looks=None, **labels)
    (ax,) = figure.axes
    ax.set_ylim(0, 1)
    ax.axhline(CONVERGED_LOSS, color=MUTED, linestyle="--", linewidth=1)
    ax.text(2, CONVERGED_LOSS + 0.02, "converged: ln 2", color=MUTED, fontsize=9)
    return figure


def idbd_figure(idbd: pd.DataFrame) -> Figure:
    figure, axes = panel_grid(2, height=2.9, legend_entries=4)
    runs = {
        f"{world_name(look, coherent)}, from {first:g}": rows.assign(looks=rows["looks"] / 1000)
        for (look, coherent, first), rows in idbd.groupby(["look", "coherent", "first"], sort=False)
    }
    labels = {"step_size": "step size", "loss": "cross-entropy per look"}
    for ax, (column, label) in zip(axes, labels.items(), strict=True):
        draw_curves(ax, {name: _over_seeds(rows, "looks", column) for name, rows in runs.items()})
        style_axes(ax, "thousands of looks", label)
    add_legend(figure, looks_for(runs), ncols=2)
    return figure


def go_figure(findings: list[dict[str, Any]]) -> Figure:
    figure, (ax,) = panel_grid(1, height=2.9, legend_entries=1)
    columns = {"as Black": "Black", "as White": "White", "both colours": "both"}
    looks, places = looks_for(columns), np.arange(len(findings))
    for shift, (label, column) in zip((-0.15, 0, 0.15), columns.items(), strict=True):
        rate, low, high = (
            100 * np.array([(f[column].mean, f[column].low, f[column].high) for f in findings]).T
        )
        look = looks[label]
        ax.errorbar(
            places + shift, rate, (rate - low, high - rate), fmt=look.marker, color=look.color
        )
    ax.axhline(50, color=MUTED, linestyle="--", linewidth=1)
    ax.set_xticks(places, [finding["features"] for finding in findings])
    ax.set_ylim(0, 103)
    style_axes(ax, "shapes", "games won by the tracker (%)")
    add_legend(figure, looks)
    return figure


def walls_figure(findings: list[dict[str, Any]]) -> Figure:
    maps = list(dict.fromkeys(finding["map"] for finding in findings))
    figure, axes = panel_grid(len(maps), height=3.1, legend_entries=3)
    methods = walls.CONVERGED, walls.BEST_FIXED, walls.TRACKING, walls.IDBD, walls.FROM_SCRATCH
    for ax, name in zip(axes, maps, strict=True):
        *tiles, network = (finding for finding in findings if finding["map"] == name)
        curves = {}
        for method in methods:
            errors = [f["methods"].get(method, {}).get("error") for f in (*tiles, network)]
            # The gap keeps the line from joining the network to the tiles.
            places = [*range(len(tiles)), len(tiles) - 0.5, len(tiles) + 0.3]
            curves[method] = _through(places, [*errors[:-1], None, errors[-1]])
        draw_curves(ax, curves)
        use_log_scale(ax, "y")
        ax.set_xticks([*places[:-2], places[-1]], [f["features"] for f in (*tiles, network)])
        style_axes(ax, "side of a tile", "online MSVE")
        set_title(ax, name)
    add_legend(figure, looks_for(methods))
    return figure


def step_size_figure(results: pd.DataFrame) -> Figure:
    """The tracker's error as a share of converged TD's, at each step size, on the tuning seeds."""
    panels: dict[str, dict[str, Curve]] = {}
    for (name, features), rows in results[results["tuning"]].groupby(
        ["map", "features"], sort=False
    ):
        converged = rows[rows["method"] == walls.CONVERGED]["error"].mean()
        errors = rows[rows["method"] == walls.TRACKING].groupby("setting")["error"].mean()
        label = walls.NETWORK if features == walls.NETWORK else f"tiles of {features}"
        panels.setdefault(str(name), {})[label] = Curve(errors.index, errors / converged)
    figure = curves_figure(panels, xlabel="step size", ylabel="error / converged TD's", log_x=True)
    for ax in figure.axes:
        ax.set_ylim(0, 2)
        ax.axhline(1, color=MUTED, linestyle="--", linewidth=1, zorder=1)
    return figure
