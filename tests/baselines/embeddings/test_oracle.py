import pickle
import subprocess
import sys

import numpy as np
import pytest
import shapely
from scipy.spatial import KDTree

from gym_walls.evaluation.contracts import UnsupportedData
from gym_walls.evaluation.task import Task
from gym_walls.world.dynamics import dynamics_of
from gym_walls.world.layouts.layout import Layout
from gym_walls.world.layouts.maps import MAPS, SUITE, THIN_MAPS, resolve_layout
from gym_walls_baselines.embeddings import OracleEmbedding

ARENA = shapely.box(0, 0, 400, 300)


def free_states(layout, count=4000):
    low, high = np.reshape(layout.bounds, (2, 2))
    points = np.random.default_rng(0).uniform(low, high, (count, 2)).astype(np.float32)
    return points[dynamics_of(layout).is_free(points)]


def embed(layout, states, alpha=1.0):
    return OracleEmbedding(alpha=alpha)(layout=layout)(states)


def test_alpha_runs_in_a_straight_line_from_the_identity():
    layout = resolve_layout("s-shape")
    states = free_states(layout)
    np.testing.assert_array_equal(embed(layout, states, 0), states)
    quarter = 0.75 * states + 0.25 * embed(layout, states)
    np.testing.assert_allclose(embed(layout, states, 0.25), quarter, atol=1e-3)


def test_a_room_with_no_walls_barely_moves():
    layout = Layout(ARENA)
    states = free_states(layout)
    assert np.abs(embed(layout, states) - states).max() < 5


def test_distances_across_a_wall_become_the_walk_round_its_end():
    layout = Layout(shapely.box(0, 0, 400, 200), [shapely.LineString([(0, 100), (300, 100)])])
    xs = np.array([10.0, 100.0, 200.0])
    below, above = (embed(layout, np.column_stack([xs, np.full(3, y)])) for y in (99.9, 100.1))
    np.testing.assert_allclose(np.linalg.norm(above - below, axis=1), 2 * (300 - xs), rtol=0.15)


@pytest.mark.parametrize(
    "wall",
    [shapely.LineString([(0, 71), (400, 244)]), shapely.box(150, 100, 250, 200).exterior],
    ids=["slanted line", "room in the middle"],
)
def test_sealed_rooms_move_apart(wall):
    layout = Layout(ARENA, [wall])
    states = free_states(layout, 20_000)
    inside = shapely.contains_xy(layout.free_space.geoms[0], *states.T)
    features = embed(layout, states)
    assert KDTree(features[inside]).query(features[~inside])[0].min() > 100


def test_a_door_narrower_than_the_grid_keeps_its_rooms_together():
    layout = Layout(ARENA, [shapely.box(190, 0, 210, 151), shapely.box(190, 152, 210, 300)])
    left, right = embed(layout, [(185, 151.5), (215, 151.5)])
    assert np.linalg.norm(left - right) < 100


@pytest.mark.parametrize("name", MAPS + THIN_MAPS + SUITE)
def test_steps_stay_short_and_walls_grow_wide(name):
    layout = resolve_layout(name)
    data = Task(layout).collect(200, 25, seed=1000)
    steps = np.linalg.norm(embed(layout, data.next_states) - embed(layout, data.states), axis=1)
    assert np.quantile(steps, 0.99) < 3.5 * layout.step_length

    states = free_states(layout)
    first, second = KDTree(states).query_pairs(1.5 * layout.step_length, output_type="ndarray").T
    lines = shapely.linestrings(np.stack([states[first], states[second]], axis=1))
    parted = shapely.intersects(shapely.union_all(layout.walls), lines)
    features = embed(layout, states)
    apart = np.linalg.norm(features[first] - features[second], axis=1)
    assert np.median(apart[parted]) > 3 * np.median(apart[~parted])


def test_it_pickles_and_takes_no_states():
    layout = resolve_layout("two-room")
    encode = OracleEmbedding()(layout=layout)
    states = free_states(layout, 50)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(encode))(states), encode(states))
    assert encode(np.zeros((0, 2))).shape == (0, 2)


def test_it_loads_no_torch():
    code = "from gym_walls_baselines.embeddings import OracleEmbedding; import sys; "
    subprocess.run([sys.executable, "-c", code + "sys.exit('torch' in sys.modules)"], check=True)


def test_a_layout_past_the_limit_is_refused():
    lines = [shapely.LineString([(x, 0), (x, 299)]) for x in range(2, 400, 2)]
    with pytest.raises(UnsupportedData, match="too intricate"):
        OracleEmbedding()(layout=Layout(ARENA, lines))


@pytest.mark.parametrize("alpha", [-0.1, 1.5, float("nan"), "1"])
def test_alpha_out_of_range_is_refused(alpha):
    with pytest.raises(ValueError, match="alpha"):
        OracleEmbedding(alpha=alpha)
