import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import gym_walls
from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import UnsupportedData
from gym_walls.evaluation.fixed_point import Transitions
from gym_walls_baselines.default.balanced_lstd import BalancedLSTD, _point_values
from gym_walls_baselines.default.balancing import action_effects
from gym_walls_baselines.default.graph_features import GraphFeatures

UNIFORM = np.full(360, 1 / 360)


def walks(start, step, *, episodes=50, length=200, gamma=0.9, observe=None, target=None, seed=0):
    """Uniformly random actions. ``step(states, actions, rng)`` gives next states and rewards."""
    rng = np.random.default_rng(seed)
    states, rewards = [start(episodes, rng)], []
    actions = rng.integers(360, size=(length, episodes))
    for taken in actions:
        following, reward = step(states[-1], taken, rng)
        states.append(following)
        rewards.append(reward)

    def rows(by_time):
        return np.concatenate(np.swapaxes(by_time, 0, 1))

    seen = np.array([observe(now) if observe else now for now in states], np.float32)
    times = np.tile(np.arange(length), episodes)
    return Dataset(
        states=rows(seen[:-1]),
        actions=rows(actions),
        rewards=rows(rewards),
        next_states=rows(seen[1:]),
        terminated=np.zeros(len(times), bool),
        truncated=times == length - 1,
        episode_ids=np.repeat(np.arange(episodes), length),
        timesteps=times,
        behavior_probs=UNIFORM[rows(actions)],
        target_probs=(UNIFORM if target is None else target)[rows(actions)],
        gamma=gamma,
        policy=None if target is None else lambda at: np.tile(target, (len(at), 1)),
        observation="position" if seen.shape[2:] == (2,) else "features",
    )


def squared_error(predict, states, values):
    return np.mean((predict(np.asarray(states, np.float32)) - values) ** 2)


def test_a_terminating_chain_has_its_discounted_rewards(chain, cells):
    data = chain([0, 1, 1, -2, 2, 8, 3])
    assert BalancedLSTD()(data)(cells(0, 1, 2)) == pytest.approx([2, 2, 8], abs=1e-4)


def test_truncation_is_not_termination(chain, cells):
    # V(0) = 3 + V(1) / 2 and V(1) = V(0) / 2.
    data = chain([0, 3, 1, 0, 0, 3, 1], cut=[0])
    assert BalancedLSTD()(data)(cells(0, 1)) == pytest.approx([4, 2], abs=1e-4)


def test_importance_ratios_give_the_target_value(chain, cells):
    data = chain([0, 10, 1], [0, 0, 2], probs=[(0.5, 0.9), (0.5, 0.1)])
    assert BalancedLSTD()(data)(cells(0)) == pytest.approx([9], abs=1e-4)


def test_a_single_state_has_its_endless_reward(chain, cells):
    assert BalancedLSTD()(chain([1, 3, 1], cut=[0]))(cells(1, 2)) == pytest.approx([6, 6])


def test_data_that_fixes_no_value_is_refused(chain):
    with pytest.raises(UnsupportedData, match="fix no value"):
        BalancedLSTD()(chain([0, 1, 1, 1, 0], cut=[0], gamma=1))
    with pytest.raises(UnsupportedData, match="fix no value"):
        BalancedLSTD()(chain([0, 1, 1], probs=[(0.5, 0)]))


@pytest.mark.parametrize("off_policy", [False, True])
def test_balancing_removes_the_noise_of_drawn_actions(off_policy):
    # Eight states in a row. A random half of the actions steps right, and the last state pays.
    right = np.random.default_rng(1).permutation(360) < 180
    share = 0.8 if off_policy else 0.5
    moves = np.zeros((8, 8))
    for state in range(8):
        moves[state, min(state + 1, 7)] += share
        moves[state, max(state - 1, 0)] += 1 - share
    values = np.linalg.solve(np.eye(8) - 0.9 * moves, moves[:, 7])

    def step(states, actions, _):
        following = np.clip(states + np.where(right[actions], 1, -1), 0, 7)
        return following, 1.0 * (following == 7)

    codes = np.column_stack([np.arange(8), np.arange(8) % 3]) if off_policy else np.eye(8)
    data = walks(
        lambda count, rng: rng.integers(8, size=count),
        step,
        length=100,
        observe=lambda states: codes[states],
        target=np.where(right, share, 1 - share) / 180 if off_policy else None,
    )
    balanced, plain = (
        squared_error(BalancedLSTD(balance=balance)(data), codes, values)
        for balance in (True, False)
    )
    assert balanced < plain / 30
    assert plain < 0.01 * values.var()


def test_a_linear_system_in_four_dimensions_has_its_closed_form():
    # s′ = 0.8 s + a zero-mean push, and r = c · s, so V(s) = c · s / (1 − 0.8 γ).
    pushes, slope = np.random.default_rng(1).normal(size=(360, 4)), np.array([1, -2, 0.5, 0])
    pushes -= pushes.mean(axis=0)
    data = walks(
        lambda count, rng: rng.normal(size=(count, 4)),
        lambda states, actions, _: (0.8 * states + pushes[actions], states @ slope),
    )
    states = np.random.default_rng(2).normal(size=(500, 4)) / 0.6
    values = states @ slope / (1 - 0.8 * 0.9)
    assert squared_error(BalancedLSTD()(data), states, values) < 0.1 * values.var()


def test_no_value_crosses_a_barrier_that_only_the_transitions_show():
    # In one dimension: no step crosses 0, and only the positive side pays.
    def step(states, actions, _):
        following = states + (actions[:, None] - 179.5) / 1800
        allowed = (following * states > 0) & (np.abs(following) < 1)
        return np.where(allowed, following, states), 1.0 * (states[:, 0] > 0)

    data = walks(lambda count, rng: rng.uniform(-1, 1, (count, 1)), step, gamma=0.99)
    states = np.linspace(-0.99, 0.99, 100)[:, None]
    pruned, plain = (
        squared_error(
            BalancedLSTD(landmarks=100, pruning_rounds=rounds)(data),
            states,
            100 * (states[:, 0] > 0),
        )
        for rounds in (3, 0)
    )
    assert pruned < 0.01
    assert plain > 10


@pytest.mark.parametrize(("background", "on_next_state"), [(0, True), (0, False), (-0.2, True)])
def test_denoising_keeps_every_real_reward(background, on_next_state):
    # Each step jumps to any of 200 states. One pays 10, and all pay the background and noise.
    def step(states, _, rng):
        following = rng.integers(200, size=len(states))
        paid = (following if on_next_state else states) == 0
        return following, 10.0 * paid + background + rng.normal(size=len(states))

    data = walks(
        lambda count, rng: rng.integers(200, size=count), step, observe=lambda s: s[:, None]
    )
    states, mean = np.arange(200)[:, None], 10 / 200 + background
    first = mean if on_next_state else 10.0 * (states[:, 0] == 0) + background
    denoised, plain = (
        squared_error(BalancedLSTD(denoise=denoise)(data), states, first + 9 * mean)
        for denoise in (True, False)
    )
    assert denoised < (1.01 if background else 0.8) * plain < 0.1


def test_nearly_singular_equations_are_steadied():
    # Each step multiplies the difference between two features by ten, as in the w → 2w example.
    rows = sparse.csr_array([[0.55, 0.45], [1, 0], [0.45, 0.55], [0, 1]])
    sources, targets = np.array([0, 2]), np.array([1, 3])
    features = GraphFeatures(np.eye(2), np.array([0, 0, 1, 1]), rows, sources, targets)
    rewards, ones = np.array([1.0, -1.0]), np.ones(2)
    values = _point_values(
        features, Transitions(sources, targets, rewards, 0.99 * ones, ones, ones)
    )
    # With all of the Gram matrix lumped, w = 0.1 / (1 − 0.099), and smoothing only shrinks it.
    assert 0 < values[1] == pytest.approx(-values[3])
    assert values[1] < 0.111


def test_actions_without_an_effect_are_not_balanced():
    data = walks(lambda count, rng: np.zeros((count, 2)), lambda s, a, _: (s, a * 0.0))
    noise = np.random.default_rng(0).normal(size=(len(data), 30))
    assert action_effects(data, noise).shape == (360, 0)
    noise[:, 4] += 2 * (data.actions % 2)
    effects = action_effects(data, 1e6 * noise)
    assert effects.shape == (360, 1)
    assert abs(np.corrcoef(effects[:, 0], np.arange(360) % 2)[0, 1]) > 0.95


@pytest.mark.parametrize("observation", ["position", "rays", "pixels"])
def test_it_fits_each_observation_reproducibly(observation):
    task = gym_walls.Task("two-room", observation=observation)
    data = task.collect(episodes=40, episode_length=150, seed=1000)
    predict = BalancedLSTD()(data, 0)
    beside_zone, sealed = predict(task.observe([(150, 150), (150, 200)]))
    assert beside_zone == pytest.approx(45.5, rel=0.3)  # the true value
    assert abs(sealed) < 1
    again = pickle.loads(pickle.dumps(BalancedLSTD()(data, 0)))
    assert (again(data.states[:50]) == predict(data.states[:50])).all()
    assert predict(data.states[:0]).shape == (0,)


def test_the_units_of_states_and_rewards_do_not_matter():
    data = gym_walls.Task("u-shape", reward_noise=3).collect(30, 150, seed=1000)
    scaled = replace(
        data, states=data.states / 64, next_states=data.next_states / 64, rewards=data.rewards * 8
    )
    values = BalancedLSTD()(data)(data.states[::50])
    assert BalancedLSTD()(scaled)(scaled.states[::50]) == pytest.approx(8 * values, abs=0.01)


@pytest.mark.parametrize(
    "setting", [{"landmarks": 0}, {"pruning_rounds": -1}, {"balance": "no"}, {"denoise": 1}]
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        BalancedLSTD(**setting)


def test_data_past_the_limit_is_refused(chain, monkeypatch):
    monkeypatch.setattr("gym_walls_baselines.default.balanced_lstd.MAX_TRANSITIONS", 1)
    with pytest.raises(UnsupportedData, match="at most 1 transitions, got 2"):
        BalancedLSTD()(chain([0, 1, 1, 1, 2]))


def test_it_needs_no_torch():
    code = "import sys, gym_walls_baselines as b; b.BalancedLSTD; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
