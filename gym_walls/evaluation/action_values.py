"""True action values at single (state, action) pairs, for a few true values each."""

import numpy as np

from ..arrays import Floats, Ints, States
from ..oracle.moves import chunks
from ..oracle.oracle import Oracle
from ..progress import track
from ..world.noise import OFFSETS, offset_probabilities
from ..world.policies import N_ACTIONS
from ..world.world import World

EXACT_HEADINGS = 4  # for each pair, under heading noise


def action_values(
    world: World, gamma: float, oracle: Oracle, states: States, actions: Ints, seed: int = 0
) -> Floats:
    """(n,) values of taking (n,) actions at (n, 2) live states.

    Under heading noise the mesh gives the mean over all headings, as a control variate. A
    systematic sample of them corrects it without bias, and ``seed`` chooses that sample.
    """
    dynamics = world.dynamics
    if world.heading_noise == 0:
        landings, rewards, _ = dynamics.step(states, actions)
        return rewards + gamma * oracle.value(landings)

    probabilities = offset_probabilities(world.heading_noise)
    draws = np.random.default_rng(seed).random((len(states), 1)) + np.arange(EXACT_HEADINGS)
    picks = np.searchsorted(np.cumsum(probabilities)[:-1], draws / EXACT_HEADINGS)
    values, rough = np.empty(len(states)), np.empty(picks.shape)
    sampled, moved = np.empty((*picks.shape, 2), np.float32), np.empty(picks.shape, np.bool_)
    staying = np.empty(len(states))
    for part in track(chunks(len(states)), "Computing action values"):
        headings = (actions[part, None] + OFFSETS) % N_ACTIONS
        starts = states[part].repeat(N_ACTIONS, axis=0)
        landings, rewards, ended = dynamics.step(starts, headings.ravel())
        blocked = (landings == starts).all(axis=1).reshape(headings.shape)
        later = (oracle.rough_value(landings) * ~ended).reshape(headings.shape) * ~blocked
        values[part] = (rewards.reshape(headings.shape) + gamma * later) @ probabilities
        staying[part] = blocked @ probabilities
        chosen = np.arange(len(headings))[:, None], picks[part]
        sampled[part] = landings.reshape(*headings.shape, 2)[chosen]
        rough[part], moved[part] = later[chosen], ~blocked[chosen]

    # All blocked headings share one state, whose value is therefore exact.
    values[staying > 0] += gamma * staying[staying > 0] * oracle.value(states[staying > 0])
    corrections = np.zeros(picks.shape)
    corrections[moved] = oracle.value(sampled[moved]) - rough[moved]
    return np.asarray(values + gamma * corrections.mean(axis=1))
