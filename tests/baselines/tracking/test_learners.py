"""The online TD learners against plain equations, autograd and the true values."""

import numpy as np
import pytest
import shapely
import torch

from gym_walls.evaluation.online import Stream, transitions
from gym_walls.evaluation.task import Task
from gym_walls.world.layouts.layout import Layout, Zone
from gym_walls.world.policies import Drift
from gym_walls_baselines.linear.features import RadialBases, Tiles
from gym_walls_baselines.tracking import OnlineNetwork, OnlineTD

BOUNDS = (0, 0, 90, 60)
LEARNERS = {
    "tiles": lambda: OnlineTD(Tiles(BOUNDS, 10), step_size=0.02),
    "idbd": lambda: OnlineTD(RadialBases(BOUNDS, 10), step_size=0.05, meta_step=1e-3, offset=2),
    "network": lambda: OnlineNetwork(BOUNDS, step_size=1e-3),
}


@pytest.fixture(scope="module")
def task():
    zones = [Zone((20, 30), 18, 3), Zone((80, 45), 8, 0, terminal=True)]
    return Task(Layout(shapely.box(*BOUNDS), zones=zones), gamma=0.8)


@pytest.fixture(scope="module")
def short(task):
    stream = Stream(task, episodes=10, episode_length=30, behavior=Drift(0, 0.5))
    assert stream.data.terminated.any() and stream.data.truncated.any()
    return stream


@pytest.mark.parametrize("make", LEARNERS.values(), ids=LEARNERS)
def test_replay_equals_a_step_at_a_time(short, make):
    np.testing.assert_allclose(make().replay(short.data), short.score(make()).predictions)


@pytest.mark.parametrize("make", LEARNERS.values(), ids=LEARNERS)
def test_off_policy_learning_nears_the_targets_values(task, make):
    settings = {"episodes": 3000, "episode_length": 50, "warmup": 2500, "every": 10}
    stream = Stream(task, **settings, behavior=Drift(180, 0.5))
    score = stream.score_values(make().replay(stream.data)[stream.steps])
    assert score.online_msve < 0.3 * score.values.var()
    assert abs(score.bias) < 0.05 * score.values.mean()


@pytest.mark.parametrize("meta_step", [0, 0.01])
@pytest.mark.parametrize("dense", [False, True])
def test_linear_td_follows_its_equations(short, meta_step, dense):
    bases = RadialBases(BOUNDS, 30)
    start = np.linspace(-1, 1, bases.width)
    w, h, beta = start.copy(), np.zeros(bases.width), np.full(bases.width, np.log(0.5))
    for step in transitions(short.data):
        x, following = bases(np.array([step.state, step.next_state])).toarray()
        delta = step.ratio * (step.reward + step.discount * (1 + w @ following) - (1 + w @ x))
        beta += meta_step * delta * x * h
        alpha = np.exp(beta)
        w += alpha * delta * x
        h = h * np.maximum(0, 1 - alpha * step.ratio * x**2) + alpha * delta * x
    features = (lambda states: bases(states).toarray()) if dense else bases
    learner = OnlineTD(features, step_size=0.5, meta_step=meta_step, weights=start, offset=1)
    learner.replay(short.data)
    np.testing.assert_allclose(learner.weights, w)
    np.testing.assert_allclose(learner.step_sizes, alpha)
    np.testing.assert_array_equal(start, np.linspace(-1, 1, bases.width))


def test_the_networks_update_is_autograds(short):
    learner = OnlineNetwork(BOUNDS, step_size=0.01, width=5)
    w = torch.tensor(learner.weights, requires_grad=True)

    def value(state):
        first = torch.tanh(torch.tensor(state / np.array([45, 30]) - 1) @ w[:2] + w[2])
        return torch.tanh(first @ w[3:8] + w[8]) @ w[9] + w[10, 0]

    for step in transitions(short.data):
        error = step.reward + step.discount * value(step.next_state).detach() - value(step.state)
        w.data -= 0.01 * torch.autograd.grad(step.ratio * error**2 / 2, w)[0]
    learner.replay(short.data)
    np.testing.assert_allclose(learner.weights, w.detach(), atol=1e-9)


def test_offline_training_nears_the_truth(task):
    data = task.collect(episodes=2000, episode_length=30)
    states = data.states[::20]
    values = task.value(states)
    by_td, by_regression = OnlineNetwork(BOUNDS), OnlineNetwork(BOUNDS)
    by_td.converge(data, updates=5000)
    by_regression.regress(states, values, updates=5000)
    for network in (by_td, by_regression):
        assert np.mean((network.predict(states) - values) ** 2) < 0.2 * values.var()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: OnlineTD(Tiles(BOUNDS, 30), weights=[1, 2]).predict([[1, 1]]), "6 features"),
        (lambda: OnlineTD(Tiles(BOUNDS, 30), meta_step=np.nan), "meta_step"),
        (lambda: OnlineNetwork((0, 0, 0, 1)), "bounds"),
        (lambda: OnlineNetwork(BOUNDS).predict([1, 2]), "shape"),
        (lambda: OnlineNetwork(BOUNDS).regress(np.ones((3, 2)), [1], 1), "each of 3 states"),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
