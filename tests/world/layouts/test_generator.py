import json
from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gym_walls.world.layouts.generator import generate_layout
from gym_walls.world.layouts.maps import SUITE, resolve_layout

RECIPES = json.loads((Path(__file__).parent / "suite_recipes.json").read_text())


def zones_reached(layout):
    """Which zones a chain of moves along the axes, each judged by shapely, joins to a start.

    The moves run between the nodes of a lattice, so they fall into separate sub-lattices.
    """
    per_step = 3
    x0, y0, x1, y1 = layout.bounds
    spacing = layout.step_length / per_step
    nodes = np.stack(
        np.meshgrid(np.arange(x0, x1, spacing), np.arange(y0, y1, spacing), indexing="ij"), -1
    )
    ids = np.arange(nodes.size // 2).reshape(nodes.shape[:2])
    points = nodes.reshape(-1, 2) + 0.37 * spacing
    froms = np.concatenate([ids[:-per_step].ravel(), ids[:, :-per_step].ravel()])
    tos = np.concatenate([ids[per_step:].ravel(), ids[:, per_step:].ravel()])
    moves = shapely.linestrings(np.stack([points[froms], points[tos]], axis=1))
    clear = np.ones(len(moves), dtype=bool)
    clear[shapely.STRtree(moves).query([layout.arena.boundary, *layout.walls], "intersects")[1]] = 0
    graph = coo_array((np.ones(clear.sum()), (froms[clear], tos[clear])), shape=(ids.size,) * 2)
    _, component = connected_components(graph, directed=False)
    started = np.isin(component, component[shapely.contains_xy(layout.start_region, *points.T)])
    return [
        (started & (np.linalg.norm(points - zone.center, axis=1) <= zone.radius)).any()
        for zone in layout.zones
    ]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 10**6),
    rooms=st.integers(2, 7),
    door_width=st.sampled_from([30, 50]),
    wall_thickness=st.sampled_from([0, 0.2, 4, 10]),
    slant=st.sampled_from([0, 20, 45]),
    sealed_rooms=st.integers(0, 1),
    pillars=st.integers(0, 1),
    cut_corners=st.integers(0, 4),
    scale=st.sampled_from([0.013, 1, 70]),
)
def test_rooms_are_joined_or_sealed_as_asked_and_zones_are_reached(**settings):
    layout = generate_layout(**settings, size=(480, 360), negative_zones=1, start_in_one_room=True)
    assert len(shapely.get_parts(layout.free_space)) == 1 + settings["sealed_rooms"]
    assert len(layout.arena.interiors) == settings["pillars"]
    assert len(layout.arena.exterior.coords) == 5 + settings["cut_corners"]
    assert [zone.reward for zone in layout.zones] == [30, 30, -30]
    for zone in layout.zones:
        assert layout.free_space.contains(shapely.Point(zone.center).buffer(zone.radius))
    assert all(zones_reached(layout))


@pytest.mark.parametrize("thickness", [0, 4])
@pytest.mark.parametrize("loops", [0, 1, 3])
def test_each_loop_leaves_one_island_of_wall_so_no_junction_has_a_crack(loops, thickness):
    for seed in range(5):
        layout = generate_layout(
            seed, rooms=8, loops=loops, slant=30, wall_thickness=thickness, size=(600, 450)
        )
        assert len(layout.free_space.interiors) == loops


def test_door_width_thickness_and_slant_are_what_was_asked():
    for seed in range(5):
        line = generate_layout(seed, rooms=2, door_width=37, wall_thickness=0, slant=30)
        first, second = line.walls
        assert first.distance(second) == pytest.approx(37, abs=0.02)
        dx, dy = np.abs(np.subtract(*max(line.walls, key=shapely.length).coords))
        assert 5 < np.degrees(np.arctan(min(dx, dy) / max(dx, dy))) <= 30.01

        thick = generate_layout(seed, rooms=2, door_width=37, wall_thickness=6)
        assert sum(wall.area for wall in thick.walls) / 6 + 37 in (
            pytest.approx(300),
            pytest.approx(400),
        )


def test_scale_and_origin_move_the_same_layout():
    plain = generate_layout(3, slant=20, pillars=1)
    moved = generate_layout(3, slant=20, pillars=1, scale=0.01, origin=(-2, 5))
    assert moved.step_length == pytest.approx(0.2)
    np.testing.assert_allclose(moved.segments, plain.segments / 100 + [-2, 5] * 2, atol=2e-4)
    np.testing.assert_allclose(
        moved.zones[0].center, np.divide(plain.zones[0].center, 100) + np.array([-2, 5]), atol=2e-4
    )


def test_the_seed_alone_decides():
    assert generate_layout(1) == generate_layout(1) != generate_layout(2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rooms": 0}, "rooms must be"),
        ({"rooms": 2.5}, "rooms must be a whole number"),
        ({"rooms": 1001}, "rooms must be between 1 and 1000"),
        ({"rooms": 200}, "lower rooms, or raise size"),
        ({"door_width": 500}, "lower door_width"),
        ({"door_width": float("nan")}, "door_width must be a finite number"),
        ({"rooms": 2, "loops": 1}, "lower loops"),
        ({"zones": 200}, "lower zones"),
        ({"zone_radius": 200}, "lower zone_radius"),
        ({"pillars": 100}, "lower pillars"),
        ({"slant": 60}, "slant must be between 0 and 45"),
        ({"wall_thickness": -1}, "wall_thickness"),
        ({"sealed_rooms": 4}, "sealed_rooms must be between 0 and 3"),
        ({"size": 400}, "size must be a pair"),
    ],
)
def test_impossible_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        generate_layout(0, **settings)


@pytest.mark.parametrize("name", SUITE)
def test_the_suite_is_what_its_recipes_generate(name):
    stored, generated = resolve_layout(name), generate_layout(**RECIPES[name])
    tolerance = stored.step_length / 500
    assert stored.zones == generated.zones
    assert stored.step_length == generated.step_length
    for part in ("free_space", "start_region"):
        outlines = (getattr(layout, part).boundary for layout in (stored, generated))
        assert shapely.hausdorff_distance(*outlines) <= tolerance


@pytest.mark.parametrize("name", SUITE)
def test_the_suite_is_comparable_to_the_three_maps(name):
    layout = resolve_layout(name)
    assert 250 < layout.free_space.area / layout.step_length**2 < 360
    assert not layout.terminates
    assert all(zones_reached(layout))
