import gymnasium
import numpy as np
import pytest
import shapely
from scipy import stats

from gym_walls import Layout

OPEN = Layout(shapely.box(-900, -900, 900, 900), start=shapely.box(-9, -9, 9, 9))


def walk(count, steps, action=350, **noise):
    """(steps, count) offsets of the headings taken, the rewards, and two sets of starts."""
    envs = gymnasium.make_vec("Walls-v0", count, layout=OPEN, **noise)
    path = [envs.reset(seed=0)[0]]
    results = [envs.step(np.full(count, action)) for _ in range(steps)]
    moves = np.diff(path + [result[0] for result in results], axis=0)
    headings = np.rint(np.degrees(np.arctan2(moves[..., 1], moves[..., 0]))).astype(int)
    starts = [path[0], envs.reset()[0]]
    return (headings - action + 179) % 360 - 179, np.array([r[1] for r in results]), starts


@pytest.mark.parametrize("sigma", [0.7, 20, 500])
def test_headings_follow_the_definition(sigma):
    offsets, rewards, _ = walk(10_000, 20, heading_noise=sigma)
    weights = np.exp(-(np.arange(-179, 181) ** 2) / (2 * sigma**2))
    expected = offsets.size * weights / weights.sum()
    counts = np.bincount(offsets.ravel() + 179, minlength=360)
    assert (np.abs(counts - expected) < 4.5 * np.sqrt(expected) + 2).all()
    assert not rewards.any()


def test_rewards_are_independent_gaussians_out_to_the_tails():
    offsets, rewards, _ = walk(50_000, 40, heading_noise=20, reward_noise=5)
    edges = np.r_[-np.inf, np.linspace(-4.2, 4.2, 85), np.inf]
    expected = np.diff(stats.norm.cdf(edges)) * rewards.size
    assert stats.chisquare(np.histogram(rewards / 5, edges)[0], expected).pvalue > 0.001
    for first, second in [
        (rewards, offsets),
        (rewards[1:], rewards[:-1]),
        (rewards[:, 1:], rewards[:, :-1]),
        (offsets[1:], offsets[:-1]),
    ]:
        assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.003


def test_neither_noise_moves_the_other_or_the_starts():
    plain, both = walk(50, 9), walk(50, 9, heading_noise=20, reward_noise=5)
    turning, paying = walk(50, 9, heading_noise=20), walk(50, 9, reward_noise=5)
    np.testing.assert_equal(both, (turning[0], paying[1], plain[2]))
    assert both[0].any() and not paying[0].any()


def test_a_refused_action_draws_no_noise():
    envs, twin = (gymnasium.make_vec("WallsSShape-v0", 2, heading_noise=50) for _ in range(2))
    envs.reset(seed=0), twin.reset(seed=0)
    for actions in ([0, 360], [-1, 0], [0], [0.5, 1]):
        with pytest.raises(ValueError, match="action"):
            envs.step(actions)
    np.testing.assert_equal(envs.step([1, 2]), twin.step([1, 2]))
