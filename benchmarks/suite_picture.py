"""Draws the generated suite with its true values: python -m benchmarks.suite_picture [FILE]"""

import sys

import numpy as np

from gym_walls import SUITE, Task
from gym_walls.oracle.visits import spread_over
from gym_walls.plotting.maps import ERROR_COLORS, draw_field
from gym_walls.plotting.style import new_figure, set_title
from gym_walls.progress import track


def main(path: str = "docs/guide/images/suite.png") -> None:
    figure = new_figure(10, 6.2)
    for index, name in enumerate(track(SUITE, "Solving the suite")):
        task = Task(name)
        states = spread_over(task.layout, task.layout.free_space, 8192)
        values = task.value(states)
        limit = np.abs(values).max()
        ax = figure.add_subplot(3, 4, index + 1)
        draw_field(ax, task.layout, states, values, cmap=ERROR_COLORS, vmin=-limit, vmax=limit)
        set_title(ax, f"{name}, step {task.layout.step_length:g}")
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    main(*sys.argv[1:])
