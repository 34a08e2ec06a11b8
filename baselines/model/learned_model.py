"""Learn where the agent can move, how it moves and where it is rewarded; then solve that."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.spatial import KDTree

from gym_walls.checks import whole_number
from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import UnsupportedData, require_positions

from .grid import MARGIN, Grid
from .moves import learn_moves
from .outcomes import distinct_landings, learn_outcomes, require_no_reward_noise
from .solution import FittedWorld, ModelValue, map_terrain
from .walls import learn_walls


@dataclass(frozen=True, kw_only=True)
class LearnedModel:
    """Certainty equivalence: the target policy's value in a world fitted to the transitions.

    It is told nothing of the walls, moves or zones, but it assumes the kind of world. So its score
    shows how much the data holds, and is no evidence about model-based methods in general. It needs
    no importance ratios, and reads ``data.policy``.

    1. An action's move is its mean displacement, in ``predict.moves``. One never seen to move is
       taken to lie between its neighbours in the numbering.
    2. The walls, in ``predict.walls`` as (k, 2, 2), are segments chosen greedily to cross every
       blocked move and no completed one. Curved obstacles take more segments.
    3. A point has the reward and termination of the nearest landing point. An edge between two
       outcomes is smoothed by a hard-margin support vector machine.
    4. The Bellman equation is solved on a grid in which no value passes through a wall, and a
       prediction is one backup over all 360 actions. A state behind a learned wall, or far from all
       data, takes the value of the nearest landing point.

    Zones and thin walls are known only to within the gaps between visited points, and the zones'
    areas are most of its error. It cannot know of a zone or a door that no trajectory reached, so
    with a few hundred transitions it is no better than LSTD.

    Args:
        cells: About how many nodes the grid has; more in a large arena. Raise it for a passage
            narrower than a cell, or for a nearly deterministic policy.

    Raises:
        UnsupportedData: Unless states are positions, an action shifts the agent by a fixed vector
            or is blocked by a fixed obstacle, and rewards and termination depend only on where a
            step ends: so under either kind of noise. Also for γ = 1, for data with no move, and for
            data whose bounding box exceeds 37,500 square steps.
    """

    name: ClassVar[str] = "learned-model"
    quantity: ClassVar[str] = "value"
    assumes_world: ClassVar[bool] = True

    cells: int = 20_000

    def __post_init__(self) -> None:
        whole_number("cells", self.cells, 100)

    def __call__(self, data: Dataset, seed: int = 0) -> ModelValue:
        require_positions(data, self.name)
        if data.gamma == 1:
            raise UnsupportedData("the model needs gamma below 1: its agent may never terminate")
        moved = (data.states != data.next_states).any(axis=1)
        moves, seen = learn_moves(data, moved)
        distinct = distinct_landings(data, moved)

        step = float(np.hypot(*moves.T).max())
        lowest = np.minimum(data.states, data.next_states).min(axis=0).astype(float)
        origin = lowest - MARGIN * step
        starts, ends = ((points - origin) / step for points in (data.states, data.next_states))
        moves = moves / step
        grid = Grid.around(np.maximum(starts, ends), self.cells)

        stopped = ~moved & seen[data.actions]
        walls = learn_walls(
            completed=np.hstack([starts, ends - starts])[moved],
            blocked=np.hstack([starts[stopped], moves[data.actions[stopped]]]),
            rng=np.random.default_rng(seed),
        )
        landings = KDTree(ends[distinct], balanced_tree=False)
        require_no_reward_noise(landings, data.rewards[distinct])
        outcomes = np.column_stack([data.rewards, ~data.terminated])[distinct]
        return FittedWorld(
            origin=origin,
            step=step,
            terrain=map_terrain(grid, moves, walls, landings),
            outcomes=learn_outcomes(landings, outcomes, grid),
            landings=landings,
            terminal=data.terminated[distinct],
            gamma=data.gamma,
            policy=data.action_probabilities,
        ).solve()
