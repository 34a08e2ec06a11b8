"""TD over a learned Laplacian representation."""

from dataclasses import dataclass, field
from typing import ClassVar

from gym_walls.evaluation.contracts import Embedding

from ..embeddings import Laplacian
from .td import TD


@dataclass(frozen=True, kw_only=True)
class TDLaplacian(TD):
    """TD on the walk's smoothest eigenfunctions, which are learned first and then frozen."""

    name: ClassVar[str] = "td-laplacian"

    embedding: Embedding | None = field(default=Laplacian())
