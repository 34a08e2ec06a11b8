import functools

import pytest
import shapely

from gym_walls import Layout, Task, Zone, benchmark


@pytest.fixture(scope="session")
def small_layout():
    wall = shapely.LineString([(0, 40), (70, 40)])
    return Layout(shapely.box(0, 0, 100, 80), [wall], [Zone((30, 20), radius=10, reward=30)])


@pytest.fixture(scope="session")
def small_task(small_layout):
    return Task(small_layout, gamma=0.9, name="small")


@pytest.fixture(scope="session")
def quick(small_task):
    """``benchmark`` on little data, in this process unless told otherwise."""
    sizes = {"seeds": 3, "episodes": 4, "episode_length": 50}
    return functools.partial(benchmark, tasks=small_task, **sizes, workers=0, report=False)
