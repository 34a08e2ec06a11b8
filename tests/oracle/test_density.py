from dataclasses import replace

import numpy as np
import pytest
import shapely

from gym_walls import Drift, GoalSeeking, Layout, Task, Zone
from gym_walls.oracle import operator
from gym_walls.oracle.visits import spread_over

BINS = np.linspace(0, 140, 8), np.linspace(0, 100, 6)
BEHAVIOR = Drift(180, 0.4)


def spread(task, count=8_192):
    """States all over free space, and the area that each stands for."""
    states = spread_over(task.layout, task.layout.free_space, count)
    return states, task.layout.free_space.area / len(states)


def binned(states, weights):
    return np.histogram2d(*states.T, BINS, weights=weights)[0]


def test_occupancy_matches_plain_rollouts_and_gives_back_the_return(noisy_task):
    task, episodes = noisy_task, 8_000
    data, (states, area) = task.collect(episodes, 70), spread(task)
    discounts, occupancy = task.gamma**data.timesteps, task.occupancy(states)
    expected = binned(data.states, (1 - task.gamma) * discounts / episodes)
    assert np.abs(binned(states, area * occupancy) - expected).sum() < 0.025
    assert area * occupancy.sum() == pytest.approx(expected.sum(), abs=0.004)
    assert expected.sum() < 0.95  # so termination has a part in it

    _, rewards, _ = task.world.dynamics.step_all(states)
    paid = np.sum(task.world.heading_policy(task.policy)(states) * rewards, axis=1)
    assert area * occupancy @ paid / (1 - task.gamma) == pytest.approx(
        task.expected_return, abs=0.02
    )
    returns = np.bincount(data.episode_ids, discounts * data.rewards)
    assert task.expected_return == pytest.approx(returns.mean(), abs=4 * returns.std() / 89)
    assert 0 < task.expected_return_error < 0.02
    assert 0 < task.occupancy_error < 0.005 * np.ptp(occupancy)
    assert task.occupancy([[118, 62]]) == 0


@pytest.mark.parametrize("length", [2, 300])
def test_the_ratio_turns_the_datas_states_into_the_occupancy(noisy_task, length, monkeypatch):
    monkeypatch.setattr("gym_walls.oracle.density.MESH_GAP", 0.1)  # finer meshes are slow
    task, behavior = noisy_task, BEHAVIOR
    data = task.collect(max(30_000 // length, 600), length, 0, behavior)
    states, area = spread(task, 4_096)
    density = task._truths.ratio(behavior, length).data.at(states)
    expected = binned(data.states, np.full(len(data), 1 / len(data)))
    assert np.abs(binned(states, area * density) - expected).sum() < 0.05
    if length == 300:
        seen = data.states[::41]
        weighted = task.occupancy_ratio(seen, behavior, length) * seen[:, 0]
        assert weighted.mean() == pytest.approx(area * task.occupancy(states) @ states[:, 0], 0.1)


def test_the_ratio_is_infinite_where_only_the_target_goes(noisy_task, monkeypatch):
    monkeypatch.setattr("gym_walls.evaluation.truths.STATES", 256)
    assert noisy_task.occupancy_ratio([[120, 80]], BEHAVIOR, 2) == np.inf
    assert noisy_task.occupancy_ratio([[118, 62]], BEHAVIOR, 2) == 0
    with pytest.raises(ValueError, match="too rarely in 2 steps"):
        noisy_task.scorer("discounted", quantity="ratio", behavior=BEHAVIOR, episode_length=2)


def test_a_deterministic_walk_has_its_closed_form():
    """The strip of starts moves on by whole steps, until the far wall stops it."""
    start = shapely.box(3, 0, 14, 40)
    layout = Layout(arena=shapely.box(0, 0, 100, 40), zones=[Zone((50, 20), 5, 1)], start=start)
    task = Task(layout, 0.8, GoalSeeking((1e9, 20), 0))
    states, _ = spread(task, 512)
    steps, offsets = np.divmod(states[:, 0], 20)
    shares = np.where(steps == 4, 0.8**4, 0.2 * 0.8**steps)
    exact = shares * ((offsets > 3) & (offsets < 14)) / start.area
    assert task.occupancy(states) == pytest.approx(exact, abs=1e-9)
    assert task.occupancy_error < 1e-9


@pytest.mark.parametrize("policy", [Drift(30, 1), GoalSeeking((45, 30), 0)])
def test_the_stated_error_is_near_the_real_one_when_the_effort_is_too_low(policy, monkeypatch):
    layout = Layout(arena=shapely.box(0, 0, 90, 60), zones=[Zone((25, 30), 10, 1)])
    good, poor = Task(layout, 0.8, policy), Task(layout, 0.8, policy)
    states, _ = spread(good, 512)
    truth = good.occupancy(states)
    monkeypatch.setattr("gym_walls.oracle.chain.FINENESS", (0.1, 0.15, 0.5, 0.5))
    monkeypatch.setattr("gym_walls.oracle.oracle.finest_level", lambda _: 1)
    monkeypatch.setattr("gym_walls.oracle.density.MESH_GAP", 10)
    monkeypatch.setattr("gym_walls.oracle.density.BUDGETS", (3,))
    real = np.sqrt(np.mean((poor.occupancy(states) - truth) ** 2))
    assert 2 * good.occupancy_error < real
    assert 0.4 < poor.occupancy_error / real < 2.5


def test_a_sealed_room_without_starts_has_none_and_the_rest_integrates_to_one():
    wall = shapely.LineString([(50, 0), (50, 60)])
    layout = Layout(
        arena=shapely.box(0, 0, 100, 60),
        walls=[wall],
        zones=[Zone((25, 30), 5, 1)],
        start=shapely.box(0, 0, 50, 60),
    )
    uniform, drifting = Task(layout), Task(layout, policy=Drift(0, 1))
    states, area = spread(uniform, 4_096)
    assert uniform.occupancy(states) == pytest.approx((states[:, 0] < 50) / 3_000)
    assert uniform.occupancy_error == 0
    occupancy = drifting.occupancy(states)
    assert not occupancy[states[:, 0] > 50].any()
    assert area * occupancy.sum() == pytest.approx(1, abs=0.005)
    assert drifting.occupancy_ratio(states, "uniform") == pytest.approx(3_000 * occupancy)


def test_a_point_start_has_no_density(noisy_task):
    task = Task(replace(noisy_task.layout, start=shapely.Point(20, 20)))
    for ask in (task.occupancy, task.occupancy_ratio):
        with pytest.raises(ValueError, match="start at points, so their states have no density"):
            ask([[30, 30]])


def test_further_truths_reuse_the_operators_of_the_values(monkeypatch):
    layout = Layout(arena=shapely.box(0, 0, 80, 60), zones=[Zone((25, 30), 10, 1)])
    task, state = Task(layout, 0.9, Drift(0, 0.5)), [[40, 40]]
    task.value(state)
    monkeypatch.delattr(operator, "_assembled")
    assert task.occupancy(state) > 0
    assert task.occupancy_ratio(state) > 0
    assert task.successor_features(state).shape == (1, 2)
