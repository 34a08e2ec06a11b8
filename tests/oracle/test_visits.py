import zlib

import gymnasium
import numpy as np
import pytest
import shapely

from gym_walls import Drift, Layout, Task, Zone

BOX = shapely.box(0, 0, 200, 100)
RELEASED_STATES = {"s-shape": 1382864325, "two-room": 940614107, "u-shape": 782966688}  # CRC-32


def shares(states, weights=None):
    counts = np.histogram2d(*states.T, [np.linspace(0, 200, 5), [0, 50, 100]], weights=weights)[0]
    return counts / counts.sum()


def test_the_paper_maps_are_weighted_uniformly_over_their_start_regions():
    task = Task("u-shape")
    y = task.evaluation_states()[:, 1]
    assert (task.evaluation_weights() == 1 / 16_384).all()
    for weighting in ("start", "discounted"):
        np.testing.assert_array_equal(task.evaluation_states(weighting)[:, 1], y)
    assert y.max() < 198 and len(np.unique(y)) > 16_000
    assert np.mean(y < 98) == pytest.approx(400 * 98 / (400 * 198 - 300 * 4), abs=1e-3)


@pytest.mark.parametrize(
    ("layout", "policy"),
    [
        (Layout(BOX, zones=[Zone((150, 30), 20, 1, True)], start=shapely.Point(20, 80)), None),
        (Layout(BOX, zones=[Zone((150, 30), 20, 1, True)]), Drift(0, 0.3)),
        (Layout(BOX, zones=[Zone((150, 30), 20, 1, True)], start=shapely.Point(9, 9)), Drift(90)),
        (Layout(BOX, zones=[Zone((180, 30), 20, 1, True)]), Drift(0, 3)),  # too sharp for the mesh
        (
            Layout(
                BOX, [shapely.box(99, 1, 101, 100)], [Zone((9, 9), 5, 1)], shapely.box(0, 0, 50, 50)
            ),
            None,
        ),
    ],
)
def test_states_follow_the_visits_of_plain_episodes(layout, policy):
    rng, count = np.random.default_rng(0), 6000 if layout.terminates else 1500
    probabilities = policy(np.zeros((1, 2)))[0] if policy else None
    envs = gymnasium.make_vec("Walls-v0", count, layout=layout)
    states, going, visits = envs.reset(seed=0)[0], np.ones(count, dtype=bool), []
    while going.any():
        visits.append(states[going])
        states, _, terminated, truncated, _ = envs.step(rng.choice(360, count, p=probabilities))
        going &= ~(terminated | truncated)
    task = Task(layout, 0.9, policy)
    discounts = np.concatenate([np.full(len(step), 0.9**time) for time, step in enumerate(visits)])
    expected = {
        None: shares(np.concatenate(visits)),
        "discounted": shares(np.concatenate(visits), discounts),
        "start": shares(visits[0]),
    }
    for weighting, wanted in expected.items():
        found = shares(task.evaluation_states(weighting), task.evaluation_weights(weighting))
        np.testing.assert_allclose(found, wanted, atol=0.02, err_msg=str(weighting))


@pytest.mark.parametrize(("name", "digest"), RELEASED_STATES.items())
def test_the_three_maps_keep_their_states(name, digest):
    assert zlib.crc32(Task(name).evaluation_states().tobytes()) == digest


def test_start_points_weigh_the_same():
    points = [(10, 10), (50, 50), (90, 20)]
    task = Task(Layout(BOX, zones=[Zone((150, 30), 20, 1)], start=shapely.MultiPoint(points)), 0.5)
    score = task.score(lambda states: states[:, 0] / 10, "start")
    assert score.msve == pytest.approx(np.mean(([1, 5, 9] - task.value(points)) ** 2))
    assert score.sampling_error == pytest.approx(0, abs=1e-6)


def test_msve_is_near_its_definition_where_rare_visits_hold_the_error():
    """Under a drift to the east wall, the zone is passed only in an episode's first steps."""
    policy, rng = Drift(0, 0.5), np.random.default_rng(1)
    task, probabilities = Task("two-room", 0.95, policy), policy(np.zeros((1, 2)))[0]
    envs = gymnasium.make_vec("WallsTwoRoom-v0", 30_000)
    states, kept, weights = envs.reset(seed=0)[0], [], []
    for time in range(400):  # By then the visits have settled, and stand for all the later ones.
        count = 1500 if time < 50 else 200
        kept.append(states[rng.choice(30_000, count, replace=False)])
        weights.append(np.full(count, (17 if time >= 300 else 1) / 2000 / count))
        states = envs.step(rng.choice(360, 30_000, p=probabilities))[0]
    states, weights = np.concatenate(kept), np.concatenate(weights)
    truth = task.value(states)

    errors = {
        "zero": lambda s: -task.value(s),
        "tiles": lambda s: (
            task.value(s // 8 * 8 + (4, 1) - 8 * (s[:, 1:] // 8 == 21) * (0, 1)) - task.value(s)
        ),
        "far from the reward": lambda s: 1.0 * (s[:, 0] < 150) * (s[:, 1] > 172),
        "at the east wall": lambda s: np.sin(s[:, 1] / 9) * (s[:, 0] > 380),
    }
    for name, error in errors.items():
        score = task.score(lambda s, error=error: task.value(s) + error(s))
        defined = weights @ (truth if name == "zero" else error(states)) ** 2
        assert score.msve == pytest.approx(defined, rel=0.1), name
        assert abs(score.msve - defined) < 4 * score.sampling_error < 0.6 * defined, name
