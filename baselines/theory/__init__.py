"""The chain on which leakage has a closed form."""

from .chain import PinnedChain
from .norms import (
    ErrorBounds,
    dirichlet_norm,
    error_bounds,
    minimise_mixed_loss,
    mixed_loss,
    mu_norm,
)
from .updates import expected_td, sampled_td

__all__ = [
    "ErrorBounds",
    "PinnedChain",
    "dirichlet_norm",
    "error_bounds",
    "expected_td",
    "minimise_mixed_loss",
    "mixed_loss",
    "mu_norm",
    "sampled_td",
]
