"""Writes tracking.md and its plots from the results."""

from pathlib import Path

from gym_walls.runner.settings import FIRST_TUNING_SEED
from gym_walls.study.statistics import Interval

from ..pages import render, write_page
from . import figures, findings, go_engine, ring, walls
from .experiments import Plan, Results


def publish(plan: Plan, results: Results, folder: Path) -> Path:
    """Write ``folder``/tracking.md, with its plots in ``folder``/images, and return its path."""
    games, maps = findings.go_findings(results.games), findings.wall_findings(results.walls)
    text = render(
        "tracking/page.md.jinja",
        rate=_rate,
        plan=plan,
        ring=ring,
        walls=walls,
        verdicts=findings,
        max_moves=go_engine.MAX_MOVES,
        first_tuning_seed=FIRST_TUNING_SEED,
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
