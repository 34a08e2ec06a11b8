import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from gym_walls.evaluation.contracts import Diverged, UnsupportedData
from gym_walls_baselines import LSTD, PDIS, WDR, WPDIS
from gym_walls_baselines.ope.episodes import weighted_sum


def constant(value):
    return lambda data, seed: lambda states, actions: np.full(len(states), value)


def test_a_chain_with_termination_and_truncation(forked):
    # The weights are 1.5 and 0.75 in the first episode, and stay 0.5 in the second.
    data = forked([0, 2, 1, 8, 2], [0, 4, 2], actions="EW W", gamma=0.1, cut=[])
    assert PDIS()(data, 0).estimate == pytest.approx((1.5 * 2 + 0.1 * 0.75 * 8 + 0.5 * 4) / 2)
    weighted = (1.5 * 2 + 0.5 * 4) / 2 + 0.1 * 0.75 * 8 / 1.25
    assert WPDIS()(data, 0).estimate == pytest.approx(weighted)
    assert WDR(model=constant(0))(data, 0).estimate == pytest.approx(weighted)

    # With q = 10, the TD errors are 2 + 1 - 10, then 8 + 1 - 10 at the cut, and 4 - 10 at the end.
    cut = forked([0, 2, 1, 8, 2], [0, 4, 2], actions="EW W", gamma=0.1, cut=[0])
    expected = 10 + (1.5 * -7 + 0.5 * -6) / 2 + 0.1 * 0.75 * -1 / 1.25
    assert WDR(model=constant(10))(cut, 0).estimate == pytest.approx(expected)


def test_wdr_with_the_true_model_is_exact_however_short_the_episodes(forked):
    # East pays 4 and west 0, for ever: v = 3 / (1 - 0.9).
    data = forked([0, 4, 0, 0, 0], [0, 0, 0], [0, 4, 0], actions="EW W E", gamma=0.9, cut=[0, 1, 2])
    wdr = WDR(model=lambda data, seed: lambda states, actions: 27 + 4 * (actions == 0))
    assert wdr(data, 0) == pytest.approx((30, 30, 30))
    for method in (PDIS(), WPDIS()):
        with pytest.raises(UnsupportedData, match=r"cut off after 1 steps.* still 0\.9"):
            method(data, 0)


def test_wdr_never_asks_a_model_about_its_own_episodes(forked):
    def memorising(data, seed):
        return lambda states, actions: np.where(np.isin(states[:, 0], data.states[:, 0]), np.nan, 0)

    data = forked(*[[k, 3, k] for k in range(7)], actions="E" * 7)
    assert WDR(model=memorising, folds=3)(data, 0).estimate == pytest.approx(3)
    with pytest.raises(Diverged):
        WDR(model=constant(np.nan))(data, 0)


def test_a_stack_gives_each_dataset_its_own_models(forked):
    def mean_reward(data, seed):
        return constant(data.rewards.mean() / (1 - data.gamma))(data, seed)

    datasets = [forked(*[[0, r, 0]] * r, actions="E" * r, cut=range(r)) for r in (2, 5)]
    results = WDR(model=mean_reward, folds=3).fit_many(datasets, [0, 1])
    assert [result.estimate for result in results] == pytest.approx([4, 10])


@pytest.mark.parametrize("probs", [(1e-3, 1.0), (1.0, 1e-3)], ids=["overflow", "underflow"])
def test_products_of_2000_ratios(chain, probs):
    late = chain(*[[0, 0] * 1999 + [0, r, 0] for r in (1, 3)], gamma=1, probs=[probs] * 4000)
    # Weights that all vanish leave any return possible, up to 3 at each step.
    interval = (1, 3) if probs[1] == 1 else (0, 6000)
    assert WPDIS()(late, 0) == pytest.approx((2, *interval), abs=0.01)
    early = chain(*[[0, r] + [0, 0] * 1999 + [0] for r in (1, 3)], gamma=1, probs=[probs] * 4000)
    assert PDIS()(early, 0).estimate == pytest.approx(2 * probs[1] / probs[0])


def test_a_return_too_large_for_a_float_is_divergence(chain):
    with pytest.raises(Diverged, match="too large"):
        PDIS()(chain(*[[0, 1] * 200 + [0]] * 2, probs=[(1e-3, 1.0)] * 400), 0)


def test_each_resample_is_normalised_on_its_own():
    rng = np.random.default_rng(0)
    logs, signal = rng.normal(0, 300, (6, 30)).cumsum(axis=1), rng.normal(size=(6, 30))
    drawn = rng.integers(6, size=(50, 6))
    plain = (softmax(logs[drawn], axis=1) * signal[drawn]).sum(axis=1) @ 0.9 ** np.arange(30)
    counts = (drawn[:, :, None] == np.arange(6)).sum(axis=1)
    assert weighted_sum(logs, signal, 0.9)(counts) == pytest.approx(plain)


def test_when_the_target_follows_no_episode_only_wdr_answers(chain):
    data = chain(*[[0, 1, 0, 1, 0]] * 2, probs=[(0.5, 1), (0.5, 0)] * 2)
    for method in (PDIS(), WPDIS()):
        with pytest.raises(UnsupportedData, match="by step 2"):
            method(data, 0)
    uniform_target = replace(data, policy=lambda states: np.full((len(states), 360), 1 / 360))
    assert WDR(model=constant(6))(uniform_target, 0).estimate == pytest.approx(1 + 0.5 * 6)


@pytest.mark.parametrize("kind", [PDIS, WPDIS, WDR])
def test_intervals_cover_a_known_return_as_often_as_they_claim(forked, kind):
    # One step: east pays 4 and west 0, plus noise. The target earns 3.
    method = kind(confidence=0.8, resamples=200, **{"model": constant(1)} if kind is WDR else {})
    rng, covered = np.random.default_rng(1000), []
    for seed in range(150):
        east = rng.random(60) < 0.5
        episodes = [[0, reward, 1] for reward in 4 * east + rng.normal(size=60)]
        _, low, high = method(forked(*episodes, actions="".join(np.where(east, "E", "W"))), seed)
        covered.append(low <= 3 <= high)
    assert 0.7 < np.mean(covered) < 0.9


@pytest.mark.parametrize("method", [PDIS(resamples=100), WPDIS(resamples=100)])
@pytest.mark.parametrize("pay", [1, -1])
def test_intervals_allow_for_episodes_too_rare_to_be_in_the_data(chain, method, pay):
    # One action pays. The target takes it nine times in ten, and the behaviour one time in ten.
    rng, truth = np.random.default_rng(1000), pay * 0.9 * (1 - 0.9**50) / (1 - 0.9)
    covered = []
    for seed in range(10):
        paid = rng.random((20, 50)) < 0.1
        episodes = [np.insert(pay * row, range(51), 0).tolist() for row in paid]
        probs = [(0.1, 0.9) if one else (0.9, 0.1) for one in paid.ravel()]
        _, low, high = method(chain(*episodes, gamma=0.9, probs=probs), seed)
        covered.append(low <= truth <= high)
    assert sum(covered) >= 9


def test_episodes_too_uneven_to_pad_are_refused(chain, monkeypatch):
    monkeypatch.setattr("gym_walls.checks.MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="11 episodes, padded to the longest one's 20 steps"):
        PDIS()(chain(*[[0, 1, 0]] * 10, [0, 1] * 20 + [0]), 0)


def test_bad_input_is_refused(chain):
    for method in (PDIS(), WPDIS(), WDR(model=constant(0))):
        with pytest.raises(UnsupportedData, match="at least two"):
            method(chain([0, 1, 1]), 0)
    with pytest.raises(ValueError, match="confidence"):
        PDIS(confidence=95)
    with pytest.raises(TypeError, match="action values"):
        WDR(model=LSTD())


def test_only_the_default_model_needs_torch():
    code = "from gym_walls_baselines import DICE, PDIS, WDR; import sys; WDR(model=print)"
    subprocess.run([sys.executable, "-c", code + "; assert 'torch' not in sys.modules"], check=True)
