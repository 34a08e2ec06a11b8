"""How each action moves the agent."""

import numpy as np

from gym_walls.arrays import Bools, Floats
from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import UnsupportedData
from gym_walls.world.policies import N_ACTIONS


def learn_moves(data: Dataset, moved: Bools) -> tuple[Floats, Bools]:
    """(360, 2) each action's displacement, and (360,) whether it was seen to move the agent.

    An unseen action gets a length and heading between those of its neighbours in the numbering.
    """
    if not moved.any():
        raise UnsupportedData("the agent never moves in this dataset, so there is no move to learn")
    actions = data.actions[moved]
    shifts = data.next_states[moved].astype(float) - data.states[moved]
    counts = np.bincount(actions, minlength=N_ACTIONS)
    sums = [np.bincount(actions, shift, N_ACTIONS) for shift in shifts.T]
    moves = np.column_stack(sums) / np.maximum(counts, 1)[:, None]

    rounding = 2 * float(np.spacing(np.abs(data.next_states).max()))
    scatter = np.abs(shifts - moves[actions])
    if scatter.max() > rounding + 1e-3 * np.abs(moves).max():
        raise UnsupportedData(
            "the model needs each action to give one fixed displacement or none, but those of "
            f"action {actions[scatter.argmax() // 2]} stray {scatter.max():.3g} from their mean"
        )

    seen = counts > 0
    known = np.flatnonzero(seen)
    ring = np.tile(moves[known, 0] + 1j * moves[known, 1], 3)
    numbers = np.concatenate([known - N_ACTIONS, known, known + N_ACTIONS])
    lengths, headings = (
        np.interp(np.flatnonzero(~seen), numbers, part)
        for part in (np.abs(ring), np.unwrap(np.angle(ring)))
    )
    moves[~seen] = np.column_stack([lengths * np.cos(headings), lengths * np.sin(headings)])
    return moves, seen
