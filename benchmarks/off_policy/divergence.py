"""Our evaluators, made linear, on the task where off-policy TD diverges."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gym_walls.arrays import Floats
from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.counterexample import Counterexample
from gym_walls.evaluation.fixed_point import Transitions
from gym_walls.plotting.curves import Curve, curves_figure
from gym_walls.study.results import Study
from gym_walls.study.tables import number
from gym_walls_baselines import (
    GTD2,
    LSTD,
    TD,
    TDC,
    TDRC,
    EmphaticTD,
    TDLambda,
    TDTargetNetwork,
    VTrace,
)
from gym_walls_baselines.neural.gradient_td import GradientTD

from ..scale import FULL, Scale

EXAMPLE = Counterexample()
LINEAR: dict[str, Any] = {
    "embedding": EXAMPLE,
    "value_layers": (1,),
    "learning_rate": 0.1,
    "averaging": 0.1,
    "checkpoints": 40,
}
GRADIENT: dict[str, Any] = LINEAR | {"secondary_rate": 0.1}
FAMILIES: dict[str, dict[str, Any]] = {
    "Semi-gradient, one step": {
        "td": TD(**LINEAR),
        "td-target-network": TDTargetNetwork(**LINEAR),
        "emphatic-td, λ = 0": EmphaticTD(**LINEAR, lam=0, decay=None),
    },
    "Gradient": {
        "gtd2": GTD2(**GRADIENT),
        "tdc": TDC(**GRADIENT),
        "tdc, slow secondary weights": TDC(**LINEAR),
        "tdrc, β = 1": TDRC(**GRADIENT, regularization=1),
        "tdrc, β = 0.01": TDRC(**GRADIENT, regularization=0.01),
    },
    "With traces": {
        "td-lambda, λ = 0.9": TDLambda(**LINEAR, lam=0.9),
        "v-trace, λ = 0.9": VTrace(**LINEAR, lam=0.9),
        "emphatic-td, λ = 0.9": EmphaticTD(**LINEAR, lam=0.9, decay=None),
        "emphatic-td, defaults": EmphaticTD(**LINEAR),
    },
}
METHODS = {label: method for family in FAMILIES.values() for label, method in family.items()}
SOLVED = "lstd"


def run(scale: Scale) -> Study:
    return scale.run(
        "divergence",
        METHODS | {SOLVED: LSTD(features=EXAMPLE)},
        {EXAMPLE.name: EXAMPLE.task},
        behavior=EXAMPLE.behavior,
        weighting=EXAMPLE.behavior,
    )


def key_matrix(method: Any, data: Dataset) -> Floats:
    """(2, 2) the K for which a method's mean update on ``data`` is a constant less K w.

    Features are standardised, as in the trainer, and secondary weights are at their equilibrium.
    """
    batch = Transitions.of(data)
    here, there = EXAMPLE.features(batch.states), EXAMPLE.features(batch.next_states)
    shift, spread = np.array([[0, here[:, 1].mean()], [1, here[:, 1].std()]])
    here, there = (here - shift) / spread, (there - shift) / spread
    own, decay, emphasis = batch.ratios, np.zeros(len(data)), np.ones(len(data))
    if isinstance(method, TDLambda):
        own, later = method.corrections(batch.ratios)
        decay, emphasis = method.lam * later, method.columns(data).get("emphasis", emphasis)
    drops = here - batch.discounts[:, None] * there
    traced = [replace(batch, ratios=own).traced(drop, decay) for drop in drops.T]
    key: Floats = (emphasis * here.T) @ np.column_stack(traced) / len(data)
    if isinstance(method, GradientTD):
        ridge = getattr(method, "regularization", 0) * np.eye(2)
        key = (key.T + ridge) @ np.linalg.solve((own * here.T) @ here / len(data) + ridge, key)
    return key


def stability(episodes: int, seed: int) -> list[dict[str, Any]]:
    """Whether each method's key matrix has an eigenvalue with a negative real part."""
    data = EXAMPLE.task.collect(episodes, FULL, seed, EXAMPLE.behavior)
    least = {k: np.linalg.eigvals(key_matrix(m, data)).real.min() for k, m in METHODS.items()}
    return [{"label": k, "seed": seed, "unstable": bool(value < 0)} for k, value in least.items()]


def unstable_datasets(scale: Scale) -> pd.DataFrame:
    return scale.cache.rows(stability, [(scale.episodes, seed) for seed in scale.seeds])


def findings(study: Study, stabilities: pd.DataFrame) -> dict[str, Any]:
    """The exact analysis, and each method's counts and median error."""
    runs = study.table.merge(stabilities, "left", on=["label", "seed"])
    runs = runs.assign(diverged=runs["status"] == "diverged", unstable=runs["unstable"].eq(True))
    runs.loc[runs["diverged"], "msve"] = np.inf
    methods = runs.groupby("label")
    diverged, unstable = methods["diverged"].sum(), methods["unstable"].sum()
    medians = methods["msve"].agg(lambda errors: errors.median(skipna=False))
    worst = methods["msve"].max()

    a, b, c = EXAMPLE.expected_update()
    truth = study.tasks[EXAMPLE.name]
    features, root = EXAMPLE.features(truth.states), np.sqrt(truth.weights)
    weights = {
        "fixed_point": np.linalg.solve(a, b),
        "best": np.linalg.lstsq(root[:, None] * features, root * truth.values)[0],
        "zero": np.zeros(2),
    }
    header = ["Method", "Datasets with an unstable update", "Runs that diverged"]
    rows = [
        [k, str(unstable[k]) if k in METHODS else "–", str(diverged[k])]
        + [number(errors[k]) for errors in (medians, worst)]
        for k in (*METHODS, SOLVED)
    ]
    return {
        "matrix": a,
        "eigenvalues": np.sort(np.linalg.eigvals(a).real),
        "largest_stable_beta": -np.linalg.eigvals(np.linalg.solve(c, a)).real.min(),
        "determinant": np.linalg.det(a),
        "fixed_point_values": features @ weights["fixed_point"],
        "msve": {k: truth.weights @ (features @ w - truth.values) ** 2 for k, w in weights.items()},
        "values": truth.values,
        "diverged": diverged,
        "unstable": unstable,
        "medians": medians,
        "table": [[*header, "Median MSVE", "Largest MSVE"], *rows],
        "methods": METHODS,
    }


def figure(study: Study) -> Figure:
    """Median learning curves, each of which ends where half of its runs have diverged."""
    curves = study.curves.merge(study.table[["run", "label"]])
    medians = curves.groupby(["label", "updates"])["msve"].median().replace(np.inf, np.nan)
    updates = medians["td"].index
    solved = study.table.loc[study.table["label"] == SOLVED, "msve"].median()
    reference = {"TD fixed point (lstd)": Curve(updates, np.full(len(updates), solved))}
    panels = {
        title: reference | {label: Curve(updates, medians[label]) for label in family}
        for title, family in FAMILIES.items()
    }
    drawn = curves_figure(panels, xlabel="updates", ylabel="median MSVE", log_x=True)
    for ax in drawn.axes:
        ax.set(yscale="log", ylim=(medians.min() / 2, 2 * max(medians.max(), solved)))
    return drawn
