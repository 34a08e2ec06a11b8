import csv
import os
import stat

import pandas as pd
import pytest

from gym_walls.files import replacing
from gym_walls.spreadsheet import write_table


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "kept").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "kept") as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept", "old")]


def test_links_and_permissions_are_kept(tmp_path):
    (tmp_path / "private").touch(0o600)
    (tmp_path / "link").symlink_to("private")
    with replacing(tmp_path / "link") as stream:
        stream.write(b"new")
    assert (tmp_path / "private").read_text() == "new"
    assert stat.S_IMODE((tmp_path / "private").stat().st_mode) == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_table(pd.DataFrame({"x": [1.5]}), tmp_path / "pipe")
    assert os.read(reader, 100) == b"x\n1.5\n"
    os.close(reader)


def test_text_stays_text_and_numbers_keep_their_digits(tmp_path):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r=1"]
    plain = ["td", "λ = 0.9", 'a,"b"\nc', "-3", "a\rb"]
    frame = pd.DataFrame({"=label": formulas + plain, "msve": -1 / 3, "seed": 7})
    before = frame.copy()
    write_table(frame, tmp_path / "table.csv")
    with (tmp_path / "table.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=label", "msve", "seed"]
    assert [row[0] for row in rows] == [f"'{text}" for text in formulas] + plain
    assert {(float(row[1]), row[2]) for row in rows} == {(-1 / 3, "7")}
    pd.testing.assert_frame_equal(frame, before)
