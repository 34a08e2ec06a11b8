"""The largest dataset that is collected, written or read."""

from ..checks import MAX_BYTES

MAX_TRANSITIONS = 50_000_000
MAX_STATE_BYTES = MAX_BYTES  # of ``states`` as a plain array, with any recorded policy
