"""The paper's two-stage methods: an embedding is fitted and frozen, then values are learned on it.

``updates`` counts the value stage only. The embedding has its own.
"""

from dataclasses import dataclass, field
from typing import ClassVar

from gym_walls.evaluation.contracts import Embedding

from ..embeddings import OracleEmbedding, SuccessorFeatures, TimeProximity
from .mc import MC
from .td import TD


@dataclass(frozen=True, kw_only=True)
class MCOracleEmbedding(MC):
    """Monte Carlo on the unfolded layout. Privileged."""

    name: ClassVar[str] = "mc-oracle-embedding"

    embedding: Embedding | None = field(default=OracleEmbedding())


@dataclass(frozen=True, kw_only=True)
class TDOracleEmbedding(TD):
    """TD on the unfolded layout. Privileged."""

    name: ClassVar[str] = "td-oracle-embedding"

    embedding: Embedding | None = field(default=OracleEmbedding())


@dataclass(frozen=True, kw_only=True)
class TDSuccessor(TD):
    """TD on successor features that were learned from Monte Carlo targets."""

    name: ClassVar[str] = "td-successor"

    embedding: Embedding | None = field(default=SuccessorFeatures())


@dataclass(frozen=True, kw_only=True)
class TDProximity(TD):
    """TD on features that were learned by classifying the time between states."""

    name: ClassVar[str] = "td-proximity"

    embedding: Embedding | None = field(default=TimeProximity())
