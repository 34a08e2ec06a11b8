from .laplacian import Laplacian as Laplacian
from .oracle import OracleEmbedding as OracleEmbedding
from .proximity import TimeProximity as TimeProximity
from .random_encoder import RandomEncoder as RandomEncoder
from .successor import SuccessorFeatures as SuccessorFeatures
