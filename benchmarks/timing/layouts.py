"""New layouts of any area, and the time to load one of many long walls."""

from gym_walls import Layout, generate_layout

from .findings import Findings
from .measures import whole_process
from .released import RELEASE

WALLS = 1000
CROSSING = """
import gymnasium, numpy as np, shapely
from gym_walls import Layout
gymnasium.make("WallsSShape-v0").reset()  # loads the compiled code
walls = shapely.linestrings(np.random.default_rng({seed}).uniform(0, 2000, ({count}, 2, 2)))
if {thickness}:
    walls = shapely.buffer(walls, {thickness} / 2, cap_style="flat")
"""
LOAD = "gymnasium.make('Walls-v0', layout=Layout(shapely.box(0, 0, 2000, 2000), walls)).reset()"


def new_layout(seed: int, areas: int = 1) -> Layout:
    """A layout with ``areas`` times the paper's area, rooms and zones."""
    size = (400 * areas**0.5, 300 * areas**0.5)
    return generate_layout(seed, rooms=4 * areas, zones=2 * areas, size=size)


def crossing_walls(found: Findings, seed: int) -> None:
    for kind, thickness in (("thin", 0), ("thick", 1)):
        setup = CROSSING.format(seed=seed, count=WALLS, thickness=thickness)
        ours, theirs = (whole_process(LOAD, setup, released=r).code_seconds for r in (False, True))
        found.beside(f"{WALLS:,} long crossing walls, {kind}", ours, RELEASE, theirs, 5)
