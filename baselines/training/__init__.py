"""One trainer for every neural baseline, which compiles its step or stacks its runs."""

from .embedding import EmbeddingTrainer
from .model import Batch, Model, Parts
from .network import Network
from .run import Columns, Run
from .value import ValueTrainer

__all__ = [
    "Batch",
    "Columns",
    "EmbeddingTrainer",
    "Model",
    "Network",
    "Parts",
    "Run",
    "ValueTrainer",
]
