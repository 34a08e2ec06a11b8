import dataclasses
import pickle
import tracemalloc

import numpy as np
import pytest
import shapely

from gym_walls import Dataset, Drift, EpsilonMix, GoalSeeking, Layout, Task, Uniform, Zone
from gym_walls.data.collection import check_size
from gym_walls.data.errors import UnsupportedData
from gym_walls.world.walks import record_walks, walk

# Some moves from the starts graze the wall's end, which only shapely can settle.
ENDING = Layout(
    shapely.box(0, 0, 120, 90),
    [shapely.LineString([(60, 0), (60, 60)])],
    [Zone((90, 30), 15, 1, True), Zone((30, 60), 20, -2)],
    start=shapely.MultiPoint([(50, 60), (60, 70)]),
)
POLICIES = [None, GoalSeeking((99, 9)), EpsilonMix(GoalSeeking((99, 9), 0))]


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("observation", ["position", "rays", "features", "pixels", np.cos])
def test_a_dataset_holds_what_is_seen_along_the_same_walks(observation, policy, tmp_path):
    task = Task(ENDING, policy=policy, observation=observation)
    data = task.collect(9, 30, behavior="uniform")
    plain = Task(ENDING, policy=policy).collect(9, 30, behavior="uniform")
    data.save(tmp_path / "data.npz")
    loaded = Dataset.load(tmp_path / "data.npz")
    if observation == "position":
        loaded = dataclasses.replace(loaded, policy=policy)
    copies = [data, pickle.loads(pickle.dumps(data)), loaded, dataclasses.replace(data, gamma=0.5)]
    for got, wanted in [*((c, plain) for c in copies), (data.select([1, 4]), plain.select([1, 4]))]:
        assert got.observation == task.world.sensor.kind and (got.policy is None) == (
            policy is None
        )
        for ahead, name in enumerate(("states", "next_states")):
            column, positions = getattr(got, name), getattr(wanted, name)
            np.testing.assert_array_equal(column, task.observe(positions), strict=True)
            assert type(column) is np.ndarray and not column.flags.writeable
            probabilities = got.target_probabilities(np.arange(len(got)), ahead)
            np.testing.assert_allclose(probabilities, task.policy(positions), rtol=1e-6)


def test_states_ahead_stay_within_their_episode():
    data = Task(ENDING, observation="pixels").collect(5, 30)
    finals = np.repeat(data.next_states[data.episode_ends], data.episode_lengths, axis=0)
    np.testing.assert_array_equal(data.states_at(slice(None), data.steps_left), finals)
    assert data.states_at([[0, 1], [2, -1]]).shape == (2, 2, *data.state_shape)
    for ahead in (-1, data.steps_left[0] + 1):
        with pytest.raises(ValueError, match="ahead must be"):
            data.states_at([0], ahead)


@pytest.mark.parametrize("observation", ["rays", "pixels", np.cos])
def test_neither_positions_nor_the_layout_travel_with_observations(observation):
    policy = GoalSeeking((80, 240))
    data = Task("s-shape", policy=policy, observation=observation).collect(3, 20)
    plain = Task("s-shape", policy=policy).collect(3, 20)
    everything = pickle.dumps((data, vars(data)))
    assert not any(name in everything for name in (b"shapely", b"gym_walls.world", b"cos"))
    for coordinate in plain.states[plain.timesteps == 0, 0]:
        seen_by_a_ray = (data.states == coordinate).any()
        assert seen_by_a_ray or coordinate.tobytes() not in everything
        assert coordinate.tobytes() in pickle.dumps(plain)
    for ask in (data.action_probabilities, data.policy):
        with pytest.raises(UnsupportedData, match="target_probabilities"):
            ask(data.states)
    with pytest.raises(ValueError, match="holds none"):
        dataclasses.replace(data, policy=policy)


def test_pictures_take_a_fraction_of_their_plain_size_to_collect_read_and_save(tmp_path):
    task = Task("s-shape", policy=Drift(), observation="pixels")
    task.collect(1, 1)
    tracemalloc.start()
    data = task.collect(200, 250)
    data.pairs(np.arange(99), 5), data.returns(), data.split(2), data.save(tmp_path / "data.npz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.5 * len(data) * 36 * 36


def test_a_size_past_a_limit_is_refused_without_collecting():
    plain, pixels, rays = (
        Task("s-shape", observation=o).world for o in ("position", "pixels", "rays")
    )
    check_size(plain, 5000, 10_000, Drift()), check_size(pixels, 1000, 2000)
    check_size(rays, 2000, 2000)
    for size in [(plain, 5001, 10_000), (pixels, 2000, 2000), (rays, 2000, 2000, Drift())]:
        with pytest.raises(ValueError, match="past the limit"):
            check_size(*size)


@pytest.mark.parametrize("noise", [{}, {"heading_noise": 20, "reward_noise": 1}])
def test_compiled_uniform_walks_equal_those_taken_a_step_at_a_time(noise):
    world = Task(ENDING, **noise).world
    starts = world.starts.sample(5000, np.random.default_rng(0))
    rows, times = record_walks(world, Uniform(), starts, 30, np.random.default_rng(1))
    steps = list(walk(world, Uniform(), starts, 30, np.random.default_rng(1)))
    np.testing.assert_equal(list(rows), [np.concatenate(c) for c in zip(*steps, strict=True)])
    assert np.bincount(times).tolist() == [len(step.walkers) for step in steps]
    assert len(times) > 65_536 and rows.terminated.any()
