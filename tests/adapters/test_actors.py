import subprocess
import sys

import numpy as np
import pytest
import shapely
import torch
from scipy.stats import norm, qmc

from gym_walls import Layout, Task, Zone
from gym_walls.adapters.actors import critic_predictor, deterministic_policy, gaussian_policy

NOISE = norm.ppf(qmc.Sobol(2, rng=0).random_base2(15).clip(1e-9))
SQUASH = {"clip": lambda a: a.clip(-1, 1), "tanh": np.tanh, None: lambda a: a}
ROOM = Layout(shapely.box(0, 0, 60, 50), zones=[Zone((45, 25), 14, 30)])
SOMEWHERE = np.float32([[10, 10]])


def constant(mean, std, squash, **options):
    return gaussian_policy(lambda o: (np.tile(mean, (len(o), 1)), std), squash=squash, **options)


def headings_of(actions):
    return np.rint(np.angle(actions @ [1, 1j], deg=True)).astype(int) % 360


@pytest.mark.parametrize(
    ("squash", "noise_clip"), [("clip", None), ("tanh", None), (None, None), ("clip", 0.5)]
)
def test_probabilities_match_samples_from_narrow_to_wide(squash, noise_clip):
    rng, limit = np.random.default_rng(0), noise_clip or np.inf
    for _ in range(60):
        mean = rng.normal(size=2) * 10 ** rng.uniform(-2, 0.8)
        std = np.broadcast_to(10 ** rng.uniform(-4, 1.5, rng.integers(1, 3)), 2)
        ours = constant(mean, std, squash, noise_clip=noise_clip)(SOMEWHERE)[0]
        actions = SQUASH[squash](mean + (std * NOISE).clip(-limit, limit))
        sampled = np.bincount(headings_of(actions), minlength=360) / len(NOISE)
        gaps = np.cumsum(ours - sampled)
        assert ours.min() >= 0
        assert ours.sum() == pytest.approx(1)
        assert np.abs(gaps - np.median(gaps)).sum() < 0.1  # Wasserstein distance, in degrees


def test_an_unbounded_gaussian_has_the_projected_normal_density():
    angles = np.deg2rad(np.arange(360) - 30)
    along = 1.5 * np.cos(angles)
    density = norm.pdf(1.5 * np.sin(angles)) * (norm.pdf(along) + along * norm.cdf(along))
    mean = 3 * np.array([np.cos(np.pi / 6), 0.5])
    gaps = constant(mean, 2, None)(SOMEWHERE)[0] - np.deg2rad(density)
    assert np.abs(np.cumsum(gaps)).max() < 1e-3


@pytest.mark.parametrize("squash", SQUASH)
def test_the_limits_of_no_noise_and_of_nothing_else(squash):
    means = np.array([[0.3, -0.1], [0, 2], [-50, 0], [9, 0.4], [-1e-20, -1e-20]])
    narrow = gaussian_policy(lambda _: (means, 1e-30), squash=squash)(np.zeros((5, 2)))
    np.testing.assert_array_equal(narrow, np.eye(360)[headings_of(SQUASH[squash](means))])
    wide = constant([0.5, 0], 1e9, squash)(SOMEWHERE)[0]
    corners = np.isin(np.arange(360), [45, 135, 225, 315]) / 4
    np.testing.assert_allclose(wide, corners if squash else 1 / 360, atol=2e-5)


@pytest.mark.parametrize(("mean", "std"), [(0.2, 0.01), (1, 1), (-3, 7), (12, 0.5)])
def test_entropy_is_the_mean_of_the_negative_log_density(mean, std):
    samples = mean + std * NOISE
    logs = norm.logpdf(samples, mean, std) - np.log(1 - np.tanh(samples) ** 2 + 1e-6)
    entropy = constant([mean, mean], std, "tanh").entropy(SOMEWHERE)
    assert entropy == pytest.approx(-logs.sum(axis=1).mean(), abs=0.01)


@pytest.mark.parametrize("squash", SQUASH)
def test_the_critic_is_given_actions_distributed_as_the_actors_are(squash):
    mean, std, given = np.array([0.5, -0.2]), np.array([0.6, 0.3]), []
    policy = constant(mean, std, squash)
    headings = np.random.default_rng(0).choice(360, 3000, p=policy(SOMEWHERE)[0])
    critic_predictor(lambda _, a: given.append(a), policy)(np.zeros((3000, 2)), headings)
    np.testing.assert_array_equal(headings_of(given[0]), headings)
    lengths = [np.hypot(*a.T) for a in (given[0], SQUASH[squash](mean + std * NOISE))]
    np.testing.assert_allclose(*(np.quantile(x, [0.1, 0.5, 0.9]) for x in lengths), atol=0.1)


def test_a_deterministic_actors_own_action_is_kept_and_another_heading_stays_in_the_box():
    policy = deterministic_policy(lambda o: torch.tensor([[0.9, 0.8]] * len(o)))
    assert policy(SOMEWHERE)[0, 42] == 1
    vectors = critic_predictor(lambda _, a: a, policy)(np.zeros((2, 2)), [42, 180])
    np.testing.assert_allclose(vectors, [[0.9, 0.8], [-0.9, 0]], atol=1e-6)


def test_an_actor_is_shown_the_worlds_observations():
    policy = deterministic_policy(lambda rays: rays[:, :2], ROOM, observation="rays")
    rays = Task(ROOM, observation="rays").observe(SOMEWHERE)
    assert policy(SOMEWHERE).argmax() == headings_of(rays[:, :2])


def test_mistakes_are_named():
    for make, message in [
        (lambda: constant([0, 0], -1.0, "tanh"), "not their logarithms"),
        (lambda: constant([np.nan, 0], 1.0, "tanh"), "diverged: its means"),
        (lambda: constant([0, 0], np.nan, "tanh"), "diverged: its stds"),
        (lambda: constant([0, 0, 0], 1.0, "tanh"), r"means must have shape \(1, 2\)"),
        (lambda: constant([0, 0], 1.0, True), "squash must be"),
        (lambda: constant([0, 0], 1.0, "clip", noise_clip=0), "noise_clip must be above 0"),
        (lambda: gaussian_policy(np.tanh, squash=None), r"must return \(means, stds\)"),
        (lambda: deterministic_policy(lambda o: o * np.inf), "diverged: its actions"),
        (lambda: deterministic_policy(np.tanh, observation="rays"), "needs layout="),
        (lambda: critic_predictor(max, np.tanh), "must come from"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            make()(SOMEWHERE)


def test_it_needs_no_learning_library():
    code = "import sys, gym_walls.adapters.actors; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
