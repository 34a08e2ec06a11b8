"""The closed form, both kinds of TD, the mixed loss and the bounds, held against each other."""

from itertools import product

import numpy as np
import pytest

from gym_walls_baselines.theory import (
    PinnedChain,
    dirichlet_norm,
    error_bounds,
    expected_td,
    minimise_mixed_loss,
    mixed_loss,
    mu_norm,
    sampled_td,
)

NEAR = slice(0, 40)  # far enough from the last state for the chain to count as endless


@pytest.fixture(params=product([0.05, 0.25, 0.4, 0.49], [0.1, 0.5, 0.9, 0.99]), ids=str)
def chain(request):
    p, gamma = request.param
    return PinnedChain(p=p, gamma=gamma, alpha=2.5, states=150)


def test_a_case_worked_by_hand():
    # 0.125 r² − r + 0.375 = 0 at r = 4 − √13, and μ(0) = (q − p) / 2q.
    chain = PinnedChain(p=0.25, gamma=0.5, alpha=3)
    root = 4 - 13**0.5
    assert chain.closed_form[:3] == pytest.approx([3, 3 * root, 3 * root**2])
    assert chain.stationary[:3] == pytest.approx([1 / 3, 4 / 9, 4 / 27])
    assert error_bounds(chain) == pytest.approx((3**0.5, 2, 2 * 3**0.5))


def test_the_walk_is_stationary_and_reversible(chain):
    flows = chain.stationary[:, None] * chain.transitions
    np.testing.assert_allclose(chain.transitions.sum(axis=1), 1)
    np.testing.assert_allclose(flows.sum(axis=0), chain.stationary)
    np.testing.assert_allclose(flows, flows.T)


def test_the_decay_is_the_smaller_root(chain):
    roots = np.roots([1, -1 / (chain.p * chain.gamma), chain.q / chain.p])
    assert chain.decay == pytest.approx(roots.min())
    assert 0 < chain.decay < 1 < chain.q / chain.p < roots.max()


def test_expected_td_reaches_the_closed_form_from_anywhere(chain):
    start = np.random.default_rng(0).normal(0, 10, chain.states)
    values = expected_td(chain, sweeps=3000, step_size=0.9, start=start)
    np.testing.assert_allclose(values[NEAR], chain.closed_form[NEAR], atol=1e-9)


def test_sampled_td_closes_in_on_the_closed_form(chain):
    def error(steps):
        walks = [sampled_td(chain, steps, seed) for seed in range(3)]
        return np.mean([mu_norm(chain, values - chain.closed_form) for values in walks])

    early, late = error(300), error(1_500_000)
    assert late < early / 2
    assert late < 0.05 * mu_norm(chain, chain.closed_form - chain.best_fit)


def test_the_mixed_loss_is_least_at_the_closed_form(chain):
    np.testing.assert_allclose(minimise_mixed_loss(chain)[NEAR], chain.closed_form[NEAR], rtol=1e-8)


def test_the_expected_update_is_the_mixed_loss_gradient(chain):
    # Fails if γ and 1 − γ are swapped, except at γ = 0.5.
    values = np.append(chain.alpha, np.random.default_rng(1).normal(size=chain.states - 1))
    update = expected_td(chain, sweeps=1, start=values) - values
    for state, nudge in enumerate(np.eye(chain.states)[1:5], start=1):
        slope = (mixed_loss(chain, values + nudge) - mixed_loss(chain, values - nudge)) / 2
        assert slope == pytest.approx(-2 * chain.stationary[state] * update[state])


def test_the_dirichlet_sum_written_out(chain):
    v, mu = chain.closed_form, chain.stationary
    total = mu[0] * (v[1] - chain.alpha) ** 2 / 2 + sum(
        mu[t] * (chain.p * (v[t + 1] - v[t]) ** 2 + chain.q * (v[t] - v[t - 1]) ** 2) / 2
        for t in range(1, chain.states - 1)
    )
    assert dirichlet_norm(chain, v) ** 2 == pytest.approx(total)
    assert dirichlet_norm(chain, v + 7) ** 2 == pytest.approx(total)


def test_td_leaks_but_stays_within_both_bounds(chain):
    bounds = error_bounds(chain)
    assert bounds.best < mu_norm(chain, chain.closed_form) < bounds.sharp < bounds.loose


@pytest.mark.parametrize("p", [0.05, 0.25, 0.49])
def test_leakage_grows_from_none_to_total_with_gamma(p):
    decays = [PinnedChain(p=p, gamma=gamma).decay for gamma in np.linspace(0, 1 - 1e-12, 50)]
    assert decays[0] == 0
    assert (np.diff(decays) > 0).all()
    assert decays[-1] == pytest.approx(1)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: PinnedChain(p=0.5), "p must"),
        (lambda: PinnedChain(gamma=1), "gamma must"),
        (lambda: PinnedChain(alpha=np.nan), "alpha must"),
        (lambda: PinnedChain(states=10**6), "states must"),
        (lambda: mu_norm(PinnedChain(), [1, 2]), "shape"),
        (lambda: expected_td(PinnedChain(), step_size=2), "step_size"),
        (lambda: sampled_td(PinnedChain(), steps=-1), "steps"),
        (lambda: minimise_mixed_loss(PinnedChain(p=0.001, states=200)), "underflows"),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
