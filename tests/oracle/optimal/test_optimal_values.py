"""Optimal values against closed forms, bounds, plain shapely and the env itself."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest
import shapely
from scipy.sparse.csgraph import shortest_path

from gym_walls import GoalSeeking, Layout, Task, Zone, generate_layout
from gym_walls.oracle.optimal.exact_values import ExactValues, beam_search
from gym_walls.oracle.optimal.noisy_values import rollouts
from gym_walls.oracle.visits import spread_over

GAMMA = 0.95
ROOM = shapely.box(0, 0, 160, 120)
CENTRE = (80, 60)
MIXED = Layout(
    ROOM,
    [shapely.LineString([(70, 0), (76, 85)]), shapely.box(110, 60, 160, 64)],
    [
        Zone((125, 30), 9, 30),
        Zone((105, 35), 18, -8),
        Zone((30, 30), 8, 250, terminal=True),
        Zone((75, 105), 7, -50, terminal=True),
    ],
)
ANGLES = np.radians(np.arange(360))
MOVES = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])


def room(*zones):
    return Layout(ROOM, zones=zones)


def live_states(task, count):
    states = spread_over(task.layout, task.layout.free_space, count)
    return states[~task.world.dynamics.payoff(states)[1]]


def share_within(values, expected, tolerance=2e-3):
    return np.mean(np.abs(values - expected) <= tolerance * np.abs(expected) + 1e-6)


def plain_step(layout, state):
    """Every heading's (360, 2) ends, (360,) rewards and terminations, by shapely alone."""
    ends = (state + layout.step_length * MOVES).astype(np.float32).astype(float)
    lines = shapely.linestrings(np.stack([np.tile(state, (360, 1)), ends], axis=1))
    barriers = shapely.union_all([layout.arena.boundary, *layout.walls])
    ends[shapely.intersects(lines, barriers)] = state
    inside = np.array([np.hypot(*(ends - z.center).T) <= z.radius for z in layout.zones])
    rewards = [zone.reward for zone in layout.zones] @ inside
    return ends, rewards, inside[[zone.terminal for zone in layout.zones]].any(axis=0)


def env_returns(task, states, steps):
    env = gymnasium.make_vec("Walls-v0", len(states), layout=task.layout, **task.world.options)
    positions, _ = env.reset(seed=0, options={"start": states})
    policy, returns, weights = task.optimal_policy(), np.zeros(len(states)), np.ones(len(states))
    for _ in range(steps):
        positions, rewards, terminated, _, _ = env.step(policy(positions).argmax(axis=1))
        returns += weights * rewards
        weights *= task.gamma * ~terminated
    return returns


@pytest.mark.parametrize(
    ("zone", "on_arrival"),
    [
        (Zone(CENTRE, 6, 30, terminal=True), 30),
        (Zone(CENTRE, 0.4, 30), 30 / (1 - GAMMA**2)),  # paid at every other step
        (Zone(CENTRE, 10, 30), 30 / (1 - GAMMA**2)),
        (Zone(CENTRE, 10.5, 30), 30 / (1 - GAMMA)),  # at every step, across its rim
        (Zone((80, 12), 6, 30), 30 / (1 - GAMMA)),  # at every step, against the wall
    ],
)
def test_an_open_room_has_a_closed_form(zone, on_arrival):
    task = Task(room(zone), GAMMA)
    states = live_states(task, 1_000)
    distances = np.hypot(*(states - zone.center).T)
    steps = np.where(distances < 20 - zone.radius, 2, np.ceil((distances - zone.radius) / 20))
    expected = GAMMA ** (np.maximum(steps, 1) - 1) * on_arrival
    # From close by, a step can land in the wide zone's middle, or bump from inside the other.
    known = distances > (30 if on_arrival == 30 / (1 - GAMMA) else 0)
    values = task.optimal_value(states)
    assert share_within(values[known], expected[known]) >= 0.99
    assert (values[known] <= expected[known] + 1e-6).all()


def test_a_state_on_the_edge_of_a_zone_one_step_wide_is_paid_at_every_step():
    task = Task(room(Zone(CENTRE, 10, 30)), GAMMA)
    values = task.optimal_value([[70, 60], [70.001, 60]])
    assert values == pytest.approx([30 / (1 - GAMMA), GAMMA * 30 / (1 - GAMMA**2)])


def test_a_cost_for_every_step_gives_the_shortest_path():
    task = Task(room(Zone(CENTRE, 200, -1), Zone((140, 20), 6, 0, terminal=True)), GAMMA)
    states = live_states(task, 500)
    distances = np.hypot(*(states - (140, 20)).T)
    steps = np.where(distances < 14, 2, np.ceil((distances - 6) / 20))
    assert share_within(task.optimal_value(states), -(1 - GAMMA**steps) / (1 - GAMMA)) >= 0.99


def test_shortest_paths_bound_the_values_around_a_wall():
    wall, goal = shapely.box(78, -5, 82, 90), Zone((130, 20), 8, 1, terminal=True)
    task = Task(Layout(ROOM, [wall], [goal]), GAMMA)
    states = live_states(task, 300)
    points = np.vstack([goal.center, [[78, 90], [82, 90]], states])
    pairs = np.stack(np.broadcast_arrays(points[:, None], points[None]), axis=2)
    lines = shapely.linestrings(pairs.reshape(-1, 2, 2)).reshape(len(points), -1)
    lengths = np.where(shapely.intersects(lines, wall.buffer(-1e-6)), 0, shapely.length(lines))
    fewest = np.maximum(np.ceil((shortest_path(lengths, indices=0)[3:] - 8) / 20), 1)
    steps = np.rint(np.log(task.optimal_value(states)) / np.log(GAMMA)) + 1
    assert ((fewest <= steps) & (steps <= fewest + 1)).all()
    assert np.mean(steps == fewest) > 0.8  # a step cannot bend around a corner


@pytest.mark.parametrize("noise", [0, 25])
def test_bellmans_optimality_equation_holds_in_plain_shapely(noise):
    task = Task(MIXED, GAMMA, heading_noise=noise)
    states = live_states(task, 24)
    offsets = (np.arange(360) - np.arange(360)[:, None] + 179) % 360 - 179
    taken = np.exp(-(offsets**2) / (2 * noise**2)) if noise else np.eye(360)
    q = np.empty((len(states), 360))
    for row, state in enumerate(states):
        ends, rewards, ended = plain_step(MIXED, state.astype(float))
        q[row] = taken @ (rewards + GAMMA * ~ended * task.optimal_value(ends)) / taken.sum(axis=1)
    values = task.optimal_value(states)
    assert task.optimal_q_values(states[:3]) == pytest.approx(q[:3])
    if noise:
        assert np.sqrt(np.mean((q.max(axis=1) - values) ** 2)) < 2e-3 * np.ptp(values)
        assert 0 < task.optimal_error < 2e-3 * np.ptp(task.optimal_value(live_states(task, 500)))
    else:
        assert share_within(q.max(axis=1), values, 1e-9) >= 0.9


def test_its_policy_earns_its_value_in_the_env():
    task = Task(MIXED, GAMMA)
    states = live_states(task, 200)
    assert env_returns(task, states, 250) == pytest.approx(task.optimal_value(states), abs=0.01)


@pytest.mark.parametrize("noise", [3, 25])
def test_its_policy_earns_its_value_in_a_noisy_env(noise):
    task = Task(MIXED, GAMMA, heading_noise=noise)
    states = live_states(task, 6)
    returns = env_returns(task, states.repeat(100, axis=0), 170).reshape(len(states), -1)
    values = task.optimal_value(states)
    # A hundred episodes can miss a rare fall into the pit, and then understate their own error.
    allowed = 4 * returns.std(axis=1) / 10 + 5e-3 * np.ptp(values)
    assert (np.abs(returns.mean(axis=1) - values) < allowed).all()
    assert values.mean() <= Task(MIXED, GAMMA).optimal_value(states).mean() + allowed.mean()
    assert task.optimal_value(states[:2]) == pytest.approx(values[:2], rel=1e-9)


def test_on_a_random_layout_nothing_earns_more():
    rng = np.random.default_rng(2)
    base = generate_layout(2, rooms=2, size=(200, 150), slant=17, wall_thickness=2, zones=1)
    centres = rng.permutation(spread_over(base, base.free_space, 64))[:3]
    extra = [
        Zone(tuple(centre), rng.uniform(2, 25), rng.uniform(-30, 30), terminal=index == 0)
        for index, centre in enumerate(centres.tolist())
    ]
    task = Task(Layout(base.arena, base.walls, [*base.zones, *extra]), rng.uniform(0.8, 0.95))
    states = live_states(task, 100)
    values = task.optimal_value(states)
    assert env_returns(task, states, 200) == pytest.approx(values, abs=0.05)
    assert task.optimal_error < 0.01 * np.ptp(values)
    for zone in task.layout.zones:
        rival = Task(task.layout, task.gamma, GoalSeeking(zone.center, 0))
        assert np.mean(rival.rollout_value(states, 2).values > values + 0.05) <= 0.01


def test_a_search_seldom_finds_a_shorter_way_around_walls():
    task = Task(MIXED, GAMMA)
    states = live_states(task, 1_000)
    values, estimate = task.optimal_value(states), task._optimum.estimates[-1]
    searched = [beam_search(estimate, *pair) for pair in zip(states, values, strict=True)]
    assert share_within(values, searched) >= 0.99


def test_noisy_values_are_unbiased_where_the_policy_bumps_into_a_wall():
    task = Task(
        Layout(shapely.box(0, 0, 100, 80), zones=[Zone((50, 21), 10, 30)]), heading_noise=20
    )
    states = live_states(task, 512)
    whole = rollouts(task._optimum.estimates[-1], states, range(8)).values
    assert task.optimal_value(states).mean() == pytest.approx(whole.mean(), abs=0.3)


def test_the_measured_error_sees_a_wrong_policy():
    """A policy that is greedy on a wrong solution earns exactly the value that it claims."""
    task = Task(MIXED, GAMMA)
    states = live_states(task, 8)
    estimate = task._optimum.estimates[0]
    wrong = ExactValues(estimate._replace(values=np.minimum(estimate.values, 150)))
    actual = np.sqrt(np.mean((wrong(states) - task.optimal_value(states)) ** 2))
    assert actual > 10
    assert wrong.error(states) == pytest.approx(actual, rel=0.5)


def test_the_measured_error_sees_biased_values_with_noise():
    task = Task(MIXED, GAMMA, heading_noise=25)
    states, wrong = live_states(task, 16), copy.copy(task._optimum._values)
    wrong._correction = wrong._estimate._replace(values=0.02 * wrong._estimate.values)
    actual = np.sqrt(np.mean((wrong(states) - task.optimal_value(states)) ** 2))
    assert actual > 1
    assert wrong.error(states) == pytest.approx(actual, rel=0.3)


def test_regret_compares_returns_from_the_starts():
    layout = Layout(ROOM, zones=[Zone(CENTRE, 10, 30)], start=shapely.Point(15, 61))
    task = Task(layout, GAMMA, GoalSeeking((0, 61), 0))
    assert task.expected_return == 0
    assert task.regret == pytest.approx(GAMMA**2 * 30 / (1 - GAMMA**2))
    assert Task(layout, GAMMA, task.optimal_policy()).regret == pytest.approx(0, abs=1e-3)


def test_the_uniform_policys_expected_return_is_the_rooms_mean_reward():
    task = Task(room(Zone(CENTRE, 10, 30)), GAMMA)
    exact = 30 * np.pi * 100 / ROOM.area / (1 - GAMMA)
    assert task.expected_return == pytest.approx(exact, rel=3e-3)


def test_tasks_and_pickles_share_one_solution():
    policy = Task(MIXED, GAMMA).optimal_policy()
    other = Task(MIXED, GAMMA, GoalSeeking(CENTRE), reward_noise=5, observation="rays")
    assert other.optimal_policy().optimum is policy.optimum
    assert pickle.loads(pickle.dumps(policy)).optimum is policy.optimum
    assert Task(MIXED, 0.9).optimal_policy() != policy
    assert Task(MIXED, GAMMA, heading_noise=1).optimal_policy() != policy


def test_bad_input_is_refused():
    task = Task(MIXED, GAMMA)
    assert task.optimal_value([[30, 30]]) == [0]  # in a terminal zone
    with pytest.raises(ValueError, match="in a wall"):
        task.optimal_value([[120, 62]])
    with pytest.raises(ValueError, match="not finite"):
        task.optimal_policy()(np.array([[np.nan, 1]]))
    with pytest.raises(ValueError, match="past the oracle's limit"):
        Task(Layout(shapely.box(0, 0, 4_000, 4_000), zones=[Zone(CENTRE, 10, 1)])).optimal_policy()
