"""The Black and White world against its Markov chain, and IDBD against its definition."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from gym_walls.evaluation.contracts import Diverged
from gym_walls_baselines.tracking import BlackAndWhite, LogisticIDBD


def run(world, looks=200_000, **settings):
    learner = LogisticIDBD(**settings)
    losses = learner.learn(np.ones((looks, 1)), world.colours(looks, seed=1))
    return losses[looks // 2 :].mean(), learner.step_sizes[0]


@pytest.mark.parametrize("look", [0.25, 0.5, 0.75])
def test_colours_agree_as_often_as_the_chain_says(look):
    move = (np.roll(np.eye(20), 1, axis=1) + np.roll(np.eye(20), -1, axis=1)) / 2
    to_next_look = look * np.linalg.inv(np.eye(20) - (1 - look) * move)
    same = np.equal.outer(np.arange(20) < 10, np.arange(20) < 10)
    colours = BlackAndWhite(look=look).colours(1_000_000)
    assert colours.mean() == pytest.approx(0.5, abs=0.02)
    for lag in (1, 5, 25):
        exact = np.sum(np.linalg.matrix_power(to_next_look, lag) * same) / 20
        assert np.mean(colours[lag:] == colours[:-lag]) == pytest.approx(exact, abs=0.006)


def test_the_converged_predictor_scores_ln_2_and_tracking_far_less():
    losses = {step: run(BlackAndWhite(), step_size=step)[0] for step in (0, 1, 4, 16)}
    assert losses[0] == pytest.approx(np.log(2))
    assert min(losses, key=losses.get) == 4
    assert losses[4] == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("start", [0.1, 16])
def test_idbd_finds_the_step_size_from_either_side(start):
    assert 4 < run(BlackAndWhite(), step_size=start, meta_step=1e-3)[1] < 5.3


def test_the_gain_needs_temporal_coherence():
    world = BlackAndWhite(coherent=False)
    loss, step_size = run(world, step_size=1, meta_step=1e-2)
    assert np.log(2) < loss < np.log(2) + 0.005
    assert step_size < 0.05
    assert run(world, step_size=4)[0] > 1


def test_idbd_follows_its_equations_for_several_features():
    rng = np.random.default_rng(0)
    inputs, targets = rng.normal(size=(300, 4)), rng.integers(2, size=300)
    w, h, beta, probabilities = np.zeros(4), np.zeros(4), np.full(4, np.log(0.3)), []
    for x, z in zip(inputs, targets, strict=True):
        probabilities.append(y := expit(w @ x))
        beta += 0.05 * (z - y) * x * h
        alpha = np.exp(beta)
        w += alpha * (z - y) * x
        h = h * (1 - alpha * x**2 * y * (1 - y)) + alpha * (z - y) * x
    learner = LogisticIDBD(4, step_size=0.3, meta_step=0.05)
    losses = [learner.learn(inputs[part], targets[part]) for part in np.split(np.arange(300), 3)]
    assert np.mean(losses) == pytest.approx(log_loss(targets, probabilities))
    np.testing.assert_allclose(learner.step_sizes, alpha)
    np.testing.assert_allclose(learner.predict(inputs), expit(inputs @ w))


def test_the_trace_is_the_slope_of_the_weight_in_beta():
    colours = BlackAndWhite().colours(200)
    low, high = (LogisticIDBD(step_size=2 * np.exp(nudge)) for nudge in (-1e-6, 1e-6))
    for learner in (low, high):
        learner.learn(np.ones((200, 1)), colours)
    assert (high.weights - low.weights) / 2e-6 == pytest.approx(low.traces, rel=1e-4)


def test_a_confident_mistake_has_a_finite_loss():
    assert LogisticIDBD(step_size=1e4).learn([[1], [1]], [1, 0]) == pytest.approx([np.log(2), 5000])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: BlackAndWhite(look=0), "look must"),
        (lambda: BlackAndWhite().colours(0), "looks must"),
        (lambda: LogisticIDBD(step_size=-1), "step_size must"),
        (lambda: LogisticIDBD(2, step_size=1).learn([[1]], [1]), r"shape \(n, 2\)"),
        (lambda: LogisticIDBD(step_size=1).learn([[1]], [1, 0]), "targets must have"),
        (lambda: LogisticIDBD(step_size=1).learn([[1]], [-1]), "from 0 to 1"),
        (lambda: LogisticIDBD(step_size=1).learn([[np.nan]], [1]), "finite"),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_divergence_is_reported():
    with pytest.raises(Diverged):
        LogisticIDBD(step_size=1, meta_step=1e6).learn(np.ones((9, 1)), np.ones(9))
