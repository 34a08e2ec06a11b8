import subprocess
import sys

import numpy as np
import pytest

from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import UnsupportedData
from gym_walls_baselines.linear.features import RadialBases, Tiles
from gym_walls_baselines.linear.lstd import LSTD


def chain(episodes, gamma=0.5):
    """Each episode is (x positions, rewards, terminates), and optionally importance ratios."""
    rows = []
    for episode, (xs, rewards, terminates, *ratios) in enumerate(episodes):
        for t, reward in enumerate(rewards):
            last = t == len(rewards) - 1
            ratio = ratios[0][t] if ratios else 1.0
            rows.append(
                {
                    "states": (xs[t], 0),
                    "actions": 0,
                    "rewards": reward,
                    "next_states": (xs[t + 1], 0),
                    "terminated": last and terminates,
                    "truncated": last and not terminates,
                    "episode_ids": episode,
                    "timesteps": t,
                    "behavior_probs": 0.25,
                    "target_probs": 0.25 * ratio,
                }
            )
    return Dataset(**{key: [row[key] for row in rows] for key in rows[0]}, gamma=gamma)


def at(*xs):
    return np.array([(x, 0) for x in xs], dtype=np.float32)


@pytest.mark.parametrize("lam", [0, 0.5, 1])
def test_a_terminating_chain_has_its_discounted_reward(lam):
    data = chain([([0, 10, 20, 30], [0, 0, 8], True)])
    assert LSTD(size=1, lam=lam, ridge=0)(data)(at(0, 10, 20)) == pytest.approx([2, 4, 8])


@pytest.mark.parametrize("lam", [0, 0.5, 1])
def test_truncation_is_not_termination(lam):
    # V(0) = 3 + V(10) / 2 and V(10) = V(0) / 2.
    data = chain([([0, 10, 0, 10], [3, 0, 3], False)])
    assert LSTD(size=1, lam=lam, ridge=0)(data)(at(0, 10)) == pytest.approx([4, 2])


@pytest.mark.parametrize(("lam", "first"), [(0, 0.75), (0.4, 0.45), (1, 0)])
def test_lambda_moves_from_the_batch_td_answer_to_monte_carlo(lam, first):
    # A is seen once, going to B and earning nothing; B pays 1 in three visits of four.
    data = chain([([0, 10, 20], [0, 0], True), *[([10, 20], [1], True)] * 3], gamma=1)
    values = LSTD(size=1, lam=lam, ridge=0)(data)(at(0, 10))
    assert values == pytest.approx([first, 0.75], abs=1e-6)


def test_importance_ratios_give_the_target_value_and_none_the_behaviours():
    data = chain([([0, 10], [10], True, [1.8]), ([0, 20], [0], True, [0.2])])
    assert LSTD(ridge=0)(data)(at(0)) == pytest.approx([9])
    assert LSTD(ridge=0, correction="none")(data)(at(0)) == pytest.approx([5])


@pytest.mark.parametrize("lam", [0, 0.7])
def test_matches_the_textbook_recursion_with_forward_traces(lam):
    rng = np.random.default_rng(0)
    data = chain(
        [
            (rng.uniform(0, 9, 31), rng.normal(size=30), bool(i % 2), rng.uniform(0, 2, 30))
            for i in range(6)
        ],
        gamma=0.9,
    )

    def encode(states):
        return np.cos(np.outer(states[:, 0].astype(float), [0, 0.3, 0.7]))

    a, b, trace = np.zeros((3, 3)), np.zeros(3), np.zeros(3)
    here, there = encode(data.states), encode(data.next_states)
    for t in range(len(data)):
        trace = data.ratios[t] * (0.9 * lam * trace * (data.timesteps[t] > 0) + here[t])
        a += np.outer(trace, here[t] - 0.9 * (not data.terminated[t]) * there[t])
        b += trace * data.rewards[t]

    predict = LSTD(features=lambda data, seed: encode, lam=lam, ridge=0)(data)
    assert predict(data.states) == pytest.approx(here @ np.linalg.solve(a, b), abs=1e-5)


def test_a_state_with_no_data_takes_the_nearest_tiles_value():
    data = chain([([0, 5], [1], True), ([100, 95], [7], True)])
    values = LSTD(size=1, ridge=0)(data)(at(-50, 30, 70, 900))
    assert values == pytest.approx([1, 1, 7, 7])


@pytest.mark.parametrize("features", ["tiles", "radial"])
def test_cross_validation_resolves_structure_and_averages_noise(features):
    rng = np.random.default_rng(0)
    xs = rng.uniform(0, 100, 3000)
    probes = np.linspace(1, 99, 200)

    def error(truth, noise):
        rewards = truth(xs) + noise * rng.normal(size=len(xs))
        data = chain([([x, x], [r], True) for x, r in zip(xs, rewards, strict=True)])
        return np.mean((LSTD(features=features)(data)(at(*probes)) - truth(probes)) ** 2)

    assert error(lambda x: np.sin(x / 3), noise=0.1) < 0.02  # coarse features leave 0.5
    # The finest tiles leave 0.17, and the finest radial bases 0.02.
    assert np.mean([error(np.zeros_like, noise=1) for _ in range(4)]) < 0.01


def test_privilege_is_inherited_from_the_embedding():
    def embedding(data, seed, layout):
        return lambda states: states[:, :1] * layout

    embedding.privileged = True
    lstd = LSTD(features=embedding, ridge=0)
    data = chain([([0, 5], [1], True), ([10, 5], [3], True)])
    assert lstd.privileged
    assert not LSTD().privileged
    assert lstd(data, 0, layout=2.0)(at(5)) == pytest.approx([2])
    with pytest.raises(TypeError, match="privileged"):
        lstd(data, 0)


@pytest.mark.parametrize("features", ["tiles", "radial"])
def test_one_transition_is_enough(features):
    assert LSTD(features=features)(chain([([0, 10], [1], False)]))(at(3)) == pytest.approx([2])


@pytest.mark.parametrize(
    "data", [chain([([0, 10], [1], False)], gamma=1), chain([([0, 10], [1], False, [0])])]
)
def test_data_that_fixes_no_value_is_refused(data):
    with pytest.raises(UnsupportedData, match="fix no value"):
        LSTD()(data)


@pytest.mark.parametrize(
    "setting", [{"features": "rbf"}, {"size": 0}, {"lam": 1.5}, {"correction": "x"}, {"ridge": -1}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        LSTD(**setting)


def test_tiles_start_at_the_low_corner():
    tiles = Tiles((-10, 5, 30, 25), 20)
    assert tiles(np.array([[9.9, 6], [10.1, 24], [30, 25]])).indices.tolist() == [0, 1, 1]


def test_radial_bases_are_continuous_and_sum_to_one():
    line = np.linspace((-5, 0), (45, 37), 5000)
    rows = RadialBases((0, 0, 40, 30), 10)(line).toarray()
    assert rows.sum(axis=1) == pytest.approx(1)
    assert np.abs(np.diff(rows, axis=0)).max() < 0.005


def test_neither_solver_loads_torch():
    code = (
        "import sys, gym_walls_baselines.linear.lstd, gym_walls_baselines.model.learned_model;"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
