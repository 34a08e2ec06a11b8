"""Groups of methods by label. Each group's first is the default, and the rest its alternatives."""

from typing import Any

from gym_walls_baselines import (
    GTD2,
    MC,
    TD,
    TDC,
    TDRC,
    AdaptiveTD,
    BalancedLSTD,
    EmphaticTD,
    Laplacian,
    TDLambda,
    TimeProximity,
    VTrace,
)

from .linear_start import MCLinearStart, TDLinearStart

Group = dict[str, Any]


def _varied(kind: type, *changes: dict[str, Any]) -> Group:
    """The default and each change to it, labelled by the calls that make them."""
    calls = {
        ", ".join(f"{k}={v!r}" for k, v in change.items()): change for change in ({}, *changes)
    }
    return {f"`{kind.__name__}({text})`": kind(**change) for text, change in calls.items()}


def _under_td(embeddings: Group) -> Group:
    return {f"TD on {label}": TD(embedding=embedding) for label, embedding in embeddings.items()}


NETWORKS = [
    _varied(MC, {"averaging": 0.1}) | {"MC initialised as `torch.nn.Linear`": MCLinearStart()},
    _varied(TD, {"averaging": 0.1}) | {"TD initialised as `torch.nn.Linear`": TDLinearStart()},
    _under_td(_varied(TimeProximity, {"classifier": "mlp"}, {"bins": 5}, {"cross_share": 0.1})),
    _under_td(_varied(Laplacian, {"embedding_layers": (20, 20, 20, 8)}, {"horizon": 30})),
    _varied(TDLambda, {"averaging": 0}, {"lam": 0.8}, {"lam": 0.95}),
    _varied(AdaptiveTD, {"confidence": 0.95}, {"interval_at": "next_state"}),
]
OFF_POLICY = [
    _varied(TDLambda, {"lam": 0.7}),
    _varied(VTrace, {"rho_bar": 10}),
    _varied(EmphaticTD, {"decay": None}),
    _varied(GTD2, {"secondary_rate": 1}),
    _varied(TDC, {"secondary_rate": 1}),
    _varied(TDRC, {"regularization": 1}),
]
ABLATION = _varied(BalancedLSTD, {"pruning_rounds": 0}, {"balance": False}, {"denoise": False})
