import os
from functools import cache
from pathlib import Path

# Test processes run side by side, and windows open nowhere.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(name, "1")
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")

import pytest  # noqa: E402
import shapely  # noqa: E402

from gym_walls import Layout, Task, Zone  # noqa: E402
from gym_walls.world.layouts.maps import resolve_layout  # noqa: E402

AWKWARD_LAYOUTS = {
    "s-shape": lambda: resolve_layout("s-shape"),
    "thin-slanted": lambda: Layout(
        shapely.box(0, 0, 400, 300),
        [
            shapely.LineString([(0, 71.3), (300, 203.9), (310, 100)]),
            shapely.MultiLineString([[(100, 0), (100, 60)], [(120, 40), (200, 40)]]),
            shapely.Point(60, 200),
        ],
        [Zone((210, 150), 10, 30), Zone((200, 140), 25, -5)],
    ),
    "concave-with-holes": lambda: Layout(
        shapely.Polygon(
            [(0, 0), (300, 0), (300, 100), (120, 120), (100, 280), (0, 300)],
            [[(30, 30), (80, 40), (50, 90)]],
        ),
        [shapely.Point(200, 50).buffer(20), shapely.box(-50, 180, 60, 184)],
        [Zone((250, 50), 15, 10, terminal=True), Zone((50, 240), 10, 30)],
    ),
    "offset-and-small": lambda: Layout(
        shapely.box(-30.5, 20, -27.5, 22),
        [shapely.LineString([(-29, 20), (-29.25, 21.5)])],
        [Zone((-28, 21), 0.125, 1)],
        step_length=0.25,
    ),
}


@pytest.fixture(params=AWKWARD_LAYOUTS)
def awkward_layout(request):
    return AWKWARD_LAYOUTS[request.param]()


@pytest.fixture(scope="session")
def solved():
    """Tasks by their arguments, each solved once."""
    return cache(Task)


@pytest.fixture(scope="session")
def stored():
    """The folder of files that every later version must open."""
    return Path(__file__).parent / "stored"


@pytest.fixture(scope="session")
def scratch(tmp_path_factory):
    """A file that each example of a property test overwrites."""
    return tmp_path_factory.mktemp("fuzz") / "input"
