import numpy as np
import pytest
from scipy import stats

from gym_walls.study.statistics import bootstrap_band, bootstrap_interval, paired_difference


@pytest.mark.parametrize("seeds", [2, 3, 5, 10, 20])
def test_intervals_cover_the_true_mean_about_95_times_in_100(seeds):
    samples = np.random.default_rng(0).normal(7, 2, (seeds, 300))
    _, low, high = bootstrap_band(samples)
    assert 0.91 <= np.mean((low <= 7) & (high >= 7)) <= 0.99


@pytest.mark.parametrize("seeds", [2, 3, 5, 20])
def test_intervals_of_skewed_errors_stay_positive_and_mostly_cover(seeds):
    samples = np.random.default_rng(0).lognormal(0, 0.6, (seeds, 300))
    mean, low, high = bootstrap_band(samples, nonnegative=True)
    assert ((low > 0) & (low < mean) & (mean < high)).all()
    assert np.mean((low <= np.exp(0.18)) & (high >= np.exp(0.18))) >= 0.85


def test_with_many_seeds_the_interval_is_students():
    values = np.random.default_rng(1).normal(size=200)
    found = bootstrap_interval(values)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected, abs=0.015)


def test_the_answer_ignores_order_and_follows_units():
    values = np.random.default_rng(2).lognormal(size=12)
    found = bootstrap_interval(values)
    assert bootstrap_interval(values[::-1]) == found
    assert bootstrap_interval(1e200 * values).high == pytest.approx(1e200 * found.high)


@pytest.mark.filterwarnings("error")
def test_one_seed_has_no_interval_and_equal_seeds_have_no_spread():
    assert np.isnan(bootstrap_interval([3.0]).low)
    equal = bootstrap_interval([0.0] * 4, nonnegative=True)
    assert (equal.low, equal.mean, equal.high) == (0, 0, 0)
    assert paired_difference([1, 2, 3] * 4, [1, 2, 3] * 4).verdict() == "cannot be told apart"


@pytest.mark.parametrize("values", [[], [1, np.nan], [1, np.inf], [[1, 2]]])
def test_missing_values_are_refused_and_not_dropped(values):
    with pytest.raises(ValueError):
        bootstrap_interval(values)


def test_pairing_finds_a_small_gap_under_large_noise_between_seeds():
    rng = np.random.default_rng(3)
    shared = rng.uniform(10, 100, 20)
    difference = paired_difference(shared + 1 + rng.normal(0, 0.3, 20), shared)
    assert difference.verdict("a", "b") == "b is better"
    assert 0.7 < difference.low < 1 < difference.high < 1.3
    with pytest.raises(ValueError, match="same shape"):
        paired_difference(shared, [1.0])


@pytest.mark.parametrize("seeds", [1, 2, 3, 5, 6])
def test_even_a_wide_gap_takes_six_seeds(seeds):
    verdict = paired_difference(np.arange(seeds), 100 + 1.1 * np.arange(seeds)).verdict("a", "b")
    assert verdict == ("a is better" if seeds == 6 else "cannot be told apart (too few seeds)")


def test_the_p_value_is_scipys():
    a, b = np.random.default_rng(4).lognormal(size=(2, 9))
    expected = stats.permutation_test((a - b,), np.mean, permutation_type="samples").pvalue
    assert paired_difference(a, b).p_value == pytest.approx(expected)


def test_equal_methods_are_seldom_told_apart():
    trials = np.random.default_rng(5).lognormal(size=(200, 2, 8))
    assert np.mean([paired_difference(a, b).distinguishable for a, b in trials]) <= 0.06
