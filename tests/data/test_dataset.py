import dataclasses
import pickle

import numpy as np
import pytest
import shapely

from gym_walls import Drift, GoalSeeking, Layout, Task, Zone
from gym_walls.data.columns import COLUMNS
from gym_walls.data.errors import UnsupportedData
from gym_walls.world.dynamics import dynamics_of

ENDING = Layout(
    shapely.box(0, 0, 120, 90), zones=[Zone((90, 30), 15, 1, True), Zone((30, 60), 20, -2)]
)


@pytest.fixture(scope="module")
def data():
    return Task(ENDING, gamma=0.9).collect(30, 20, seed=1)


def test_rows_replay_in_the_environment(data):
    import gymnasium

    env = gymnasium.make("Walls-v0", layout=ENDING, max_episode_steps=20)
    for row in range(len(data)):
        if data.timesteps[row] == 0:
            env.reset(options={"start": data.states[row]})
        state, reward, terminated, truncated, _ = env.step(data.actions[row])
        assert (*state, reward) == (*data.next_states[row], data.rewards[row])
        assert (terminated, truncated > terminated) == (data.terminated[row], data.truncated[row])
    assert data.terminated.any() and data.truncated.any() and data.episodes == 30


def test_data_depend_on_the_seed_alone():
    task = Task("u-shape")
    first = task.collect(50, 30, seed=4)
    np.random.seed(0)  # noqa: NPY002
    other, again = task.collect(50, 30, seed=5), task.collect(50, 30, seed=4)
    assert all(np.array_equal(getattr(first, c), getattr(again, c)) for c in COLUMNS)
    assert not np.array_equal(first.actions, other.actions)
    assert first.states[:, 1].max() < 198 and dynamics_of(task.layout).is_free(first.states).all()
    own_draws = (np.random.default_rng(4).random(3000) * 360).astype(int)
    assert bytes(first.actions[::30][:4]) not in bytes(own_draws)


def test_nothing_can_be_written_even_in_a_copy(data):
    for dataset in (data, pickle.loads(pickle.dumps(data)), data.select([0, 1])):
        with pytest.raises(ValueError, match="WRITEABLE"):
            dataset.rewards.flags.writeable = True
        with pytest.raises(dataclasses.FrozenInstanceError):
            dataset.gamma = 0.5


@pytest.mark.parametrize("tail", ["zero", "mean"])
def test_returns_equal_plain_sums(data, tail):
    expected = []
    for row in range(len(data)):
        rows = row + np.flatnonzero(data.episode_ids[row:] == data.episode_ids[row])
        total = data.rewards[rows] @ 0.9 ** np.arange(len(rows))
        own = data.rewards[data.episode_ids == data.episode_ids[row]]
        rate = np.average([own.mean(), np.median(own)], weights=[1 - 0.9**20, 0.9**20])
        later = rate / (1 - 0.9) * data.truncated[rows[-1]] * (tail == "mean")
        expected.append(total + 0.9 ** len(rows) * later)
    np.testing.assert_allclose(data.returns(tail=tail), expected, atol=1e-12)


def test_an_episodes_returns_depend_on_no_other_episode(data):
    alone = [data.select([episode]).returns() for episode in range(data.episodes)]
    np.testing.assert_array_equal(data.returns(), np.concatenate(alone))
    sealed = Task("two-room").collect(80, 250)
    assert not sealed.returns()[sealed.states[:, 1] > 170].any() and sealed.returns().any()


@pytest.mark.parametrize("length", [1, 7, 300])
def test_a_constant_signal_sums_to_its_closed_form_at_any_length(length):
    data = Task("s-shape").collect(3, length)
    signal = np.tile([-1.0, 4], (len(data), 1))
    np.testing.assert_allclose(data.returns(signal), 100 * signal)
    np.testing.assert_allclose(data.returns(signal, gamma=0.5), 2 * signal)


def test_a_short_episode_does_not_extrapolate_one_reward_over_the_horizon():
    data = dataclasses.replace(Task("s-shape").collect(1, 5), rewards=[30, 0, 0, 0, 0])
    assert 0 < data.returns()[-1] < 30  # its plain mean would give 594


def test_off_policy_returns_must_be_asked_for():
    data = Task("s-shape", policy=Drift()).collect(20, 50, behavior="uniform")
    for options in ({}, {"tail": "zero"}):
        with pytest.raises(UnsupportedData, match="of='behavior'"):
            data.returns(**options)
    own = Task("s-shape").collect(20, 50)
    np.testing.assert_array_equal(data.returns(of="behavior"), own.returns())


def test_pairs_and_splits_keep_to_episodes(data):
    first, later, exists = data.pairs(np.arange(len(data)), 3)
    np.testing.assert_array_equal(exists[:-2], data.episode_ids[:-2] == data.episode_ids[2:])
    np.testing.assert_array_equal(later[exists], data.next_states[np.flatnonzero(exists) + 2])
    np.testing.assert_array_equal(first, data.states)
    folds = [(set(a.episode_ids), set(b.episode_ids)) for a, b in data.split(3)]
    assert all(len(held) == 10 and rest == set(range(30)) - held for rest, held in folds)
    assert set.union(*(held for _, held in folds)) == set(range(30))


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("rewards", np.nan, "rewards is not finite"),
        ("actions", 360, "actions must be 0 to 359"),
        ("actions", 0.5, "actions must hold int64"),
        ("truncated", False, "each episode's last row"),
        ("next_states", 1.0, "following row's states"),
        ("behavior_probs", 0.0, "above 0"),
    ],
)
def test_inconsistent_columns_are_refused(data, column, value, message):
    with pytest.raises(ValueError, match=message):
        dataclasses.replace(data, **{column: np.full(getattr(data, column).shape, value)})


def test_off_policy_data_record_both_policies():
    target, behavior = Drift(0, 1), GoalSeeking((200, 50), 2)
    data = Task("s-shape", policy=target).collect(10, 100, behavior=behavior)
    rows = np.arange(len(data)), data.actions
    np.testing.assert_allclose(data.target_probs, target(data.states)[rows])
    np.testing.assert_allclose(data.behavior_probs, behavior(data.states)[rows])
    assert not data.on_policy and data.policy is target
    assert (
        Task("s-shape", policy=target).collect(2, 5, 0, "uniform").behavior_probs == 1 / 360
    ).all()
    with pytest.raises(ValueError, match="files do not keep policies"):
        dataclasses.replace(data, policy=None).action_probabilities(data.states)
    with pytest.raises(ValueError, match="never takes action"):
        Task("s-shape").collect(2, 5, behavior=GoalSeeking((200, 50), 0))


@pytest.mark.parametrize("size", [(0, 5), (5, 2.5), (5, 5, -1), (10**6, 10**6)])
def test_bad_sizes_are_refused(size):
    with pytest.raises(ValueError, match=r"whole number|past the limit"):
        Task("s-shape").collect(*size)
