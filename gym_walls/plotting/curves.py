"""Lines with interval bands."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from numpy.typing import ArrayLike

from .style import Look, add_legend, looks_for, new_figure, set_title, style_axes

MAX_MARKED_POINTS = 12


@dataclass(frozen=True)
class Curve:
    """Points (k,) and, optionally, the ends of their intervals. A NaN leaves a gap."""

    x: ArrayLike
    y: ArrayLike
    low: ArrayLike | None = None
    high: ArrayLike | None = None


def draw_curves(
    ax: Axes, curves: Mapping[str, Curve], looks: Mapping[str, Look] | None = None
) -> None:
    """Draw each labelled curve and its band. ``style.add_legend`` names them."""
    looks = looks or looks_for(curves)
    for label, curve in curves.items():
        look = looks[label]
        x, y = np.asarray(curve.x, float), np.asarray(curve.y, float)
        shown = np.pad(np.isfinite(y), 1)
        alone = shown[1:-1] & ~shown[:-2] & ~shown[2:]  # no line or band would show these
        ax.plot(
            x,
            y,
            color=look.color,
            linestyle=look.dash,
            linewidth=1.7,
            marker=look.marker,
            markersize=4,
            markevery=None if len(x) <= MAX_MARKED_POINTS else alone.tolist(),
        )
        if curve.low is not None and curve.high is not None:
            low, high = np.asarray(curve.low, float), np.asarray(curve.high, float)
            ax.fill_between(x, low, high, color=look.color, alpha=0.16, linewidth=0)
            ax.vlines(x[alone], low[alone], high[alone], color=look.color, alpha=0.5)


def curves_figure(
    panels: Mapping[str, Mapping[str, Curve]],
    *,
    xlabel: str,
    ylabel: str,
    log_x: bool = False,
    log_y: bool = False,
    looks: Mapping[str, Look] | None = None,
) -> Figure:
    """One titled panel for each set of labelled curves, over a shared legend."""
    labels = dict.fromkeys(label for curves in panels.values() for label in curves)
    looks = looks or looks_for(labels)
    figure, axes = panel_grid(len(panels), height=3.1, legend_entries=len(labels))
    for ax, (title, curves) in zip(axes, panels.items(), strict=True):
        draw_curves(ax, curves, looks)
        if log_x:
            use_log_scale(ax, "x")
        if log_y:
            use_log_scale(ax, "y")
        style_axes(ax, xlabel, ylabel)
        set_title(ax, title)
    add_legend(figure, {label: looks[label] for label in labels})
    return figure


def panel_grid(count: int, *, height: float, legend_entries: int = 0) -> tuple[Figure, list[Axes]]:
    """A figure with ``count`` panels of the given height in inches, up to three in a row."""
    if count < 1:
        raise ValueError("a figure needs at least one panel")
    columns = 2 if count == 4 else min(count, 3)
    rows = -(-count // columns)
    legend = 0.25 * -(-legend_entries // columns)
    figure = new_figure({1: 6.0, 2: 9.6, 3: 11.0}[columns], height * rows + legend)
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def use_log_scale(ax: Axes, which: str) -> None:
    """Put the drawn "x" or "y" axis on a log scale, unless that would hide a zero."""
    axis: Axis = ax.xaxis if which == "x" else ax.yaxis
    low, high = axis.get_data_interval()
    if not 0 < low <= high < np.inf:
        return
    ax.set(**{f"{which}scale": "log"})
    if high < 300 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())
