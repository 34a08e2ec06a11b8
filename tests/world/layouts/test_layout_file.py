import json
from contextlib import suppress

import gymnasium
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from gym_walls import MAPS, SUITE, Layout, Task, Zone
from gym_walls.world.layouts.layout import MAX_FILE_BYTES
from gym_walls.world.layouts.maps import resolve_layout

BOX = "POLYGON ((0 0, 400 0, 400 300, 0 300, 0 0))"
ZONE = {"center": [50, 50], "radius": 10, "reward": 30}
STORED = Layout(
    arena=shapely.Polygon(
        [(0, 0), (400, 0), (400, 300), (0, 300)], [[(300, 40), (340, 40), (320, 80)]]
    ),
    walls=[
        shapely.LineString([(0, 71.3), (300, 200.5)]),
        shapely.Polygon([(200, 0), (204, 0), (204, 90), (200, 90)]),
    ],
    zones=[Zone((210.5, 130), 10, 30), Zone((60, 250), 12.5, -5, terminal=True)],
    start=shapely.Polygon([(0, 0), (100, 0), (100, 60), (0, 60)]),
    step_length=15,
)
fuzz = settings(max_examples=200, derandomize=True, deadline=None)


def test_the_stored_file_opens_wherever_a_name_does(stored):
    path = stored / "layout-v1.json"
    assert Layout.load(path) == Task(path).layout == STORED
    assert gymnasium.make("Walls-v0", layout=str(path)).unwrapped.layout == STORED


def test_a_file_with_only_an_arena_is_version_one_with_the_defaults():
    for version in ({}, {"version": 1.0}):
        text = json.dumps({"arena": BOX} | version)
        assert Layout.from_json(text) == Layout(shapely.from_wkt(BOX))


@pytest.mark.parametrize("name", [*MAPS, *SUITE])
def test_published_maps_survive_a_file(name, tmp_path):
    resolve_layout(name).save(tmp_path / "map.json")
    assert Layout.load(tmp_path / "map.json") == resolve_layout(name)


def test_every_kind_of_wall_and_start_survives():
    walls = [
        shapely.Point(5, 5),
        shapely.LinearRing([(10, 10), (20, 10), (20, 20)]),
        shapely.MultiLineString([[(1, 2), (3, 4)], [(5, 6), (7, 9)]]),
        shapely.GeometryCollection([shapely.Point(1, 1), shapely.box(30, 30, 40, 40)]),
    ]
    layout = Layout(STORED.arena, walls, start=shapely.MultiPoint([(50, 50), (60, 60)]))
    assert Layout.from_json(layout.to_json()) == layout


@fuzz
@given(st.lists(st.floats(-1e20, 1e20), min_size=2, max_size=2), st.floats(1, 100))
def test_no_bit_of_a_coordinate_is_lost(point, step):
    layout = Layout(STORED.arena, [shapely.Point(point)], [Zone((50, step), step, 1 / step)])
    again = Layout.from_json(layout.to_json())
    np.testing.assert_array_equal(again.segments, layout.segments)
    assert again.zones == layout.zones


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_is_the_same_layout(encoding, tmp_path):
    text = STORED.to_json().replace("\n", "\r\n").replace("POLYGON ", " polygon")
    (tmp_path / "map.json").write_bytes(text.encode(encoding))
    assert Layout.load(tmp_path / "map.json") == STORED


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"wall": []}, r"wall: unknown key \(the keys are version, arena, walls"),
        ({"zones": [ZONE, ZONE | {"centre": 1}]}, r"zones\[1\].centre: unknown key"),
        ({"zones": [{"center": [1, 1], "radius": 1}]}, r"zones\[0\].reward: missing"),
        ({"zones": [ZONE | {"center": [1, 2, 3]}]}, r"zones\[0\].center"),
        ({"zones": [ZONE | {"radius": -1}]}, r"zones\[0\]: .*radius must be positive"),
        ({"zones": [ZONE | {"reward": True}]}, r"zones\[0\].reward"),
        ({"zones": [ZONE | {"reward": float("nan")}]}, r"zones\[0\].reward: .*finite"),
        ({"zones": [ZONE | {"terminal": "false"}]}, r"zones\[0\].terminal"),
        ({"version": 2, "portals": []}, "version is 2, but this gym-walls reads version 1"),
        ({"step_length": 0}, "step_length must be positive"),
        ({"arena": "POLYGON ((0 0, 9 9, 9 0, 0 9, 0 0))"}, "arena .*Self-intersection"),
        ({"arena": "POLYGON ((0 0, 9 9, 9 0))"}, "arena: not valid WKT .*closed"),
        ({"walls": [[0, 0, 4, 4]]}, r"walls\[0\]: expected WKT text"),
        ({"walls": ["LINESTRING (0,5 1, 2 3)"]}, r"walls\[0\]: not valid WKT"),
        ({"walls": ["LINESTRING (0 5 1, 2 3 4)"]}, r"walls\[0\] has z coordinates"),
        ({"walls": ["LINESTRING (0 0, 1 1) LINESTRING (2 2, 3 3)"]}, r"walls\[0\]: not valid"),
        ({"walls": ["LINESTRING (0 0, 1 1)\0, 2 2)"]}, r"walls\[0\]: expected WKT"),
        ({"walls": ["LINESTRING (0 0, 1e999 1)"]}, r"walls\[0\] .*not finite"),
        ({"walls": ["CIRCULARSTRING (0 0, 1 1, 2 0)"]}, r"walls\[0\]: expected WKT"),
        ({"walls": ["GEOMETRYCOLLECTION (" * 50_000]}, r"walls\[0\]: past the limit"),
        ({"zones": [None] * 10_001}, "10,001 zones are past the limit"),
        ({str(key): 0 for key in range(100)}, "101 keys"),
        ({"start": "POLYGON ((-9 0, -5 0, -5 5, -9 0))"}, "no free start"),
    ],
)
def test_the_part_at_fault_is_named(change, message, tmp_path):
    (tmp_path / "map.json").write_text(json.dumps({"arena": BOX} | change))
    with pytest.raises(ValueError, match=f"map.json: .*{message}"):
        Layout.load(tmp_path / "map.json")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f'{{"arena": "{BOX}", "walls": [], "walls": []}}', "'walls' appears 2 times"),
        ('{"arena": "x",\n}', "not valid JSON: .*line"),
        ("", "not valid JSON"),
        ("[]", "one JSON object"),
        ("{}", "arena: missing"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_bad_json_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        Layout.from_json(text)


def test_a_huge_file_is_refused(tmp_path):
    with (tmp_path / "map.json").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(ValueError, match="limit of 20 MB"):
        Layout.load(tmp_path / "map.json")


def assert_sound_or_refused(text):
    with suppress(ValueError):
        layout = Layout.from_json(text)
        assert Layout.from_json(layout.to_json()) == layout
        assert np.isfinite(layout.segments).all()


@fuzz
@given(st.floats(0, 1), st.integers(0, 12), st.text('0123456789-+e.,()[]{}": EMPTY\\', max_size=5))
def test_a_mistyped_file_is_read_or_refused(where, dropped, typed):
    text = STORED.to_json()
    at = int(where * len(text))
    assert_sound_or_refused(text[:at] + typed + text[at + dropped :])


@fuzz
@given(
    st.sampled_from(["version", "arena", "walls", "zones", "start", "step_length"]),
    st.recursive(
        st.none() | st.booleans() | st.floats() | st.integers() | st.text() | st.just(BOX),
        lambda inner: (
            st.lists(inner, max_size=3)
            | st.dictionaries(st.sampled_from([*ZONE, "terminal", ""]), inner)
        ),
        max_leaves=6,
    ),
)
def test_any_json_under_any_key_is_read_or_refused(key, value):
    assert_sound_or_refused(json.dumps({"arena": BOX, key: value}))
