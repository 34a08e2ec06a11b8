"""The quantities that can be estimated. ``docs/scores.md`` defines their scores."""

from typing import Any

from .quantity import Metric, Profile, Quantity, QuantityScorer


def _value_scorer(task: Any, weighting: Any) -> QuantityScorer:
    scorer: QuantityScorer = task.scorer(weighting)
    return scorer


def _action_scorer(task: Any, weighting: Any) -> QuantityScorer:
    scorer: QuantityScorer = task.action_scorer(weighting)
    return scorer


VALUE = Quantity(
    name="value",
    error=Metric(
        "msve",
        "MSVE",
        "Mean squared value error against the true values",
        history=(
            "Under the uniform policy on the published maps it was the same. Otherwise it came "
            "from equally weighted states, a few of which could decide it. Any finite estimate "
            "was scored.",
        ),
    ),
    diagnostics=(
        Metric("relative_msve", "Relative", "MSVE over the variance of the true value"),
        Metric("bias", "Bias", "Mean of estimate minus truth"),
        Metric(
            "oracle_error", "Oracle error", "RMS error of the true values themselves", of_task=True
        ),
        Metric("dirichlet", "Dirichlet", "Squared Dirichlet norm of the error"),
        Metric("mixed_loss", "Mixed loss", "γ × Dirichlet + (1 − γ) × MSVE"),
        Metric(
            "leakage",
            "Leakage",
            "Share of the jump in value at walls that appears on their low side",
            decimals=3,
            in_brief=True,
            history=(
                "It averaged the error on both sides of each wall after fitting a shift and a "
                "scale, so smoothing the high side changed it too, and it cannot be compared with "
                "today's.",
            ),
        ),
        Metric(
            "sampling_error",
            "Sampling error",
            "Standard error of the MSVE that comes from scoring on a sample of states",
        ),
        Metric(
            "least_msve",
            "Least MSVE",
            "The least MSVE that the observation allows, where it confuses positions",
            in_brief=True,
            of_task=True,
        ),
    ),
    profiles=(
        Profile(
            "leakage",
            "leakage_depth",
            "depth into the room",
            "leakage_profile",
            "share of the jump",
            "The share of the jump in value at a wall that appears on its low side, by depth. A "
            "curve that stays high far from the wall is leakage propagation.",
            metric="leakage",
        ),
        Profile(
            "wall-distance",
            "wall_distance",
            "distance from the nearest wall",
            "wall_msve",
            "MSVE",
            "The squared error against distance from the nearest wall.",
            nonnegative=True,
        ),
    ),
    scorer=_value_scorer,
)
ACTION_VALUE = Quantity(
    name="q",
    error=Metric("msve", "MSVE", "Mean squared error against the true action values"),
    diagnostics=tuple(
        metric
        for metric in VALUE.diagnostics
        if metric.name in ("relative_msve", "bias", "oracle_error", "sampling_error")
    ),
    profiles=(),
    scorer=_action_scorer,
)
QUANTITIES = {quantity.name: quantity for quantity in (VALUE, ACTION_VALUE)}
DEFAULT_QUANTITY = VALUE.name


def quantity_named(name: str) -> Quantity:
    if name not in QUANTITIES:
        raise ValueError(f"quantity must be {' or '.join(map(repr, QUANTITIES))}, got {name!r}")
    return QUANTITIES[name]
