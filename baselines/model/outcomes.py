"""Where the agent is rewarded and where its episode ends."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from gym_walls.arrays import Bools, Floats, Ints
from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import UnsupportedData

from .edges import smooth_sides
from .grid import Grid

PIXELS = 8  # along each side of a cell that an edge passes through
VOTERS = 6  # smoothing may change a pixel only if this many nearest landing points disagree


class OutcomeMap(NamedTuple):
    """Outcomes are pairs: the reward for landing at a point, and 1 if the episode goes on."""

    means: Floats  # (columns, rows, 2) over each cell
    block_of_cell: Ints  # (columns, rows); -1 where the whole cell has one outcome
    blocks: Floats  # (b, PIXELS, PIXELS, 2)

    @property
    def staying_rewards(self) -> Floats:
        """(columns, rows) the mean reward over the part of each cell where an agent can stay."""
        rewards = self.means[..., 0] * self.means[..., 1]
        alive = self.blocks[..., 1].sum(axis=(1, 2))
        paid = self.blocks.prod(axis=-1).sum(axis=(1, 2))
        rewards[self.block_of_cell >= 0] = paid / np.maximum(alive, 1)
        return rewards


def distinct_landings(data: Dataset, moved: Bools) -> Bools:
    """(n,) the rows that do not repeat the landing point before, once the repeats are checked."""
    repeats = ~moved & np.append(False, ~(data.terminated | data.truncated)[:-1])
    differs = ~np.isclose(data.rewards, np.roll(data.rewards, 1), rtol=1e-6, atol=0)
    if (broken := repeats & (differs | data.terminated)).any():
        row = int(broken.argmax())
        raise UnsupportedData(
            "the model needs reward and termination to depend only on where a step ends, but "
            f"rows {row - 1} and {row} end at the same point with different outcomes"
        )
    return np.asarray(~repeats)


def require_no_reward_noise(landings: KDTree, rewards: Floats) -> None:
    """Refuse (n,) rewards that nearly all differ, and as much between neighbours as anywhere.

    This finds noise in data that never lands twice on one point.
    """
    if len(np.unique(rewards)) < max(0.9 * len(rewards), 5):
        return
    some = np.arange(0, len(rewards), 1 + len(rewards) // 2000)
    neighbours = nearest_landings(landings, landings.data[some], 2)[:, 1]
    near, anywhere = rewards[some] - rewards[neighbours], rewards - np.median(rewards)
    if np.median(np.abs(near)) > 0.5 * np.median(np.abs(anywhere)):
        raise UnsupportedData(
            "the model needs reward to depend only on where a step ends, but neighbouring points "
            "have unrelated rewards"
        )


def nearest_landings(landings: KDTree, points: Floats, count: int) -> Ints:
    """(..., count) the landing points nearest to (..., 2) points, nearest first."""
    ranks = list(range(1, min(count, landings.n) + 1))
    return np.asarray(landings.query(points, ranks)[1], np.int64)


def learn_outcomes(landings: KDTree, outcomes: Floats, grid: Grid) -> OutcomeMap:
    """Spread the (n, 2) ``outcomes`` of the landing points over the grid.

    Each pixel takes the outcome of the nearest landing point, which fixes a zone's area far better
    than counting the rewarded steps does. Each edge between just two outcomes is then smoothed.
    """
    nodes = grid.nodes
    means = outcomes[landings.query(nodes)[1]]
    around = (3, 3, 1)
    mixed = (ndimage.maximum_filter(means, around) != ndimage.minimum_filter(means, around)).any(-1)
    exceptions = np.zeros(grid.shape, dtype=bool)  # zones that fall between the nodes
    cells = grid.cells(landings.data)
    odd = (means[cells] != outcomes).any(axis=1)
    exceptions[cells[0][odd], cells[1][odd]] = True
    mixed |= ndimage.binary_dilation(exceptions, np.ones((3, 3), dtype=bool))

    offsets = Grid(-grid.spacing / 2, grid.spacing / PIXELS, PIXELS, PIXELS).nodes
    pixels = nodes[mixed][:, None, None] + offsets
    nearest = nearest_landings(landings, pixels, VOTERS)
    blocks = outcomes[nearest[..., 0]]
    doubtful = (outcomes[nearest] != blocks[..., None, :]).any(axis=(-2, -1))
    band_of_cell, bands = ndimage.label(mixed)
    band_of_block = band_of_cell[mixed][:, None, None]
    for band in range(1, bands + 1):
        inside = band_of_block == band
        evidence = np.unique(nearest[inside.ravel()])
        kinds, kind = np.unique(outcomes[evidence], axis=0, return_inverse=True)
        if len(kinds) == 2:
            chosen = inside & doubtful
            sides = smooth_sides(landings.data[evidence], kind.ravel() == 1, pixels[chosen])
            if sides is not None:
                blocks[chosen] = kinds[sides.astype(int)]

    means[mixed] = blocks.mean(axis=(1, 2))
    block_of_cell = np.full(grid.shape, -1)
    block_of_cell[mixed] = np.arange(len(blocks))
    return OutcomeMap(means, block_of_cell, blocks)
