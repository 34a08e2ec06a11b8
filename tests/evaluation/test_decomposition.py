import numpy as np
import pytest
from scipy import sparse

from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.decomposition import decompose
from gym_walls.evaluation.task import Task
from gym_walls.world.policies import Drift
from gym_walls_baselines.linear.features import Tiles

GAMMA = 0.9
# Two sealed rooms of two states each, at x = 0, 1 and x = 2, 3. Only state 0 pays.
MOVES = np.kron(np.eye(2), np.full((2, 2), 0.5))
REWARDS = MOVES @ [1.0, 0, 0, 0]
VALUES = np.linalg.solve(np.eye(4) - GAMMA * MOVES, REWARDS)
STRADDLING = np.array([[1.0, 0, 0], [0, 1, 0], [0, 1, 0], [0, 0, 1]])


class Rooms:
    gamma = GAMMA

    def value(self, states):
        return VALUES[states[:, 0].astype(int)]

    def evaluation_states(self):
        return np.array([(x, 0) for x in range(4)], dtype=np.float32)

    def evaluation_weights(self):
        return np.full(4, 0.25)

    def observe(self, positions):
        return positions

    def collect_positions(self, *, episodes, episode_length, seed, behavior=None):
        rooms = 2 * (np.arange(episodes)[:, None] % 2)
        xs = rooms + np.random.default_rng(seed).integers(2, size=(episodes, episode_length + 1))
        timesteps = np.tile(np.arange(episode_length), episodes)
        return Dataset(
            states=self.evaluation_states()[xs[:, :-1].ravel()],
            next_states=self.evaluation_states()[xs[:, 1:].ravel()],
            rewards=xs[:, 1:].ravel() == 0,
            actions=0 * timesteps,
            terminated=0 * timesteps,
            truncated=timesteps == episode_length - 1,
            episode_ids=np.repeat(np.arange(episodes), episode_length),
            timesteps=timesteps,
            behavior_probs=np.ones(len(timesteps)),
            target_probs=np.ones(len(timesteps)),
            gamma=GAMMA,
        )


def lookup(features):
    return lambda states: sparse.csr_array(features[states[:, 0].astype(int)])


@pytest.mark.parametrize("lam", [0, 0.8])
def test_the_parts_match_the_matrix_formulas(lam):
    traces = STRADDLING.T @ np.linalg.inv(np.eye(4) - GAMMA * lam * MOVES)
    limit = np.linalg.solve(traces @ (np.eye(4) - GAMMA * MOVES) @ STRADDLING, traces @ REWARDS)
    parts = decompose(Rooms(), lookup(STRADDLING), lam=lam, episodes=100)
    assert parts.approximation == pytest.approx(2 * 2.5**2 / 4, rel=0.01)  # 5 and 0 share a tile
    assert parts.fixed_point(Rooms().evaluation_states()) == pytest.approx(
        STRADDLING @ limit, abs=0.05
    )
    assert parts.fixed_point_msve == pytest.approx(
        np.mean((STRADDLING @ limit - VALUES) ** 2), rel=0.02
    )
    assert np.isnan(parts.noise)


def test_with_a_table_all_of_the_error_is_noise_and_it_shrinks_with_data():
    def parts(length):
        datasets = [
            Rooms().collect_positions(episodes=2, episode_length=length, seed=s) for s in range(20)
        ]
        return decompose(Rooms(), lookup(np.eye(4)), datasets, episodes=2, episode_length=50)

    small, large = parts(100), parts(10_000)
    assert small.fixed_point_msve == pytest.approx(0, abs=1e-9)
    # Half of the states have a value of 10 × the mean of that many coin flips.
    assert small.noise == pytest.approx(0.5 * 25 / 100, rel=0.6)
    assert large.msve == pytest.approx(0.5 * 25 / 10_000, rel=0.6)


def test_tiles_across_a_wall_bias_the_fixed_point_far_more_than_tiles_beside_it():
    task = Task("two-room")
    across, beside = (
        decompose(task, Tiles((0, low, 400, 300), 20), episodes=100, episode_length=500)
        for low in (0, -10)
    )
    assert across.bias > 10
    assert 0 < beside.bias < across.bias / 10


def test_off_policy_data_needs_its_behaviour():
    task = Task("two-room")
    data = task.collect(2, 10, behavior=Drift())
    with pytest.raises(ValueError, match="behavior="):
        decompose(task, Tiles(task.layout.bounds, 20), data)
