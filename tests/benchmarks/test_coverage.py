import pytest

from benchmarks.coverage import CASES, simulate


@pytest.mark.parametrize("seeds", [6, 10])
def test_on_very_skewed_errors_intervals_mostly_cover_and_verdicts_seldom_err(seeds):
    rates = simulate(CASES["Lognormal, σ = 1"], seeds, trials=1000)
    assert 0.89 <= rates["Mean covered"] <= 0.97
    assert rates["False alarms, alike"] <= 0.065 and rates["False alarms, unlike"] <= 0.065


def test_a_twofold_gap_in_mildly_skewed_errors_is_found():
    assert simulate(CASES["Lognormal, σ = 0.25"], 10, trials=300)["Twofold gap found"] > 0.98
