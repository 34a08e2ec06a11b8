"""The policy that is greedy on an estimate, and its return without noise."""

import itertools

import numpy as np

from ...arrays import Floats, Ints, States
from ...progress import track
from ...world.policies import N_ACTIONS
from ..moves import chunks
from .lookahead import CHUNK, Estimate, Lookahead, best_choices

SECOND_STEPS = 48  # headings that are looked at a step further, where interpolation has misled
NEGLIGIBLE = 1e-7  # a path that never repeats is followed until the discount is this low


def greedy_actions(estimate: Estimate, states: States) -> Ints:
    """(n,) the action at each of (n, 2) states, whatever the other states are.

    Without noise, an agent can circle for ever beside a target that interpolation says it will hit.
    Some state on any such cycle has a backup well under its interpolated value, and there the agent
    looks two steps ahead.
    """
    actions, values, shuttle_values = best_choices(estimate, states)
    if not estimate.problem.noise:
        allowed = (1 - estimate.problem.gamma) * (values - shuttle_values) / 2
        misled = np.flatnonzero((allowed > 0) & (values < estimate.at(states) - allowed))
        for part in chunks(len(misled), CHUNK):
            actions[misled[part]] = _two_step_actions(estimate, states[misled[part]])
    return actions


def _two_step_actions(estimate: Estimate, states: States) -> Ints:
    step, rows = Lookahead(estimate, states), np.arange(len(states))[:, None]
    ranked = np.argsort(np.where(step.blocked, np.inf, -step.returns), axis=1, kind="stable")
    tried = ranked[:, :SECOND_STEPS]
    replies, later, shuttles = (
        column.reshape(tried.shape)
        for column in best_choices(estimate, step.ends[rows, tried].reshape(-1, 2))
    )
    ends = step.terminal[rows, tried]
    returns = step.rewards[rows, tried] + estimate.problem.gamma * np.where(ends, 0, later)
    undone = ((replies - tried) % N_ACTIONS == N_ACTIONS // 2) & (later > shuttles) & ~ends
    returns[undone | step.blocked[rows, tried]] = -np.inf
    return np.asarray(tried[rows[:, 0], returns.argmax(axis=1)])


def earned_returns(estimate: Estimate, states: States) -> Floats:
    """(n,) the greedy policy's exact returns from (n, 2) live states, without noise."""
    dynamics, gamma = estimate.problem.dynamics, estimate.problem.gamma
    returns, going = np.zeros(len(states)), np.arange(len(states))
    # Earlier (time, states, returns): the last even step shows a shuttle at once, and the last
    # power of two shows any cycle in the end (Brent's method).
    marks: dict[str, tuple[int, States, Floats]] = {}
    states = states.copy()
    for time in track(itertools.count(), "Following the optimal policy"):
        if len(going) == 0 or gamma**time < NEGLIGIBLE:
            break
        for name, due in (("even", time % 2 == 0), ("power", time & (time - 1) == 0)):
            if due:
                marks[name] = time, states.copy(), returns.copy()
        here = states[going]
        states[going], rewards, ended = dynamics.step(here, greedy_actions(estimate, here))
        returns[going] += gamma**time * rewards
        going = going[~ended]
        for then, earlier, earned in marks.values():
            closed = (states[going] == earlier[going]).all(axis=1)
            rows, going = going[closed], going[~closed]
            lap = returns[rows] - earned[rows]
            returns[rows] = earned[rows] + lap / (1 - gamma ** (time + 1 - then))
    return returns
