from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
import shapely
from scipy.ndimage import gaussian_filter
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import spsolve
from scipy.spatial.distance import cdist
from shapely import affinity

from gym_walls.evaluation.score import Scorer
from gym_walls.world.layouts.layout import Layout, Zone

ARENA = shapely.box(0, 0, 400, 300)
REACHES = [0.1, 0.25, 0.5, 1, 2, 4]  # in steps
ZONE = Zone((210, 90), 10, 30)
SLANTED = shapely.LineString([(0, 71), (400, 244)])
RING = shapely.Point(210, 110).buffer(90).exterior


@dataclass
class Case:
    """A scorer with, worked out apart from it, each state's side (+1 is low) and depth in steps."""

    scorer: Scorer
    side: np.ndarray
    depth: np.ndarray

    def leakage(self, error):
        return self.scorer.score_values(self.scorer.values + error).leakage


@pytest.fixture(scope="module")
def case_named(task_named, true_scorer):
    @cache
    def build(name):
        task = task_named(LAYOUTS.get(name, name))
        scorer, layout = true_scorer(task), task.layout
        points = shapely.points(scorer.states)
        if name.endswith("shape"):
            low = abs(scorer.states[:, 1] - 150) < 50
        else:
            inside = layout.free_space.geoms[0].contains(points)
            low = inside == (scorer.values[inside].mean() < scorer.values[~inside].mean())
        walls = layout.walls[1:] if name == "u-shape" else layout.walls
        depth = shapely.union_all(walls).distance(points) / layout.step_length
        return Case(scorer, np.where(low, 1, -1), depth)

    return build


def tiny_offset_layout():
    def move(geometry):
        return affinity.affine_transform(geometry, [0.01, 0, 0, 0.01, -50, 7])

    return Layout(move(ARENA), [move(SLANTED)], [Zone((-47.9, 7.9), 0.1, 0.003)], step_length=0.2)


LAYOUTS = {
    "slanted and thin": Layout(ARENA, [SLANTED], [ZONE]),
    "thick": Layout(ARENA, [shapely.box(0, 130, 400, 190)], [ZONE]),
    "curved, with a penalty": Layout(ARENA, [RING], [Zone((210, 90), 10, -30)]),
    "tiny and offset": tiny_offset_layout(),
}


@pytest.fixture(scope="module", params=["s-shape", "u-shape", "two-room", *LAYOUTS])
def case(request, case_named):
    return case_named(request.param)


def test_the_truth_does_not_leak(case):
    score = case.scorer.score_values(case.scorer.values)
    assert score.leakage == 0
    assert set(score.leakage_profile) == {0}


@pytest.mark.parametrize("shift", [3, -1])
def test_a_shifted_truth_does_not_leak(case, shift):
    values = case.scorer.values
    score = case.scorer.score_values(values + shift * values.std())
    assert np.abs([score.leakage, *score.leakage_profile]).max() < 1e-9


def test_an_estimate_that_is_right_on_the_low_side_does_not_leak(case):
    values, high = case.scorer.values, case.side < 0
    points = case.scorer.states[high] / np.ptp(case.scorer.states[:, 0])
    closeness = np.exp(-cdist(points, points[::20], "sqeuclidean") / 0.03)
    spoiled = {
        "smoothed": closeness @ values[high][::20] / closeness.sum(axis=1),
        "clipped": np.minimum(values[high], np.median(values[high])),
        "flat": values[high].mean(),
        "shrunk": values[high] / 2,
        "raised": values[high] + values.std(),
    }
    for name, on_high_side in spoiled.items():
        estimate = values.copy()
        estimate[high] = on_high_side
        assert abs(case.scorer.score_values(estimate).leakage) < 0.01, name


def test_noise_leaks_far_less_than_a_smaller_error_at_the_wall(case):
    size = case.scorer.values.std()
    rng = np.random.default_rng(0)
    noises = [case.leakage(rng.normal(0, size / 4, len(case.depth))) for _ in range(10)]
    leak = case.leakage(size / 4 * case.side * np.exp(-case.depth / 2))
    assert np.abs(noises).max() < min(0.015, leak / 5)


def test_smooth_noise_cancels_on_average(case):
    states = case.scorer.states / np.ptp(case.scorer.states[:, 0])
    size = case.scorer.values.std() / 2
    rng = np.random.default_rng(0)
    waves = [np.sin(states @ rng.normal(0, 40, 2) + rng.uniform(0, 7)) for _ in range(60)]
    assert abs(np.mean([case.leakage(size * wave) for wave in waves])) < 0.01


@pytest.mark.parametrize("sides", [(1, -1), (1,)], ids=["both", "low"])
@pytest.mark.parametrize("shape", [lambda x: np.exp(-x), lambda x: np.clip(1 - x, 0, 1)])
def test_leakage_grows_with_reach_for_one_error_at_the_wall(case, sides, shape):
    at_wall = case.scorer.values.std() * case.side * np.isin(case.side, sides)
    figures = [case.leakage(at_wall * shape(case.depth / reach)) for reach in REACHES]
    assert (np.diff([0, *figures]) > 0).all()
    assert figures[-1] > 3 * figures[0]


def test_an_upward_shift_does_not_hide_a_leak(case):
    leak = case.scorer.values.std() * (case.side > 0) * np.exp(-case.depth)
    assert case.leakage(leak + case.scorer.values.std()) == pytest.approx(case.leakage(leak))


@pytest.mark.parametrize("name", ["s-shape", "two-room", "u-shape", "slanted and thin"])
def test_a_truth_blurred_across_walls_leaks_more_the_wider_the_blur(case_named, name):
    case = case_named(name)
    cells = tuple((case.scorer.states // 4).astype(int).T)
    sums, counts = np.zeros((2, 100, 75))
    np.add.at(sums, cells, case.scorer.values)
    np.add.at(counts, cells, 1)
    blurs = [
        gaussian_filter(sums, width)[cells] / gaussian_filter(counts, width)[cells]
        for width in (1.5, 3, 6)
    ]
    figures = [case.leakage(blur - case.scorer.values) for blur in blurs]
    assert (np.diff([0.02, *figures]) > 0).all()
    assert figures[-1] > 0.12


def test_the_figure_and_its_profile_match_a_closed_form(scorer_of):
    layout = Layout(ARENA, [shapely.LineString([(0, 150), (400, 150)])])
    scorer = scorer_of(layout, lambda s: s[:, 0] / 40 + 10 * (s[:, 1] < 150))
    above = scorer.states[:, 1] - 150.0
    # Four tenths of the jump of 10, fading over 30 units in rooms 150 deep.
    score = scorer.score_values(scorer.values + 4 * np.sign(above) * np.exp(-abs(above) / 30))
    depths = np.linspace(0, 150, 10_000)
    mean = np.average(0.4 * np.exp(-depths / 30), weights=np.exp(-2 * depths / 75))
    assert score.leakage == pytest.approx(mean, rel=0.05)
    expected = 0.4 * np.exp(-np.array(score.leakage_depth) / 30)
    assert score.leakage_profile == pytest.approx(expected, abs=0.015)


def test_units_and_position_do_not_matter(case_named):
    cases = [case_named(name) for name in ("slanted and thin", "tiny and offset")]
    large, small = (c.leakage(c.scorer.values.std() * c.side * np.exp(-c.depth)) for c in cases)
    assert small == pytest.approx(large, rel=0.02)


def test_a_hole_in_the_arena_is_a_wall(scorer_of):
    slot = shapely.box(1, 148, 399, 152)
    figures = []
    for layout in (Layout(ARENA, [slot]), Layout(ARENA.difference(slot))):
        scorer = scorer_of(layout, lambda s: s[:, 0] / 40 + 10 * (s[:, 1] < 150))
        figures.append(
            scorer.score_values(scorer.states[:, 0] / 40 - scorer.states[:, 1] / 15).leakage
        )
    assert figures[0] == pytest.approx(figures[1], rel=0.01)


@pytest.mark.parametrize(
    "layout",
    [
        Layout(ARENA, zones=[ZONE]),
        Layout(ARENA, [SLANTED]),
        Layout(ARENA, [shapely.box(0, 148, 400, 152)], [ZONE, Zone((210, 210), 10, 30)]),
        Layout(ARENA, [shapely.LineString([(0, 150), (150, 150)])], [Zone((210, 150), 10, 30)]),
        Layout(ARENA, [SLANTED], [ZONE], start=shapely.box(300, 0, 400, 50)),
    ],
    ids=["no wall", "no reward", "mirrored rooms", "wall along the axis", "one room unvisited"],
)
@pytest.mark.filterwarnings("ignore:.*every true value is 0")
def test_leakage_is_undefined_with_no_jump_in_value(task_named, true_scorer, layout):
    score = true_scorer(task_named(layout)).score(lambda states: states[:, 1] / 300)
    assert np.isnan(score.leakage)
    assert score.leakage_profile == score.leakage_depth == ()
    assert np.isfinite([score.msve, score.dirichlet, *score.wall_msve]).all()


@pytest.mark.parametrize("name", ["s-shape", "two-room", "u-shape"])
def test_td_leaks_and_mc_on_the_same_features_and_data_does_not(task_named, case_named, name):
    def tents(states):
        """Bilinear features on a grid that knows nothing of the walls."""
        cells, shares = np.divmod(states.astype(float), 13)
        corners = np.array([(0, 0), (0, 1), (1, 0), (1, 1)])[:, None]
        heights = np.where(corners, shares / 13, 1 - shares / 13).prod(axis=2)
        columns = ((cells + corners) @ (25, 1)).astype(int)
        rows = np.tile(np.arange(len(states)), 4)
        return csr_array((heights.ravel(), (rows, columns.ravel())), shape=(len(states), 32 * 25))

    data = task_named(name).collect(seed=0)
    here, there, ridge = tents(data.states), tents(data.next_states), 1e-3 * eye_array(32 * 25)
    fits = [
        spsolve(here.T @ (here - data.gamma * there) + ridge, here.T @ data.rewards),
        spsolve(here.T @ here + ridge, here.T @ data.returns()),
    ]
    scorer = case_named(name).scorer
    td, mc = (scorer.score_values(tents(scorer.states) @ fit).leakage for fit in fits)
    assert td > 0.06
    assert td > 2 * abs(mc)
