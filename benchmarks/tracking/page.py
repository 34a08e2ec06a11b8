"""Writes tracking.md and its plots from the results."""

from pathlib import Path

import jinja2

from gym_walls.files import replacing
from gym_walls.runner.settings import FIRST_TUNING_SEED
from gym_walls.study.statistics import Interval
from gym_walls.study.tables import interval, number

from . import figures, findings, go_engine, ring, walls
from .experiments import Plan, Results


def write_page(plan: Plan, results: Results, folder: Path) -> Path:
    """Write ``folder``/tracking.md, with its plots in ``folder``/images, and return its path."""
    games, maps = findings.go_findings(results.games), findings.wall_findings(results.walls)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(number=number, spread=_spread, rate=_rate, count="{:,.0f}".format)
    text = environment.get_template("page.md.jinja").render(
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
        "ring": figures.ring_figure(results.sweep),
        "idbd": figures.idbd_figure(results.idbd),
        "go": figures.go_figure(games),
        "walls": figures.walls_figure(maps),
        "step-sizes": figures.step_size_figure(results.walls),
    }
    for name, figure in plots.items():
        with replacing(folder / "images" / f"tracking-{name}.png") as stream:
            figure.savefig(stream, format="png")
    with replacing(page := folder / "tracking.md") as stream:
        stream.write(text.encode())
    return page


def _spread(value: Interval) -> str:
    return f"{number(value.mean)} ({interval(value.low, value.high)})"


def _rate(value: Interval) -> str:
    return f"{value.mean:.0%} ({100 * value.low:.0f} to {100 * value.high:.0f})"
