import hashlib

import numpy as np
import pytest
import shapely
import torch

from gym_walls import Layout, Task, Zone, generate_layout
from gym_walls.world.world import World


def positions_in(layout, count):
    """Free positions anywhere, and others a hair from the walls, their ends and their corners."""
    rng = np.random.default_rng(0)
    a, b = np.split(rng.choice(layout.segments, count), 2, axis=1)
    near = a + (b - a) * rng.uniform(-1, 1, (count, 1)).clip(0)
    near += rng.normal(0, layout.step_length / 1000, (count, 2))
    anywhere = rng.uniform(layout.bounds[:2], layout.bounds[2:], (count, 2))
    points = np.float32(np.vstack([near, anywhere]))
    return points[World(layout).dynamics.is_free(points)]


def assert_rays_are_shapelys(layout, positions, count):
    angles = 2 * np.pi * np.arange(count) / count
    offsets = 2 * layout.arena.length * np.stack([np.cos(angles), np.sin(angles)], 1).round(12)
    starts = np.repeat(np.float64(positions), count, axis=0)
    rays = shapely.linestrings(np.stack([starts, starts + np.resize(offsets, starts.shape)], 1))
    barriers = np.array([layout.arena.boundary, *layout.wall_parts])
    ray, barrier = shapely.STRtree(barriers).query(rays, "intersects")
    hits = shapely.intersection(rays[ray], barriers[barrier])
    expected = np.full(len(rays), np.inf)
    np.minimum.at(expected, ray, shapely.distance(shapely.points(starts[ray]), hits))
    got = Task(layout, observation="rays", observation_size=count).observe(positions)
    np.testing.assert_allclose(got.ravel(), expected, rtol=1e-6, atol=1e-9)


def test_rays_equal_shapelys(awkward_layout):
    assert_rays_are_shapelys(awkward_layout, positions_in(awkward_layout, 100), 16)


def test_rays_equal_shapelys_among_many_segments():
    maze = generate_layout(1000, rooms=30, size=(700, 600), door_width=30, slant=20, pillars=5)
    assert_rays_are_shapelys(maze, positions_in(maze, 60), 7)


def test_rays_meet_points_corners_and_the_ends_of_thin_walls():
    walls = [
        shapely.LineString([(30, 20), (60, 20)]),
        shapely.Point(10, 40),
        shapely.box(50, 50, 60, 60),
    ]
    layout = Layout(shapely.box(0, 0, 80, 80), walls)
    seen = Task(layout, observation="rays", observation_size=8).observe([[10, 20], [40, 60]])
    np.testing.assert_allclose(seen[0, [0, 2]], 20)
    np.testing.assert_allclose(seen[1, [0, 7]], [10, 200**0.5])


def test_the_position_is_read_from_a_picture_to_a_fiftieth_of_a_pixel(awkward_layout):
    positions = positions_in(awkward_layout, 1000)
    pictures = Task(awkward_layout, observation="pixels").observe(positions)
    assert (pictures.shape[1:], pictures.dtype) == ((36, 36, 1), np.uint8)
    spots = pictures[..., 0] - pictures[..., 0].min(axis=0)
    centroids = np.stack([spots.sum(axis) @ np.arange(-17.5, 18) for axis in (1, 2)], axis=1)
    centroids /= spots.sum(axis=(1, 2))[:, None]
    low, high = np.reshape(awkward_layout.bounds, (2, 2))
    expected = (positions - (low + high) / 2) * (32, -32) / (high - low).max()
    assert np.abs(centroids - expected).max() < 0.02


def test_a_picture_shows_thin_walls_and_both_kinds_of_zone_with_y_up():
    zones = [Zone((50, 280), 20, 1), Zone((250, 280), 20, -1)]
    layout = Layout(shapely.box(0, 0, 320, 320), [shapely.LineString([(0, 95), (99, 95)])], zones)
    picture = Task(layout, observation="pixels").observe([[205, 55]])[0, ..., 0]
    levels = picture[[18, 6, 6, 24, 0, 28], [18, 7, 27, 5, 0, 22]]
    assert levels.tolist() == [0, 45, 70, 95, 95, 160]


def test_features_give_the_position_back_and_are_smooth(awkward_layout):
    positions = positions_in(awkward_layout, 200)
    sensor = World(awkward_layout, observation="features").sensor
    low, high = np.reshape(awkward_layout.bounds, (2, 2))
    side, features = (high - low).max(), sensor.observe(positions)
    decoded = (low + high) / 2 + side * np.arcsin(features[:, :2]) * 2 / np.pi
    np.testing.assert_allclose(decoded, positions, atol=1e-6 * side)
    left, right = (sensor.observe(np.float32(positions + s * side / 2000)) for s in (-1, 1))
    assert np.abs(left + right - 2 * features).max() < 0.002 and np.abs(features).max() <= 1


@pytest.mark.parametrize(
    ("kind", "digest"),
    [("features", "66adf5be6414"), ("pixels", "fae114e54945"), ("rays", "464eb5de7efb")],
)
def test_observations_keep_their_recorded_bits(kind, digest):
    seen = Task("s-shape-thin", observation=kind).observe(np.linspace((1, 2), (399, 297), 50))
    assert hashlib.sha256(seen.tobytes()).hexdigest()[:12] == digest


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda p: p[:, 0], np.float32([[5], [7]])),
        (
            lambda p: torch.tensor(p, requires_grad=True).double() * 2,
            np.float32([[10, 12], [14, 16]]),
        ),
        (lambda p: torch.from_numpy(p).byte()[:, None], np.uint8([[[5, 6]], [[7, 8]]])),
        (lambda p: np.negative(p, out=p), -np.float32([[5, 6], [7, 8]])),
    ],
)
def test_a_function_may_give_numpy_or_torch_and_cannot_move_the_agent(function, expected):
    positions = np.float32([[5, 6], [7, 8]])
    sensor = World(Task("s-shape").layout, observation=function).sensor
    np.testing.assert_array_equal(sensor.observe(positions), expected, strict=True)
    assert positions[0, 0] == 5 and not sensor.one_to_one


def test_a_large_observation_is_asked_for_in_blocks():
    sizes = []

    def wide(positions):
        sizes.append(len(positions))
        return positions.repeat(25_000, axis=1)

    positions = np.linspace((1, 1), (9, 9), 400, dtype=np.float32)
    seen = Task("s-shape", observation=wide).observe(positions)
    assert (seen[:, [0, -1]] == positions).all() and max(sizes) < 400


@pytest.mark.parametrize(
    ("observation", "size", "message"),
    [
        ("lidar", None, "must be one of"),
        ("position", 3, "applies only to"),
        ("rays", 0, "at least 1"),
        ("pixels", 10**9, "at most 256"),
        (lambda p: p[0], None, "one row for each"),
        (lambda p: {"x": p}, None, "must return an array"),
        (lambda p: p * np.nan, None, "not finite"),
        (lambda p: p @ p.T, None, "first gave"),
        (lambda p: p - p.mean(axis=0), None, "position alone"),
        (lambda p: np.random.default_rng().normal(p), None, "position alone"),
    ],
)
def test_a_bad_observation_is_named(observation, size, message):
    with pytest.raises(ValueError, match=message):
        Task("s-shape", observation=observation, observation_size=size)
