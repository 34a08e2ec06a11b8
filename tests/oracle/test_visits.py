import gymnasium
import numpy as np
import pytest
import shapely

from gym_walls import Drift, Layout, Task, Zone

BOX = shapely.box(0, 0, 200, 100)


def shares(states):
    return np.histogram2d(*states.T, [np.linspace(0, 200, 5), [0, 50, 100]])[0] / len(states)


def test_the_paper_maps_are_weighted_uniformly_over_their_start_regions():
    y = Task("u-shape").evaluation_states()[:, 1]
    assert y.max() < 198 and len(np.unique(y)) > 16_000
    assert np.mean(y < 98) == pytest.approx(400 * 98 / (400 * 198 - 300 * 4), abs=1e-3)


@pytest.mark.parametrize(
    ("layout", "policy"),
    [
        (Layout(BOX, zones=[Zone((150, 30), 20, 1, True)], start=shapely.Point(20, 80)), None),
        (Layout(BOX, zones=[Zone((150, 30), 20, 1, True)]), Drift(0, 0.3)),
        (Layout(BOX, [shapely.box(99, 1, 101, 100)], start=shapely.box(0, 0, 50, 50)), None),
    ],
)
def test_states_follow_the_visits_of_plain_episodes(layout, policy):
    rng, count = np.random.default_rng(0), 1500
    chances = policy(np.zeros((1, 2)))[0] if policy else None
    envs = gymnasium.make_vec("Walls-v0", count, layout=layout)
    states, going, visits = envs.reset(seed=0)[0], np.ones(count, dtype=bool), []
    while going.any():
        visits.append(states[going])
        states, _, terminated, truncated, _ = envs.step(rng.choice(360, count, p=chances))
        going &= ~(terminated | truncated)
    # Weighting by another policy's visits takes the same path as weighting by one's own.
    states = Task(layout).evaluation_states(weighting=policy)
    np.testing.assert_allclose(shares(states), shares(np.concatenate(visits)), atol=0.015)
