"""Figures of values and errors."""

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gym_walls.arrays import Floats
from gym_walls.plotting.curves import Curve, curves_figure, draw_curves, use_log_scale
from gym_walls.plotting.maps import comparison_figure, draw_field, task_figure
from gym_walls.plotting.raster import Raster
from gym_walls.plotting.style import add_legend, looks_for, new_figure, set_title, style_axes
from gym_walls.study.statistics import bootstrap_band
from gym_walls_baselines.theory import PinnedChain, expected_td

from ..scale import FULL
from ..tasks import task_named
from .exhibits import SEED
from .experiments import ALL_MAPS, FIGURE_9, FIGURE_11
from .results import Results
from .tables import NAMES

LOOKS = looks_for(NAMES.values())
CHAIN_P = 0.25
CHAIN_GAMMAS = (0.5, 0.9, 0.97, 0.99)
CHAIN_STATES_SHOWN = 60


def trajectories_and_truth(results: Results, name: str) -> Figure:
    """Figures 1 to 3."""
    task = task_named(name)
    return task_figure(task, task.collect(results.episodes, FULL, SEED))


def predictions_and_errors(results: Results, name: str) -> Figure:
    """Figures 4 and 5."""
    task = results.tasks[name]
    means = {NAMES[label]: results.predictions(label, name).mean(axis=0) for label in ("mc", "td")}
    return comparison_figure(task.layout, task.states, task.values, means, weights=task.weights)


def pinned_chain() -> Figure:
    """Figure 7."""
    figure = new_figure(6.2, 3.4)
    ax, states = figure.add_subplot(), np.arange(CHAIN_STATES_SHOWN)
    chains = {f"TD, γ = {gamma}": PinnedChain(p=CHAIN_P, gamma=gamma) for gamma in CHAIN_GAMMAS}
    curves = {label: Curve(states, chain.closed_form[states]) for label, chain in chains.items()}
    curves["True value"] = Curve(states, np.zeros(len(states)))
    looks = looks_for(curves)
    draw_curves(ax, curves, looks)
    for label, chain in chains.items():
        marked, look = states[::3], looks[label]
        ax.plot(marked, expected_td(chain)[marked], look.marker, color=look.color, markersize=4)
    style_axes(ax, "State", "Estimate, with state 0 pinned to 1")
    add_legend(figure, looks)
    return figure


def with_and_without_oracle(results: Results, name: str) -> Figure:
    """Figure 9."""
    task = results.tasks[name]
    raster = Raster(task.layout, task.states)
    figure = new_figure(10.8, 5.6)
    grid = figure.subplots(2, 3)
    for (chart, *fields), plain in zip(grid, ("mc", "td"), strict=True):
        labels = (plain, f"{plain}-oracle-embedding")
        draw_curves(chart, _by_length(results, name, labels), LOOKS)
        use_log_scale(chart, "y")
        style_axes(chart, "Steps in an episode", "MSVE")
        _mark_lengths(chart, results.lengths)
        for ax, label in zip(fields, labels, strict=True):
            mean = results.predictions(label, name).mean(axis=0)
            image = draw_field(ax, task.layout, raster, mean, vmin=0, vmax=task.values.max())
            set_title(ax, NAMES[label])
    figure.colorbar(image, ax=grid[:, 1:], label="value", shrink=0.7, extend="both")
    add_legend(figure, {NAMES[label]: LOOKS[NAMES[label]] for label in FIGURE_9})
    return figure


def error_by_length(results: Results) -> Figure:
    """Figure 11."""
    panels = {name: _by_length(results, name, FIGURE_11) for name in ALL_MAPS}
    figure = curves_figure(
        panels, xlabel="Steps in an episode", ylabel="MSVE", log_y=True, looks=LOOKS
    )
    for ax in figure.axes:
        _mark_lengths(ax, results.lengths)
    return figure


def leakage_by_discount(results: Results) -> Figure:
    def profile(name: str, gamma: float) -> Curve:
        depths, shares = results.leakage_profiles("td", name, gamma=gamma)
        return Curve(depths, *bootstrap_band(shares))

    panels = {
        name: {f"TD, γ = {g:g}": profile(name, g) for g in results.gammas} for name in ALL_MAPS
    }
    return curves_figure(panels, xlabel="Distance from the wall", ylabel="Share of the jump")


def _by_length(results: Results, name: str, labels: Iterable[str]) -> dict[str, Curve]:
    return {
        NAMES[label]: _band(
            results.lengths, [results.score(label, name, length=n) for n in results.lengths]
        )
        for label in labels
    }


def _band(x: Sequence[float], msves: Iterable[Floats]) -> Curve:
    return Curve(x, *bootstrap_band(np.column_stack(list(msves)), nonnegative=True))


def _mark_lengths(ax: Axes, lengths: list[int]) -> None:
    use_log_scale(ax, "x")
    ax.set_xticks(lengths)
    ax.tick_params(axis="x", which="minor", bottom=False)
