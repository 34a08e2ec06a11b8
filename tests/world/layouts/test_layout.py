import pickle

import numpy as np
import pytest
import shapely
from scipy import stats

from gym_walls import Layout, Zone
from gym_walls.world.layouts.maps import resolve_layout
from gym_walls.world.starts import starts_of

BOX = shapely.box(0, 0, 100, 100)
BOWTIE = shapely.Polygon([(0, 0), (50, 50), (50, 0), (0, 50)])
FAR = shapely.box(1e6, 0, 1e6 + 100, 100)
BLOCK = shapely.box(20, 20, 80, 80)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"arena": BOWTIE}, "arena is not a valid shape: Self-intersection"),
        ({"arena": BOX.boundary}, "arena must be a Polygon"),
        ({"walls": [BLOCK, BOWTIE]}, r"walls\[1\] is not a valid"),
        ({"walls": [(0, 0, 1, 1)]}, r"walls\[0\] must be a shapely"),
        ({"walls": [shapely.LineString([(0, 0), (np.inf, 1)])]}, "not finite"),
        ({"walls": [BOX]}, "no free start"),
        ({"walls": [BLOCK], "start": shapely.box(30, 30, 40, 40)}, "no free start"),
        ({"walls": [BLOCK], "zones": [Zone((50, 50), 5, 1)]}, r"zones\[0\].*inside a wall"),
        ({"zones": [Zone((500, 50), 5, 1)]}, r"zones\[0\].*outside the arena"),
        ({"zones": [Zone((50, 50), 500, 1, terminal=True)]}, "no free start"),
        ({"step_length": 0}, "step_length must be positive"),
        ({"step_length": float("nan")}, "step_length must be a finite"),
        ({"step_length": 1e-3}, "steps across, past the limit"),
        ({"arena": FAR}, "thousandth of step_length.*recentre"),
        ({"zones": [Zone((50, 50), 1e-3, 1)]}, r"zones\[0\]'s radius.*recentre"),
        ({"walls": [shapely.LineString(np.linspace((1, 1), (9, 9), 100_002))]}, "limit of 100,000"),
    ],
)
def test_a_bad_layout_names_its_fault(parts, message):
    with pytest.raises(ValueError, match=message):
        Layout(**{"arena": BOX} | parts)


@pytest.mark.parametrize(
    "arguments", [((1, 2, 3), 1, 1), ((1, 2), 0, 1), ((1, 2), 1, np.nan), ((1, 2), 1, 1, "no")]
)
def test_a_bad_zone_is_refused(arguments):
    with pytest.raises(ValueError, match="a zone's"):
        Zone(*arguments)


def test_names_ids_files_and_copies_give_the_same_layout(tmp_path):
    layout = resolve_layout("u-shape")
    layout.save(tmp_path / "u.json")
    for spec in ("WallsUShape-v0", "gym_walls:WallsUShape-v0", tmp_path / "u.json"):
        assert resolve_layout(spec) == layout
    assert hash(pickle.loads(pickle.dumps(layout))) == hash(layout)
    with pytest.raises(ValueError, match=r"'u_shape' is neither.*u-shape"):
        resolve_layout("u_shape")


def test_starts_are_free_and_uniform(awkward_layout):
    layout = awkward_layout
    states = starts_of(layout).sample(30_000, np.random.default_rng(0)).astype(float)
    assert shapely.contains_xy(layout.arena, states).all()
    assert not any(shapely.intersects_xy(wall, states).any() for wall in layout.walls)
    endings = [shapely.Point(z.center).buffer(z.radius) for z in layout.zones if z.terminal]
    assert not any(shapely.intersects_xy(disc, states).any() for disc in endings)

    region = layout.arena.difference(shapely.union_all([*layout.walls, *endings]))
    xs, ys = (np.linspace(layout.bounds[i], layout.bounds[i + 2], 8) for i in (0, 1))
    boxes = shapely.box(xs[:-1, None], ys[:-1], xs[1:, None], ys[1:])
    expected = len(states) * shapely.area(shapely.intersection(boxes, region)) / region.area
    counts = np.histogram2d(*states.T, [xs, ys])[0]
    assert stats.chisquare(counts[expected > 0], expected[expected > 0]).pvalue > 1e-3


def test_starts_in_a_thin_region_or_at_points():
    rng = np.random.default_rng(0)
    sliver = shapely.LineString([(5, 5), (95, 95)]).buffer(0.01)
    states = starts_of(Layout(BOX, start=sliver)).sample(500, rng)
    assert shapely.intersects_xy(sliver, states.astype(float)).all()
    assert stats.kstest(states[:, 0], stats.uniform(5, 90).cdf).pvalue > 1e-3
    points = Layout(BOX, [BLOCK], start=shapely.MultiPoint([(5, 5), (9, 9), (50, 50)]))
    assert set(starts_of(points).sample(50, rng)[:, 0]) == {5, 9}
