from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
import shapely

from gym_walls import Layout, Zone, generate_layout
from gym_walls.world.dynamics import dynamics_of
from gym_walls.world.starts import starts_of


def touches_anything(layout, shapes):
    return np.any(
        [shapely.intersects(shapes, b) for b in (layout.arena.boundary, *layout.walls)], 0
    )


def free_by_shapely(layout, states):
    points = shapely.points(states.astype(float))
    return shapely.contains(layout.arena, points) & ~touches_anything(layout, points)


def step_by_shapely(layout, states, actions):
    angles = np.deg2rad(actions)
    moves = layout.step_length * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    landings = (states.astype(float) + moves).astype(np.float32)
    lines = shapely.linestrings(np.stack([states, landings], axis=1).astype(float))
    ends = np.where(touches_anything(layout, lines)[:, None], states, landings)
    inside = [((ends.astype(float) - z.center) ** 2).sum(1) <= z.radius**2 for z in layout.zones]
    rewards = sum(z.reward * held for z, held in zip(layout.zones, inside, strict=True))
    ended = np.any([z.terminal & held for z, held in zip(layout.zones, inside, strict=True)], 0)
    return ends, rewards, ended


def hard_moves(layout, rng, count):
    """Random moves, moves on a lattice, and moves aimed at corners or ending on edges."""
    step, bounds = layout.step_length, np.array(layout.bounds)
    anywhere = rng.uniform(bounds[:2], bounds[2:], (count, 2))
    actions = rng.integers(360, size=count)
    directions = np.stack([np.cos(np.deg2rad(actions)), np.sin(np.deg2rad(actions))], axis=1)
    edges = rng.choice(layout.segments, count)
    on_edges = edges[:, :2] + rng.random((count, 1)) * (edges[:, 2:] - edges[:, :2])
    right_angles = 45 * rng.integers(8, size=count)
    cases = [
        (anywhere, actions),
        (np.round(anywhere / step * 10) * step / 10, right_angles),
        (edges[:, :2] + rng.integers(-4, 5, (count, 2)) * step / 4, right_angles),
        (edges[:, :2] - step * rng.random((count, 1)) * directions, actions),
        (edges[:, 2:] - step * directions, actions),
        (on_edges - step * directions, actions),
        (on_edges + 1e-6 * step * rng.normal(size=(count, 2)), actions),
    ]
    states, actions = (np.concatenate(column) for column in zip(*cases, strict=True))
    return states.astype(np.float32), actions


def check_against_shapely(layout, seed, count):
    states, actions = hard_moves(layout, np.random.default_rng(seed), count)
    dynamics = dynamics_of(layout)
    free = free_by_shapely(layout, states)
    np.testing.assert_array_equal(dynamics.is_free(states), free)
    states, actions = states[free], actions[free]
    expected = step_by_shapely(layout, states, actions)
    for got, wanted in zip(dynamics.step(states, actions), expected, strict=True):
        np.testing.assert_array_equal(got, wanted)
    assert free_by_shapely(layout, expected[0]).all()

    env = gymnasium.make("Walls-v0", layout=layout)
    for row in np.flatnonzero(~dynamics.payoff(states)[1])[::20]:
        env.reset(options={"start": states[row]})
        state, reward, terminated, *_ = env.step(actions[row])
        assert (*state, reward, terminated) == (
            *expected[0][row],
            expected[1][row],
            expected[2][row],
        )


def test_every_verdict_is_shapelys(awkward_layout):
    check_against_shapely(awkward_layout, 0, 6000)


@pytest.mark.parametrize("seed", range(6))
def test_every_verdict_is_shapelys_on_generated_layouts(seed):
    options = {"wall_thickness": 4 * (seed % 2), "scale": 10.0 ** (seed - 3), "pillars": 2}
    check_against_shapely(generate_layout(2000 + seed, slant=17, **options), seed, 1000)


@pytest.mark.parametrize(
    ("start", "action", "end"),
    [
        ((50, 178), 90, (50, 178)),  # ends on the wall
        ((50, 177.99), 90, (50, 197.99)),
        ((310, 198), 180, (310, 198)),  # slides along its face
        ((300, 190), 90, (300, 190)),  # grazes its end
        ((300.001, 190), 90, (300.001, 210)),
        ((20, 50), 180, (20, 50)),  # ends on the arena's edge
    ],
)
def test_touching_blocks(start, action, end):
    env = gymnasium.make("WallsSShape-v0")
    env.reset(options={"start": start})
    np.testing.assert_array_equal(env.step(action)[0], np.float32(end))


def test_zones_are_closed_add_up_and_pay_blocked_steps():
    zones = [Zone((10, 50), 5, 30), Zone((15, 50), 1, -4)]
    dynamics = dynamics_of(Layout(shapely.box(0, 0, 100, 100), zones=zones))
    states = np.float32([[35, 50], [35.01, 50], [10, 50]])
    assert dynamics.step(states, np.array([180, 180, 180]))[1].tolist() == [26, -4, 30]


def test_threads_share_one_rule(awkward_layout):
    dynamics = dynamics_of(awkward_layout)
    states, actions = hard_moves(awkward_layout, np.random.default_rng(1), 500)
    free = dynamics.is_free(states)
    expected = step_by_shapely(awkward_layout, states[free], actions[free])[0]

    def work(_):
        return dynamics.step(states[dynamics.is_free(states)], actions[free])[0]

    with ThreadPoolExecutor(4) as pool:
        for ends in pool.map(work, range(8)):
            np.testing.assert_array_equal(ends, expected)


def test_long_crossing_walls_block_as_shapely_says_and_need_no_free_space():
    rng = np.random.default_rng(0)
    walls = shapely.linestrings(rng.uniform(0, 2000, (60, 2, 2)))
    layout = Layout(shapely.box(0, 0, 2000, 2000), walls)
    states = starts_of(layout).sample(4000, rng)
    actions = rng.integers(360, size=len(states))
    dynamics = dynamics_of(layout)
    stayed = (dynamics.step(states, actions)[0] == states).all(axis=1)
    ends = (states + dynamics.moves[actions]).astype(np.float32)
    barriers = shapely.GeometryCollection([*walls, layout.arena.boundary])
    moves = shapely.linestrings(np.stack([states, ends], axis=1))
    np.testing.assert_array_equal(stayed, shapely.intersects(barriers, moves))
    assert "free_space" not in vars(layout)
