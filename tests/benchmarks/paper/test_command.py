import re
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import typer
from PIL import Image
from typer.testing import CliRunner

from benchmarks.paper import page
from benchmarks.paper.__main__ import main
from benchmarks.paper.results import Results
from benchmarks.shared_runs import REPOSITORY
from gym_walls.runner import benchmark as runner
from gym_walls_baselines.training.trainer import Trainer


def command(*arguments):
    app = typer.Typer()
    app.command()(main)
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


def published():
    paths = [*REPOSITORY.glob("docs/paper.md"), *REPOSITORY.glob("docs/images/paper-*")]
    return {path: path.stat().st_mtime_ns for path in paths}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder, before = tmp_path_factory.mktemp("paper"), published()
    outcome = command("--quick", "--out", folder)
    assert outcome.exit_code == 0, (outcome.output, outcome.exception)
    assert published() == before
    return folder


def test_the_page_shows_every_picture_that_was_drawn(root):
    text = (root / "paper" / "paper.md").read_text(encoding="utf-8")
    linked = set(re.findall(r"\(images/(.+?)\)", text))
    assert linked == {path.name for path in (root / "paper" / "images").iterdir()}
    for name in linked:
        with Image.open(root / "paper" / "images" / name) as picture:
            assert np.asarray(picture.convert("L")).std() > 10
    assert not re.search(r"\bnan\b", text)


def test_the_first_claim_is_the_difference_in_the_stored_table(root):
    table = pd.read_csv(root / "paper-methods-2000" / "results.csv")
    means = table.groupby(["label", "task"]).msve.mean()
    text = (root / "paper" / "paper.md").read_text(encoding="utf-8")
    row = next(line for line in text.splitlines() if line.startswith("| 1."))
    shown = [float(number) for number in re.findall(r"<br>(\S+) \(", row)]
    expected = (means["td"] - means["mc"])[["s-shape", "two-room", "u-shape"]]
    np.testing.assert_allclose(shown, expected, rtol=6e-3)
    assert row.count("not shown") == 3  # two seeds can show nothing


def test_the_long_run_passes_through_plain_td(root):
    results = Results(root)
    first = results.curves("td-long", "u-shape")[results.updates]
    np.testing.assert_allclose(first, results.score("td", "u-shape"), rtol=1e-5)


def test_tds_fixed_point_leaks_only_where_tiles_straddle_the_wall(root):
    straddling, aligned = Results(root).exhibits["two-room/fixed points"]
    assert straddling[1] > 3 * straddling[0]
    assert aligned[1] < straddling[1] / 3


@pytest.mark.parametrize("flag", ["--resume", "--redraw"])
def test_stored_results_give_the_same_page_with_no_training(root, monkeypatch, flag):
    monkeypatch.setattr(runner, "execute", None)
    monkeypatch.setattr(Trainer, "_train", None)
    monkeypatch.setattr(page, "_figures", lambda results: {})
    written = root / "paper" / "paper.md"
    before = written.read_bytes()
    written.unlink()
    assert command("--quick", "--out", root, flag).exit_code == 0
    assert written.read_bytes() == before


def test_results_are_neither_overwritten_nor_mixed(root):
    again = command("--quick", "--out", root)
    assert again.exit_code == 1 and "--resume" in again.output
    larger = command("--out", root, "--resume")
    assert larger.exit_code == 1 and "cannot resume" in larger.output


def test_a_lost_run_stops_the_page(root, tmp_path):
    copy = shutil.copytree(root, tmp_path / "copy")
    with closing(sqlite3.connect(copy / "paper" / "tails" / "study.sqlite")) as database, database:
        lose = "json_set(record, '$.status', 'diverged', '$.cause', 'too large')"
        database.execute(f"UPDATE runs SET record = {lose} WHERE run = 0")
    outcome = command("--out", copy, "--redraw")
    assert outcome.exit_code == 1 and "too large" in outcome.output
