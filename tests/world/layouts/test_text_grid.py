from contextlib import suppress

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage

from gym_walls import Layout, Zone

ROWS = ["#######", "#S..#G#", "#.#.#.#", "#.#..X#", "#######"]
TEXT = "\n".join(ROWS)
fuzz = settings(max_examples=100, derandomize=True, deadline=None)


def test_the_stored_maze(stored):
    layout = Layout.from_grid(stored / "maze.txt")
    assert layout.bounds == (0, 0, 280, 200)
    assert layout.step_length == 20
    assert layout.zones == (Zone((220, 140), 10, 30), Zone((220, 60), 10, -30))
    assert layout.start_region.equals(shapely.box(40, 120, 80, 160))
    assert layout.free_space.area == 11 * 40**2
    assert len(layout.segments) == 4 + 4 + 12  # the arena, and the walls' outer and inner outline


@pytest.mark.parametrize(
    "grid",
    [
        ROWS,
        "\n\n" + "".join(f"    {row}  \r\n" for row in ROWS) + "  ",
        TEXT.replace(".", " "),
        TEXT.lower(),
        "\\".join(ROWS).replace(".", "O"),
        "\\\\\n".join(ROWS),
        "WGWGWGWGWGWGWG\nWGVV  __WGGGWG\nWG  WGFBWG  WG\nWG  WG    VRWG\nWGWGWGWGWGWGWG",
        "\n".join(" ".join(row) for row in ROWS),
        "\n".join(",".join(row) for row in ROWS).replace("#", "1").replace(".", "0"),
        [[{"#": 1, ".": 0, "S": "r", "G": "g"}.get(cell, cell) for cell in row] for row in ROWS],
    ],
)
def test_other_spellings_are_the_same_maze(grid):
    assert Layout.from_grid(grid) == Layout.from_grid(TEXT)


def test_pointmaze_cells_and_options():
    layout = Layout.from_grid(
        [[1, 1, 1, 1], ["c", 0, "t", "g"]],
        cell_size=1,
        step_length=0.3,
        zone_radius=0.45,
        rewards={"t": -2, "g": 1},
        terminal="g",
    )
    assert layout.zones == (
        Zone((0.5, 0.5), 0.45, 1, terminal=True),
        Zone((2.5, 0.5), 0.45, -2),
        Zone((3.5, 0.5), 0.45, 1, terminal=True),
    )
    assert layout.start.equals(shapely.box(0, 0, 1, 1))
    assert layout.step_length == 0.3


def test_a_symbol_of_the_users_own_keeps_its_meaning():
    zones = Layout.from_grid("WGWC\n..\\.", rewards={"w": 1, "\\": 2, "c": 3, "g": 4}).zones
    assert [zone.reward for zone in zones] == [1, 4, 1, 3, 2]


@fuzz
@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9)), st.floats(0.01, 99))
def test_walls_are_the_wall_cells_and_corners_do_not_leak(walls, size):
    walls[0, 0] = False
    layout = Layout.from_grid(walls, cell_size=size)
    rows, columns = np.indices(walls.shape)
    free = shapely.contains_xy(layout.free_space, (columns + 0.5) * size, (rows[::-1] + 0.5) * size)
    np.testing.assert_array_equal(free, ~walls)
    assert len(shapely.get_parts(layout.free_space)) == ndimage.label(~walls)[1]


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        ("###\n#.\n###", {}, "row 2 of the grid has 2 cells and row 1 has 3"),
        ("###\n#?#", {}, r"unknown symbol '\?' in row 2, column 2"),
        ([[0, 2]], {}, "unknown symbol '2'"),
        ([0, 1], {}, "list of rows"),
        ("S G", {}, "spacing or floor"),
        ("maze.txt", {}, "Path"),
        ("", {}, "1 to 100,000 cells"),
        pytest.param(["." * 400] * 400, {}, "1 to 100,000 cells", id="huge"),
        pytest.param(["#." * 150, ".#" * 150] * 150, {}, "100,000 segments", id="intricate"),
        ("##", {}, "no free start"),
        (TEXT, {"cell_size": 0}, "cell_size must be positive"),
        (TEXT, {"terminal": "Q"}, "terminal: 'Q'"),
        (TEXT, {"rewards": {"#": 1}}, "rewards: '#'"),
        (TEXT, {"rewards": {"r": 1}}, "rewards: 'R' already means"),
        (TEXT, {"rewards": {"g": 1, "G": 2}}, "given twice"),
        ("WGWGWG\nWGLYWG", {}, "Minigrid cell 'LY'"),
    ],
)
def test_faults_are_named(grid, options, message):
    with pytest.raises(ValueError, match=message):
        Layout.from_grid(grid, **options)


@fuzz
@given(st.text("#.SGX 01,\t\r\né", max_size=12))
def test_any_text_is_read_or_refused(text):
    with suppress(ValueError):
        assert len(Layout.from_grid(text).zones) == text.count("G") + text.count("X")
