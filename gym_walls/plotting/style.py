"""The look that all figures share. Nothing here touches pyplot or ``rcParams``."""

import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import cycle, product
from typing import Any, Literal, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

INK = "#1f2933"
MUTED = "#616e7c"
RULE = "#e4e7eb"
FLOOR = "#f5f3ee"

# Okabe and Ito's colour-blind-safe set, without its pale yellow.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
MARKERS = ("o", "s", "^", "D", "v", "P")
Dash: TypeAlias = Literal["-", "--", ":", "-.", ""]  # the last is no line
DASHES: tuple[Dash, ...] = ("-", "--", ":", "-.")

# Pass as keywords wherever a user's label is drawn, so that "$" and "_" stay what they are.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


@dataclass(frozen=True)
class Look:
    """How one method is drawn."""

    color: str
    marker: str
    dash: Dash


def looks_for(labels: Iterable[str]) -> dict[str, Look]:
    """A colour of its own for each label. Share one result among figures to keep them steady."""
    unique = list(dict.fromkeys(labels))
    styles = zip(unique, _distinct_colors(len(unique)), cycle(MARKERS))
    return {
        label: Look(color, marker, DASHES[index // len(COLORS) % len(DASHES)])
        for index, (label, color, marker) in enumerate(styles)
    }


def _distinct_colors(count: int) -> list[str]:
    """``COLORS``, and then each time the colour that is furthest from all those so far."""
    levels = np.linspace(0, 0.9, max(10, int(np.cbrt(2 * count)) + 1))
    candidates = np.array(list(product(levels, repeat=3)))
    candidates = candidates[candidates @ (0.3, 0.6, 0.1) < 0.65]  # dark enough on white
    colors, gaps = list(COLORS[:count]), np.full(len(candidates), np.inf)
    for index in range(count):
        if index >= len(COLORS):
            colors.append(to_hex(tuple(candidates[gaps.argmax()])))
        # The eye tells greens apart best.
        gaps = np.minimum(gaps, (candidates - to_rgb(colors[index])) ** 2 @ (3, 4, 2))
    return colors


def wrapped(label: str, width: int) -> str:
    """A label broken into at most eight lines."""
    return "\n".join(textwrap.wrap(label, width, max_lines=8, placeholder="…"))


def new_figure(width: float, height: float) -> Figure:
    """An empty figure, sized in inches, that lays itself out."""
    spacing = ConstrainedLayoutEngine(w_pad=0.07, h_pad=0.07)
    return Figure(figsize=(width, height), dpi=130, layout=spacing, facecolor="white")


def set_title(ax: Axes, title: str, width: int = 36) -> None:
    # Without y, every drawing would lay out all the ticks, even hidden ones, to place the title.
    ax.set_title(wrapped(title, width), y=1, fontsize=10.5, color=INK, **PLAIN_TEXT)


def set_heading(figure: Figure, heading: str) -> None:
    lines = wrapped(heading, int(9 * figure.get_figwidth()))
    figure.suptitle(lines, color=INK, fontweight="bold", **PLAIN_TEXT)


def style_axes(ax: Axes, xlabel: str = "", ylabel: str = "") -> None:
    """A light grid, two spines and quiet labels."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MUTED)
    ax.tick_params(which="both", colors=MUTED, labelcolor=INK, labelsize=8.5)
    ax.grid(color=RULE, linewidth=0.7)
    ax.set_axisbelow(True)
    ax.set_xlabel(xlabel, fontsize=9.5, color=INK, **PLAIN_TEXT)
    ax.set_ylabel(ylabel, fontsize=9.5, color=INK, **PLAIN_TEXT)


def add_legend(target: Figure | Axes, looks: Mapping[str, Look], **options: Any) -> Legend:
    """A legend whose labels are shown as typed: below a figure, or inside axes."""
    handles = [
        Line2D([], [], color=look.color, marker=look.marker, linestyle=look.dash, markersize=4)
        for look in looks.values()
    ]
    labels = [wrapped(label, 48) for label in looks]
    defaults: dict[str, Any] = {"frameon": False, "fontsize": 9}
    if isinstance(target, Figure):
        longest = max((len(line) for label in labels for line in label.split("\n")), default=0)
        columns = int(target.get_figwidth() / (0.7 + 0.075 * longest))
        defaults |= {"loc": "outside lower center", "ncols": max(1, min(columns, len(labels)))}
    # The labels go in afterwards, because matplotlib drops those that start with an underscore.
    legend = target.legend(handles, ["label"] * len(handles), **(defaults | options))
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, color=INK, **PLAIN_TEXT)
    return legend
