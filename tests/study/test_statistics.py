import numpy as np
import pytest
from scipy import stats

from gym_walls.study.statistics import (
    bootstrap_band,
    bootstrap_interval,
    paired_difference,
    paired_ratio,
)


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


def test_the_p_value_counts_the_sign_patterns_that_are_as_extreme():
    # Of 2⁶ patterns, only these signs, all positive ones and their opposites give a sum so large.
    assert paired_difference([-1, 2, 3, 4, 5, 6], np.zeros(6)).p_value == 4 / 64


@pytest.mark.parametrize("seeds", [6, 7, 9])
def test_a_ratios_interval_ends_where_the_test_starts_to_reject(seeds):
    a, b = np.random.default_rng(seeds).lognormal(size=(2, seeds))
    found = paired_ratio(a, b)
    assert found.mean == pytest.approx(stats.gmean(a / b))
    for end, outwards in ((found.low, 0.9999), (found.high, 1.0001)):
        assert paired_ratio(a, b * end * outwards).p_value <= 0.05
        assert paired_ratio(a, b * end / outwards).p_value > 0.05


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seeds", [6, 10, 20])
@pytest.mark.parametrize("outlier", [1, 1e60])
def test_a_900_fold_gap_on_every_seed_is_told_apart_however_skewed(seeds, outlier):
    small = np.random.default_rng(6).lognormal(0, 2, seeds)
    large = 900 * small * np.append(np.ones(seeds - 1), outlier)
    assert paired_ratio(large, small).verdict("a", "b") == "b is better"
    assert paired_difference(900 * small, small).verdict("a", "b") == "b is better"
    assert paired_ratio(large, small).low == pytest.approx(900)


@pytest.mark.filterwarnings("error")
def test_errors_of_zero_are_compared_too():
    zeros, some = np.zeros(8), np.arange(1.0, 9)
    assert paired_ratio(zeros, some).verdict("a", "b") == "a is better"
    assert paired_ratio(some, zeros).verdict("a", "b") == "b is better"
    assert (paired_ratio(zeros, zeros).mean, paired_ratio(zeros, zeros).p_value) == (1, 1)
    # One perfect seed does not outweigh seven worse ones.
    assert not paired_ratio(np.append(2 * some[:-1], 0), some).distinguishable
    with pytest.raises(ValueError, match="negative"):
        paired_ratio(-some, some)


def test_one_outlier_cannot_make_an_interval_absurd():
    values = [1, 1.01, 1.02, 1.03, 1.04, 10]
    found, student = bootstrap_interval(values), stats.ttest_1samp(values, 0).confidence_interval()
    assert found.high - found.mean == pytest.approx(3 * (student.high - found.mean))
