import numpy as np
import pytest

from benchmarks.coverage.__main__ import main
from benchmarks.coverage.over_seeds import CASES, simulate


@pytest.mark.parametrize("seeds", [6, 10])
def test_on_very_skewed_errors_intervals_mostly_cover_and_verdicts_seldom_err(seeds):
    rates = simulate("Lognormal, σ = 1", seeds, trials=1000)
    assert 0.89 <= rates["coverage"] <= 0.97
    assert rates["equal"] <= 0.065 and rates["constant"] <= 0.065


def test_a_twofold_gap_in_mildly_skewed_errors_is_found():
    assert simulate("Lognormal, σ = 0.25", 10, trials=300)["power"] > 0.98


@pytest.mark.parametrize("case", CASES)
def test_each_distribution_has_the_means_that_it_states(case):
    errors = CASES[case].draw(np.random.default_rng(0), (200_000,))
    assert (errors.mean(), np.log(errors).mean()) == pytest.approx(CASES[case][1:], abs=0.02)


def test_the_quick_page_has_every_distribution_and_estimator(tmp_path, read_page):
    main(quick=True, out=tmp_path)
    page = read_page(tmp_path / "coverage.md")
    assert all(f"\n| {case} |" in page for case in CASES)
    assert "| `pdis` | `wpdis` | `wdr` |" in page and page.count(" of 2 (") == 3
