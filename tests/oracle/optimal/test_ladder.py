import pickle

import numpy as np
import pytest
import shapely

from gym_walls import Layout, Task, Uniform, Zone, benchmark

LAYOUT = Layout(
    shapely.box(0, 0, 120, 90),
    [shapely.LineString([(50, 0), (50, 60)])],
    [Zone((90, 40), 9, 30), Zone((20, 20), 10, -10, terminal=True)],
)


@pytest.mark.parametrize("noise", [0, 20])
def test_plain_rollouts_find_the_rungs_evenly_spaced(noise):
    task = Task(LAYOUT, 0.8, heading_noise=noise)
    rungs = task.policy_ladder(4)
    starts = task.evaluation_states("start")[:512]
    returns = np.array([rung.rollout_value(starts, 2).values.mean() for rung in rungs])
    shares = (returns - returns[0]) / (task.optimal_return - returns[0])
    assert shares == pytest.approx([0, 0.327, 0.653, 0.98], abs=0.05)
    assert rungs[0].policy == Uniform()
    assert all(rung.world == task.world and rung.policy(starts).min() > 0 for rung in rungs)


def test_rungs_are_named_pickled_and_benchmarked():
    half_paid = Layout(shapely.box(0, 0, 80, 60), zones=[Zone((-60, 30), 100, 1)])
    task = Task(half_paid, 0, name="room")
    rungs = task.policy_ladder(3)
    assert rungs[1].regret / rungs[0].regret == pytest.approx(0.51, abs=0.02)
    assert [rung.name for rung in rungs] == ["room-rung-0", "room-rung-1", "room-rung-2"]
    assert "SoftmaxPolicy(temperature=" in repr(rungs[1])
    assert pickle.loads(pickle.dumps(rungs[1])).policy == rungs[1].policy

    def zero(data, seed):
        return lambda states: np.zeros(len(states))

    table = benchmark(
        [zero], rungs[:2], seeds=1, episodes=2, episode_length=10, weighting="start", workers=0
    )
    assert list(table.task) == ["room-rung-0", "room-rung-1"]
    assert table.msve[1] > table.msve[0]


def test_a_ladder_needs_two_rungs_and_something_to_gain():
    with pytest.raises(ValueError, match="at least 2"):
        Task(LAYOUT, 0.8).policy_ladder(1)
    everywhere = Layout(shapely.box(0, 0, 30, 30), zones=[Zone((15, 15), 50, 1)])
    with pytest.raises(ValueError, match="already optimal"):
        Task(everywhere, 0.8).policy_ladder(3)
