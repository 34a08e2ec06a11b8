import pickle
from dataclasses import replace

import numpy as np
import pytest
import shapely

from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import UnsupportedData
from gym_walls.evaluation.task import Task
from gym_walls.world.layouts.layout import Layout, Zone
from gym_walls.world.policies import Drift
from gym_walls_baselines.linear.lstd import LSTD
from gym_walls_baselines.model.learned_model import LearnedModel

MODEL = LearnedModel(cells=4000)
BOX = shapely.box(0, 0, 160, 120)
DIVIDER = shapely.LineString([(0, 31), (160, 94)])
SEALED = Task(Layout(BOX, [DIVIDER], [Zone((90, 40), 12, 30)]))
ONE_DOOR = [shapely.box(0, 58, 110, 62)]


@pytest.fixture(scope="module")
def data():
    return SEALED.collect(100, 500, seed=1000)


@pytest.fixture(scope="module")
def predict(data):
    return MODEL(data, 0)


def spread_over(task, count):
    states = task.evaluation_states()
    return states[:: len(states) // count]


def walk(step, episodes=60, length=300):
    """Uniform actions in a world of the test's own: step(states, shifts, rng) -> (next, reward)."""
    rng = np.random.default_rng(1000)
    actions = rng.integers(360, size=(length, episodes))
    shifts = 20 * np.stack([np.cos(np.radians(actions)), np.sin(np.radians(actions))], axis=-1)
    states, rewards = [rng.uniform(1, 99, (episodes, 2)).astype(np.float32)], []
    for shift in shifts:
        following, reward = step(states[-1], shift, rng)
        states.append(following.astype(np.float32))
        rewards.append(reward)
    path, timesteps = np.stack(states, axis=1), np.tile(np.arange(length), episodes)
    uniform = np.full(len(timesteps), 1 / 360)
    return Dataset(
        states=path[:, :-1].reshape(-1, 2),
        next_states=path[:, 1:].reshape(-1, 2),
        actions=actions.T.ravel(),
        rewards=np.transpose(rewards).ravel(),
        terminated=0 * timesteps,
        truncated=timesteps == length - 1,
        episode_ids=np.repeat(np.arange(episodes), length),
        timesteps=timesteps,
        behavior_probs=uniform,
        target_probs=uniform,
        gamma=0.99,
    )


def in_square(states, shifts, allowed=True):
    ends = states + shifts
    return np.where((allowed & (np.abs(ends - 50) < 50).all(axis=1))[:, None], ends, states)


def test_sealed_rooms_have_their_exact_mean_values(predict):
    states = SEALED.evaluation_states()
    below = states[:, 1] < 31 + 63 * states[:, 0] / 160
    values = predict(states)
    exact = 30 * np.pi * 12**2 / (160 * 62.5) / (1 - 0.99)
    assert values[below].mean() == pytest.approx(exact, rel=0.015)
    assert np.mean(values[~below] > 0.1) < 0.001


def test_the_walls_agree_with_every_move_and_are_few(data, predict):
    moves = np.stack([data.states, data.states + predict.moves[data.actions]], axis=1)[::5]
    walls = shapely.multilinestrings(predict.walls)
    shapely.prepare(walls)
    stayed = (data.states == data.next_states).all(axis=1)[::5]
    assert np.array_equal(shapely.intersects(walls, shapely.linestrings(moves)), stayed)
    assert len(predict.walls) <= 10
    assert DIVIDER.within(walls.buffer(0.2))


def test_another_scale_and_origin_give_the_same_values(data, predict):
    def moved(states):
        return states * 0.01 + (-7, 3)

    elsewhere = replace(data, states=moved(data.states), next_states=moved(data.next_states))
    states = spread_over(SEALED, 500)
    assert np.median(np.abs(MODEL(elsewhere, 0)(moved(states)) - predict(states))) < 0.02


def test_the_moves_come_from_the_data(data, predict):
    def stretched(states):
        return states @ np.array([[1.0, 0.3], [0, 0.6]])

    other = replace(
        data,
        states=stretched(data.states),
        next_states=stretched(data.next_states),
        actions=np.random.default_rng(0).permutation(360)[data.actions],
    )
    states = spread_over(SEALED, 500)
    assert MODEL(other, 0)(stretched(states)).mean() == pytest.approx(predict(states).mean(), 0.02)


def test_unseen_actions_are_filled_in_from_their_neighbours():
    few = SEALED.collect(5, 20, seed=1000)
    radians = np.radians(np.arange(360))
    expected = 20 * np.column_stack([np.cos(radians), np.sin(radians)])
    assert MODEL(few, 0).moves == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("zones", "policy", "behavior"),
    [
        ([Zone((40, 30), 14, 30), Zone((52, 30), 10, -50), Zone((120, 100), 12, 10)], None, None),
        ([Zone((40, 90), 12, 30, terminal=True), Zone((100, 25), 10, -5)], None, None),
        ([Zone((40, 90), 12, 30)], Drift(30, 0.4), "uniform"),
    ],
    ids=["overlapping", "terminal", "off-policy"],
)
def test_it_matches_plain_rollouts(zones, policy, behavior):
    task = Task(Layout(BOX, ONE_DOOR, zones), gamma=0.9, policy=policy)
    states = np.array([(20, 30), (70, 35), (25, 75), (58, 95), (135, 60), (120, 85)], np.float32)
    means, errors = task.rollout_value(states, rollouts=1500)
    values = MODEL(task.collect(500, 150, seed=1000, behavior=behavior), 0)(states)
    assert np.all(np.abs(values - means) < 4 * errors + 0.02 * np.abs(means) + 0.02)


def test_deep_inside_a_terminal_zone_the_value_is_zero():
    task = Task(Layout(BOX, [], [Zone((80, 60), 15, 30, terminal=True)]))
    inside, outside = MODEL(task.collect(300, 100, seed=1000), 0)(np.array([(80, 60), (97, 60)]))
    assert inside == 0
    assert 15 < outside < 30


@pytest.mark.parametrize(
    ("paid", "share"),
    [
        (lambda s: (np.abs(s - 40) < 15).all(axis=1), 0.09),
        (lambda s: np.abs(np.hypot(*(s - 50).T) - 25) < 5, np.pi * 0.05),
        (lambda s: s[:, 0] / 100, 0.5),
    ],
    ids=["square", "ring", "slope"],
)
def test_the_reward_need_not_be_a_disc(paid, share):
    def step(states, shifts, rng):
        following = in_square(states, shifts).astype(np.float32)
        return following, 1.0 * paid(following)

    everywhere = np.stack(np.meshgrid(*[np.arange(1, 100, 2)] * 2), axis=-1).reshape(-1, 2)
    assert MODEL(walk(step), 0)(everywhere).mean() == pytest.approx(100 * share, rel=0.02)


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (lambda s, d, rng: (in_square(s, d + rng.normal(size=d.shape)), 0 * s[:, 0]), "fixed"),
        (lambda s, d, rng: (np.clip(s + d, 0, 100), 0 * s[:, 0]), "fixed"),
        (lambda s, d, rng: (in_square(s, d, rng.random(len(s)) > 0.05), 0 * s[:, 0]), "stays put"),
        (lambda s, d, rng: (in_square(s, d), rng.random(len(s))), "where a step ends"),
        (lambda s, d, rng: (in_square(s, d), d[:, 0]), "where a step ends"),
        (lambda s, d, rng: (s, 0 * s[:, 0]), "never moves"),
        (lambda s, d, rng: (s + d + (400, 400), 0 * s[:, 0]), "grid"),
    ],
    ids=["noisy moves", "sliding", "slipping", "noisy reward", "action cost", "still", "vast"],
)
def test_a_world_that_breaks_its_assumptions_is_refused(step, cause):
    with pytest.raises(UnsupportedData, match=cause):
        MODEL(walk(step), 0)


def test_a_lost_target_policy_is_not_taken_for_uniform():
    data = Task(SEALED.layout, policy=Drift()).collect(5, 50)
    with pytest.raises(ValueError, match="attach it"):
        MODEL(replace(data, policy=None), 0)


@pytest.mark.parametrize(("episodes", "length"), [(1, 2), (1, 30), (30, 1), (5, 100)])
def test_tiny_datasets_give_possible_values_everywhere(episodes, length):
    predict = MODEL(SEALED.collect(episodes, length, seed=1001), 0)
    values = predict(np.vstack([spread_over(SEALED, 200), [(-1e9, 1e9)]]))
    assert np.all((values >= -1e-3) & (values <= 3000.1))


def test_a_fit_repeats_pickles_and_checks_its_states(data, predict):
    states = spread_over(SEALED, 50)
    assert np.array_equal(pickle.loads(pickle.dumps(MODEL(data, 0)))(states), predict(states))
    assert predict(np.empty((0, 2))).shape == (0,)
    with pytest.raises(ValueError, match="finite"):
        predict(np.array([(np.nan, 0)]))


def test_it_sets_the_record_on_the_s_shaped_map():
    task = Task("s-shape")
    data, states = task.collect(seed=1000), spread_over(task, 2000)
    truth = task.value(states)
    model, lstd = (np.mean((m(data, 0)(states) - truth) ** 2) for m in (LearnedModel(), LSTD()))
    assert model < 0.1
    assert 10 * model < lstd < 6
