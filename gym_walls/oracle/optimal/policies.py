"""The optimal policy, and a ladder of policies that leads up to it from the uniform one."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.special import softmax

from ...arrays import Floats, States, as_states
from ...checks import whole_number
from ...progress import track
from ...world.policies import N_ACTIONS, UNIFORM, Policy, one_hot
from ..moves import chunks
from .iteration import evaluate
from .lookahead import CHUNK, Estimate, Lookahead, smoothed
from .optimum import Optimum

LEVEL = 1  # the mesh whose action values the ladder uses: smooth, and quick to evaluate on
FLOOR = 1e-4  # the probability of acting uniformly, where the softmax would underflow
TOP = 0.98  # the last rung's share of the way from the uniform policy's return to the optimal one
WIDEST_GAP, MAX_TRIALS = 0.2, 40  # between the returns that are interpolated, as such a share


@dataclass(frozen=True)
class OptimalPolicy:
    """Takes an optimal action for certain."""

    optimum: Optimum = field(repr=False)

    def __call__(self, states: States) -> Floats:
        return one_hot(self.optimum.actions(_finite(states)))


@dataclass(frozen=True)
class SoftmaxPolicy:
    """Probabilities go as exp(Q / temperature), for Q close to the optimal action values."""

    optimum: Optimum = field(repr=False)
    temperature: float

    def __call__(self, states: States) -> Floats:
        states, estimate = _finite(states), self.optimum.estimates[LEVEL]
        table = np.empty((len(states), N_ACTIONS))
        for part in chunks(len(states), CHUNK):
            table[part] = _probabilities(Lookahead(estimate, states[part]), 1 / self.temperature)
        return table


def ladder(optimum: Optimum, rungs: int) -> list[Policy]:
    """Policies from uniform to nearly optimal, about evenly spaced in expected return."""
    rungs = whole_number("the number of rungs", rungs, 2)
    inverses, shares = _calibration(optimum)
    wanted = np.linspace(0, min(TOP, shares[-1]), rungs)[1:]
    temperatures = 1 / PchipInterpolator(shares, inverses)(wanted)
    digits = 2 + len(str(rungs))
    return [UNIFORM, *(SoftmaxPolicy(optimum, float(f"{t:.{digits}g}")) for t in temperatures)]


def _calibration(optimum: Optimum) -> tuple[Floats, Floats]:
    """(k,) inverse temperatures, and the rising (k,) shares of the way to the optimal return."""
    estimate, problem = optimum.estimates[LEVEL], optimum.problem
    lowest = _expected_return(estimate, 0, optimum.starts)
    span = optimum.expected_return - lowest
    if span <= problem.tie:
        raise ValueError("the uniform policy is already optimal here, so there is no ladder")
    largest = max(abs(zone.reward) for zone in problem.layout.zones)
    shares, inverse = {0.0: 0.0}, 1 / largest
    for _ in track(range(MAX_TRIALS), "Spacing the ladder's policies"):
        shares[inverse] = (_expected_return(estimate, inverse, optimum.starts) - lowest) / span
        inverses = sorted(shares)
        gaps = np.diff([shares[one] for one in inverses])
        low, high = inverses[gaps.argmax()], inverses[gaps.argmax() + 1]
        if gaps.max() > WIDEST_GAP:
            inverse = math.sqrt(low * high) or high / 4
        elif max(shares.values()) < TOP and inverses[-1] * problem.tie < 1e-3:
            inverse = 4 * inverses[-1]
        else:
            break
    best = np.maximum.accumulate([shares[one] for one in inverses])
    rising = np.append(True, np.diff(best) > 1e-3)
    return np.array(inverses)[rising], best[rising]


def _expected_return(estimate: Estimate, inverse: float, starts: States) -> float:
    noise = estimate.problem.noise
    own = evaluate(
        estimate, lambda step: step.equations(smoothed(_probabilities(step, inverse), noise))
    )
    return float(own.at(starts).mean())


def _probabilities(step: Lookahead, inverse_temperature: float) -> Floats:
    weights = softmax(inverse_temperature * step.q_values(), axis=1)
    return np.asarray((1 - FLOOR) * weights + FLOOR / N_ACTIONS)


def _finite(states: States) -> States:
    points = as_states(states)
    if not np.isfinite(points).all():
        raise ValueError("the policy was given a state that is not finite")
    return points
