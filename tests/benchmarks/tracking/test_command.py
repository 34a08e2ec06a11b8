"""The command, its stored results, and the verdicts that it computes."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from benchmarks.cache import Cache
from benchmarks.tracking import findings, walls
from benchmarks.tracking.experiments import QUICK, run
from benchmarks.tracking.page import publish

ROOT = Path(__file__).parents[3]


def command(*arguments):
    line = [sys.executable, "-m", "benchmarks.tracking", "--quick", *map(str, arguments)]
    return subprocess.run(line, cwd=ROOT, capture_output=True, text=True)


def stamps(paths):
    return {path: path.stat().st_mtime_ns for path in paths}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out, before = tmp_path_factory.mktemp("tracking"), stamps(ROOT.glob("docs/**/tracking*"))
    done = command("--out", out)
    assert done.returncode == 0, done.stderr
    assert stamps(ROOT.glob("docs/**/tracking*")) == before
    return out


def test_quick_writes_a_whole_page(folder, read_page):
    page = read_page(folder / "tracking.md")
    assert "significantly lower in all 3 coherent worlds." in page and page.count("![") == 5


def test_settings_are_chosen_on_the_tuning_seeds_alone(folder):
    before = stamps((folder / "calls").iterdir())
    results = run(QUICK, Cache(folder)).walls.dropna()
    assert stamps((folder / "calls").iterdir()) == before
    assert (results["tuning"] == (results["seed"] >= 1000)).all()
    for _, rows in results.groupby(["features", "method"]):
        best = rows[rows["tuning"]].groupby("setting")["error"].mean().idxmin()
        assert set(rows[~rows["tuning"]]["setting"]) == {best}


def test_verdicts_follow_the_results(folder, tmp_path):
    results = run(QUICK, Cache(folder))
    games = pd.concat([results.games.assign(won=False)] * 10)
    errors = results.walls["error"].mask(results.walls["method"] == walls.IDBD, np.inf)
    changed = results._replace(games=games, walls=results.walls.assign(error=errors))
    page = publish(QUICK, changed, tmp_path, quick=True).read_text(encoding="utf-8")
    assert "stronger player with 0 of 3\n  feature sets, and the weaker with 3." in page
    assert "diverged on 2 of 2 seeds" in page


def test_an_unfair_match_is_refused(tmp_path):
    done = command("--out", tmp_path, "--go-offline-games", 10)
    assert done.returncode == 2
    assert "5,000" in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("won", [0, 3, 8])
def test_win_rates_of_alike_opponents_have_the_exact_binomial_interval(won):
    games = pd.DataFrame([{"seed": s, "won": g < won} for s in range(10) for g in range(8)])
    rate = findings.win_rate(games)
    assert (rate.low, rate.high) == pytest.approx(tuple(binomtest(10 * won, 80).proportion_ci()))


def test_games_that_go_alike_count_about_once():
    games = pd.DataFrame([{"seed": s, "won": s < 7} for s in range(10) for _ in range(50)])
    rate = findings.win_rate(games)
    assert (rate.low, rate.high) == pytest.approx(tuple(binomtest(7, 10).proportion_ci()), abs=0.03)


def test_comparisons_say_which_way():
    base, noise = np.arange(10.0), np.random.default_rng(0).normal(0, 0.1, 10)
    assert findings.compare(base - 1 + noise, base)[1] == "lower"
    assert findings.compare(base + 1 + noise, base)[1] == "higher"
    assert findings.compare(base + noise - noise.mean(), base)[1] == "not significant"
