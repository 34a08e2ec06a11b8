import json
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import shapely

from benchmarks.simulator import simulated_values
from gym_walls import MAPS, Drift, EpsilonMix, GoalSeeking, Layout, Task, Uniform, Zone
from gym_walls.oracle.visits import spread_over
from gym_walls.world.dynamics import dynamics_of
from gym_walls.world.starts import starts_of

HERE = Path(__file__).parent
# Written by benchmarks.reference_values, from a simulator that shares no code with the package.
REFERENCES = json.loads((HERE / "rollout_references.json").read_bytes())
SMALL = Layout(
    shapely.box(0, 0, 140, 100),
    [shapely.LineString([(60, 0), (70, 60)])],
    [Zone((105, 35), 10, 30)],
)


def assert_agrees_with_rollouts(task, states, rollouts, slack=2e-3):
    values = task.value(states)
    expected, errors = task.rollout_value(states, rollouts, seed=1)
    np.testing.assert_array_less(
        np.abs(values - expected), 4 * errors + slack * np.abs(values).max()
    )


@pytest.mark.parametrize("case", REFERENCES, ids=lambda case: case["name"])
def test_values_match_independent_rollouts(case, solved):
    weights = np.array(case["action_weights"] or [])
    policy = (lambda s: np.tile(weights / weights.sum(), (len(s), 1))) if len(weights) else None
    task = solved(json.dumps(case["layout"]), case["gamma"], policy)
    errors = np.array(case["standard_errors"])
    np.testing.assert_array_less(
        np.abs(task.value(case["states"]) - case["values"]), 3.5 * errors + 0.01
    )

    estimate = task.rollout_value(case["states"][-4:], rollouts=500)
    np.testing.assert_array_less(
        np.abs(estimate.values - case["values"][-4:]), 4 * estimate.standard_errors
    )
    expected = errors[-4:] * np.sqrt(case["rollouts"] / 500)
    np.testing.assert_allclose(estimate.standard_errors, expected, rtol=0.25)


@pytest.mark.parametrize("name", MAPS)
def test_error_against_a_much_finer_solution_is_small_and_reported(name, solved):
    task = solved(name)
    fine = np.load(HERE / "fine_solution.npz")[name]
    error = np.sqrt(np.mean((task.value(fine[:, :2]) - fine[:, 2]) ** 2))
    assert error < 0.02
    assert error / 2 < task.oracle_error < error * 2


@pytest.mark.parametrize("gamma", [0, 0.5, 0.99, 0.9999])
def test_the_mean_over_a_sealed_room_is_exact(gamma):
    # The wall seals the rooms off, and cuts the second zone in half.
    zones = [Zone((40, 20), 10, 30), Zone((80, 50), 15, -4)]
    layout = Layout(shapely.box(0, 0, 160, 100), [shapely.LineString([(0, 40), (160, 60)])], zones)
    task, half = Task(layout, gamma), -4 * np.pi * 15**2 / 2
    rooms = sorted(shapely.get_parts(layout.free_space), key=lambda room: room.centroid.y)
    for room, paid in zip(rooms, [30 * np.pi * 100 + half, half], strict=True):
        mean = task.value(spread_over(layout, room, 32_768)).mean()
        assert mean == pytest.approx(paid / room.area / (1 - gamma), rel=3e-3)


def test_awkward_layouts_agree_with_rollouts(awkward_layout):
    task = Task(awkward_layout, gamma=0.9)
    zone = awkward_layout.zones[0]
    near = zone.center + np.array([[1.3, 0.2], [0.1, -1.5], [0.0, 0.0]]) * zone.radius
    states = np.concatenate([near, task.evaluation_states()[::4000]])
    assert_agrees_with_rollouts(task, states, 6000)
    assert task.oracle_error < 0.002 * np.ptp(task.value(task.evaluation_states()))


@pytest.mark.parametrize(("width", "length"), [(0.2, 4), (1, 0.5), (0.3, 50), (4, 50)])
def test_a_slit_narrower_than_a_cell_leaks_what_rollouts_say(width, length):
    walls = [shapely.box(0, 40, 41, 40 + length), shapely.box(41 + width, 40, 80, 40 + length)]
    task = Task(Layout(shapely.box(0, 0, 80, 70 + length), walls, [Zone((40, 25), 10, 30)]), 0.9)
    x = 41 + width / 2
    states = [
        (x, 30),
        (x, 40 + length / 3),
        (x, 40 + 0.9 * length),
        (x, 45 + length),
        (9, 60 + length),
    ]
    assert_agrees_with_rollouts(task, states, 30_000, slack=5e-4)


@pytest.mark.parametrize(
    "policy",
    [
        Drift(200, 1),
        GoalSeeking((105, 35), 1),
        GoalSeeking((105, 35), 0.03),
        EpsilonMix(GoalSeeking((105, 35), 0), 0.05),
    ],
    ids=repr,
)
def test_other_policies_agree_with_rollouts(policy):
    states = [(30, 80), (62, 70), (90, 20), (107, 38), (130, 90), (50, 30)]
    assert_agrees_with_rollouts(Task(SMALL, 0.85, policy), states, 600, slack=4e-3)


def test_a_deterministic_policy_gets_its_exact_return():
    task = Task(SMALL, 0.9, GoalSeeking((105, 35), 0))
    states = starts_of(SMALL).sample(300, np.random.default_rng(0))
    returns, now = np.zeros(300), states
    for time in range(200):
        now, rewards, _ = dynamics_of(SMALL).step(now, task.policy(now).argmax(axis=1))
        returns += 0.9**time * rewards
    np.testing.assert_allclose(task.value(states), returns, atol=0.01)
    assert task.oracle_error < 0.01


@pytest.mark.parametrize(
    "policy", [Drift(200, 3), GoalSeeking((105, 35), 0), Uniform()], ids=lambda p: type(p).__name__
)
def test_values_and_action_values_under_noise_agree_with_noisy_rollouts(policy):
    task = Task(SMALL, 0.8, policy, heading_noise=25, reward_noise=5)
    states = np.array([(30, 80), (90, 20), (107, 38), (125, 50)])
    assert_agrees_with_rollouts(task, states, 4000)

    # One action in the env, which draws its own noise, and the true value from there on.
    noise = {"heading_noise": 25, "reward_noise": 5}
    envs = gymnasium.make_vec("Walls-v0", 20_000, layout=SMALL, **noise)
    envs.reset(seed=0, options={"start": states[3]})
    landings, rewards, *_ = envs.step(np.full(20_000, 190))
    returns = rewards + 0.8 * task.value(landings)
    assert task.q_values(states[3:])[0, 190] == pytest.approx(
        returns.mean(), abs=4 * returns.std() / np.sqrt(20_000)
    )
    if not isinstance(policy, Uniform):
        assert abs(Task(SMALL, 0.8, policy).q_values(states[3:])[0, 190] - returns.mean()) > 2


def test_action_values_average_to_the_value(solved):
    task = solved("s-shape")
    states = np.array([[80, 215], [299, 197], [200, 150]])
    q = task.q_values(states)
    np.testing.assert_allclose(q.mean(axis=1), task.value(states), atol=0.03)
    assert q[0, 90] == pytest.approx(30 + 0.99 * task.value([[80, 235]])[0])
    assert q[1, 90] == pytest.approx(0.99 * task.value(states[1:2])[0])
    assert task.value(np.zeros((0, 2))).shape == (0,)


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ((50, 200), r"\(50, 200\) \(row 1\) is in a wall"),
        ((50, 197.9999999), "is in a wall"),
        ((401, 5), r"\(401, 5\).*outside"),
        ((np.inf, 5), r"\(inf, 5\).*not finite"),
    ],
)
def test_a_state_that_is_not_free_is_named(state, message):
    task = Task("s-shape")
    for ask in (task.value, task.q_values, task.rollout_value):
        with pytest.raises(ValueError, match=message):
            ask([(5, 5), state])


def test_past_its_limits_a_task_refuses_at_once():
    with pytest.raises(ValueError, match="gamma must be between"):
        Task("s-shape", gamma=1)
    with pytest.raises(ValueError, match="past the oracle's limit"):
        Task(Layout(shapely.box(0, 0, 900, 900), zones=SMALL.zones, step_length=1)).value([[5, 5]])
    with pytest.raises(
        ValueError, match=r"zones\[1\] has a radius of 0.1, under the oracle's limit"
    ):
        Task(replace(SMALL, zones=[*SMALL.zones, Zone((20, 20), 0.1, 1)])).value([[5, 5]])


def test_the_smallest_zone_is_right_beside_it_and_in_total():
    layout = Layout(shapely.box(0, 0, 100, 80), zones=[Zone((50, 40), 0.4, 3e3)])
    task = Task(layout, 0.9)
    values = task.value(spread_over(layout, layout.arena, 65_536))
    assert values.mean() == pytest.approx(3e3 * np.pi * 0.4**2 / layout.arena.area / 0.1, rel=0.02)
    states = [(50.1, 40), (70, 40.2), (50, 59.7), (20, 20)]
    expected, errors = simulated_values(layout, 0.9, np.ones((1, 1, 360)), states, 100_000)
    np.testing.assert_array_less(np.abs(task.value(states) - expected), 4 * errors)
    assert task.oracle_error < 2e-3 * np.ptp(values)


def test_threads_and_forked_workers_get_the_same_values():
    task, states = Task(SMALL, 0.8), np.array([[30.0, 80.0], [100.0, 20.0]])
    with ThreadPoolExecutor(3) as threads:
        first, *others = threads.map(task.value, [states] * 3)
    with ProcessPoolExecutor(1, get_context("fork")) as workers:
        others.append(workers.submit(task.value, states).result())
    np.testing.assert_array_equal(others, [first] * 3)


@pytest.mark.parametrize("policy", [GoalSeeking((105, 35), 1), EpsilonMix(Drift(20, 1e6), 0.3)])
def test_the_stated_error_of_another_policy_does_not_understate_the_real_one(policy, monkeypatch):
    monkeypatch.setattr("gym_walls.oracle.detail.MIN_CELLS", 200)
    task = Task(SMALL, 0.9, policy)
    rng, weights = np.random.default_rng(0), task.evaluation_weights()
    states = rng.choice(task.evaluation_states(), 512, p=weights)
    values, stated = task.value(states), task.oracle_error
    monkeypatch.setattr("gym_walls.oracle.chain.FINENESS", (1.5, 2.5, 2.5, 2.5))
    monkeypatch.setattr("gym_walls.oracle.operator.DRAWS", None)
    finer = Task(SMALL, 0.9, EpsilonMix(policy, 0))  # another policy, so nothing is shared
    error = np.sqrt(np.mean((values - finer.value(states)) ** 2))
    assert error / 1.5 < stated < 4 * error
