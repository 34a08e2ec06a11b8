import csv
import io
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gym_walls import Dataset, Drift, Task
from gym_walls.data.columns import COLUMNS
from gym_walls.data.csv_export import write_csv

STORED = {
    "states": np.float32([[0.1, 2], [20.1, 2], [7, 8]]),
    "actions": [0, 90, 359],
    "rewards": [0, 30, -1 / 3],
    "next_states": np.float32([[20.1, 2], [20.1, 22], [7, 8]]),
    "terminated": [False, True, False],
    "truncated": [False, False, True],
    "episode_ids": [0, 0, 1],
    "timesteps": [0, 1, 0],
    "behavior_probs": [0.5, 0.25, 1],
    "target_probs": [1 / 360, 0, 0.125],
    "gamma": 0.9,
}
fuzz = settings(max_examples=300, derandomize=True, deadline=None)


def assert_holds(data, columns):
    for name in (*COLUMNS, "gamma"):
        np.testing.assert_array_equal(getattr(data, name), columns[name], err_msg=name)


def archive_with(path, **members):
    """A dataset file in which the given members are replaced by raw bytes."""
    np.savez(path, version=1, **{k: v for k, v in STORED.items() if k not in members})
    with zipfile.ZipFile(path, "a") as archive:
        for name, content in members.items():
            archive.writestr(f"{name}.npy", content)
    return path


def test_the_stored_file_opens(stored):
    assert_holds(Dataset.load(stored / "dataset-v1.npz"), STORED)


PICTURES = np.arange(20, dtype=np.uint8).reshape(5, 2, 2, 1)
STORED_2 = STORED | {
    "states": PICTURES[[0, 1, 3]],
    "next_states": PICTURES[[1, 2, 4]],
    "target_probs": [1, 0, 1],
}


def test_the_stored_file_of_version_two_opens(stored):
    data = Dataset.load(stored / "dataset-v2.npz")
    assert_holds(data, STORED_2)
    assert (data.observation, data.states.dtype) == ("pixels", np.uint8)
    assert data.target_probabilities([0, 1, 2]).argmax(axis=1).tolist() == [0, 1, 359]
    assert data.target_probabilities([0, 1, 2], 1).argmax(axis=1).tolist() == [1, 2, 4]


def test_the_csv_holds_observations(tmp_path):
    write_csv(Dataset(**STORED_2, observation="pixels"), tmp_path / "data.csv")
    last = list(csv.DictReader((tmp_path / "data.csv").read_text().splitlines()))[-1]
    seen = [last[f"{when}obs_{i}"] for when in ("", "next_") for i in range(4)]
    assert seen == list(map(str, range(12, 20))) and "x" not in last


def test_a_round_trip_is_exact_and_numpy_reads_the_file(tmp_path):
    data = Task("s-shape", 0.95, Drift()).collect(3, 50, behavior="uniform")
    data.save(tmp_path / "new" / "data")
    assert_holds(
        Dataset.load(tmp_path / "new" / "data"), {n: getattr(data, n) for n in (*COLUMNS, "gamma")}
    )
    with np.load(tmp_path / "new" / "data", allow_pickle=False) as arrays:
        assert_holds(data, arrays)
        assert arrays["version"] == 1


def test_a_file_from_another_tool_opens(tmp_path):
    other = {
        "states": np.asfortranarray(STORED["states"], ">f8"),
        "actions": np.float64(STORED["actions"]),
        "terminated": np.uint8(STORED["terminated"]),
        "gamma": [0.9],
        "notes": "extra arrays are ignored",
    }
    np.savez_compressed(tmp_path / "data.npz", version=1.0, **STORED | other)
    assert_holds(Dataset.load(tmp_path / "data.npz"), STORED)


def test_the_csv_holds_every_value(tmp_path, monkeypatch):
    monkeypatch.setattr("gym_walls.data.packed_rows.BLOCK_BYTES", 16)  # two rows at a time
    write_csv(Dataset(**STORED), tmp_path / "data.csv")
    rows = list(csv.DictReader((tmp_path / "data.csv").read_text().splitlines()))
    table = {name: np.array([float(row[name]) for row in rows]) for name in rows[0]}
    columns = {name: table.get(name, table.get(name[:-1])) for name in (*COLUMNS, "gamma")}
    columns["states"] = np.float32([table["x"], table["y"]]).T
    columns["next_states"] = np.float32([table["next_x"], table["next_y"]]).T
    assert_holds(Dataset(**STORED), columns)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "version is 3, but"),
        ({"version": 2}, "missing arrays: observation"),
        ({"version": 2, "observation": "sonar"}, "observation must be one of"),
        ({"version": 2, "observation": "pixels"}, "states must hold uint8"),
        ({"version": 2, "observation": "rays", "target_policy": np.eye(360)[:3]}, "not match"),
        ({"version": 2, "observation": "rays", "target_policy": np.ones((5, 360))}, "rows of 360"),
        ({"version": None}, "no 'version' array"),
        ({"rewards": None, "gamma": None}, "missing arrays: rewards, gamma"),
        ({"gamma": [0.9, 0.8]}, "gamma.npy must hold one number"),
        ({"rewards": np.array([0, 1, print], object)}, "rewards.npy: must hold plain numbers"),
        ({"rewards": [0, np.nan, 0]}, r"rewards is not finite \(row 1\)"),
        ({"actions": [0, 1]}, "actions must have shape"),
    ],
)
def test_faults_are_named(change, message, tmp_path):
    arrays = {"version": 1} | STORED | change
    np.savez(tmp_path / "data.npz", **{k: v for k, v in arrays.items() if v is not None})
    with pytest.raises(ValueError, match=f"data.npz: .*{message}"):
        Dataset.load(tmp_path / "data.npz")


def test_another_kind_of_file_and_no_file(stored, tmp_path):
    with pytest.raises(ValueError, match=r"not an \.npz file"):
        Dataset.load(stored / "predictions.csv")
    with pytest.raises(FileNotFoundError):
        Dataset.load(tmp_path / "absent.npz")


def test_a_header_that_claims_terabytes_is_not_believed(tmp_path):
    header = io.BytesIO()
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    np.lib.format.write_array_header_1_0(header, claim)
    with pytest.raises(ValueError, match="length does not match"):
        Dataset.load(archive_with(tmp_path / "data.npz", rewards=header.getvalue()))


def test_the_size_limit_is_checked_before_anything_is_inflated(stored, tmp_path, monkeypatch):
    content = bytearray((stored / "dataset-v1.npz").read_bytes())
    entry = content.rindex(b"rewards.npy") - 46  # in the zip's directory
    content[entry + 24 : entry + 28] = (2**31).to_bytes(4, "little")
    (tmp_path / "data.npz").write_bytes(content)
    monkeypatch.delattr(zipfile.ZipFile, "open")
    with pytest.raises(ValueError, match="rewards is larger than the limit of 50,000,000"):
        Dataset.load(tmp_path / "data.npz")


@fuzz
@given(st.integers(0, 10**6), st.binary(max_size=4), st.sampled_from([0, 1, 4, 10**6]))
def test_a_damaged_file_is_refused_or_reads_the_same(stored, scratch, where, new, dropped):
    content = (stored / "dataset-v1.npz").read_bytes()
    at = where % len(content)
    scratch.write_bytes(content[:at] + new + content[at + (dropped or len(new)) :])
    try:
        data = Dataset.load(scratch)
    except ValueError as error:
        assert str(scratch) in str(error)
    else:
        assert_holds(data, STORED)


@fuzz
@given(st.integers(0, 70), st.text("(){}[]',:-09fOV<> \n#", min_size=1, max_size=6))
def test_a_damaged_array_header_is_refused_or_read(scratch, at, typed):
    member = io.BytesIO()
    np.save(member, STORED["rewards"])
    content = member.getvalue()
    content = content[:at] + typed.encode() + content[at + len(typed) :]
    try:
        data = Dataset.load(archive_with(scratch.with_suffix(".npz"), rewards=content))
    except ValueError as error:
        assert ".npz: " in str(error)
    else:
        assert data.rewards.shape == (3,)
