from .lstd import LSTD as LSTD
from .mc import MC as MC
from .td import TD as TD
