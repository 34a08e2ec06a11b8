"""Writes tracking.md and its plots from the results."""

from functools import partial
from pathlib import Path

from gym_walls.study.statistics import Interval
from gym_walls_baselines.tracking.ring import STATES

from ..pages import comparison_cell, render, tally, write_page
from . import figures, findings, go_engine, ring, walls
from .experiments import Plan, Results


def publish(plan: Plan, results: Results, folder: Path, quick: bool) -> Path:
    """Write ``folder``/tracking.md, with its plots in ``folder``/images, and return its path."""
    games, maps = findings.go_findings(results.games), findings.wall_findings(results.walls)
    text = render(
        "tracking/page.md.jinja",
        rate=_rate,
        plan=plan,
        ring=ring,
        walls=walls,
        tally=tally,
        comparison_cell=comparison_cell,
        wall_tally=partial(findings.wall_tally, maps),
        states=STATES,
        converged_loss=findings.CONVERGED_LOSS,
        max_moves=go_engine.MAX_MOVES,
        quick=quick,
        sweep=findings.ring_findings(results.sweep),
        idbd=findings.idbd_findings(results.idbd),
        games=games,
        maps=maps,
    )
    plots = {
        "ring": lambda: figures.ring_figure(results.sweep),
        "idbd": lambda: figures.idbd_figure(results.idbd),
        "go": lambda: figures.go_figure(games),
        "walls": lambda: figures.walls_figure(maps),
        "step-sizes": lambda: figures.step_size_figure(results.walls),
    }
    return write_page(folder / "tracking.md", text, plots)


def _rate(value: Interval) -> str:
    return f"{value.mean:.0%} ({100 * value.low:.0f} to {100 * value.high:.0f})"
