"""LSTD on features learned from the transitions, with balanced actions and denoised rewards.

Simpler designs did worse on the tuning tasks. Pruning by counts of transitions between landmarks
left a landmark on a wall serving both sides, and random landmarks left rarely visited rooms with
too few. A control variate from each action's mean displacement helped on some tasks only, and
assumes that actions are shifts. More landmarks, action features or iterations gained nothing.
"""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial import KDTree

from gym_walls.arrays import Floats, Observations
from gym_walls.checks import whole_number
from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import Encode, Predict, UnsupportedData
from gym_walls.evaluation.fixed_point import Transitions

from ..linear.lstd import COMPONENTS
from ..observations import PrincipalComponents, Visits, in_chunks
from .balancing import balanced_weights
from .denoising import denoised_rewards
from .graph_features import GraphFeatures, learn_features
from .neighbours import averaging, bell, nearest

ROWS_PER_LANDMARK, FEWEST_LANDMARKS = 10, 64
MAX_LANDMARKS, MAX_ROUNDS = 30_000, 100
MAX_TRANSITIONS = 10_000_000  # a fit takes about 1.5 kB for each
LUMPING = (0.1, 0.3)  # the shares that are tried, before 1
SMOOTHING, RIDGE = 0.01, 1e-6  # in visits; they settle what the target's transitions leave open
PREDICTION_NEIGHBOURS = 10
SAME_POINT = 1e-5  # a relative distance below this is rounding


@dataclass(frozen=True, kw_only=True)
class BalancedLSTD:
    """The default evaluator: LSTD(0) with three changes, and one setting for every track.

    It knows nothing of walls, of the state's dimension or of what an action does.

    1. **Features are pruned by the transitions.** Each visited state weights its six nearest
       landmarks, along the observation's 64 leading principal components. Random signals are
       diffused over the graph of transitions, and a state drops the landmarks at which they differ
       from those before and after it. So states that look alike but are many steps apart share no
       feature. Data with no more distinct states than landmarks gets a table.
    2. **Actions are balanced.** Entropy balancing adjusts the importance ratios until, around each
       landmark, twelve features of the action have the target policy's means. That removes the
       noise from which actions happened to be drawn, on-policy too. Actions are alike if their mean
       effects are, and if no effect is significant the ratios stay as they are.
    3. **Noisy rewards are thresholded.** They are kept in regions whose mean differs significantly
       from zero, and are zero elsewhere. Rewards without noise are unchanged.

    A tenth of the Gram matrix is moved onto its diagonal, and more if the values leave the range of
    the solution with all of it moved, which is a contraction. A prediction is a weighted mean of
    the values at the ten nearest visited states. Time grows about linearly with the data.

    Thresholding can drop a real reward that is too weak to be significant. Averaging over
    neighbours needs states of low intrinsic dimension, and a state very near a thin wall can get
    the other side's value. A deterministic target leaves few usable off-policy transitions, and the
    error is then as large as LSTD's.

    Args:
        landmarks: The most features. Small datasets get one for every 10 transitions, or 64 if that
            is more.
        pruning_rounds: 0 turns the first change off.
        balance: False turns the second off. It reads ``data.policy``.
        denoise: False turns the third off.
    """

    name: ClassVar[str] = "balanced-lstd"
    quantity: ClassVar[str] = "value"

    landmarks: int = 3000
    pruning_rounds: int = 3
    balance: bool = True
    denoise: bool = True

    def __post_init__(self) -> None:
        whole_number("landmarks", self.landmarks, 1, MAX_LANDMARKS)
        whole_number("pruning_rounds", self.pruning_rounds, 0, MAX_ROUNDS)
        for name in ("balance", "denoise"):
            if not isinstance(getattr(self, name), bool):
                raise ValueError(f"{name} must be True or False, got {getattr(self, name)!r}")

    def __call__(self, data: Dataset, seed: int = 0) -> Predict:
        if len(data) > MAX_TRANSITIONS:
            raise UnsupportedData(
                f"{self.name} takes at most {MAX_TRANSITIONS:,} transitions, got {len(data):,}"
            )
        rng, visits = np.random.default_rng(seed), Visits(data)
        project = partial(in_chunks, PrincipalComponents.of(visits, COMPONENTS), shape=visits.shape)
        points, rows = project(visits), visits.of_row

        # A run of equal observations is one point, so that its neighbours in time lie elsewhere.
        is_new = np.ones(len(points), dtype=bool)
        is_new[rows + 1] = (points[rows + 1] != points[rows]).any(axis=1)
        points, number = points[is_new], np.cumsum(is_new) - 1
        sources, targets = number[rows], number[rows + 1]

        count = min(self.landmarks, max(len(data) // ROWS_PER_LANDMARK, FEWEST_LANDMARKS))
        features = learn_features(points, sources, targets, count, self.pruning_rounds, rng)
        batch = Transitions(
            sources,
            targets,
            denoised_rewards(data, features) if self.denoise else data.rewards,
            np.where(data.terminated, 0.0, data.gamma),
            balanced_weights(data, features, rng) if self.balance else data.ratios,
            ~(data.terminated | data.truncated),
        )
        acted = np.unique(sources)
        values = _point_values(features, batch)[acted]
        return partial(_interpolate, project, KDTree(points[acted]), values)


def _point_values(features: GraphFeatures, batch: Transitions) -> Floats:
    """(m,) the TD(0) fixed point at the visited points.

    Weighted LSTD's equations can be nearly singular. Moving a share of their Gram matrix onto its
    diagonal (lumping) steadies them, and blurs the values. With all of it moved the backup is an
    average, so a contraction. The least share is used whose values keep near that one's range.
    """
    offset, overlap = batch.mean_value, features.overlap
    weighted = (sparse.diags_array(batch.ratios) @ features.here).T
    gram = weighted @ features.here
    system = gram - weighted @ (sparse.diags_array(batch.discounts) @ features.there)
    system += SMOOTHING * (sparse.diags_array(overlap.sum(axis=1)) - overlap)
    system += RIDGE * sparse.eye_array(system.shape[0])
    lumping = sparse.diags_array(gram.sum(axis=1)) - gram
    target = weighted @ (batch.rewards - (1 - batch.discounts) * offset)
    blur = averaging(overlap)

    def solved(share: float) -> Floats:
        weights = spsolve(sparse.csc_array(system + share * lumping), target, "MMD_AT_PLUS_A")
        return np.asarray(offset + features.of_points @ (blur @ (blur @ weights)))

    stable = solved(1)
    middle, span = (stable.max() + stable.min()) / 2, np.ptp(stable)
    return next((one for one in map(solved, LUMPING) if np.abs(one - middle).max() <= span), stable)


def _interpolate(project: Encode, visited: KDTree, values: Floats, states: Observations) -> Floats:
    """(n,) weighted means of the ``values`` at the visited points nearest to ``states``."""
    count = PREDICTION_NEIGHBOURS
    points, distances = nearest(visited, project(states), count + 1, inside=count)
    same = distances < SAME_POINT  # a visited state has its own value
    weights = np.where(same[:, :1], same, bell(distances, power=4))
    return np.asarray(np.average(values[points], axis=1, weights=weights))
