"""Where one step can land, and the expectation there of a function that is linear on each piece."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..arrays import Bools, Floats, Ints, States
from ..compiled import inlined, kernel
from ..world.dynamics import Dynamics
from ..world.policies import UNIFORM, Policy, action_probabilities
from .mesh import Mesh

CHUNK = 256  # states at a time; their 360 moves each stay in the processor's cache
TERMS = 3  # a linear function's coefficients: 1, x and y
NEGLIGIBLE = 1e-14  # a chance too small to be worth following


@dataclass(frozen=True)
class Landings:
    """k possible steps from each of n states."""

    states: States  # (n, k, 2) where each step ends
    rewards: Floats  # (n, k)
    onward: Floats  # (n, k) the step's chance, or 0 if it is blocked or ends the episode
    stay: Floats  # (n,) the chance of being blocked
    final_reward: Floats  # (n,) the expected reward of the steps that end the episode
    open_share: Floats  # (n,) the share of the k steps that are not blocked

    @staticmethod
    def of(dynamics: Dynamics, policy: Policy, states: States) -> "Landings":
        """All 360 steps from (n, 2) states."""
        probabilities = action_probabilities(policy, states[:1] if policy is UNIFORM else states)
        ends, rewards, terminated = dynamics.step_all(states)
        shares = _classify(np.array(states), ends, rewards, terminated, np.array(probabilities))
        return Landings(ends, rewards, *shares)

    def taken(self, actions: Ints) -> "Landings":
        """Just one onward step from each state, for certain."""
        rows, zeros = np.arange(len(actions)), np.zeros(len(actions))
        ends, rewards = self.states[rows, actions, None], self.rewards[rows, actions, None]
        return Landings(ends, rewards, np.ones_like(rewards), zeros, zeros, zeros + 1)

    def expectation(self, mesh: Mesh) -> sparse.csr_array:
        """(n, 6 × pieces) takes the coefficients of f, then g, to Σ onward × (f + reward × g)."""
        tree = mesh.grid, mesh.lines, mesh.children, mesh.piece_of_node, mesh.frames
        entries = _moments(*tree, self.states, self.rewards, self.onward)
        return sparse.csr_array(entries, shape=(len(self.states), 2 * TERMS * len(mesh.frames)))


@kernel
def _classify(
    starts: States, ends: States, rewards: Floats, terminated: Bools, probabilities: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """The last four fields of ``Landings``. One row of ``probabilities`` serves every state."""
    count, actions = rewards.shape
    onward = np.empty((count, actions))
    stay, final_reward, open_share = np.empty(count), np.empty(count), np.empty(count)
    for i in range(count):
        chances = probabilities[min(i, len(probabilities) - 1)]
        staying, paid, opened = 0.0, 0.0, 0
        for a in range(actions):
            moved = (ends[i, a, 0] != starts[i, 0]) | (ends[i, a, 1] != starts[i, 1])
            counts = moved and not terminated[i, a] and chances[a] > NEGLIGIBLE
            onward[i, a] = chances[a] if counts else 0.0
            opened += moved
            if not moved:
                staying += chances[a]
            elif terminated[i, a]:
                paid += chances[a] * rewards[i, a]
        stay[i], final_reward[i], open_share[i] = staying, paid, opened / actions
    return onward, stay, final_reward, open_share


@inlined
def _leaf(grid: Floats, lines: Floats, children: Ints, x: float, y: float) -> np.uint64:
    column = min(max((x - grid[0]) * grid[2], 0.0), grid[4] - 1)
    row = min(max((y - grid[1]) * grid[3], 0.0), grid[5] - 1)
    node = np.uint64(int(row) * int(grid[4]) + int(column))
    while children[node] >= 0:
        above = lines[node, 0] * x + lines[node, 1] * y + lines[node, 2] > 0
        node = np.uint64(children[node] + above)
    return node


@kernel
def _moments(
    grid: Floats,
    lines: Floats,
    children: Ints,
    piece_of_node: Ints,
    frames: Floats,
    ends: States,
    rewards: Floats,
    onward: Floats,
) -> tuple[Floats, NDArray[np.int32], NDArray[np.int32]]:
    """CSR arrays. Neighbouring headings mostly land in one piece, and share their entries."""
    count, actions = onward.shape
    values = np.empty(2 * TERMS * onward.size)
    columns = np.empty(len(values), dtype=np.int32)
    row_starts = np.zeros(count + 1, dtype=np.int32)
    filled = 0
    for i in range(count):
        run_piece, run_reward, mass, moment_x, moment_y = -1, 0.0, 0.0, 0.0, 0.0
        for a in range(actions + 1):
            piece, reward, chance, x, y = -1, 0.0, 0.0, 0.0, 0.0
            if a < actions and onward[i, a] > 0:
                x, y = np.float64(ends[i, a, 0]), np.float64(ends[i, a, 1])
                piece = piece_of_node[_leaf(grid, lines, children, x, y)]
                reward, chance = rewards[i, a], onward[i, a]
            if piece != run_piece or reward != run_reward:
                if run_piece >= 0:
                    local_x = (moment_x - mass * frames[run_piece, 0]) * frames[run_piece, 2]
                    local_y = (moment_y - mass * frames[run_piece, 1]) * frames[run_piece, 2]
                    for half in range(1 + (run_reward != 0)):
                        factor = run_reward if half else 1.0
                        values[filled] = factor * mass
                        values[filled + 1] = factor * local_x
                        values[filled + 2] = factor * local_y
                        for term in range(TERMS):
                            columns[filled + term] = TERMS * (half * len(frames) + run_piece) + term
                        filled += TERMS
                run_piece, run_reward, mass, moment_x, moment_y = piece, reward, 0.0, 0.0, 0.0
            mass += chance
            moment_x += chance * x
            moment_y += chance * y
        row_starts[i + 1] = filled
    return values[:filled], columns[:filled], row_starts
